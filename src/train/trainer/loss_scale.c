/* Moves a loss scaler's state between the device, a checkpoint and other ranks. */
#include "train/trainer/loss_scale.h"

#include "engine/range.h"

#include <math.h>

/* A sample's gradient starts at about 1 / batch. This brings it to between 512 and 1,024, which
 * leaves 64 times that for the way back, so that a short run loses few steps to overflow. */
static float first_scale(const trainer *trainer)
{
    return fminf(65536, ldexpf(1024, ilogbf((float)trainer->batch)));
}

xarxa_status loss_scale_start(trainer *trainer)
{
    engine *engine = &trainer->engine;
    plan_state *state = &engine->setting.state;
    if (engine->device->precision != TYPE_F16)
        return XARXA_OK;
    if (trainer->has_batch_norm)
        TRY(engine_allocate(engine, &state->earlier_statistics, TYPE_F32,
                            plan_statistics_size(&engine->setting), NULL));
    return engine_allocate(engine, &state->scaler, TYPE_F32, LOSS_SCALER_FLOATS,
                           &(loss_scaler){.scale = first_scale(trainer)});
}

xarxa_status loss_scale_read(trainer *trainer, loss_scale *state)
{
    if (!trainer_scales_loss(trainer)) {
        state->scale = NAN;
        return XARXA_OK;
    }
    loss_scaler scaler;
    engine *engine = &trainer->engine;
    TRY(engine_download(engine, &scaler, engine->setting.state.scaler, LOSS_SCALER_FLOATS));
    *state = (loss_scale){scaler.scale, (int64_t)scaler.streak, (int64_t)scaler.skipped};
    return XARXA_OK;
}

bool loss_scale_is_valid(loss_scale state, int64_t steps)
{
    const bool in_range = state.scale >= LOSS_SCALE_LEAST && state.scale <= LOSS_SCALE_GREATEST;
    return (isnan(state.scale) || (in_range && state.scale == ldexp(1, ilogb(state.scale)))) &&
           state.streak >= 0 && (float)state.streak < LOSS_SCALE_STREAK && state.skipped >= 0 &&
           state.skipped <= steps;
}

xarxa_status loss_scale_write(trainer *trainer, loss_scale state, int64_t steps)
{
    if (!trainer_scales_loss(trainer))
        return XARXA_OK;
    const loss_scaler scaler = {.scale =
                                    isnan(state.scale) ? first_scale(trainer) : (float)state.scale,
                                .taken = (float)(steps - state.skipped),
                                .skipped = (float)state.skipped,
                                .streak = (float)state.streak};
    engine *engine = &trainer->engine;
    return engine_upload(engine, engine->setting.state.scaler, &scaler, LOSS_SCALER_FLOATS);
}

/* The mean of the scales' exponents, so a collapse, at minus infinity, spreads to all. Each figure
 * is rounded towards caution. */
xarxa_status loss_scale_average(trainer *trainer, int64_t steps)
{
    if (!trainer_scales_loss(trainer))
        return XARXA_OK;
    loss_scale own;
    TRY(loss_scale_read(trainer, &own));
    double totals[] = {logb(own.scale), (double)own.streak, (double)own.skipped};
    TRY(cluster_allreduce(trainer->cluster, totals, COUNT_OF(totals)));
    const double ranks = trainer->cluster->ranks;
    const loss_scale mean = {exp2(floor(totals[0] / ranks)), (int64_t)(totals[1] / ranks),
                             (int64_t)ceil(totals[2] / ranks)};
    return loss_scale_write(trainer, mean, steps);
}

/* The latest block, and then the suspects, in blocks of its size. */
static xarxa_status search_blocks(trainer *trainer, span suspects)
{
    const size_t count = trainer->latest_count, end = suspects.first + suspects.count;
    step_state step = trainer->latest_step;
    TRY(feed_find_overflow(&trainer->feed, PLAN_STEP, (int)count, &step));
    for (size_t position = suspects.first; position < end; position += count) {
        step.position = (uint32_t)MIN(position, MAX(end, count) - count);
        TRY(feed_find_overflow(&trainer->feed, PLAN_STEP, (int)count, &step));
    }
    return XARXA_OK;
}

/* A bad loss comes from the forward pass, so the scale is then the least, at which no gradient
 * takes the blame. Otherwise it is the one before the last halving. Batch norm spreads a bad value
 * over its batch, so the first bad loss may be an earlier sample's than the one at fault. */
static xarxa_status run_again(trainer *trainer, double loss, span recent)
{
    engine *engine = &trainer->engine;
    const size_t first_bad_loss = trainer->feed.first_bad_loss, end = recent.first + recent.count;
    if (!isfinite(loss))
        recent = first_bad_loss > 0 ? (span){first_bad_loss - 1,
                                             MIN(trainer->batch + 1, end - (first_bad_loss - 1))}
                                    : (span){0, 0};
    const tensor place = engine->setting.state.scaler;
    loss_scaler scaler;
    TRY(engine_download(engine, &scaler, place, LOSS_SCALER_FLOATS));
    const float scale = fmaxf(isfinite(loss) ? 2 * scaler.scale : 0, LOSS_SCALE_LEAST);
    TRY(engine_upload(engine, place, &(loss_scaler){.scale = scale}, LOSS_SCALER_FLOATS));
    const xarxa_status found = search_blocks(trainer, recent);
    TRY(engine_upload(engine, place, &scaler, LOSS_SCALER_FLOATS));
    return found;
}

static xarxa_status run_again_and_restore(trainer *trainer, double loss, span recent)
{
    engine *engine = &trainer->engine;
    const size_t count = plan_statistics_size(&engine->setting);
    if (count == 0)
        return run_again(trainer, loss, recent);
    const tensor statistics = plan_statistics(&engine->setting);
    float *kept;
    TRY(ALLOCATE(kept, count));
    xarxa_status status = engine_download(engine, kept, statistics, count);
    if (status == XARXA_OK) {
        const xarxa_status found = run_again(trainer, loss, recent);
        status = engine_upload(engine, statistics, kept, count);
        status = status == XARXA_OK ? found : status;
    }
    free(kept);
    return status;
}

xarxa_status loss_scale_explain(trainer *trainer, double loss, span recent)
{
    if (!trainer_scales_loss(trainer))
        return XARXA_OK;
    xarxa_status found = range_check_trained_weights(&trainer->engine);
    if (found == XARXA_OK && trainer->latest_count > 0)
        found = run_again_and_restore(trainer, loss, recent);
    return cluster_agree(trainer->cluster, found);
}
