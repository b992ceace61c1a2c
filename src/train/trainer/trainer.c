/* Cuts an epoch into batches and a batch into blocks, and runs their plans. */
#include "train/trainer/trainer.h"

#include "base/json.h"

#include "train/trainer/loss_scale.h"

#include <math.h>

/* The next piece of `left` samples. Batch norm cannot take the statistics of one sample, so a last
 * piece of one joins the piece before. */
static size_t next_piece(const trainer *self, size_t left, size_t size)
{
    return left <= size + (self->has_batch_norm && size > 1) ? left : size;
}

span trainer_batch_at(const trainer *self, size_t position, size_t end)
{
    return (span){position, next_piece(self, end - position, self->batch)};
}

size_t trainer_samples_per_step(const trainer *self)
{
    return self->batch * (self->shares_rounds ? (size_t)self->cluster->ranks : 1);
}

span trainer_round_at(const trainer *self, size_t position, int64_t steps)
{
    const size_t left = self->feed.part->count - position, stride = trainer_samples_per_step(self);
    const size_t every = (size_t)self->recipe->options.sync_every;
    const size_t size = every > 0 ? MIN(size_multiply(every, stride), left) : left;
    span round = {position, next_piece(self, left, size)};
    if (trainer_steps_in(self, trainer_share(self, round, 0).count) > steps)
        round.count = MIN(round.count, (size_t)steps * stride);
    return round;
}

span trainer_share(const trainer *self, span whole, int rank)
{
    return span_share(whole, rank, self->cluster->ranks, self->least_share);
}

int64_t trainer_steps_in(const trainer *self, size_t samples)
{
    const bool joined =
        self->has_batch_norm && self->batch > 1 && samples > 1 && samples % self->batch == 1;
    return (int64_t)(DIVIDE_UP(samples, self->batch) - joined);
}

/* The most samples of an epoch that one rank steps through. */
static size_t epoch_length(const trainer *self, size_t samples)
{
    return self->shares_rounds ? trainer_share(self, (span){0, samples}, 0).count : samples;
}

int64_t trainer_steps_per_epoch(const trainer *self)
{
    return trainer_steps_in(self, epoch_length(self, self->feed.part->count));
}

static span block_at(const trainer *self, span batch, size_t position)
{
    return (span){position, next_piece(self, batch.first + batch.count - position, self->block)};
}

static plan_goal goal_of_block(span block, span batch)
{
    return block.count == batch.count   ? PLAN_STEP
           : block.first == batch.first ? PLAN_GRADIENT
                                        : PLAN_ACCUMULATE;
}

/* Tells the plans and the exchange which block is in hand, and returns what to run of it. A rank
 * that gets none of it must still take part in the exchanges. It runs the plan on samples that are
 * another's, with a weight of zero. */
static span take_block(trainer *self, span block)
{
    if (!self->shares_batches)
        return block;
    const span own = trainer_share(self, block, self->cluster->rank);
    self->exchange.weight = (double)own.count / (double)block.count;
    if (self->has_batch_norm && !self->recipe->options.local_batchnorm)
        self->engine.setting.exchanger.norm_batch = (int)block.count;
    return own.count > 0 ? own : (span){block.first, MIN(self->least_share, block.count)};
}

static xarxa_status prepare_batch(trainer *self, size_t count)
{
    const span batch = {0, count};
    span block = {0, 0};
    plan *prepared;
    for (size_t position = 0; position < count; position += block.count) {
        block = block_at(self, batch, position);
        const plan_request request = {goal_of_block(block, batch),
                                      (int)take_block(self, block).count, &self->feed.data};
        TRY(engine_prepare(&self->engine, request, &prepared));
    }
    if (block.count == count)
        return XARXA_OK;
    return engine_prepare(&self->engine, (plan_request){.goal = PLAN_UPDATE}, &prepared);
}

/* The first and the last batch are the only sizes. */
static xarxa_status prepare_epoch(trainer *self)
{
    const span epoch = {0, self->feed.part->count};
    const size_t samples =
        self->shares_rounds ? trainer_share(self, epoch, self->cluster->rank).count : epoch.count;
    if (samples == 0)
        return XARXA_OK;
    const size_t first = trainer_batch_at(self, 0, samples).count;
    const size_t last = samples - (size_t)(trainer_steps_in(self, samples) - 1) * self->batch;
    TRY(prepare_batch(self, MAX(first, last)));
    return prepare_batch(self, MIN(first, last));
}

