/* Prepares lists of ops. */
#include "device/gpu/lowering.h"
#include "device/gpu/trial.h"

static xarxa_status check_sizes(const gpu *self, const op *checked)
{
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        /* A pooled op counts through the four times as many values that it never stores. */
        const size_t factor = checked->pooled && slot != SLOT_INPUT ? 4 : 1;
        if (!op_spans_data(checked, slot) && op_elements(checked, slot) > GPU_MAX_ELEMENTS / factor)
            return FAIL(XARXA_ERROR_MEMORY,
                        "layer %s has a tensor of more than the %zu values that device %s can "
                        "index; use a smaller `batch` or `micro_batch`",
                        checked->layer, GPU_MAX_ELEMENTS, self->device.name);
    }
    return XARXA_OK;
}

static xarxa_status grow_scratch(gpu *self, size_t bytes)
{
    if (bytes <= self->scratch_bytes)
        return XARXA_OK;
    device_buffer *larger;
    TRY(gpu_allocate(&self->device, &larger, bytes));
    device_free(&self->device, self->scratch);
    self->scratch = larger;
    self->scratch_bytes = bytes;
    return XARXA_OK;
}

static xarxa_status add_op(gpu_routine *self, size_t index, const gpu_choice *given)
{
    const op *next = &self->ops[index];
    TRY(check_sizes(self->gpu, next));
    lowering state = {.routine = self, .op = next, .arguments = gpu_arguments_of(next)};
    xarxa_status status = XARXA_OK;
    if (given)
        state.choice = *given;
    else
        status = gpu_choose(self->gpu, &state.choice, next);
    if (status == XARXA_OK)
        status = lower_op(&state);
    if (status != XARXA_OK && !given)
        error_prefix("layer %s, %s", next->layer, op_name(next->kind));
    self->algorithms[index] = state.algorithm;
    return status;
}

static xarxa_status build(gpu_routine *self, size_t count, const gpu_choice *given)
{
    self->algorithms = (const char **)memory_allocate(count, sizeof(char *));
    if (!self->algorithms)
        return XARXA_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        TRY(add_op(self, i, given));
        TRY(flush_filters(self, &self->ops[i], i + 1 < count ? &self->ops[i + 1] : NULL));
    }
    place_filters(self);
    return self->scratch_bytes > 0 ? grow_scratch(self->gpu, COUNTER_BYTES + self->scratch_bytes)
                                   : XARXA_OK;
}

static xarxa_status create(gpu *self, gpu_routine **routine, const op *ops, size_t count,
                           const gpu_choice *given)
{
    TRY(ALLOCATE(*routine, 1));
    **routine = (gpu_routine){.gpu = self, .ops = ops};
    const xarxa_status status = build(*routine, count, given);
    if (status != XARXA_OK) {
        gpu_release(&self->device, (device_routine *)*routine);
        *routine = NULL;
    }
    return status;
}

/* Lowers the ops for nothing but the list of their programs, to compile those side by side. */
static xarxa_status compile_ahead(gpu *self, const op *ops, size_t count)
{
    xarxa_status status = XARXA_OK;
    self->only_lists_programs = true;
    for (size_t i = 0; i < count && status == XARXA_OK; i++) {
        const char *algorithm;
        gpu_routine unused = {.gpu = self, .ops = &ops[i], .algorithms = &algorithm};
        gpu_choice candidates[2];
        for (int left = gpu_list_candidates(self, candidates, &ops[i]);
             left > 0 && status == XARXA_OK; left--)
            status = add_op(&unused, 0, &candidates[left - 1]);
        free(unused.steps);
    }
    self->only_lists_programs = false;
    return status == XARXA_OK ? gpu_precompile_listed(self) : status;
}

xarxa_status gpu_prepare(device *self, device_routine **result, const op *ops, size_t count)
{
    gpu_routine *routine = NULL;
    *result = NULL;
    if (((gpu *)self)->driver->precompile && count > 1)
        TRY(compile_ahead((gpu *)self, ops, count));
    const xarxa_status status = create((gpu *)self, &routine, ops, count, NULL);
    *result = (device_routine *)routine;
    return status;
}

xarxa_status gpu_prepare_as(gpu *self, gpu_routine **routine, const op *prepared, gpu_choice choice)
{
    return create(self, routine, prepared, 1, &choice);
}

xarxa_status gpu_poison_scratch(device *base, device_routine *handle)
{
    gpu *self = (gpu *)base;
    const size_t bytes = ((const gpu_routine *)handle)->scratch_bytes;
    return bytes > 0
               ? self->driver->fill(self, self->stream, self->scratch, COUNTER_BYTES, 0xFF, bytes)
               : XARXA_OK;
}

void gpu_release(device *base, device_routine *handle)
{
    gpu *self = (gpu *)base;
    gpu_routine *routine = (gpu_routine *)handle;
    gpu_wait_quietly(self);
    gpu_drop_graph(self, &routine->capture);
    for (size_t i = 0; i < routine->step_count; i++)
        if (routine->steps[i].call)
            routine->steps[i].library->release(routine->steps[i].library, routine->steps[i].call);
    free_filter_moves(routine);
    free(routine->steps);
    free((void *)routine->algorithms);
    free(routine);
}
