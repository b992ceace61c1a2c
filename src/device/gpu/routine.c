/* Prepares lists of ops. */
#include "device/gpu/routine.h"

#include <stdarg.h>
#include <string.h>

xarxa_status add_step(lowering *self, const gpu_step *step)
{
    gpu_routine *routine = self->routine;
    TRY(RESERVE(routine->steps, routine->step_capacity, routine->step_count + 1));
    routine->steps[routine->step_count++] = *step;
    return XARXA_OK;
}

void use_plain(lowering *self, const char *defines)
{
    snprintf(self->defines, sizeof self->defines, "%s", defines);
    self->vector = 0;
}

void use_chosen(lowering *self, int vector, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vsnprintf(self->defines, sizeof self->defines, format, values);
    va_end(values);
    self->vector = self->choice.is_fast ? vector : 0;
}

/* Without the offsets, so that layers of one shape share a program. */
static xarxa_status fix_arguments(text_builder *defines, const lowering *self, const char *name)
{
    op_arguments fixed = self->arguments;
    memset(fixed.offsets, 0, sizeof fixed.offsets);
    fixed.scratch_offset = 0;
    uint32_t words[sizeof fixed / sizeof(uint32_t)];
    memcpy(words, &fixed, sizeof words);
    TRY(text_append(defines, "#define VECTOR %d\n#define WANTS_%s 1\n#define FIXED_WORDS {",
                    self->vector, name));
    for (size_t i = 0; i < COUNT_OF(words); i++)
        TRY(text_append(defines, "%uu,", words[i]));
    return text_append(defines, "}\n");
}

xarxa_status launch_blocks(lowering *self, const char *name, int threads, size_t blocks, int parts)
{
    gpu_step step = {.op = self->served ? self->served : self->op,
                     .kind = self->op->kind,
                     .in_scratch = self->in_scratch,
                     .blocks = {blocks, (size_t)parts},
                     .threads = threads,
                     .arguments = self->arguments};
    step.arguments.scratch_offset += self->scratch_taken;
    text_builder defines = {0};
    xarxa_status status =
        text_append(&defines, "#define PRECISION %d\n%s", op_precision(self->op), self->defines);
    if (status == XARXA_OK && self->vector > 0)
        status = fix_arguments(&defines, self, name);
    const gpu_unit unit = {gpu_source_of(self->file), defines.text, self->op->kind};
    if (status == XARXA_OK)
        status = gpu_find_kernel(self->routine->gpu, &step.kernel, &unit, name);
    free(defines.text);
    TRY(status);
    if (!self->algorithm)
        self->algorithm = name;
    return blocks > 0 ? add_step(self, &step) : XARXA_OK;
}

xarxa_status launch_elements(lowering *self, const char *name, size_t count, int parts)
{
    const int threads = self->routine->gpu->block_size;
    self->arguments.count = (int)count;
    return launch_blocks(self, name, threads, DIVIDE_UP(count, (size_t)threads), parts);
}

xarxa_status launch_teams(lowering *self, const char *name, size_t teams, int parts)
{
    const int side = self->routine->gpu->side;
    return launch_blocks(self, name, side * side, teams, parts);
}

void need_scratch(lowering *self, size_t bytes)
{
    self->routine->scratch_bytes = MAX(self->routine->scratch_bytes, self->scratch_taken + bytes);
}

void cut_into_parts(lowering *self, size_t terms, size_t wanted, size_t shortest)
{
    const size_t parts = MAX(MIN(wanted, terms / shortest), 1);
    const size_t size = ROUND_UP(DIVIDE_UP(MAX(terms, 1), parts), 16);
    self->arguments.part_size = (int)size;
    self->arguments.parts = (int)DIVIDE_UP(MAX(terms, 1), size);
}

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
        TRY(deliver_filters(self, &self->ops[i], i + 1 < count ? &self->ops[i + 1] : NULL));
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
    self->is_surveying = true;
    for (size_t i = 0; i < count && status == XARXA_OK; i++) {
        const char *algorithm;
        gpu_routine unused = {.gpu = self, .ops = &ops[i], .algorithms = &algorithm};
        gpu_choice candidates[2];
        for (int left = gpu_list_candidates(self, candidates, &ops[i]);
             left > 0 && status == XARXA_OK; left--)
            status = add_op(&unused, 0, &candidates[left - 1]);
        free(unused.steps);
    }
    self->is_surveying = false;
    return status == XARXA_OK ? gpu_precompile_surveyed(self) : status;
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

void gpu_release(device *base, device_routine *handle)
{
    gpu *self = (gpu *)base;
    gpu_routine *routine = (gpu_routine *)handle;
    gpu_settle(self);
    if (routine->graph)
        self->driver->free_graph(self, routine->graph);
    for (size_t i = 0; i < routine->step_count; i++)
        if (routine->steps[i].call)
            routine->steps[i].library->release(routine->steps[i].library, routine->steps[i].call);
    free_filter_moves(routine);
    free(routine->steps);
    free((void *)routine->algorithms);
    free(routine);
}
