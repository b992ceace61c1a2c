/* What a feed adds for pictures with masks. Those of another size than the network's are cut on the
 * host, a batch at a time; the gather and the loss then move picture and mask alike. */
#include "engine/feed/feed.h"

#include "base/system.h"

xarxa_status feed_choose_tiles(feed *self, const data_part **part, const xarxa_model *model,
                               bool crops)
{
    const shape input = model->network->input;
    if (!model->schema.has_pixels || !tiling_is_needed((*part)->samples, input))
        return XARXA_OK;
    TRY(model_check_masks(model, (*part)->samples));
    TRY(tiling_open(&self->tiles, *part, input, crops, system_cpu_count()));
    *part = &self->tiles.part;
    return XARXA_OK;
}

xarxa_status feed_move_masks(feed *self, augmentation *of_samples)
{
    const shape mask = self->part->samples->mask, picture = of_samples->shape;
    if (mask.channels > 0 && !self->data.has_pixels && augmentation_is_on(of_samples))
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: the network's output is a sequence, whose labels `augment` cannot move",
                    self->part->samples->origin);
    of_samples->crop &= !self->tiles.has_larger;
    if (mask.channels == 0 || !(of_samples->crop || of_samples->shift) ||
        shapes_cover(mask, picture))
        return XARXA_OK;
    return FAIL(
        XARXA_ERROR_USAGE,
        "%s: `augment=%s` cannot move masks of %dx%d with pictures of %s; use flip and cutout",
        self->part->samples->origin, of_samples->crop ? "crop" : "shift", mask.height, mask.width,
        shape_text(picture).text);
}

static double kept_along(int side)
{
    const int pad = DIVIDE_UP(side, CROP_DIVISOR);
    return 1 - pad * (pad + 1.0) / (2 * pad + 1) / side;
}

double feed_kept_share(const feed *self)
{
    const augmentation *moves = &self->data.augmentation;
    return self->data.has_pixels && moves->crop
               ? kept_along(moves->shape.width) * kept_along(moves->shape.height)
               : 1;
}

xarxa_status feed_place_tiles(feed *self, size_t batch)
{
    const sample_set *samples = self->part->samples;
    plan_data *data = &self->data;
    const size_t labels = size_multiply(batch, sample_set_places(samples));
    data->staged = data->staged_targets = true;
    self->staged_capacity = batch;
    self->staged_size = shape_size(samples->shape);
    TRY(engine_allocate(self->engine, &data->samples, samples->type, batch * self->staged_size,
                        NULL));
    TRY(engine_allocate(self->engine, &data->targets, TYPE_I32, labels, NULL));
    TRY(ALLOCATE_ALIGNED(self->staged_labels, labels));
    self->staged = memory_allocate_aligned(batch, self->staged_size * type_size(samples->type));
    return self->staged ? XARXA_OK : XARXA_ERROR_MEMORY;
}

static xarxa_status count_shares(feed *self)
{
    const data_part *source = self->tiles.source;
    const size_t classes = (size_t)source->samples->outputs;
    TRY(ALLOCATE(self->counted_shares, source->samples->count));
    size_t *counts;
    TRY(ALLOCATE(counts, classes));
    for (const uint32_t *row = source->rows; row < source->rows + source->count; row++) {
        const double pixels = (double)shape_pixels(scene_shape(source->samples, *row));
        scene_count_classes(source->samples, *row, counts);
        for (size_t i = 0; i < classes; counts[i++] = 0)
            self->counted_shares[*row] +=
                (double)counts[i] * (self->class_weights ? self->class_weights[i] : 1) / pixels;
    }
    free(counts);
    return XARXA_OK;
}

/* A piece weighs its area's share of its picture, whatever labels it happens to hold. So no rank
 * needs another's pixels, and a picture's tiles add up to exactly what counts of it. */
static xarxa_status weigh_tiles(feed *self)
{
    const size_t count = self->part->count;
    if (!self->weight_before) {
        TRY(count_shares(self));
        TRY(ALLOCATE(self->weight_before, count + 1));
    }
    for (size_t i = 0; i < count; i++) {
        const rectangle given = tiling_at(&self->tiles, self->order[i], i, 0).given;
        self->weight_before[i + 1] =
            self->weight_before[i] + feed_kept_share(self) * self->counted_shares[self->order[i]] *
                                         given.width * given.height;
    }
    return XARXA_OK;
}

/* The device has the order only to draw augmentation from, and a picture's crops each need their
 * own. */
xarxa_status feed_order_tiles(feed *self)
{
    const size_t count = self->part->count;
    const bool is_first = !self->weight_before;
    TRY(weigh_tiles(self));
    if (count == self->tiles.source->count)
        return engine_upload(self->engine, self->data.order, self->order, count);
    if (!is_first)
        return XARXA_OK;
    uint32_t *positions;
    TRY(ALLOCATE(positions, count));
    for (size_t i = 0; i < count; i++)
        positions[i] = (uint32_t)i;
    const xarxa_status status = engine_upload(self->engine, self->data.order, positions, count);
    free(positions);
    return status;
}

xarxa_status feed_stage_tiles(feed *self, size_t batch, const step_state *step)
{
    TRY(tiling_cut(&self->tiles, self->staged, self->staged_labels, self->order, step->position,
                   batch, step->random_key));
    return engine_upload(self->engine, self->data.targets, self->staged_labels,
                         batch * sample_set_places(self->part->samples));
}
