/* Checks how the training samples fall into classes. */
#include "data/review/review.h"

#include "data/sequences.h"

/* Twenty samples of ten digits are a trial, and not a sign of quantities. */
enum { LEAST_SUSPECT_CLASSES = 20 };

static int32_t label_at(const data_part *part, size_t index)
{
    return ((const int32_t *)part->samples->targets)[part->rows[index]];
}

static short_text class_name(const xarxa_data *data, int32_t label)
{
    const char *name = json_string_value(json_array_get(data->schema.names, (size_t)label));
    short_text result;
    if (name)
        snprintf(result.text, sizeof result.text, "'%.60s'", name);
    else
        snprintf(result.text, sizeof result.text, "%d", label);
    text_repair_utf8(result.text);
    return result;
}

/* Sets the message if there is only one. */
static bool has_one_class(const xarxa_data *data)
{
    const data_part *part = &data->training;
    const sample_set *samples = part->samples;
    if (samples->task != TASK_CLASSIFY || samples->target_steps > 0)
        return false;
    const int32_t label = label_at(part, 0), *labels = samples->targets;
    for (size_t i = 1; i < part->count; i++)
        if (label_at(part, i) != label)
            return false;
    bool has_others = false;
    for (size_t row = 0; row < samples->count; row++)
        has_others |= labels[row] != label;
    error_set("%s: every %ssample is of the class %s; training needs at least two", samples->origin,
              has_others ? "training " : "", class_name(data, label).text);
    if (has_others)
        error_append(", so raise `limit`, which takes the first samples");
    return true;
}

xarxa_status data_check_trainable(const xarxa_data *self)
{
    return self->training.count >= FEW_SAMPLES && has_one_class(self) ? XARXA_ERROR_INPUT
                                                                      : XARXA_OK;
}

static xarxa_status warn_of_many(xarxa_data *self, size_t classes)
{
    const sample_set *samples = self->training.samples;
    const char *name = json_string_value(json_array_get(self->schema.names, 0));
    double number;
    TRY(note_add(&self->notes,
                 WARNING "%s: %s training samples are of %s classes, too few of each to learn it",
                 samples->origin, text_count((double)self->training.count).text,
                 text_count((double)classes).text));
    if (samples->borrowed)
        return note_add(&self->notes, "; if the labels are quantities, give them as targets\n");
    if (!name || text_parse_real(name, &number))
        return note_add(&self->notes, "; if the labels are quantities, give `task=regress`\n");
    return self->columns ? note_add(&self->notes, "; is `target` the right column?\n")
                         : note_add(&self->notes, "\n");
}

/* Labels that are the outputs' numbers may leave some out, as 1 to 3 leave out 0. */
static xarxa_status note_empty(xarxa_data *self, const bool *is_trained)
{
    int empty = 0, first = 0;
    for (int label = self->schema.outputs; label-- > 0;)
        if (!is_trained[label]) {
            empty++;
            first = label;
        }
    if (empty == 0)
        return XARXA_OK;
    return note_add(&self->notes, "no training sample has %d of the %d classes, such as %s\n",
                    empty, self->schema.outputs, class_name(self, first).text);
}

static xarxa_status warn_of_untrained(xarxa_data *self, const bool *is_trained)
{
    const data_part *part = &self->validation;
    size_t count = 0;
    int32_t example = 0;
    for (size_t i = part->count; i-- > 0;)
        if (!is_trained[label_at(part, i)]) {
            count++;
            example = label_at(part, i);
        }
    if (count == 0)
        return note_empty(self, is_trained);
    return note_add(&self->notes,
                    WARNING "%s: no training sample has the class of %s validation sample%s, such "
                            "as the class %s\n",
                    part->samples->origin, text_count((double)count).text, text_plural(count),
                    class_name(self, example).text);
}

/* `validated` has the steps of each class in the validation part. */
static xarxa_status judge_steps(xarxa_data *self, const bool *is_trained, const size_t *validated)
{
    const char *place = sample_set_place_name(self->training.samples);
    size_t classes = 0, untrained = 0;
    int32_t present = 0, example = 0;
    for (int32_t label = self->schema.outputs; label-- > 0;)
        if (is_trained[label]) {
            classes++;
            present = label;
        } else if (validated[label] > 0) {
            untrained += validated[label];
            example = label;
        }
    if (classes == 1)
        return note_add(&self->notes,
                        WARNING "%s: every counted %s is of the class %s, so there is nothing to "
                                "learn\n",
                        self->training.samples->origin, place, class_name(self, present).text);
    if (untrained == 0)
        return XARXA_OK;
    return note_add(&self->notes,
                    WARNING "%s: no training %s has the class of %s validation %s%s, such as "
                            "the class %s\n",
                    self->validation.samples->origin, place, text_count((double)untrained).text,
                    place, text_plural(untrained), class_name(self, example).text);
}

/* One stray label can make 2^24 classes, so both parts are counted in the same room. */
static xarxa_status count_and_judge_steps(xarxa_data *self, size_t *counts)
{
    bool *is_trained;
    TRY(ALLOCATE(is_trained, (size_t)self->schema.outputs));
    data_part_count_classes(&self->training, counts);
    for (int32_t label = 0; label < self->schema.outputs; label++)
        if (counts[label] > 0) {
            is_trained[label] = true;
            counts[label] = 0;
        }
    if (self->validation.count > 0)
        data_part_count_classes(&self->validation, counts);
    const xarxa_status status = judge_steps(self, is_trained, counts);
    free(is_trained);
    return status;
}

static xarxa_status review_steps(xarxa_data *self)
{
    size_t *counts;
    TRY(ALLOCATE(counts, (size_t)self->schema.outputs));
    const xarxa_status status = count_and_judge_steps(self, counts);
    free(counts);
    return status;
}

xarxa_status review_classes(xarxa_data *self, data_purpose purpose)
{
    const data_part *part = &self->training;
    if (part->samples->target_steps > 0)
        return review_steps(self);
    if (has_one_class(self)) {
        const bool will_be_refused = purpose == DATA_FOR_TRAINING && part->count >= FEW_SAMPLES;
        return will_be_refused ? XARXA_OK
                               : text_append(&self->notes, WARNING "%s\n", xarxa_error_message());
    }
    bool *is_trained;
    TRY(ALLOCATE(is_trained, (size_t)self->schema.outputs));
    size_t classes = 0;
    for (size_t i = 0; i < part->count; i++) {
        classes += !is_trained[label_at(part, i)];
        is_trained[label_at(part, i)] = true;
    }
    const xarxa_status status = classes >= LEAST_SUSPECT_CLASSES && 2 * classes > part->count
                                    ? warn_of_many(self, classes)
                                    : warn_of_untrained(self, is_trained);
    free(is_trained);
    return status;
}