static xarxa_status check_network(trainer *self, const network *network)
{
    bool has_weights = false;
    for (const layer *each = network->layers; each < network->layers + network->count; each++) {
        has_weights |= layer_is_trained(each);
        if (!layer_learns_from_batch(each))
            continue;
        self->has_batch_norm = true;
        if (shape_pixels(each->input) > 1)
            continue;
        if (self->shares_rounds || self->recipe->options.local_batchnorm)
            self->least_share = 2;
        if (self->block == 1)
            return FAIL(XARXA_ERROR_USAGE,
                        "layer %s, a %s, cannot learn from one sample at a time; use "
                        "batches of at least 2, or remove it",
                        each->name, each->kind->name);
    }
    return has_weights ? XARXA_OK
                       : FAIL(XARXA_ERROR_USAGE, "the network has no weights to train; give it a "
                                                 "linear or a conv");
}

static xarxa_status allocate_state(trainer *self, size_t size)
{
    plan_state *state = &self->engine.setting.state;
    const optimizer *optimizer = &self->recipe->optimizer;
    const bool is_adam = optimizer->kind != OPTIMIZER_SGD;
    TRY(engine_allocate(&self->engine, &state->gradient, TYPE_F32, size, NULL));
    if (self->block < self->batch)
        TRY(engine_allocate(&self->engine, &state->block_gradient, TYPE_F32, size, NULL));
    if (is_adam || optimizer->momentum > 0)
        TRY(engine_allocate(&self->engine, &state->velocity, TYPE_F32, size, NULL));
    if (is_adam)
        TRY(engine_allocate(&self->engine, &state->squares, TYPE_F32, size, NULL));
    return XARXA_OK;
}

xarxa_status trainer_open(trainer *self, cluster *cluster, const recipe *recipe,
                          const xarxa_model *model, const data_part *part)
{
    const xarxa_train_options *options = &recipe->options;
    TRY(feed_choose_tiles(&self->feed, &part, model, true));
    self->recipe = recipe;
    self->cluster = cluster;
    self->shares_batches = cluster->ranks > 1 && recipe->sync == SYNC_GRADIENTS;
    self->shares_rounds = cluster->ranks > 1 && recipe->sync == SYNC_WEIGHTS;
    self->least_share = 1;
    self->batch = part->count;
    if (options->batch != XARXA_FULL_BATCH)
        self->batch = MIN(self->batch, (size_t)options->batch);
    self->block =
        options->micro_batch ? MIN(self->batch, (size_t)options->micro_batch) : self->batch;
    TRY(check_network(self, model->network));
    self->batch = MIN(self->batch, epoch_length(self, part->count));
    self->block = MIN(self->block, self->batch);

    xarxa_device_options device = recipe->device;
    short_text device_name;
    cluster_place(cluster, &device, &device_name);
    TRY(engine_open(&self->engine, model, &device, true));
    if (self->engine.device->choices && recipe->kernel_choices)
        json_object_update(self->engine.device->choices, recipe->kernel_choices);
    self->engine.setting.optimizer = recipe->optimizer;
    self->engine.setting.muon_rate = options->muon_learning_rate / options->learning_rate;
    self->engine.setting.decays_only_matrices = recipe->decay == DECAY_MATRICES;
    self->engine.setting.label_smoothing = (float)options->label_smoothing;
    TRY(allocate_state(self, model->network->weights_size));
    TRY(loss_scale_start(self));
    if (cluster->ranks > 1)
        TRY(exchange_open(&self->exchange, cluster, recipe, &self->engine));
    /* A last piece of one sample may join a block. */
    size_t longest = self->block + self->has_batch_norm;
    if (self->shares_batches) /* and a sample too few for a share of its own joins another's */
        longest = MAX(trainer_share(self, (span){0, longest}, 0).count, 2 * self->least_share - 1);
    const feed_options feeding = {.batch = longest,
                                  .augment = options->augment,
                                  .class_weights = options->class_weights,
                                  .use = self->is_refilled ? FEED_ONCE : FEED_TRAINING};
    TRY(feed_start(&self->feed, &self->engine, part, &feeding));
    return prepare_epoch(self);
}

