/* The time loops of an LSTM and a GRU, a sequence at a time, with PyTorch's formulas. */
#include "device/reference/reference.h"

#include <math.h>
#include <string.h>

/* One unit at one step. Its gates lie `units` apart. */
typedef struct {
    const op *op;
    size_t units, unit;
    size_t step; /* of the whole batch */
} cell;

/* In the scratch. Backward, the first three hold the gradients of the same things. */
typedef struct {
    double *hidden, *memory;
    double *recurrent; /* the hidden state's part of each gate */
    double *weight_gradient;
} loop_state;

size_t reference_recurrent_scratch(const op *self)
{
    return 6 * (size_t)self->output.channels + reference_weight_gradient_scratch(self);
}

static loop_state state_in(const op *self, double *scratch)
{
    const size_t units = (size_t)self->output.channels;
    return (loop_state){scratch, scratch + units, scratch + 2 * units, scratch + 6 * units};
}

/* The step that a sequence takes at its `iteration`. */
static size_t step_at(const op *self, size_t sample, size_t iteration)
{
    const size_t steps = reference_steps(self, sample);
    return sample * (size_t)self->input.width +
           (self->recurrent.reverse ? steps - 1 - iteration : iteration);
}

static size_t input_index(cell at, size_t gate)
{
    return at.step * (size_t)at.op->input.channels + gate * at.units + at.unit;
}

static size_t kept_index(cell at, size_t gate)
{
    return input_index(at, gate) + at.step * at.units;
}

static void clear(const op *self, op_slot slot)
{
    for (size_t i = 0, count = op_elements(self, slot); i < count; i++)
        reference_store(self, slot, i, 0);
}

static void cell_forward(cell at, loop_state state)
{
    const size_t gates = (size_t)cell_gates(at.op->recurrent.cell);
    double x[4] = {0}, h[4] = {0}, kept[5];
    for (size_t gate = 0; gate < gates; gate++) {
        x[gate] = reference_load(at.op, SLOT_INPUT, input_index(at, gate));
        h[gate] = state.recurrent[gate * at.units + at.unit];
    }
    double *hidden = &state.hidden[at.unit], *memory = &state.memory[at.unit];
    kept[0] = logistic(x[0] + h[0]);
    kept[1] = logistic(x[1] + h[1]);
    if (at.op->recurrent.cell == CELL_LSTM) {
        kept[2] = tanh(x[2] + h[2]);
        kept[3] = logistic(x[3] + h[3]);
        kept[4] = *memory = kept[1] * *memory + kept[0] * kept[2];
        *hidden = kept[3] * tanh(*memory);
    } else {
        kept[2] = tanh(x[2] + kept[0] * h[2]);
        kept[3] = h[2];
        *hidden = (1 - kept[1]) * kept[2] + kept[1] * *hidden;
    }
    for (size_t gate = 0; gate <= gates; gate++)
        reference_store(at.op, SLOT_GATES, kept_index(at, gate), kept[gate]);
    reference_store(at.op, SLOT_OUTPUT, at.step * at.units + at.unit, *hidden);
}

static void multiply_hidden(const op *self, loop_state state)
{
    const size_t units = (size_t)self->output.channels;
    const size_t stride = parameter_stride(self->input.channels);
    for (size_t n = 0; n < (size_t)self->input.channels; n++) {
        state.recurrent[n] = reference_load(self, SLOT_WEIGHTS, units * stride + n);
        for (size_t k = 0; k < units; k++)
            state.recurrent[n] +=
                state.hidden[k] * reference_load(self, SLOT_WEIGHTS, k * stride + n);
    }
}

void reference_recurrent(const op *self, double *scratch)
{
    const size_t units = (size_t)self->output.channels;
    const loop_state state = state_in(self, scratch);
    clear(self, SLOT_OUTPUT);
    clear(self, SLOT_GATES);
    for (size_t sample = 0; sample < (size_t)self->batch; sample++) {
        for (size_t i = 0; i < 2 * units; i++)
            scratch[i] = reference_load(self, SLOT_STATE, i);
        for (size_t iteration = 0; iteration < reference_steps(self, sample); iteration++) {
            multiply_hidden(self, state);
            for (size_t unit = 0; unit < units; unit++)
                cell_forward((cell){self, units, unit, step_at(self, sample, iteration)}, state);
        }
        for (size_t i = 0; i < 2 * units; i++)
            reference_store(self, SLOT_STATE, i, scratch[i]);
    }
}

