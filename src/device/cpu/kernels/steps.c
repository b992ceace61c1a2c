/* The ops that add to a sequence's steps, mask them, and choose among them. An item is a step of
 * the batch; or for a sum, a vector of its result. */
#include "device/cpu/kernels/kernels.h"

static void add_bias(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const size_t channels = (size_t)op->output.channels;
    const float *bias = floats_of(op, SLOT_WEIGHTS);
    const array from = array_at(op, SLOT_INPUT, 0), to = array_at(op, SLOT_OUTPUT, 0);
    for (size_t at = first * channels; at < end * channels; at += channels)
        FOR_VECTORS(i, n, channels, {
            array_store(to, at + i, array_load(from, at + i, n) + vec_load(bias + i), n);
        });
}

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
        const bool is_used = row < steps && channel < channels;
        vec_store(floats_of(op, SLOT_WEIGHT_GRADIENT) + at,
                  is_used ? sum_of_steps(array_at(op, SLOT_GRADIENT, row * channels + channel),
                                         (size_t)op->batch, steps * channels, channels - channel)
                          : vec_zero());
    }
}

/* A bias is a sum over all steps of the batch. Each share of them has its own row of sums, to which
 * it adds a short run at a time. */
enum { BIAS_RUN = 64 };

static void sum_shares(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const size_t channels = (size_t)op->output.channels, stride = parameter_stride((int)channels);
    const size_t steps = (size_t)op->batch * op->output.width, shares = self->phases[0].items;
    for (size_t share = first; share < end; share++) {
        float *sums = space.shared + share * stride;
        clear_block(sums, 0, 1, stride);
        const size_t stop = cut_at(steps, 1, shares, share + 1);
        for (size_t step = cut_at(steps, 1, shares, share); step < stop; step += BIAS_RUN)
            FOR_VECTORS(i, n, channels, {
                const vec sum = sum_of_steps(array_at(op, SLOT_GRADIENT, step * channels + i),
                                             MIN(BIAS_RUN, stop - step), channels, n);
                vec_store(sums + i, vec_load(sums + i) + sum);
            });
    }
}

static void add_shares(const job *self, size_t first, size_t end, workspace space)
{
    add_partial_sums(floats_of(self->op, SLOT_WEIGHT_GRADIENT) + first * LINE,
                     space.shared + first * LINE, parameter_stride(self->op->output.channels),
                     self->phases[0].items, (end - first) * LINE);
}

static void prepare_bias_gradient(job *self, size_t steps, double cycles)
{
    const size_t stride = parameter_stride(self->op->output.channels);
    const size_t shares = MIN(4 * (size_t)job_threads(self, cycles), DIVIDE_UP(steps, BIAS_RUN));
    job_reserve_shared(self, shares * stride);
    job_add_phase(self, sum_shares, shares, cycles);
    job_add_phase(self, add_shares, stride / LINE, (double)(shares * stride) / 4);
}

static void copy_step(array to, array from, size_t channels, float factor)
{
    FOR_VECTORS(i, n, channels, { array_store(to, i, factor * array_load(from, i, n), n); });
}

static void mask(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels, padded_steps = (size_t)op->input.width;
    for (size_t item = first; item < end; item++) {
        const size_t sample = item / padded_steps,
                     last = sample * padded_steps + steps_of(op, sample) - 1;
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
        array_store(array_at(op, SLOT_OUTPUT, 0), sample * channels + channel,
                    sum / (float)picked.divisor, n);
    }
}

static void spread(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels, padded_steps = (size_t)op->input.width;
    clear_values(array_at(op, SLOT_OUTPUT, first * channels), (end - first) * channels);
    for (size_t sample = first / padded_steps; sample * padded_steps < end; sample++) {
        const step_range picked = op_picked(op, (int)steps_of(op, sample));
        const size_t stop = MIN(end, sample * padded_steps + (size_t)picked.end);
        for (size_t item = MAX(first, sample * padded_steps + (size_t)picked.first); item < stop;
             item++)
            copy_step(array_at(op, SLOT_OUTPUT, item * channels),
                      array_at(op, SLOT_GRADIENT, sample * channels), channels,
                      1 / (float)picked.divisor);
    }
}

void prepare_steps(job *self)
{
    const op *op = self->op;
    const size_t batch = (size_t)op->batch, steps = batch * shape_pixels(op_result_shape(op));
    const double cycles = streaming_cycles(op);
    if (op->kind == OP_SUM_ROWS && op->table.broadcast)
        prepare_bias_gradient(self, steps, cycles);
    else if (op->kind == OP_SUM_ROWS)
        job_add_phase(self, sum_rows, op_elements(op, SLOT_WEIGHT_GRADIENT) / LANES, cycles);
    else if (op->kind == OP_ADD_ROWS && op->table.broadcast && op->input.width == op->output.width)
        job_add_phase(self, add_bias, steps, cycles);
    else if (op->kind == OP_PICK)
        job_add_phase(self, pick, batch * DIVIDE_UP((size_t)op->input.channels, LANES),
                      op->pick >= PICK_MEAN ? cycles : cycles / op->input.width);
    else
        job_add_phase(self,
                      op->kind == OP_ADD_ROWS ? add_rows
                      : op->kind == OP_MASK   ? mask
                                              : spread,
                      steps, cycles);
}
