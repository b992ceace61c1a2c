/* Adds a kernel's launch to a routine, and finds the program that it is of. */
#include "device/gpu/lowering.h"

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