/* `before` is the same unit at the iteration before, or NULL. */
static void cell_backward(cell at, const cell *before, loop_state of)
{
    const op *self = at.op;
    const size_t gates = (size_t)cell_gates(self->recurrent.cell);
    double kept[5] = {0}, slopes[4] = {0};
    for (size_t gate = 0; gate <= gates; gate++)
        kept[gate] = reference_load(self, SLOT_GATES, kept_index(at, gate));
    const double hidden =
        of.hidden[at.unit] + reference_load(self, SLOT_GRADIENT, at.step * at.units + at.unit);
    if (self->recurrent.cell == CELL_LSTM) {
        const double earlier =
            before ? reference_load(self, SLOT_GATES, kept_index(*before, 4)) : 0;
        const double shown = tanh(kept[4]);
        const double memory = of.memory[at.unit] + hidden * kept[3] * (1 - shown * shown);
        slopes[0] = memory * kept[2] * kept[0] * (1 - kept[0]);
        slopes[1] = memory * earlier * kept[1] * (1 - kept[1]);
        slopes[2] = memory * kept[0] * (1 - kept[2] * kept[2]);
        slopes[3] = hidden * shown * kept[3] * (1 - kept[3]);
        of.memory[at.unit] = memory * kept[1];
        of.hidden[at.unit] = 0;
    } else {
        const double earlier =
            before ? reference_load(self, SLOT_OTHER, before->step * at.units + at.unit) : 0;
        slopes[2] = hidden * (1 - kept[1]) * (1 - kept[2] * kept[2]);
        slopes[1] = hidden * (earlier - kept[2]) * kept[1] * (1 - kept[1]);
        slopes[0] = slopes[2] * kept[3] * kept[0] * (1 - kept[0]);
        of.hidden[at.unit] = hidden * kept[1];
    }
    for (size_t gate = 0; gate < gates; gate++) {
        reference_store(self, SLOT_OUTPUT, input_index(at, gate), slopes[gate]);
        const bool is_reset = self->recurrent.cell == CELL_GRU && gate == 2;
        of.recurrent[gate * at.units + at.unit] = slopes[gate] * (is_reset ? kept[0] : 1);
    }
}

static void pass_through_weights(const op *self, const cell *before, loop_state of)
{
    const size_t units = (size_t)self->output.channels;
    const size_t stride = parameter_stride(self->input.channels);
    for (size_t k = 0; k <= units; k++) {
        const double earlier = k == units ? 1
                               : before ? reference_load(self, SLOT_OTHER, before->step * units + k)
                                        : 0;
        for (size_t n = 0; n < (size_t)self->input.channels; n++) {
            if (k < units)
                of.hidden[k] +=
                    of.recurrent[n] * reference_load(self, SLOT_WEIGHTS, k * stride + n);
            if (op_has(self, SLOT_WEIGHT_GRADIENT))
                of.weight_gradient[k * stride + n] += earlier * of.recurrent[n];
        }
    }
}

void reference_recurrent_backward(const op *self, double *scratch)
{
    const size_t units = (size_t)self->output.channels;
    const loop_state of = state_in(self, scratch);
    memset(scratch, 0, reference_recurrent_scratch(self) * sizeof *scratch);
    clear(self, SLOT_OUTPUT);
    for (size_t sample = 0; sample < (size_t)self->batch; sample++) {
        memset(scratch, 0, 2 * units * sizeof *scratch);
        for (size_t iteration = reference_steps(self, sample); iteration-- > 0;) {
            cell before = {self, units, 0,
                           iteration > 0 ? step_at(self, sample, iteration - 1) : 0};
            for (; before.unit < units; before.unit++)
                cell_backward((cell){self, units, before.unit, step_at(self, sample, iteration)},
                              iteration > 0 ? &before : NULL, of);
            pass_through_weights(self, iteration > 0 ? &before : NULL, of);
        }
    }
    reference_store_weight_gradient(self, of.weight_gradient);
}
