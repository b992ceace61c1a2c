/* What a recurrent layer's two passes share.
 *
 * Sequences do not depend on each other, so a thread takes a group of them through all their steps,
 * and threads never meet between steps. The weights stay in its cache meanwhile. */
#ifndef XARXA_DEVICE_CPU_KERNELS_RECURRENT_H
#define XARXA_DEVICE_CPU_KERNELS_RECURRENT_H

#include "device/cpu/kernels/functions.h"
#include "device/cpu/kernels/product.h"

/* Beyond this many sequences, a step's gates leave the first-level cache for little gain. */
enum { MOST_SEQUENCES = 24 };

typedef struct {
    size_t units, columns;      /* of the hidden state, and of all gates */
    size_t unit_stride, stride; /* of rows of each */
    size_t padded_steps;        /* the steps that a sequence takes */
    size_t shares, group;       /* of the batch; and the most sequences that go together */
    double cycles;
} recurrence;

/* The gates of a unit take about a hundred operations. */
INLINE recurrence recurrence_of(const job *self)
{
    const op *op = self->op;
    const size_t batch = (size_t)op->batch, units = (size_t)op->output.channels;
    recurrence plan = {units, (size_t)op->input.channels, ROUND_UP(units + 1, LINE),
                       parameter_stride(op->input.channels),
                       .padded_steps = (size_t)op->input.width};
    plan.cycles =
        op_flops(op) / (2 * LANES) + 100 * (double)(batch * plan.padded_steps) * vectors_in(units);
    plan.shares = MIN((size_t)job_threads(self, plan.cycles), batch);
    plan.group = even_block(DIVIDE_UP(batch, plan.shares), MOST_SEQUENCES, 1);
    return plan;
}

typedef struct {
    size_t first, count;
    size_t lengths[MOST_SEQUENCES], longest;
} sequence_group;

/* The group that begins at sample `first` of a share. */
INLINE sequence_group group_at(const op *self, const recurrence *plan, size_t share, size_t first)
{
    const size_t end = cut_at((size_t)self->batch, 1, plan->shares, share + 1);
    sequence_group group = {.first = first, .count = MIN(plan->group, end - first)};
    for (size_t i = 0; i < group.count; i++) {
        group.lengths[i] = steps_of(self, first + i);
        group.longest = MAX(group.longest, group.lengths[i]);
    }
    return group;
}

INLINE sequence_group first_group(const op *self, const recurrence *plan, size_t share)
{
    return group_at(self, plan, share, cut_at((size_t)self->batch, 1, plan->shares, share));
}

/* The step of the whole batch that a member of the group takes at its `iteration`. */
INLINE size_t step_at(const op *self, const sequence_group *group, size_t member, size_t iteration)
{
    return (group->first + member) * (size_t)self->input.width +
           (self->recurrent.reverse ? group->lengths[member] - 1 - iteration : iteration);
}

/* What a group touches at an iteration, in an operand with `width` values a step. Its rows are too
 * many streams for the processor to foresee. For reversed sequences of unequal length it is a
 * guess. */
INLINE region iteration_region(const op *self, const sequence_group *group, op_slot slot,
                               size_t width, size_t iteration)
{
    if (!op_has(self, slot) || iteration >= group->longest)
        return (region){0};
    const size_t padded_steps = (size_t)self->input.width;
    const size_t step = self->recurrent.reverse ? group->longest - 1 - iteration : iteration;
    return region_of(array_at(self, slot, (group->first * padded_steps + step) * width),
                     group->count, width, padded_steps * width);
}

/* Writes zeros beyond each member's length, in an operand with `width` values a step. */
INLINE void clear_tails(const op *self, const sequence_group *group, op_slot slot, size_t width)
{
    const size_t padded_steps = (size_t)self->input.width;
    for (size_t i = 0; op_has(self, slot) && i < group->count; i++)
        clear_values(
            array_at(self, slot, ((group->first + i) * padded_steps + group->lengths[i]) * width),
            (padded_steps - group->lengths[i]) * width);
}

#endif
