/* What a feed adds for sequences: their lengths, and which of their places count.
 *
 * The device gives a sample the sum of its places' losses, divided by the room for places. So a
 * sample's weight is the share of that room which counts, and a mean divides by those weights. */
#include "data/sequences.h"
#include "engine/feed/feed.h"

#include <string.h>

xarxa_status feed_place_lengths(feed *self)
{
    const sample_set *samples = self->part->samples;
    if (!samples->lengths)
        return XARXA_OK;
    if (!tensor_present(self->data.lengths)) {
        if (!self->lengths)
            TRY(ALLOCATE(self->lengths, samples->count));
        TRY(engine_place_scaling(self->engine, &self->data.unit_scaling, &(scaling){0}, 1, NULL));
        TRY(engine_allocate(self->engine, &self->data.lengths, TYPE_F32, samples->count, NULL));
    }
    for (size_t row = 0; row < samples->count; row++)
        self->lengths[row] = (float)samples->lengths[row];
    return engine_upload(self->engine, self->data.lengths, self->lengths, samples->count);
}

static void mark_row(feed *self, size_t row)
{
    const sample_set *samples = self->part->samples;
    const network *network = engine_network(self->engine, &self->data);
    const size_t places = sample_set_places(samples), size = sample_set_target_size(samples);
    const size_t length = samples->lengths ? (size_t)network_length_at(network, network->count - 1,
                                                                       samples->lengths[row])
                                           : places;
    for (size_t place = 0; place < places; place++) {
        if (place < length && sample_set_counts(samples, row, place))
            continue;
        if (samples->task == TASK_CLASSIFY)
            ((int32_t *)self->marked_targets)[row * size + place] = XARXA_IGNORE;
        else
            ((float *)self->marked_targets)[row * size + place * (size_t)samples->outputs] = NAN;
    }
}

xarxa_status feed_mark_targets(feed *self)
{
    const sample_set *samples = self->part->samples;
    const bool has_several = samples->task == TASK_REGRESS && samples->outputs > 1;
    if (samples->target_steps == 0 || samples->target_overlap > 0 ||
        !(samples->lengths || has_several))
        return XARXA_OK;
    const size_t count = sample_set_target_count(samples);
    if (!self->marked_targets &&
        !(self->marked_targets = memory_allocate_aligned(count, sizeof(float))))
        return XARXA_ERROR_MEMORY;
    memcpy(self->marked_targets, samples->targets, count * sizeof(float));
    for (size_t row = 0; row < samples->count; row++)
        mark_row(self, row);
    return XARXA_OK;
}

static double weight_of_places(const feed *self, size_t row)
{
    const sample_set *samples = self->part->samples;
    const int32_t *labels = feed_targets(self, row);
    const float *numbers = feed_targets(self, row);
    double sum = 0;
    for (size_t place = 0; place < sample_set_places(samples); place++)
        if (samples->task != TASK_CLASSIFY)
            sum += !isnan(numbers[place * (size_t)samples->outputs]);
        else if (labels[place] >= 0)
            sum += self->class_weights ? self->class_weights[labels[place]] : 1;
    return sum;
}

/* It reads each label once, however many windows share it. */
static bool has_even_labels(const feed *self)
{
    const sample_set *samples = self->part->samples;
    if (samples->task != TASK_CLASSIFY || self->class_weights || feed_kept_share(self) < 1)
        return false;
    const int32_t *labels = feed_targets(self, 0);
    bool all_count = true;
    for (size_t i = 0, count = sample_set_target_count(samples); i < count; i++)
        all_count &= labels[i] >= 0;
    return all_count;
}

xarxa_status feed_weigh_places(feed *self)
{
    const data_part *part = self->part;
    if (part->samples->target_steps == 0 || (!self->weight_before && has_even_labels(self)))
        return XARXA_OK;
    if (!self->weight_before)
        TRY(ALLOCATE(self->weight_before, part->count + 1));
    for (size_t i = 0; i < part->count; i++)
        self->weight_before[i + 1] =
            self->weight_before[i] + feed_kept_share(self) * weight_of_places(self, self->order[i]);
    return XARXA_OK;
}

double feed_loss_divisor(const feed *self, size_t first, size_t end)
{
    if (self->sample_weight_before)
        return self->sample_weight_before[end] - self->sample_weight_before[first];
    if (!self->weight_before)
        return (double)(end - first);
    return (self->weight_before[end] - self->weight_before[first]) /
           (double)sample_set_places(self->part->samples);
}
