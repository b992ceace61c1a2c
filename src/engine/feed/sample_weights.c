/* The weight of each sample in the loss. The device gets them divided by their mean, so that their
 * unit matters neither to a float's range nor to the loss scale of fp16. */
#include "engine/feed/feed.h"

static xarxa_status make_room(feed *self)
{
    const size_t count = self->part->count;
    TRY(ALLOCATE(self->sample_weight_before, count + 1));
    TRY(ALLOCATE(self->sample_weights, count));
    return engine_allocate(self->engine, &self->data.sample_weights, TYPE_F32, count, NULL);
}

/* In the part's own order, so that it is the same in every epoch. */
static double weight_ratio(const feed *self, double mean)
{
    const data_part *part = self->part;
    double with = 0, without = 0;
    for (const uint32_t *row = part->rows; row < part->rows + part->count; row++) {
        const double weight = self->class_weights[*sample_set_labels(part->samples, *row)];
        with += weight * part->samples->weights[*row] / mean;
        without += weight;
    }
    return with / without;
}

xarxa_status feed_weigh_samples(feed *self)
{
    const data_part *part = self->part;
    const float *weights = part->samples->weights;
    if (!weights)
        return XARXA_OK;
    if (!self->sample_weights)
        TRY(make_room(self));
    const double mean = data_part_weight(part) / (double)part->count;
    for (size_t i = 0; i < part->count; i++) {
        self->sample_weights[i] = (float)(weights[self->order[i]] / mean);
        self->sample_weight_before[i + 1] = self->sample_weight_before[i] + self->sample_weights[i];
    }
    self->weight_ratio = self->class_weights ? weight_ratio(self, mean) : 1;
    return engine_upload(self->engine, self->data.sample_weights, self->sample_weights,
                         part->count);
}
