/* What a page shows of a validation pass: the confusion and the worst mistakes, with their
 * pictures, or the predictions beside their targets. */
#include "train/facts/facts.h"

#include "report/thumbnail.h"

#include <math.h>
#include <string.h>

enum { MAX_POINTS = 1500 };

/* ---- The pass ---- */

xarxa_status validation_pass_take(validation_pass *self, const run *run)
{
    const evaluator *validator = &run->validator;
    const xarxa_evaluation *from = &validator->result;
    xarxa_evaluation *to = &self->result;
    const size_t values = validator->values;
    const size_t cells = from->classes * from->classes;
    if (!self->losses)
        TRY(ALLOCATE(self->losses, values));
    if (from->per_class && !to->per_class)
        TRY(ALLOCATE(to->per_class, from->classes));
    if (from->confusion && !to->confusion)
        TRY(ALLOCATE(to->confusion, cells));
    if (from->per_label && !to->per_label)
        TRY(ALLOCATE(to->per_label, from->labels));
    if (from->per_label)
        memcpy(to->per_label, from->per_label, from->labels * sizeof *to->per_label);
    memcpy(self->losses, validator->losses, values * sizeof *self->losses);
    if (from->per_class)
        memcpy(to->per_class, from->per_class, from->classes * sizeof *to->per_class);
    if (from->confusion)
        memcpy(to->confusion, from->confusion, cells * sizeof *to->confusion);
    to->samples = from->samples;
    to->places = from->places;
    to->classes = from->classes;
    to->r2 = from->r2;
    to->labels = from->labels;
    to->micro_f1 = from->micro_f1;
    self->threshold = validator->threshold;
    self->predictions = self->losses + from->samples;
    self->shown =
        validator->shown ? validation_pass_array(self, validator, validator->shown) : NULL;
    self->epoch = run->state.epoch;
    return XARXA_OK;
}

void validation_pass_free(validation_pass *self)
{
    free(self->losses);
    evaluation_free_arrays(&self->result);
}

/* The place whose prediction the pass has kept for a sample; negative if it has none. */
static int place_at(const validation_pass *pass, size_t position)
{
    return pass->shown ? (int)pass->shown[position] : 0;
}

/* ---- Classes ---- */

json_t *facts_picture(const run *run, size_t row)
{
    const sample_set *samples = run->data->validation.samples;
    const shape input = run->model->network->input;
    /* Where the file does not say which axis is which, the network has. */
    sample_picture whole = {.shape = input.kind == SHAPE_FLAT ? samples->shape : input,
                            .planar = input.kind == SHAPE_FLAT
                                          ? samples->planar
                                          : feed_source(&run->validator.feed)->planar,
                            .type = samples->type};
    if (whole.shape.height < 2 || whole.shape.width < 2)
        return json_null();
    whole.values = memory_allocate(shape_size(whole.shape), type_size(whole.type));
    json_t *result = whole.values && sample_set_read(samples, row, whole.values) == XARXA_OK
                         ? thumbnail(&whole)
                         : json_null();
    free(whole.values);
    return result;
}

static int32_t label_at(const validation_pass *pass, const data_part *part, size_t position)
{
    return sample_set_labels(part->samples, part->rows[position])[place_at(pass, position)];
}

void worst_samples_offer(worst_samples *self, const float *values, size_t position)
{
    size_t place = self->count;
    for (; place > 0 && values[self->positions[place - 1]] < values[position]; place--)
        self->positions[place] = self->positions[place - 1];
    self->positions[place] = position;
    self->count = MIN(self->count + 1, MOST_WORST);
}

