/* Puts a part's samples where the device can gather them: all at once, or a batch at a time. */
#include "base/system.h"
#include "data/stored.h"
#include "engine/feed/feed.h"
#include "engine/range.h"

#include <math.h>

int feed_helper_count(const device *device)
{
    return device->shares_host_memory ? device->threads - 1 : system_cpu_count();
}

static xarxa_status choose_augmentation(augmentation *self, const feed *feed, const char *list)
{
    const sample_set *samples = feed->part->samples;
    const shape input = feed->engine->model->network->input;
    *self =
        (augmentation){.shape = input.kind == SHAPE_FLAT ? samples->shape : input,
                       .planar = input.kind == SHAPE_FLAT ? samples->planar : feed->data.planar};
    TRY(augmentation_parse(self, list));
    if (augmentation_is_on(self) &&
        (network_steps(feed->engine->model->network) > 0 || samples->shape.kind == SHAPE_SEQUENCE))
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: `augment` is for images, and these samples are sequences; leave it out",
                    samples->origin);
    if (augmentation_is_on(self) && shape_pixels(self->shape) == 1)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: `augment` is for images, and these samples are lists of %d numbers",
                    samples->origin, self->shape.channels);
    return XARXA_OK;
}

/* A cutout gets the mean colour, as a sample would store it. A flat network knows none: zeros. */
static xarxa_status place_fill(feed *self)
{
    const xarxa_model *model = self->engine->model;
    const element_type type = self->part->samples->type;
    const size_t count = parameter_stride(model->network->input.channels);
    float *pixel;
    TRY(ALLOCATE(pixel, count));
    for (int i = 0; model->network->input.kind != SHAPE_FLAT && i < model->inputs.count; i++) {
        const float mean = (float)model->inputs.mean[i];
        if (type == TYPE_U8)
            ((uint8_t *)pixel)[i] = (uint8_t)lroundf(MAX(0, MIN(mean, UINT8_MAX)));
        else
            pixel[i] = mean;
    }
    const xarxa_status status = engine_allocate(self->engine, &self->data.fill, type, count, pixel);
    free(pixel);
    return status;
}

/* A device with its own memory keeps most of it for the work; OpenCL also promises no buffer of
 * more than a quarter. */
static bool fits_on_device(const engine *engine, size_t bytes)
{
    const device *device = engine->device;
    return device->shares_host_memory ||
           bytes <= MIN(device->memory / 4, (device->memory - engine->buffer_bytes) / 2);
}

static xarxa_status place_all(feed *self)
{
    const sample_set *samples = self->part->samples;
    const stored_rows *rows = samples->rows;
    plan_data *data = &self->data;
    data->overlap = rows ? (rows->steps - 1) * rows->width : 0;
    if (rows && rows->starts) {
        data->window_rows = rows->count - rows->steps + 1;
        TRY(ALLOCATE(self->window_order, self->part->count));
        TRY(engine_allocate(self->engine, &data->window_order, TYPE_I32, self->part->count, NULL));
    }
    return engine_share(self->engine, &data->samples, samples->type, stored_count(samples),
                        stored_values(samples));
}

static xarxa_status place_staging(feed *self, const loader_setting *setting)
{
    const element_type type = setting->samples->type;
    self->data.staged = true;
    self->staged_capacity = setting->batch;
    self->staged_size = loader_sample_size(setting);
    TRY(engine_allocate(self->engine, &self->data.samples, type, setting->batch * self->staged_size,
                        NULL));
    self->staged = memory_allocate_aligned(setting->batch, self->staged_size * type_size(type));
    return self->staged ? loader_create(&self->loader, setting) : XARXA_ERROR_MEMORY;
}

