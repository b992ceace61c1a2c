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
    size_t room;                /* the steps that a sequence takes */
    size_t shares, group;       /* of the batch; and the most sequences that go together */
    double cycles;
} recurrence;

/* The gates of a unit take about a hundred operations. */
INLINE recurrence recurrence_of(const job *self)
{
    const op *op = self->op;
    const size_t batch = (size_t)op->batch, units = (size_t)op->output.channels;
    recurrence plan = {units, (size_t)op->input.channels, ROUND_UP(units + 1, LINE),
                       parameter_stride(op->input.channels), .room = (size_t)op->input.width};
    plan.cycles =
        op_flops(op) / (2 * LANES) + 100 * (double)(batch * plan.room) * vectors_in(units);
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

/* The step of the whole batch that a member of the group takes at its `turn`. */
INLINE size_t step_at(const op *self, const sequence_group *group, size_t member, size_t turn)
{
    return (group->first + member) * (size_t)self->input.width +
           (self->recurrent.reverse ? group->lengths[member] - 1 - turn : turn);
}

/* What a group touches at a turn, in an operand with `width` values a step. Its rows are too many
 * streams for the processor to foresee. For reversed sequences of unequal length it is a guess. */
INLINE region turn_region(const op *self, const sequence_group *group, op_slot slot, size_t width,
                          size_t turn)
{
    if (!op_has(self, slot) || turn >= group->longest)
        return (region){0};
    const size_t room = (size_t)self->input.width;
    const size_t step = self->recurrent.reverse ? group->longest - 1 - turn : turn;
    return region_of(array_at(self, slot, (group->first * room + step) * width), group->count,
                     width, room * width);
}

/* Writes zeros beyond each member's length, in an operand with `width` values a step. */
INLINE void clear_tails(const op *self, const sequence_group *group, op_slot slot, size_t width)
{
    const size_t room = (size_t)self->input.width;
    for (size_t i = 0; op_has(self, slot) && i < group->count; i++)
        clear_values(array_at(self, slot, ((group->first + i) * room + group->lengths[i]) * width),
                     (room - group->lengths[i]) * width);
}

#endif
