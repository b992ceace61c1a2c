/* What `predict` concludes by a threshold: which labels a sample has, or that it is an anomaly. */
#include "predictions.h"

#include <math.h>

static xarxa_status choose_for_labels(predictions *self, bool is_given)
{
    const settings *settings = self->answers.settings;
    self->verdict = VERDICT_LABELS;
    self->threshold = is_given ? settings->threshold : 0.5;
    if (self->threshold >= 1)
        return FAIL(XARXA_ERROR_USAGE, "--threshold is a label's probability, and must be below 1");
    if (settings->top > 0 && !is_given)
        self->threshold = -1;
    note_if_given(settings, "probabilities", "labels always come with them");
    return ALLOCATE(self->ranks, xarxa_model_output_size(self->answers.model));
}

xarxa_status verdict_choose(predictions *self)
{
    const answers *all = &self->answers;
    const settings *settings = all->settings;
    const bool is_given = settings_given(settings, "threshold");
    if (!all->are_named)
        note_if_given(settings, "threshold", "an .npy file has only the numbers");
    if (!all->raw && is_multilabel(all->model))
        return choose_for_labels(self, is_given);
    if (all->raw || !is_autoencoder(all->model) || settings->options.predictor.reconstruction)
        return is_given ? FAIL(XARXA_ERROR_USAGE, "--threshold is for several labels' "
                                                  "probabilities, or for an autoencoder's errors")
                        : XARXA_OK;
    self->verdict = VERDICT_ANOMALY;
    self->threshold = is_given ? settings->threshold : xarxa_model_threshold(all->model);
    if (isnan(self->threshold) && all->are_named)
        print_notes(settings, "the model was not validated, and so has no threshold; --threshold X "
                              "says which errors are anomalies");
    return XARXA_OK;
}

/* Leaves them in `ranks`, the likeliest first, and returns their number. */
static size_t rank_labels(const predictions *self, const float *row)
{
    size_t count = 0;
    for (size_t i = 0; i < self->answers.width; i++)
        if (row[i] > self->threshold)
            self->ranks[count++] = (ranked_class){i, row[i]};
    qsort(self->ranks, count, sizeof *self->ranks, by_falling_score);
    const int top = self->answers.settings->top;
    return top > 0 ? MIN(count, (size_t)top) : count;
}

xarxa_status verdict_list_labels(predictions *self, const float *row, const char **text)
{
    self->cell.length = 0;
    const size_t count = rank_labels(self, row);
    for (size_t i = 0; i < count; i++) {
        short_text storage;
        TRY(text_append(&self->cell, "%s%s", i > 0 ? "|" : "",
                        predictions_class(self, self->ranks[i].class, &storage)));
    }
    *text = count > 0 ? self->cell.text : "";
    return XARXA_OK;
}

json_t *verdict_describe(const predictions *self, const float *row)
{
    if (self->verdict == VERDICT_ANOMALY)
        return json_pack("{so so}", "error", json_figure(*row), "anomaly",
                         isnan(self->threshold) ? json_null()
                                                : json_boolean(*row > self->threshold));
    json_t *labels = json_array();
    for (size_t i = 0, count = rank_labels(self, row); labels && i < count; i++) {
        short_text storage;
        if (json_push(labels, json_text(predictions_class(self, self->ranks[i].class, &storage))) !=
            XARXA_OK) {
            json_decref(labels);
            return NULL;
        }
    }
    return json_pack("{so}", "labels", labels);
}
