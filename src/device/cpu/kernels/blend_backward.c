/* The gradient of a blend's weights, a staircase at a time. Each sample's gradient goes to the two
 * sums that it blended, and a ramp gets those of its own sum and of all above. The rows stay in
 * cache, and an optimiser takes them at once. */
#include "device/cpu/kernels/ramps.h"

/* The shared workspace has padded rows: each sample's gradient, and then the sum of all. */
static void sum_gradients(const job *self, size_t first, size_t end, workspace space)
{
    (void)first;
    (void)end;
    const size_t batch = (size_t)self->op->batch;
    const size_t stride = parameter_stride(self->op->output.channels);
    add_partial_sums(space.shared + batch * stride, space.shared, stride, batch, stride);
}

static void make_rows(const op *self, const staircase *stairs, const float *gradients, float *rows)
{
    const ramp_table ramps = ramp_table_of(self);
    const size_t stride = parameter_stride(self->output.channels), batch = (size_t)self->batch;
    const size_t count = stairs->end - stairs->first;
    clear_block(rows, stride, count, stride);
    for (size_t sample = 0; sample < batch; sample++) {
        const float *fields = floats_of(self, SLOT_INPUT) + sample * (size_t)self->fields;
        const array gradient = array_of_floats(gradients + sample * stride);
        float risen;
        const size_t row = staircase_climb(stairs, &ramps, fields, &risen) - stairs->first;
        if (risen != 0)
            add_scaled(rows + row * stride, gradient, risen, stride);
        if (row > 0 && risen != 1)
            add_scaled(rows + (row - 1) * stride, gradient, 1 - risen, stride);
    }
    for (size_t i = 0; i < stride; i += LANES) {
        const vec all = vec_load(gradients + batch * stride + i);
        vec above = vec_zero();
        for (size_t row = count; row-- > 0;) {
            const size_t k = stairs->first + row;
            above += vec_load(rows + row * stride + i);
            vec_store(rows + row * stride + i,
                      vec_fma(vec_splat(ramps.heights[k]), above, ramps.shifts[k] * all));
        }
    }
}

/* The item after the blocks is the bias. */
static void take_blocks(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const ramp_table ramps = ramp_table_of(op);
    const size_t stride = parameter_stride(op->output.channels);
    float *const stored = op->updates ? NULL : floats_of(op, SLOT_WEIGHT_GRADIENT);
    const size_t stop = next_staircase(&ramps, end * RAMP_BLOCK);
    for (size_t k = next_staircase(&ramps, first * RAMP_BLOCK); k < stop;) {
        const staircase stairs = staircase_at(op, &ramps, k);
        make_rows(op, &stairs, space.shared, stored ? stored + k * stride : space.own);
        if (!stored)
            update_weights(op, k * stride, space.own, (stairs.end - k) * stride, 1);
        k = stairs.end;
    }
    if (end <= DIVIDE_UP(ramps.count, RAMP_BLOCK))
        return;
    const float *all = space.shared + (size_t)op->batch * stride;
    if (stored)
        memcpy(stored + ramps.count * stride, all, stride * sizeof(float));
    else
        update_weights(op, ramps.count * stride, all, stride, 1);
}

void prepare_blend_backward(job *self)
{
    const op *op = self->op;
    const size_t batch = (size_t)op->batch, count = op_weight_rows(op);
    const size_t stride = parameter_stride(op->output.channels);
    job_reserve_own(self, op->updates ? MIN(count, STAIRCASE_LIMIT) * stride : 0);
    job_reserve_shared(self, (batch + 1) * stride);
    self->kernel = op->updates ? "blend backward + update" : "blend backward";
    const double batch_cycles = (double)batch * vectors_in(stride);
    job_add_phase(self, widen_gradients, batch, batch_cycles);
    job_add_phase(self, sum_gradients, 1, 0);
    job_add_phase(self, take_blocks, DIVIDE_UP(count, RAMP_BLOCK) + op->has_bias,
                  streaming_cycles(op) + 4 * batch_cycles * op->fields);
}