void trainer_close(trainer *self)
{
    exchange_close(&self->exchange);
    feed_close(&self->feed);
    engine_close(&self->engine);
}

/* Stand-in samples give no gradient, and must not move a local batch norm's statistics either. */
static xarxa_status run_idle(trainer *self, plan_goal goal, span samples, step_state state)
{
    const plan_setting *setting = &self->engine.setting;
    const tensor statistics = plan_statistics(setting);
    const size_t count = self->recipe->options.local_batchnorm ? plan_statistics_size(setting) : 0;
    float *kept = self->exchange.staged + setting->network->weights_size; /* beyond any bucket */
    state.gradient_scale = 0;
    if (count > 0)
        TRY(engine_download(&self->engine, kept, statistics, count));
    TRY(feed_run(&self->feed, goal, (int)samples.count, &state, NULL));
    return count > 0 ? engine_upload(&self->engine, statistics, kept, count) : XARXA_OK;
}

xarxa_status trainer_step(trainer *self, int epoch, span batch, int64_t step, double rate)
{
    const uint64_t seed = (uint64_t)self->recipe->options.seed;
    const double weight = feed_weight(&self->feed, batch.first, batch.first + batch.count);
    step_state state = {.random_key = random_at(random_key(seed, STREAM_DROPOUT), (uint64_t)epoch),
                        .learning_rate = (float)rate,
                        .gradient_scale = weight > 0 ? 1 / (float)weight : 0};
    if (self->feed.data.augmentation.alternates)
        state.random_key = state.random_key << 1 | ((uint64_t)epoch + seed) % 2;
    const optimizer *optimizer = &self->recipe->optimizer;
    if (optimizer->kind != OPTIMIZER_SGD) {
        state.first_correction = (float)(1 / (1 - pow(optimizer->beta1, (double)(step + 1))));
        state.second_correction = (float)(1 / sqrt(1 - pow(optimizer->beta2, (double)(step + 1))));
    }
    if (self->series_length > 0 && batch.count == self->batch && self->feed.features.missing == 0)
        return trainer_queue_step(self, state, batch);
    TRY(trainer_send_queued(self));
    span block = {0, 0};
    for (size_t done = 0; done < batch.count; done += block.count) {
        block = block_at(self, batch, batch.first + done);
        const span own = take_block(self, block);
        const plan_goal goal = goal_of_block(block, batch);
        state.position = (uint32_t)own.first;
        self->latest_step = state;
        self->latest_count = own.count;
        TRY(self->shares_batches && self->exchange.weight == 0
                ? run_idle(self, goal, own, state)
                : feed_run(&self->feed, goal, (int)own.count, &state, NULL));
    }
    if (block.count == batch.count)
        return XARXA_OK;
    return engine_run(&self->engine, (plan_request){.goal = PLAN_UPDATE}, NULL);
}

xarxa_status trainer_add_losses(trainer *self, size_t first, size_t end, double *sum)
{
    TRY(trainer_send_queued(self));
    if (!self->shares_batches)
        return feed_add_losses(&self->feed, first, end, sum);
    span batch = {first, 0};
    for (size_t position = first; position < end;) {
        if (position == batch.first + batch.count)
            batch = trainer_batch_at(self, position, self->feed.part->count);
        const span block = block_at(self, batch, position);
        const span own = trainer_share(self, block, self->cluster->rank);
        TRY(feed_add_losses(&self->feed, own.first, own.first + own.count, sum));
        position += block.count;
    }
    return XARXA_OK;
}

xarxa_status trainer_fetch_weights(trainer *self, float *values, bool *finite)
{
    const plan_setting *setting = &self->engine.setting;
    const size_t size = setting->network->total_size;
    TRY(engine_download(&self->engine, values, setting->state.weights, size));
    *finite = values_are_finite(values, size);
    return XARXA_OK;
}

xarxa_status trainer_settle(trainer *self)
{
    if (!self->shares_batches || !self->has_batch_norm || !self->recipe->options.local_batchnorm)
        return XARXA_OK;
    const span usual = trainer_share(self, (span){0, self->block}, self->cluster->rank);
    self->exchange.weight = (double)usual.count / (double)self->block;
    return exchange_average_statistics(&self->exchange);
}
