/* The ops that add to a sequence's steps, mask them, and choose among them. An item is a step of
 * the batch; or for a sum, a vector of its result. */
#include "device/cpu/kernels/kernels.h"

static void add_rows(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const step_state *state = host_address(op, SLOT_STEP);
    const size_t channels = (size_t)op->output.channels, stride = parameter_stride((int)channels);
    const size_t steps = (size_t)op->output.width, added = steps - (size_t)op->input.width;
    for (size_t item = first; item < end; item++) {
        const size_t step = item % steps;
        const size_t row = op->table.broadcast ? 0 : step + (state ? state->position : 0);
        const bool has_row = row < (size_t)op->table.rows, has_input = step >= added;
        const float *weights = floats_of(op, SLOT_WEIGHTS) + (has_row ? row * stride : 0);
        const size_t source = has_input ? item - (item / steps + 1) * added : 0;
        const array from = array_at(op, SLOT_INPUT, source * channels);
        const array to = array_at(op, SLOT_OUTPUT, item * channels);
        FOR_VECTORS(i, n, channels, {
            const vec value = has_input ? array_load(from, i, n) : vec_zero();
            array_store(to, i, has_row ? value + vec_load(weights + i) : value, n);
        });
    }
}

INLINE vec sum_of_steps(array from, size_t count, size_t stride, size_t n)
{
    vec sum = vec_zero();
    for (size_t step = 0; step < count; step++)
        sum += array_load(from, step * stride, n);
    return sum;
}

static void sum_rows(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const size_t channels = (size_t)op->output.channels, stride = parameter_stride((int)channels);
    const size_t steps = (size_t)op->output.width;
    for (size_t at = first * LANES; at < end * LANES; at += LANES) {
        const size_t row = at / stride, channel = at % stride;
        const size_t samples = row < steps && channel < channels ? (size_t)op->batch : 0;
        vec sum = vec_zero();
        for (size_t sample = 0; sample < samples; sample++)
            sum += sum_of_steps(
                array_at(op, SLOT_GRADIENT, (sample * steps + row) * channels + channel),
                op->table.broadcast ? steps : 1, channels, channels - channel);
        vec_store(floats_of(op, SLOT_WEIGHT_GRADIENT) + at, sum);
    }
}

static void copy_step(array to, array from, size_t channels, float factor)
{
    FOR_VECTORS(i, n, channels, { array_store(to, i, factor * array_load(from, i, n), n); });
}

static void mask(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels, room = (size_t)op->input.width;
    for (size_t item = first; item < end; item++) {
        const size_t sample = item / room, last = sample * room + steps_of(op, sample) - 1;
        const array to = array_at(op, SLOT_OUTPUT, item * channels);
        if (item <= last || op->repeats_last)
            copy_step(to, array_at(op, SLOT_INPUT, MIN(item, last) * channels), channels, 1);
        else
            clear_values(to, channels);
    }
}

static void pick(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels, vectors = DIVIDE_UP(channels, LANES);
    for (size_t item = first; item < end; item++) {
        const size_t sample = item / vectors, channel = item % vectors * LANES;
        const step_range picked = op_picked(op, (int)steps_of(op, sample));
        const size_t step = sample * (size_t)op->input.width + (size_t)picked.first;
        const size_t count = (size_t)(picked.end - picked.first), n = channels - channel;
        const vec sum =
            sum_of_steps(array_at(op, SLOT_INPUT, step * channels + channel), count, channels, n);
        array_store(array_at(op, SLOT_OUTPUT, 0), sample * channels + channel, sum / (float)count,
                    n);
    }
}

static void spread(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels, room = (size_t)op->input.width;
    clear_values(array_at(op, SLOT_OUTPUT, first * channels), (end - first) * channels);
    for (size_t sample = first / room; sample * room < end; sample++) {
        const step_range picked = op_picked(op, (int)steps_of(op, sample));
        const size_t stop = MIN(end, sample * room + (size_t)picked.end);
        for (size_t item = MAX(first, sample * room + (size_t)picked.first); item < stop; item++)
            copy_step(array_at(op, SLOT_OUTPUT, item * channels),
                      array_at(op, SLOT_GRADIENT, sample * channels), channels,
                      1 / (float)(picked.end - picked.first));
    }
}

void prepare_steps(job *self)
{
    const op *op = self->op;
    const size_t batch = (size_t)op->batch, steps = batch * shape_pixels(op_result_shape(op));
    const double cycles = streaming_cycles(op);
    if (op->kind == OP_SUM_ROWS)
        job_add_phase(self, sum_rows, op_elements(op, SLOT_WEIGHT_GRADIENT) / LANES, cycles);
    else if (op->kind == OP_PICK)
        job_add_phase(self, pick, batch * DIVIDE_UP((size_t)op->input.channels, LANES),
                      op->pick == PICK_MEAN ? cycles : cycles / op->input.width);
    else
        job_add_phase(self,
                      op->kind == OP_ADD_ROWS ? add_rows
                      : op->kind == OP_MASK   ? mask
                                              : spread,
                      steps, cycles);
}
