/* A plan's life: made in passes, bound to memory, replayed. */
#include "plan/plan.h"

static int norm_batch_of(const plan_setting *setting, plan_goal goal)
{
    return plan_trains(goal) && plan_takes_samples(goal) ? setting->exchanger.norm_batch : 0;
}

bool plan_serves(const plan *self, const plan_setting *setting, plan_request request)
{
    const plan_request *own = &self->request;
    return own->goal == request.goal && own->batch == request.batch && own->data == request.data &&
           self->norm_batch == norm_batch_of(setting, request.goal);
}

static xarxa_status build(plan *self, const plan_setting *setting)
{
    plan_emit_backup(self, setting);
    if (plan_takes_samples(self->request.goal))
        TRY(plan_emit(self, setting));
    if (!setting->no_fusion)
        TRY(plan_fuse(self, setting->device));
    plan_emit_update(self, setting);
    TRY(self->program.status);
    TRY(plan_assign_memory(self));
    TRY(plan_cut(self, setting));
    return ALLOCATE(self->profile_rows, self->program.count);
}

xarxa_status plan_create(plan **self, const plan_setting *setting, plan_request request)
{
    TRY(ALLOCATE(*self, 1));
    (*self)->request = request;
    (*self)->norm_batch = norm_batch_of(setting, request.goal);
    plan_setting fitted = *setting;
    if (request.data && request.data->network)
        fitted.network = request.data->network;
    const xarxa_status status = build(*self, &fitted);
    if (status != XARXA_OK) {
        plan_free(*self, NULL);
        *self = NULL;
    }
    return status;
}

static void release_routines(plan *self, device *device)
{
    if (self->series)
        device->kind->release_series(device, self->series);
    self->series = NULL;
    for (size_t i = 0; i < self->stage_count; i++) {
        device_release(device, self->stages[i].routine);
        self->stages[i].routine = NULL;
    }
}

xarxa_status plan_bind(plan *self, device *device, device_buffer *arena)
{
    release_routines(self, device);
    for (size_t i = 0; i < self->program.count; i++)
        TRY(op_check(&self->program.ops[i]));
    for (size_t i = 0; i < self->program.count; i++)
        for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
            if (self->program.ops[i].tensors[slot].id != 0)
                self->program.ops[i].tensors[slot].buffer = arena;
    self->output.buffer = arena;
    for (plan_stage *stage = self->stages; stage < self->stages + self->stage_count; stage++) {
        if (stage->exchange.values.id != 0)
            stage->exchange.values.buffer = arena;
        if (stage->count > 0)
            TRY(device->kind->prepare(device, &stage->routine, self->program.ops + stage->first,
                                      stage->count));
    }
    return XARXA_OK;
}

static xarxa_status time_stage(plan *self, const plan_stage *stage, device *device,
                               profile *profile)
{
    for (size_t i = stage->first; i < stage->first + stage->count; i++) {
        const op *timed = &self->program.ops[i];
        op_timing timing;
        TRY(device->kind->time(device, stage->routine, i - stage->first, &timing));
        const profile_entry entry = {.layer = timed->layer,
                                     .kernel = timing.kernel,
                                     .launches = timing.launches,
                                     .pass = timed->backward ? "backward" : "forward",
                                     .op = op_name(timed->kind),
                                     .flops = op_flops(timed),
                                     .bytes = op_traffic(timed)};
        TRY(profile_add(profile, &self->profile_rows[i], &entry, timing.seconds));
    }
    return XARXA_OK;
}

xarxa_status plan_run(plan *self, device *device, const plan_exchanger *exchanger, profile *profile)
{
    for (const plan_stage *stage = self->stages; stage < self->stages + self->stage_count;
         stage++) {
        if (profile)
            TRY(time_stage(self, stage, device, profile));
        else if (stage->routine)
            TRY(device->kind->run(device, stage->routine));
        if (stage->exchange.kind != EXCHANGE_NONE)
            TRY(exchanger->run(exchanger->context, &stage->exchange));
    }
    return XARXA_OK;
}

xarxa_status plan_prepare_series(plan *self, device *device)
{
    const plan_stage *stage = self->stages;
    if (self->series || !device->kind->prepare_series || self->stage_count != 1 ||
        stage->exchange.kind != EXCHANGE_NONE)
        return XARXA_OK;
    return device->kind->prepare_series(device, &self->series, &self->series_length, stage->routine,
                                        stage->count);
}

void plan_free(plan *self, device *device)
{
    if (!self)
        return;
    release_routines(self, device);
    free(self->stages);
    free(self->program.ops);
    free(self->profile_rows);
    free(self);
}