/* The mistakes with the highest losses. */
static xarxa_status add_worst(json_t *facts, const validation_pass *pass, const run *run)
{
    const data_part *part = &run->data->validation;
    json_t *list = json_array();
    TRY(json_put(facts, "worst", list));
    worst_samples worst = {0};
    for (size_t i = 0; i < part->count; i++)
        if (place_at(pass, i) >= 0 && (int32_t)pass->predictions[i] != label_at(pass, part, i))
            worst_samples_offer(&worst, pass->losses, i);
    for (size_t i = 0; i < worst.count; i++) {
        const size_t position = worst.positions[i];
        const size_t row = part->rows[position];
        char name[512];
        const size_t length = sample_set_name(part->samples, row, name, sizeof name);
        if (pass->shown && length < sizeof name)
            snprintf(name + length, sizeof name - length, ", step %d", place_at(pass, position));
        TRY(json_push(list, json_pack("{so si si so so}", "name", json_text(name), "actual",
                                      label_at(pass, part, position), "predicted",
                                      (int)pass->predictions[position], "loss",
                                      json_figure(pass->losses[position]), "picture",
                                      facts_picture(run, row))));
    }
    return XARXA_OK;
}

xarxa_status facts_add_counts(json_t *facts, const char *key, const xarxa_class_counts *counts,
                              size_t size)
{
    json_t *list = json_array();
    TRY(json_put(facts, key, list));
    for (const xarxa_class_counts *each = counts; each < counts + size; each++)
        TRY(json_push(list, json_pack("{sI sI sI}", "samples", (json_int_t)each->samples,
                                      "predicted", (json_int_t)each->predicted, "correct",
                                      (json_int_t)each->correct)));
    return XARXA_OK;
}

static xarxa_status add_classes(json_t *facts, const xarxa_evaluation *result)
{
    TRY(facts_add_counts(facts, "classes", result->per_class, result->classes));
    json_t *cells = result->confusion ? json_array() : json_null();
    TRY(json_put(facts, "confusion", cells));
    for (size_t i = 0; result->confusion && i < result->classes * result->classes; i++)
        if (result->confusion[i] > 0)
            TRY(json_push(cells, json_pack("[III]", (json_int_t)(i / result->classes),
                                           (json_int_t)(i % result->classes),
                                           (json_int_t)result->confusion[i])));
    return XARXA_OK;
}

/* ---- Numbers ---- */

static xarxa_status add_targets(json_t *facts, const validation_pass *pass, const run *run)
{
    const data_part *part = &run->data->validation;
    const size_t kept = run->validator.kept;
    const size_t shown = MIN(part->count, MAX_POINTS);
    json_t *targets = json_array();
    TRY(json_put(facts, "targets", targets));
    for (size_t target = 0; target < kept; target++) {
        json_t *points = json_array();
        TRY(json_push(targets, points));
        for (size_t i = 0; i < shown; i++) {
            const size_t position = i * part->count / shown;
            if (place_at(pass, position) < 0)
                continue;
            const double offset = offset_at(part->samples->target_offsets, target);
            const double predicted = pass->predictions[position * kept + target] + offset;
            const float *actual = sample_set_numbers(part->samples, part->rows[position]) +
                                  (size_t)place_at(pass, position) * (size_t)part->samples->outputs;
            TRY(json_push(points, json_pack("[oo]", json_figure(actual[target] + offset),
                                            json_figure(predicted))));
        }
    }
    return XARXA_OK;
}

xarxa_status facts_validation(json_t **facts, const validation_pass *pass, const run *run)
{
    const xarxa_evaluation *result = &pass->result;
    *facts = json_pack("{si sI so}", "epoch", pass->epoch, "samples", (json_int_t)result->samples,
                       "r2", json_figure(run->cluster.ranks == 1 ? result->r2 : NAN));
    if (pass->shown)
        TRY(json_put(*facts, "places", json_integer((json_int_t)result->places)));
    TRY(facts_add_curves(*facts, pass, run));
    TRY(facts_add_forecast(*facts, pass, run));
    TRY(facts_add_labels(*facts, pass, run));
    if (model_reconstructs(run->model))
        return facts_add_errors(*facts, pass, run);
    if (run->model->schema.is_multilabel)
        return XARXA_OK;
    if (result->classes == 0)
        return add_targets(*facts, pass, run);
    TRY(add_classes(*facts, result));
    return run->model->schema.has_pixels ? facts_add_masks(*facts, pass, run)
                                         : add_worst(*facts, pass, run);
}
