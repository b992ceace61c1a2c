/* The weight of each class in the loss. */
#include "engine/feed/feed.h"

#include "data/sequences.h"

static xarxa_status count_pixels(double *counts, double *present, double *total,
                                 const data_part *part, size_t classes)
{
    size_t *whole;
    TRY(ALLOCATE(whole, classes));
    *total = (double)data_part_count_classes(part, whole);
    for (size_t i = 0; i < classes; i++) {
        counts[i] = (double)whole[i];
        *present += whole[i] > 0;
    }
    free(whole);
    return XARXA_OK;
}

/* A label's positives weigh as much as its negatives, as with PyTorch's `pos_weight`. The loss is
 * still a plain mean, so the feed keeps no weights for its divisor. */
static xarxa_status balance_labels(feed *self)
{
    const data_part *part = self->part;
    const sample_set *samples = part->samples;
    const size_t labels = (size_t)samples->outputs, stride = parameter_stride(samples->outputs);
    double(*counts)[2];
    TRY(ALLOCATE(counts, labels));
    for (const uint32_t *row = part->rows; row < part->rows + part->count; row++)
        for (size_t place = 0; place < sample_set_places(samples); place++) {
            const float *targets = sample_set_numbers(samples, *row) + place * labels;
            const bool is_counted = sample_set_counts(samples, *row, place);
            for (size_t i = 0; is_counted && i < labels; i++)
                counts[i][targets[i] > 0] += sample_set_weight(samples, *row);
        }
    float *weights;
    xarxa_status status = ALLOCATE(weights, stride);
    for (size_t i = 0; status == XARXA_OK && i < labels; i++)
        weights[i] = MIN(counts[i][0], counts[i][1]) > 0 ? (float)(counts[i][0] / counts[i][1]) : 1;
    if (status == XARXA_OK)
        status =
            engine_allocate(self->engine, &self->data.class_weights, TYPE_F32, stride, weights);
    free(weights);
    free(counts);
    return status;
}

xarxa_status feed_balance_classes(feed *self)
{
    const data_part *part = self->part;
    const xarxa_model *model = self->engine->model;
    if (model->schema.is_multilabel)
        return balance_labels(self);
    if (part->samples->task != TASK_CLASSIFY)
        return FAIL(XARXA_ERROR_USAGE,
                    "`class_weights` needs classes, but the targets are numbers; leave it out");
    if (self->engine->setting.loss != LOSS_CE)
        return FAIL(XARXA_ERROR_USAGE,
                    "`class_weights` needs classes, an output for each, and `loss=ce`");
    const size_t classes = xarxa_model_class_count(model), stride = parameter_stride((int)classes);
    TRY(ALLOCATE(self->class_weights, stride));
    double *counts, present = 0, total = 0;
    TRY(ALLOCATE(counts, classes));
    const xarxa_status status =
        feed_is_tiled(self) ? count_pixels(counts, &present, &total, self->tiles.source, classes)
                            : XARXA_OK;
    for (size_t i = 0; !feed_is_tiled(self) && i < part->count; i++) {
        const int32_t *labels = feed_targets(self, part->rows[i]);
        const double weight = sample_set_weight(part->samples, part->rows[i]);
        for (size_t place = 0; place < sample_set_places(part->samples); place++)
            if (labels[place] >= 0 && weight > 0) {
                present += counts[labels[place]] == 0;
                counts[labels[place]] += weight;
                total += weight;
            }
    }
    for (size_t i = 0; i < classes; i++)
        self->class_weights[i] = counts[i] > 0 ? (float)(total / (present * counts[i])) : 1;
    free(counts);
    TRY(status);
    return engine_allocate(self->engine, &self->data.class_weights, TYPE_F32, stride,
                           self->class_weights);
}

double feed_weight(const feed *self, size_t first, size_t end)
{
    /* A batch's own sample weights would cancel in its mean, and in a batch of one wholly. */
    const double ratio = self->sample_weights ? self->weight_ratio : 1;
    if (self->weight_before)
        return feed_loss_divisor(self, first, end);
    if (!self->class_weights)
        return ratio * (double)(end - first);
    const int32_t *labels = self->part->samples->targets;
    double sum = 0;
    for (size_t i = first; i < end; i++)
        sum += self->class_weights[labels[self->order[i]]];
    return ratio * sum;
}
