/* Keeps the output of a frozen body for each sample, so that later epochs run only the rest. */
#include "engine/feed/feed.h"

#include "engine/range.h"

/* A kept value is read from memory as a float, in the time of some tens of multiplications. */
enum { LEAST_TERMS_A_VALUE = 64 };

/* Few, so that little is computed twice where a batch's samples are partly kept already. */
enum { BODY_BATCH = 8 };

static bool is_constant(const network *self, const layer *each, bool training)
{
    if (layer_is_trained(each) || layer_learns_from_batch(each) ||
        (each->is_tied && layer_is_trained(&self->layers[each->owner])))
        return false;
    /* The body runs as it does at inference. */
    return !training || !(each->kind->only_trains || each->kind->mirrors);
}

static bool separates(const network *self, int last, bool training)
{
    for (const layer *later = self->layers + last + 1; later < self->layers + self->count; later++)
        if (later->sources[0] < last || (later->kind->joins && later->sources[1] < last) ||
            (later->kind->mirrors && !training))
            return false;
    return true;
}

static double terms_up_to(const network *self, int last)
{
    double terms = 0;
    for (const layer *each = self->layers; each <= self->layers + last; each++)
        if (each->kind->has_matrix)
            terms += (double)layer_parameter_count(each) * (double)shape_pixels(each->output);
    return terms;
}

/* The last layer of the longest body that is worth keeping and fits; -1 if there is none. */
static int find_body(const feed *self, bool training)
{
    const engine *engine = self->engine;
    const network *network = engine->setting.network;
    const size_t room = MIN(engine->device->memory / 16, (size_t)INT32_MAX);
    int end = 0;
    while (end < engine->setting.result && is_constant(network, &network->layers[end], training))
        end++;
    for (int last = end - 1; last >= 0; last--) {
        const size_t size = shape_size(network->layers[last].output);
        if (size_multiply(self->part->count, size * sizeof(float)) <= room &&
            separates(network, last, training) &&
            terms_up_to(network, last) >= LEAST_TERMS_A_VALUE * (double)size)
            return last;
    }
    return -1;
}

static xarxa_status allocate(feed *self)
{
    kept_features *kept = &self->features;
    const data_part *part = self->part;
    TRY(ALLOCATE(kept->slots, part->samples->count));
    TRY(ALLOCATE(kept->order, part->count));
    TRY(ALLOCATE(kept->is_kept, part->count));
    TRY(ALLOCATE(kept->outputs, kept->batch * kept->size));
    for (size_t i = 0; i < part->count; i++)
        kept->slots[part->rows[i]] = (uint32_t)i;
    TRY(engine_allocate(self->engine, &self->data.samples, TYPE_F32, part->count * kept->size,
                        NULL));
    return engine_allocate(self->engine, &self->data.window_order, TYPE_I32, part->count, NULL);
}

xarxa_status feed_keep_features(feed *self, const feed_options *options)
{
    plan_data *data = &self->data;
    const bool changes =
        augmentation_is_on(&data->augmentation) || self->crops_photos || self->part->drawn_rows > 0;
    if (options->use == FEED_ONCE || changes || data->reconstructs || self->resized ||
        tensor_present(data->lengths))
        return XARXA_OK;
    const int last = find_body(self, options->use == FEED_TRAINING);
    if (last < 0)
        return XARXA_OK;
    const shape stored = self->engine->setting.network->layers[last].stored;
    kept_features *kept = &self->features;
    *kept = (kept_features){.source = *data,
                            .batch = MIN(MIN(options->batch, BODY_BATCH), self->part->count),
                            .size = shape_size(stored),
                            .missing = self->part->count};
    kept->source.body = (plan_body){BODY_ALONE, last};
    data->body = (plan_body){BODY_KEPT, last};
    /* The gather finds them as it does windows: by an order of their own. */
    data->window_rows = self->part->count;
    data->overlap = 0;
    data->planar = true;
    data->staged = false;
    TRY(allocate(self));
    TRY(engine_place_scaling(self->engine, &data->input_scaling, &(scaling){0}, stored.channels,
                             NULL));
    plan *prepared;
    TRY(engine_prepare(self->engine, (plan_request){PLAN_PREDICT, (int)kept->batch, &kept->source},
                       &prepared));
    return feed_order_features(self);
}

xarxa_status feed_order_features(feed *self)
{
    kept_features *kept = &self->features;
    for (size_t i = 0; i < self->part->count; i++)
        kept->order[i] = kept->slots[self->order[i]];
    return engine_upload(self->engine, self->data.window_order, kept->order, self->part->count);
}

static xarxa_status run_body(feed *self, const step_state *step)
{
    engine *engine = self->engine;
    const kept_features *kept = &self->features;
    const plan_request request = {PLAN_PREDICT, (int)kept->batch, &kept->source};
    TRY(engine_upload(engine, engine->setting.state.step, step, sizeof *step));
    if (self->loader)
        TRY(feed_stage(self, kept->batch, step));
    TRY(engine_run(engine, request, kept->outputs));
    if (engine->device->precision != TYPE_F16 ||
        values_are_finite(kept->outputs, kept->batch * kept->size))
        return XARXA_OK;
    plan *examined;
    TRY(engine_prepare(engine, request, &examined));
    return range_find_overflow(engine, examined);
}

xarxa_status feed_fill_features(feed *self, size_t batch, const step_state *step)
{
    kept_features *kept = &self->features;
    for (size_t next = step->position; kept->missing > 0 && next < step->position + batch; next++) {
        if (kept->is_kept[kept->order[next]])
            continue;
        const size_t first = MIN(next, self->part->count - kept->batch);
        TRY(run_body(self, &(step_state){.position = (uint32_t)first}));
        for (size_t i = 0; i < kept->batch; i++) {
            const size_t slot = kept->order[first + i];
            if (kept->is_kept[slot])
                continue;
            TRY(engine_upload(self->engine, tensor_from(self->data.samples, slot * kept->size),
                              kept->outputs + i * kept->size, kept->size));
            kept->is_kept[slot] = true;
            kept->missing--;
        }
    }
    return XARXA_OK;
}

void kept_features_free(kept_features *self)
{
    free(self->slots);
    free(self->order);
    free(self->is_kept);
    free(self->outputs);
}
