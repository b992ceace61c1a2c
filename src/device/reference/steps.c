/* The ops that make a sequence's steps, add to them, and choose among them. */
#include "device/reference/reference.h"

#include <math.h>
#include <string.h>

static size_t token_at(const op *self, size_t step)
{
    return (size_t)fmax(0, fmin(reference_load(self, SLOT_INPUT, step), self->table.rows - 1));
}

/* Where the table has this channel of the token at `step` of the whole batch. */
static size_t entry_of(const op *self, size_t step, size_t channel)
{
    const size_t token = token_at(self, step);
    return self->table.by_columns ? channel * parameter_stride(self->table.rows) + token
                                  : token * parameter_stride(self->output.channels) + channel;
}

void reference_embedding(const op *self)
{
    const size_t channels = (size_t)self->output.channels;
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++)
        reference_finish(
            self, i,
            reference_load(self, SLOT_WEIGHTS, entry_of(self, i / channels, i % channels)));
}

void reference_embedding_backward(const op *self, double *scratch)
{
    const size_t channels = (size_t)self->output.channels;
    memset(scratch, 0, reference_weight_gradient_scratch(self) * sizeof *scratch);
    for (size_t i = 0, count = op_elements(self, SLOT_GRADIENT); i < count; i++)
        if (token_at(self, i / channels) + 1 != (size_t)self->table.padding)
            scratch[entry_of(self, i / channels, i % channels)] +=
                reference_load(self, SLOT_GRADIENT, i);
    reference_store_weight_gradient(self, scratch);
}

void reference_add_rows(const op *self)
{
    const step_state *step = host_address(self, SLOT_STEP);
    const size_t stride = parameter_stride(self->output.channels);
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++) {
        place at = place_of(self->output, i);
        const size_t row = self->table.broadcast ? 0 : (step ? step->position : 0) + (size_t)at.x;
        double value = 0;
        if (row < (size_t)self->table.rows)
            value = reference_load(self, SLOT_WEIGHTS, row * stride + (size_t)at.channel);
        at.x -= self->output.width - self->input.width;
        if (at.x >= 0)
            value += reference_load(self, SLOT_INPUT, place_index(self->input, at));
        reference_finish(self, i, value);
    }
}

void reference_sum_rows(const op *self)
{
    const shape steps = self->output;
    const size_t stride = parameter_stride(steps.channels);
    for (size_t i = 0, count = op_elements(self, SLOT_WEIGHT_GRADIENT); i < count; i++) {
        const int row = (int)(i / stride);
        const int end = self->table.broadcast ? steps.width : MIN(row + 1, steps.width);
        place at = {.channel = (int)(i % stride)};
        double sum = 0;
        for (; at.channel < steps.channels && at.sample < self->batch; at.sample++)
            for (at.x = row; at.x < end; at.x++)
                sum += reference_load(self, SLOT_GRADIENT, place_index(steps, at));
        reference_store(self, SLOT_WEIGHT_GRADIENT, i, sum);
    }
}

void reference_mask(const op *self)
{
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++) {
        place at = place_of(self->input, i);
        const int last = (int)reference_steps(self, (size_t)at.sample) - 1;
        const bool is_zero = at.x > last && !self->repeats_last;
        at.x = MIN(at.x, last);
        reference_finish(
            self, i, is_zero ? 0 : reference_load(self, SLOT_INPUT, place_index(self->input, at)));
    }
}

void reference_pick(const op *self)
{
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++) {
        place at = place_of(self->output, i);
        const step_range picked = op_picked(self, (int)reference_steps(self, (size_t)at.sample));
        double sum = 0;
        for (at.x = picked.first; at.x < picked.end; at.x++)
            sum += reference_load(self, SLOT_INPUT, place_index(self->input, at));
        reference_finish(self, i, sum / picked.divisor);
    }
}

void reference_pick_backward(const op *self)
{
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++) {
        place at = place_of(self->input, i);
        const step_range picked = op_picked(self, (int)reference_steps(self, (size_t)at.sample));
        const bool is_picked = at.x >= picked.first && at.x < picked.end;
        at.x = 0;
        const double gradient = reference_load(self, SLOT_GRADIENT, place_index(self->output, at));
        reference_finish(self, i, is_picked ? gradient / picked.divisor : 0);
    }
}
