/* The exchanges within a step, which make ranks that share a batch compute what one would. */
#include "train/trainer/exchange.h"

#include "base/system.h"

static xarxa_status add_to_profile(exchange *self, const char *pass, const char *what, size_t bytes)
{
    const double now = system_seconds(), seconds = now - self->began;
    self->began = now;
    const profile_entry entry = {
        .layer = "cluster", .pass = pass, .op = what, .kernel = what, .bytes = (double)bytes};
    return profile_add(self->engine->profile, &(size_t){0}, &entry, seconds);
}

xarxa_status exchange_begin(exchange *self)
{
    if (!self->engine->profile)
        return XARXA_OK;
    self->began = system_seconds();
    TRY(cluster_barrier(self->cluster));
    return add_to_profile(self, PROFILE_WAITING, "slower ranks", 0);
}

xarxa_status exchange_end(exchange *self, const char *what, size_t bytes)
{
    if (!self->engine->profile)
        return XARXA_OK;
    TRY(self->engine->device->kind->wait(self->engine->device));
    return add_to_profile(self, PROFILE_COMMUNICATING, what, bytes);
}

xarxa_status exchange_take(exchange *self, float **floats, float *room, tensor values, size_t count)
{
    *floats = engine_floats_in_place(self->engine, values);
    if (*floats)
        return XARXA_OK;
    *floats = room;
    return engine_download(self->engine, room, values, count);
}

xarxa_status exchange_give_back(exchange *self, const float *floats, tensor values, size_t count)
{
    if (engine_floats_in_place(self->engine, values))
        return XARXA_OK;
    return engine_upload(self->engine, values, floats, count);
}

/* ---- Batch norm ---- */

/* Means and mean squares can be averaged. In double precision, going back to the variance loses
 * nothing that a float could hold. */
static xarxa_status combine_moments(exchange *self, tensor moments, size_t count)
{
    const size_t stride = count / 2;
    float *means = self->norm_values, *variances = means + stride;
    double *totals = self->norm_totals;
    TRY(engine_download(self->engine, means, moments, count));
    for (size_t i = 0; i < stride; i++) {
        totals[i] = self->weight * means[i];
        totals[stride + i] = self->weight * (variances[i] + (double)means[i] * means[i]);
    }
    TRY(cluster_allreduce(self->cluster, totals, count));
    for (size_t i = 0; i < stride; i++) {
        const double variance = totals[stride + i] - totals[i] * totals[i];
        means[i] = (float)totals[i];
        variances[i] = variance < 0 ? 0 : (float)variance;
    }
    return engine_upload(self->engine, moments, means, count);
}

static xarxa_status clear(exchange *self, tensor norm_sums, size_t count)
{
    memset(self->norm_values, 0, count * sizeof(float));
    return engine_upload(self->engine, norm_sums, self->norm_values, count);
}

/* An idle rank keeps its zeros, so that no gradient flows back from its stand-in sample. */
static xarxa_status combine_norm_sums(exchange *self, tensor sums, size_t count)
{
    if (self->nccl) {
        TRY(nccl_sum(self->nccl, sums, count));
        return self->weight == 0 ? clear(self, sums, count) : XARXA_OK;
    }
    TRY(engine_download(self->engine, self->norm_values, sums, count));
    for (size_t i = 0; i < count; i++)
        self->norm_totals[i] = self->norm_values[i];
    TRY(cluster_allreduce(self->cluster, self->norm_totals, count));
    if (self->weight == 0)
        return XARXA_OK;
    for (size_t i = 0; i < count; i++)
        self->norm_values[i] = (float)self->norm_totals[i];
    return engine_upload(self->engine, sums, self->norm_values, count);
}

/* A batch norm's gradient has been summed already. Rank 0, which is never idle, speaks for all. */
static xarxa_status clear_norm_sums(exchange *self, size_t first, size_t count)
{
    const plan_setting *setting = &self->engine->setting;
    const network *network = setting->network;
    if (self->cluster->rank == 0 || self->recipe->options.local_batchnorm)
        return XARXA_OK;
    for (const layer *each = network->layers; each < network->layers + network->count; each++) {
        const size_t start = MAX(each->weights_offset, first);
        const size_t end = MIN(each->weights_offset + each->weights_size, first + count);
        if (each->kind->normalizes_batch && start < end)
            TRY(clear(self, tensor_from(setting->state.gradient, start), end - start));
    }
    return XARXA_OK;
}

/* ---- The gradient ---- */

