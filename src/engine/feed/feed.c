/* Runs plans over a part of the data in an epoch's order, and collects their losses. */
#include "engine/feed/feed.h"

#include "engine/range.h"

#include <math.h>
#include <string.h>

xarxa_status feed_start(feed *self, engine *engine, const data_part *part,
                        const feed_options *options)
{
    const sample_set *samples = part->samples;
    TRY(model_check_samples(engine->model,
                            feed_is_tiled(self) ? self->tiles.source->samples : samples, true));
    self->engine = engine;
    self->part = part;
    TRY(ALLOCATE(self->order, part->count));
    TRY(ALLOCATE(self->losses, part->count));
    memcpy(self->order, part->rows, part->count * sizeof *self->order);

    plan_data *data = &self->data;
    *data = (plan_data){.rows = samples->count,
                        .positions = part->count,
                        .target_overlap = samples->target_overlap,
                        .has_pixels = engine->model->schema.has_pixels};
    TRY(model_view_samples(engine->model, samples, &self->resized, &data->planar));
    TRY(engine_choose_network(engine, data, self->resized));
    TRY(feed_place_samples(self, options));
    TRY(feed_place_lengths(self));
    TRY(feed_mark_targets(self));
    if (choice_index(options->class_weights, class_weighting_names) > 0)
        TRY(feed_balance_classes(self));
    data->reconstructs = model_reconstructs(engine->model);
    TRY(data->reconstructs
            ? engine_allocate(
                  engine, &data->targets, TYPE_F32,
                  size_multiply(MIN(options->batch, part->count), shape_size(samples->shape)), NULL)
            : feed_place_targets(self));
    const scaling *targets = model_target_scaling(engine->model);
    if (targets->count > 0 || samples->target_offsets)
        TRY(engine_place_scaling(engine, &data->target_scaling, targets,
                                 (int)model_outputs(engine->model), samples->target_offsets));
    TRY(engine_allocate(engine, &data->order, TYPE_I32, part->count, NULL));
    TRY(feed_place_order(self));
    if (feed_loss_divisor(self, 0, part->count) == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: every %s of %zu sample%s is ignored, so there is no loss to take; give "
                    "some a target, or change `validation` or `limit`",
                    samples->origin, sample_set_place_name(samples), part->count,
                    part->count == 1 ? "" : "s");
    TRY(engine_allocate(engine, &data->losses, TYPE_F32, part->count, NULL));
    return data->has_pixels ? XARXA_OK : feed_keep_features(self, options);
}

void feed_close(feed *self)
{
    loader_free(self->loader);
    network_free(self->resized);
    free(self->lengths);
    free(self->marked_targets);
    free(self->weight_before);
    free(self->moved_target);
    free(self->staged);
    tiling_close(&self->tiles);
    free(self->staged_labels);
    free(self->counted_shares);
    free(self->class_weights);
    free(self->sample_weights);
    free(self->sample_weight_before);
    field_tables_free(&self->fields);
    kept_features_free(&self->features);
    free(self->order);
    free(self->window_order);
    free(self->losses);
    *self = (feed){0};
}

xarxa_status feed_shuffle(feed *self, uint64_t seed, int epoch)
{
    const size_t count = self->part->count;
    const int drawn_rows = (int)self->part->drawn_rows;
    const uint64_t key = random_at(random_key(seed, STREAM_WINDOWS), (uint64_t)epoch);
    for (size_t i = 0; i < count; i++)
        self->order[i] =
            drawn_rows > 0 ? (uint32_t)random_below(key, i, drawn_rows) : self->part->rows[i];
    if (drawn_rows == 0)
        random_shuffle(self->order, count,
                       random_at(random_key(seed, STREAM_SHUFFLE), (uint64_t)epoch));
    return feed_place_order(self);
}

/* The samples go last: a small copy after them could be stuck behind the next batch's, on the bus.
 */
static xarxa_status bring_batch(feed *self, size_t batch, const step_state *step)
{
    const bool has_features = self->data.body.use == BODY_KEPT;
    if (has_features)
        TRY(feed_fill_features(self, batch, step));
    TRY(engine_upload(self->engine, self->engine->setting.state.step, step, sizeof *step));
    if (self->moved_target)
        TRY(feed_move_targets(self, step->position, batch, step->random_key));
    return self->staged && !has_features ? feed_stage(self, batch, step) : XARXA_OK;
}

xarxa_status feed_run(feed *self, plan_goal goal, int batch, const step_state *step, float *outputs)
{
    TRY(bring_batch(self, (size_t)batch, step));
    return engine_run(self->engine, (plan_request){goal, batch, &self->data}, outputs);
}

xarxa_status feed_find_overflow(feed *self, plan_goal goal, int batch, const step_state *step)
{
    plan *examined;
    TRY(engine_prepare(self->engine, (plan_request){goal, batch, &self->data}, &examined));
    TRY(bring_batch(self, (size_t)batch, step));
    return range_find_overflow(self->engine, examined);
}

xarxa_status feed_add_losses(feed *self, size_t first, size_t end, double *sum)
{
    if (first == end)
        return XARXA_OK;
    TRY(engine_download(self->engine, self->losses, tensor_from(self->data.losses, first),
                        end - first));
    for (size_t i = 0; i < end - first; i++)
        *sum += self->losses[i];
    for (size_t i = 0; !isfinite(*sum) && self->first_bad_loss == 0 && i < end - first; i++)
        self->first_bad_loss = isfinite(self->losses[i]) ? 0 : 1 + first + i;
    return XARXA_OK;
}
