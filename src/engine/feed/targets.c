/* Puts a part's targets on the device. Those that are a picture move as their sample does. */
#include "engine/feed/feed.h"

#include "data/quantiles.h"

/* Zeros for targets that are no picture. A flat output says nothing of their layout, so they are
 * known there by their number. */
static xarxa_status find_target_shape(shape *result, const feed *self, shape sample)
{
    const sample_set *samples = self->part->samples;
    const shape output = network_output(self->engine->model->network);
    const size_t outputs = (size_t)samples->outputs, pixels = shape_pixels(sample);
    *result = (shape){0};
    if (shape_pixels(output) > 1)
        *result = output;
    else if (outputs == pixels)
        *result = (shape){1, sample.height, sample.width, SHAPE_IMAGE};
    else if (outputs % pixels == 0)
        return FAIL(
            XARXA_ERROR_USAGE,
            "%s: there are %zu targets for each pixel, but the network's output is flat, so "
            "they cannot be moved with the picture; end it with a convolution, or use only "
            "`augment=cutout`",
            samples->origin, outputs / pixels);
    return XARXA_OK;
}

xarxa_status feed_choose_target_moves(feed *self, const augmentation *of_samples)
{
    const sample_set *samples = self->part->samples;
    const bool moves = of_samples->crop || of_samples->shift;
    if (samples->task != TASK_REGRESS || self->engine->model->schema.is_multilabel ||
        !(of_samples->flip || moves))
        return XARXA_OK;
    const shape sample = of_samples->shape;
    shape target;
    TRY(find_target_shape(&target, self, sample));
    if (target.channels == 0)
        return XARXA_OK;
    if (moves && (target.height != sample.height || target.width != sample.width))
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: `augment=%s` cannot move targets of %s with pictures of %s; use flip and "
                    "cutout",
                    samples->origin, of_samples->crop ? "crop" : "shift", shape_text(target).text,
                    shape_text(sample).text);
    /* Each place has its own offset, and a photo's crop is not a shift. */
    if (samples->target_offsets || (of_samples->crop && samples->files))
        return FAIL(
            XARXA_ERROR_USAGE,
            "%s: these targets cannot be moved with their pictures; use only `augment=cutout`",
            samples->origin);
    call_note("the targets are pictures of %s, so `augment` moves them with their samples\n",
              shape_text(target).text);
    /* A cutout hides a part of the picture, whose targets are still to be found. */
    self->target_moves = (augmentation){.flip = of_samples->flip,
                                        .alternates = of_samples->alternates,
                                        .crop = of_samples->crop,
                                        .shift = of_samples->shift,
                                        .shape = target,
                                        .planar = true};
    return ALLOCATE(self->moved_target, shape_size(target));
}

static xarxa_status place_quantiles(feed *self)
{
    const xarxa_model *model = self->engine->model;
    const quantile_list quantiles = quantiles_of(&model->schema);
    if (quantiles.count == 0)
        return FAIL(XARXA_ERROR_INPUT, "the model's loss is pinball, but its record of `quantiles` "
                                       "is damaged; train it again");
    const size_t outputs = model_outputs(model), stride = parameter_stride((int)outputs);
    float *levels;
    TRY(ALLOCATE(levels, stride));
    for (size_t i = 0; i < outputs; i++)
        levels[i] = (float)quantiles.levels[i * (size_t)quantiles.count / outputs];
    const xarxa_status status =
        engine_allocate(self->engine, &self->data.quantiles, TYPE_F32, stride, levels);
    free(levels);
    return status;
}

xarxa_status feed_place_targets(feed *self)
{
    const sample_set *samples = self->part->samples;
    if (self->engine->setting.loss == LOSS_PINBALL)
        TRY(place_quantiles(self));
    if (feed_is_tiled(self))
        return XARXA_OK;
    /* The data's own must stay as they are. */
    return (self->moved_target ? engine_allocate : engine_share)(
        self->engine, &self->data.targets, samples->task == TASK_CLASSIFY ? TYPE_I32 : TYPE_F32,
        sample_set_target_count(samples), feed_targets(self, 0));
}

xarxa_status feed_move_targets(feed *self, size_t first, size_t count, uint64_t epoch_key)
{
    const float *targets = self->part->samples->targets;
    const augmentation *moves = &self->target_moves;
    const size_t size = shape_size(moves->shape);
    for (size_t i = first; i < first + count; i++) {
        const size_t row = self->order[i];
        const changed_picture target = {moves, augment_draw(moves, epoch_key, row), TYPE_F32,
                                        targets + row * size, NULL};
        augment_rows(self->moved_target, &target, 0, size / augment_row_size(moves));
        TRY(engine_upload(self->engine, tensor_from(self->data.targets, row * size),
                          self->moved_target, size));
    }
    return XARXA_OK;
}