xarxa_status feed_place_samples(feed *self, const feed_options *options)
{
    const sample_set *samples = self->part->samples;
    loader_setting setting = {.samples = samples,
                              .order = self->order,
                              .positions = self->part->count,
                              .batch = MIN(options->batch, self->part->count),
                              .helpers = feed_helper_count(self->engine->device)};
    TRY(choose_augmentation(&setting.augmentation, self, options->augment));
    TRY(feed_choose_target_moves(self, &setting.augmentation));
    TRY(feed_move_masks(self, &setting.augmentation));
    self->data.augmentation = setting.augmentation;
    self->crops_photos = loader_crops_photos(&setting);
    self->data.augmentation.crop &= !self->crops_photos;
    if (setting.augmentation.cutout)
        TRY(place_fill(self));
    if (feed_is_tiled(self))
        return feed_place_tiles(self, setting.batch);

    const bool needs_loader = loader_crops_photos(&setting) || loader_expands(&setting);
    if (!needs_loader && stored_is_encoded(samples))
        TRY(fields_place(&self->fields, self->engine, &self->data, samples));
    if (!needs_loader && stored_values(samples) &&
        fits_on_device(self->engine, stored_count(samples) * type_size(samples->type)))
        return place_all(self);
    return place_staging(self, &setting);
}

xarxa_status feed_place_order(feed *self)
{
    const size_t count = self->part->count;
    if (feed_is_tiled(self))
        return feed_order_tiles(self);
    TRY(engine_upload(self->engine, self->data.order, self->order, count));
    TRY(feed_weigh_places(self));
    TRY(feed_weigh_samples(self));
    if (self->data.body.use == BODY_KEPT)
        TRY(feed_order_features(self));
    if (!self->window_order)
        return XARXA_OK;
    for (size_t i = 0; i < count; i++)
        self->window_order[i] = self->part->samples->rows->starts[self->order[i]];
    return engine_upload(self->engine, feed_source(self)->window_order, self->window_order, count);
}

static xarxa_status name_origin(const feed *self, xarxa_status status)
{
    if (status != XARXA_OK)
        error_prefix("%s", self->part->samples->origin);
    return status;
}

xarxa_status feed_check_range(const feed *self, size_t count)
{
    const sample_set *samples = self->part->samples;
    xarxa_status status = XARXA_OK;
    for (size_t i = 0; stored_values(samples) && status == XARXA_OK && i < count; i++) {
        const size_t row = self->part->rows[i];
        const void *values = stored_sample(samples, row);
        status = samples->lengths
                     ? range_check_steps(self->engine, &self->data, values, samples->lengths[row])
                     : range_check_stored(self->engine, feed_source(self), samples, values, 1);
    }
    return name_origin(self, status);
}

xarxa_status feed_reload(feed *self)
{
    const sample_set *samples = self->part->samples;
    const void *targets = self->data.reconstructs ? NULL : feed_targets(self, 0);
    if (samples->lengths && !tensor_present(self->data.lengths))
        engine_drop_plans(self->engine);
    TRY(feed_place_lengths(self));
    TRY(feed_mark_targets(self));
    if (targets && feed_targets(self, 0) != targets)
        TRY(feed_place_targets(self));
    TRY(feed_weigh_places(self));
    if (samples->weights && !self->sample_weights)
        engine_drop_plans(self->engine);
    TRY(feed_weigh_samples(self));
    if (self->engine->device->shares_host_memory)
        return XARXA_OK;
    if (!self->data.staged)
        TRY(engine_upload(self->engine, self->data.samples, samples->inputs,
                          samples->count * shape_size(samples->shape)));
    if (!targets)
        return XARXA_OK;
    return engine_upload(self->engine, self->data.targets, feed_targets(self, 0),
                         sample_set_target_count(samples));
}

xarxa_status feed_stage(feed *self, size_t batch, const step_state *step)
{
    if (batch > self->staged_capacity)
        return FAIL(XARXA_ERROR_USAGE, "a feed for batches of %zu was asked for %zu samples",
                    self->staged_capacity, batch);
    TRY(feed_is_tiled(self)
            ? feed_stage_tiles(self, batch, step)
            : loader_read(self->loader, self->staged, step->position, batch, step->random_key));
    if (!stored_values(self->part->samples))
        TRY(name_origin(self, range_check_stored(self->engine, feed_source(self),
                                                 self->part->samples, self->staged, batch)));
    device *device = self->engine->device;
    const tensor samples = feed_source(self)->samples;
    return (device->kind->upload_ahead ? device->kind->upload_ahead : device->kind->upload)(
        device, samples.buffer, samples.offset, self->staged,
        batch * self->staged_size * type_size(samples.type));
}
