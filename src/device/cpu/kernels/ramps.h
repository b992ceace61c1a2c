/* The operand RAMPS as staircases: runs of ramps on one input, each of which starts where the one
 * before has ended, or later. A value has climbed all up to some ramp, and none after it. */
#ifndef XARXA_DEVICE_CPU_KERNELS_RAMPS_H
#define XARXA_DEVICE_CPU_KERNELS_RAMPS_H

#include "device/cpu/kernels/fields.h"

/* No staircase crosses a multiple of the first, which bounds the workspace. An item of work is the
 * staircases that begin in a block of the second. */
enum { STAIRCASE_LIMIT = 256, RAMP_BLOCK = 32 };

typedef struct {
    const float *inputs, *starts, *ends, *heights, *shifts;
    size_t count;
} ramp_table;

/* Its ramps, and how their input comes from a sample's fields. */
typedef struct {
    uint32_t first, end, field;
    float category; /* negative for a number */
    float scale, shift, share;
} staircase;

enum { STAIRCASE_FLOATS = sizeof(staircase) / sizeof(float) };

INLINE ramp_table ramp_table_of(const op *self)
{
    const float *rows = floats_of(self, SLOT_RAMPS);
    const size_t stride = parameter_stride(self->input.channels);
    return (ramp_table){rows + RAMP_INPUT * stride, rows + RAMP_START * stride,
                        rows + RAMP_END * stride,   rows + RAMP_HEIGHT * stride,
                        rows + RAMP_SHIFT * stride, (size_t)self->input.channels};
}

INLINE bool ramp_continues(const ramp_table *self, size_t i)
{
    return i % STAIRCASE_LIMIT > 0 && i < self->count && self->inputs[i] == self->inputs[i - 1] &&
           self->starts[i - 1] < self->ends[i - 1] && self->ends[i - 1] <= self->starts[i] &&
           self->starts[i] < self->ends[i];
}

/* The first ramp from `i` on that begins a staircase, or their count. */
INLINE size_t next_staircase(const ramp_table *self, size_t i)
{
    while (ramp_continues(self, i))
        i++;
    return MIN(i, self->count);
}

INLINE staircase staircase_at(const op *self, const ramp_table *ramps, size_t first)
{
    const uint32_t input = (uint32_t)ramp_input(ramps->inputs[first], self->ramps.inputs);
    staircase made = {
        (uint32_t)first, (uint32_t)next_staircase(ramps, first + 1), input, -1, 1, 0, 0};
    if (!op_has(self, SLOT_FIELDS))
        return made;
    const field_batch fields = field_batch_of(self);
    size_t low = 0;
    for (size_t high = fields.count; high - low > 1;) {
        const size_t middle = (low + high) / 2;
        *(fields.bounds[middle] <= input ? &low : &high) = middle;
    }
    made.field = (uint32_t)low;
    made.category = field_is_number(&fields, low) ? -1 : (float)(input - fields.bounds[low]);
    made.scale = fields.scales[input];
    made.shift = fields.shifts[input];
    made.share = fields.shares[input];
    return made;
}

/* Lists them all, and then one with no ramps. */
INLINE void list_staircases(const op *self, staircase *list)
{
    const ramp_table ramps = ramp_table_of(self);
    for (size_t first = 0; first < ramps.count; first = list++->end)
        *list = staircase_at(self, &ramps, first);
    *list = (staircase){0};
}

INLINE float staircase_input(const staircase *self, const float *fields)
{
    const float value = fields[self->field];
    const float input = self->category < 0 ? value
                        : value < 0        ? self->share
                                           : (float)(value == self->category);
    return input * self->scale + self->shift;
}

/* Gives the last ramp that a sample has begun to climb, or else the first, and how far up that it
 * is. The search has no branch, since none could be predicted. */
INLINE size_t staircase_climb(const staircase *self, const ramp_table *ramps, const float *fields,
                              float *risen)
{
    const float x = staircase_input(self, fields);
    size_t i = self->first;
    for (size_t left = self->end - i; left > 1; left -= left / 2)
        i += ramps->starts[i + left / 2] < x ? left / 2 : 0;
    const float start = ramps->starts[i], end = ramps->ends[i];
    *risen = end <= start ? (float)(end <= x && x <= start)
             : x <= start ? 0
             : x >= end   ? 1
                          : (x - start) / (end - start);
    return i;
}

#endif