static xarxa_status poll_buckets(exchange *self)
{
    for (size_t i = 0; i < self->bucket_count; i++)
        TRY(sum_poll(&self->buckets[i].sum, self->cluster));
    return XARXA_OK;
}

static xarxa_status finish_buckets(exchange *self)
{
    for (bucket *each = self->buckets; each < self->buckets + self->bucket_count; each++) {
        TRY(sum_finish(&each->sum, self->cluster));
        if (self->narrowed)
            payload_widen(each->sum.type, each->floats, each->sum.values, each->sum.count);
        TRY(exchange_give_back(self, each->floats, each->values, each->sum.count));
    }
    self->bucket_count = 0;
    return XARXA_OK;
}

/* Each sample's loss was scaled by the whole batch's size, so a plain sum weighs the shares. */
static xarxa_status start_bucket(exchange *self, tensor values, size_t count)
{
    const size_t first = values.offset / sizeof(float);
    TRY(clear_norm_sums(self, first, count));
    if (self->nccl)
        return nccl_sum(self->nccl, values, count);
    bucket *added = &self->buckets[self->bucket_count++];
    *added = (bucket){.values = values,
                      .sum = {.method = self->recipe->exchange,
                              .type = self->recipe->payload,
                              .room = self->sum_room ? self->sum_room + first : NULL,
                              .count = count}};
    TRY(exchange_take(self, &added->floats, self->staged + first, values, count));
    added->sum.values = added->floats;
    if (self->narrowed) {
        added->sum.values = self->narrowed + first;
        payload_narrow(added->sum.type, added->sum.values, added->floats, count);
    }
    TRY(sum_start(&added->sum, self->cluster));
    /* A profile times one thing at a time. */
    return self->engine->profile ? finish_buckets(self) : poll_buckets(self);
}

static xarxa_status run_exchange(void *context, const plan_exchange *point)
{
    exchange *self = context;
    if (point->kind == EXCHANGE_POLL)
        return poll_buckets(self);
    if (point->kind == EXCHANGE_FINISH)
        return finish_buckets(self);
    TRY(exchange_begin(self));
    if (point->kind == EXCHANGE_BUCKET) {
        TRY(start_bucket(self, point->values, point->count));
        return exchange_end(self, self->nccl ? "gradients by NCCL" : "gradients",
                            point->count * payload_size(self->recipe->payload));
    }
    TRY(point->kind == EXCHANGE_MOMENTS ? combine_moments(self, point->values, point->count)
                                        : combine_norm_sums(self, point->values, point->count));
    return exchange_end(self, "batch norm", point->count * sizeof(double));
}

xarxa_status exchange_open(exchange *self, cluster *cluster, const recipe *recipe, engine *engine)
{
    _Static_assert((int)PLAN_GREATEST_BUCKET <= (int)SUM_MAX_COUNT, "a bucket is one sum");
    *self = (exchange){.cluster = cluster, .recipe = recipe, .engine = engine};
    const network *network = engine->setting.network;
    TRY(ALLOCATE_ALIGNED(self->staged, network->total_size));
    if (sum_needs_room(cluster, recipe->exchange))
        TRY(ALLOCATE_ALIGNED(self->sum_room, network->total_size));
    if (recipe->sync != SYNC_GRADIENTS)
        return XARXA_OK;

    if (recipe->payload != PAYLOAD_FP32)
        TRY(ALLOCATE_ALIGNED(self->narrowed, network->weights_size));
    size_t widest = 0;
    for (int i = 0; i < network->count; i++)
        widest = MAX(widest, network->layers[i].statistics_size);
    TRY(ALLOCATE(self->norm_values, widest));
    TRY(ALLOCATE(self->norm_totals, widest));
    engine->setting.exchanger = (plan_exchanger){.run = run_exchange, .context = self};
    return ALLOCATE(self->buckets,
                    (size_t)network->count + network->weights_size / PLAN_GREATEST_BUCKET);
}

xarxa_status exchange_connect(exchange *self)
{
    if (!self->cluster || self->recipe->exchange != SUM_ALLREDUCE ||
        self->recipe->payload != PAYLOAD_FP32)
        return XARXA_OK;
    return nccl_open(&self->nccl, self->cluster, self->engine->device);
}

void exchange_close(exchange *self)
{
    nccl_close(self->nccl);
    free(self->staged);
    free(self->narrowed);
    free(self->sum_room);
    free(self->norm_values);
    free(self->norm_totals);
    free(self->buckets);
    *self = (exchange){0};
}
