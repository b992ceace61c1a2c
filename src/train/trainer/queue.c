/* Collects steps, for a device that takes a series of them without the host. */
#include "train/trainer/trainer.h"

static xarxa_status find_series(trainer *self, plan **step)
{
    TRY(engine_prepare(&self->engine, (plan_request){PLAN_STEP, (int)self->batch, &self->feed.data},
                       step));
    return plan_prepare_series(*step, self->engine.device);
}

xarxa_status trainer_start_series(trainer *self)
{
    if (!self->engine.device->kind->prepare_series || self->shares_batches ||
        self->block < self->batch || !feed_is_resident(&self->feed) ||
        trainer_steps_per_epoch(self) < 2)
        return XARXA_OK;
    plan *step;
    TRY(find_series(self, &step));
    self->series_length = step->series_length;
    return XARXA_OK;
}

xarxa_status trainer_send_queued(trainer *self)
{
    const size_t count = self->queued_count;
    if (count == 0)
        return XARXA_OK;
    self->queued_count = 0;
    plan *step;
    TRY(find_series(self, &step));
    device *device = self->engine.device;
    return device->kind->run_series(device, step->series, self->queued, count);
}

xarxa_status trainer_queue_step(trainer *self, step_state state, span batch)
{
    state.position = (uint32_t)batch.first;
    self->queued[self->queued_count++] = self->latest_step = state;
    self->latest_count = batch.count;
    return self->queued_count == self->series_length ? trainer_send_queued(self) : XARXA_OK;
}
