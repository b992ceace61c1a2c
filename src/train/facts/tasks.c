/* What a page shows of a validation pass of several labels, or of an autoencoder. */
#include "train/facts/facts.h"

#include "base/sort.h"
#include "report/thumbnail.h"

#include <math.h>
#include <string.h>

enum { QUANTILES = 200 };

static xarxa_status add_sample(json_t *list, const run *run, size_t position, const char *key,
                               double value)
{
    const data_part *part = &run->data->validation;
    char name[512];
    sample_set_name(part->samples, part->rows[position], name, sizeof name);
    return json_push(list, json_pack("{so so so}", "name", json_text(name), key, json_figure(value),
                                     "picture", facts_picture(run, part->rows[position])));
}

/* The samples with the greatest `values`, which go under `key`. */
static xarxa_status add_worst(json_t *facts, const run *run, const char *key, const float *values)
{
    worst_samples worst = {0};
    for (size_t position = 0; position < run->data->validation.count; position++)
        worst_samples_offer(&worst, values, position);
    json_t *list = json_array();
    TRY(json_put(facts, "worst", list));
    for (size_t i = 0; i < worst.count; i++)
        TRY(add_sample(list, run, worst.positions[i], key, values[worst.positions[i]]));
    return XARXA_OK;
}

xarxa_status facts_add_labels(json_t *facts, const validation_pass *pass, const run *run)
{
    const xarxa_evaluation *result = &pass->result;
    if (result->labels == 0)
        return XARXA_OK;
    TRY(json_put(facts, "micro_f1", json_figure(result->micro_f1)));
    TRY(facts_add_counts(facts, "labels", result->per_label, result->labels));
    return run->model->schema.is_multilabel ? add_worst(facts, run, "loss", pass->losses)
                                            : XARXA_OK;
}

/* Points of the share of the samples, and the error that they do not exceed. */
static xarxa_status add_spread(json_t *facts, float *errors, size_t count)
{
    sort_floats(errors, count);
    json_t *points = json_array();
    TRY(json_put(facts, "errors", points));
    for (size_t i = 1, shown = MIN(count, QUANTILES); i <= shown; i++) {
        const size_t below = i * count / shown;
        TRY(json_push(points, json_pack("[fo]", (double)below / (double)count,
                                        json_figure(errors[below - 1]))));
    }
    return XARXA_OK;
}

/* That of bytes is shown as bytes, so that it has the levels of its original. */
static json_t *describe_reconstruction(const run *run, const float *values)
{
    const sample_set *samples = run->data->validation.samples;
    const shape input = run->model->network->input;
    sample_picture whole = {input.kind == SHAPE_IMAGE ? input : samples->shape, true, TYPE_F32,
                            (void *)values};
    if (samples->type != TYPE_U8)
        return thumbnail(&whole);
    uint8_t *bytes = memory_allocate(shape_size(whole.shape), 1);
    if (!bytes)
        return NULL;
    for (size_t i = 0; i < shape_size(whole.shape); i++)
        bytes[i] = (uint8_t)lroundf(fminf(fmaxf(values[i], 0), UINT8_MAX));
    json_t *result = thumbnail(&(sample_picture){whole.shape, true, TYPE_U8, bytes});
    free(bytes);
    return result;
}

static xarxa_status add_examples(json_t *facts, const validation_pass *pass, const run *run)
{
    const evaluator *validator = &run->validator;
    const size_t size = shape_size(run->data->validation.samples->shape);
    const float *values = validation_pass_array(pass, validator, validator->examples);
    json_t *list = json_array();
    TRY(json_put(facts, "examples", list));
    for (size_t i = 0; i < validator->example_count; i++) {
        const size_t position = evaluator_example_position(validator, i);
        TRY(add_sample(list, run, position, "error", pass->predictions[position]));
        TRY(json_put(json_array_get(list, i), "reconstruction",
                     describe_reconstruction(run, values + i * size)));
    }
    return XARXA_OK;
}

xarxa_status facts_add_errors(json_t *facts, const validation_pass *pass, const run *run)
{
    const size_t count = pass->result.samples;
    TRY(json_put(facts, "threshold", json_figure(pass->threshold)));
    float *sorted;
    TRY(ALLOCATE(sorted, count));
    memcpy(sorted, pass->predictions, count * sizeof *sorted);
    const xarxa_status status = add_spread(facts, sorted, count);
    free(sorted);
    TRY(status);
    TRY(add_worst(facts, run, "error", pass->predictions));
    return add_examples(facts, pass, run);
}
