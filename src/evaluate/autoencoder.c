/* What evaluation does for an autoencoder: each sample's error, and the threshold among those. */
#include "evaluate/evaluator.h"

#include "base/sort.h"

#include <float.h>

enum { EXAMPLES = 8, EXAMPLE_VALUES = 1 << 21 };

/* Of ordinary samples, this share is at or below the threshold. */
enum { PERCENT_BELOW = 99 };

xarxa_status evaluator_open_autoencoder(evaluator *self)
{
    if (!self->feed.data.reconstructs)
        return XARXA_OK;
    const data_part *part = self->feed.part;
    const shape sample = part->samples->shape;
    if (self->ranks == RANK_SOME && MIN(sample.height, sample.width) > 1)
        self->example_count = MIN(MIN(part->count, EXAMPLES), EXAMPLE_VALUES / shape_size(sample));
    TRY(ALLOCATE(self->sorted, part->count));
    return ALLOCATE(self->inputs, self->batch * shape_size(sample));
}

xarxa_status evaluator_score_reconstructions(evaluator *self, span batch)
{
    const xarxa_model *model = self->feed.engine->model;
    const size_t size = shape_size(self->feed.part->samples->shape);
    TRY(engine_download(self->feed.engine, self->inputs, self->feed.data.targets,
                        batch.count * size));
    for (size_t sample = 0; sample < batch.count; sample++) {
        const size_t position = batch.first + sample;
        const float *results = self->outputs + sample * size,
                    *inputs = self->inputs + sample * size;
        self->predictions[position] = autoencoder_error(model, results, inputs, size);
        float *example = NULL;
        for (size_t i = 0; i < self->example_count; i++)
            example = evaluator_example_position(self, i) == position ? self->examples + i * size
                                                                      : example;
        for (size_t i = 0; i < size; i++) {
            const double value =
                autoencoder_unscale(model, i, autoencoder_estimate(model, results[i]));
            target_errors_add(&self->errors[i], value, autoencoder_unscale(model, i, inputs[i]),
                              evaluator_weight(self, position));
            if (example)
                example[i] = (float)value;
        }
    }
    return XARXA_OK;
}

/* A new sample is as likely to fall in any of the `count + 1` gaps that those errors leave. */
void evaluator_conclude_errors(evaluator *self)
{
    xarxa_evaluation *result = &self->result;
    self->threshold = result->mean_error = NAN;
    if (!self->inputs)
        return;
    const double own = xarxa_model_threshold(self->feed.engine->model);
    double sum = 0, weights = 0;
    size_t count = 0;
    result->anomalies = 0;
    for (size_t i = 0; i < result->samples; i++) {
        const float error = self->predictions[i];
        const double weight = evaluator_weight(self, i);
        result->anomalies += error > own;
        if (weight == 0)
            continue;
        sum += weight * error;
        weights += weight;
        self->sorted[count++] = isnan(error) ? INFINITY : error;
    }
    if (count == 0)
        return;
    sort_floats(self->sorted, count);
    const float chosen = self->sorted[MIN(DIVIDE_UP((count + 1) * PERCENT_BELOW, 100), count) - 1];
    self->threshold = MIN(MAX(chosen, FLT_MIN), FLT_MAX);
    result->mean_error = sum / weights;
}
