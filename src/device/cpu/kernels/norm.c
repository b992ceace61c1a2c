/* Batch norm's two passes over the values, each with the 2x2 pool that may be fused into it. */
#include "device/cpu/kernels/norm.h"

static void normalize_pixels(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const norm_view norm = op_norm(op);
    const channel_range channels = all_channels(op->input);
    const bool backward = op->kind == OP_NORM_BACKWARD;
    const coefficients c = coefficients_find(norm, backward, channels, space.own);
    const short_epilogue fused = short_epilogue_of(op);
    const bool clamps = !backward && fused.is_whole && !fused.residual;
    const size_t run = run_pixels(channels.count), stride = channels.count;
    for (size_t start = first; start < end; start += run) {
        const patch at = {start, MIN(run, end - start), channels};
        const accumulator result =
            accumulator_run(op, start * stride, space.own + coefficients_floats(stride));
        if (op->pooled)
            unpool_block(result.values, stride, op, at);
        if (backward)
            norm_backward_block(result.values, stride,
                                op->pooled ? array_of_floats(result.values)
                                           : array_at(op, SLOT_GRADIENT, result.first),
                                stride, norm, &c, at);
        else
            normalize_block(result.values, stride, norm, &c,
                            bounds_of(clamps ? fused.clamp : (activation){0}), at);
        if (!clamps)
            accumulator_finish(op, result, 1, at.pixels * stride);
    }
    if (first == 0)
        update_running_statistics(norm, channels);
}

INLINE void normalize_and_pool(const op *self, coefficients c, array input, accumulator result)
{
    const size_t channels = (size_t)self->input.channels, line = self->input.width * channels;
    const bounds clamp = epilogue_bounds(self);
    uint8_t *indices = host_address(self, SLOT_INDICES);
    for (size_t at = 0; 2 * at + channels < line; at += channels)
        FOR_VECTORS(i, n, channels, {
            vec values[4];
            UNROLL
            for (size_t place = 0; place < 4; place++)
                values[place] = normalized(
                    &c, array_load(input, 2 * at + place / 2 * line + place % 2 * channels + i, n),
                    i);
            ivec places;
            vec_store_n(result.values + at + i, vec_clamp(clamp, pool_four(values, &places)), n);
            if (indices)
                ivec_store_bytes(indices + result.first + at + i, places, n);
        });
}

static void normalize_and_pool_rows(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const coefficients c =
        coefficients_find(op_norm(op), false, all_channels(op->input), space.own);
    const shape pooled = shape_pooled(op->input);
    const size_t channels = (size_t)pooled.channels, line = op->input.width * channels,
                 size = pooled.width * channels;
    for (size_t row = first; row < end; row++) {
        const size_t source = row / pooled.height * op->input.height + row % pooled.height * 2;
        const accumulator result =
            accumulator_run(op, row * size, space.own + coefficients_floats(channels));
        array input = array_at(op, SLOT_INPUT, source * line);
        BY_TYPE(input, normalize_and_pool(op, c, input, result));
        if (!epilogue_only_clamps(op))
            accumulator_finish(op, result, 1, size);
    }
    if (first == 0)
        update_running_statistics(op_norm(op), all_channels(op->input));
}

void prepare_norm(job *self)
{
    const op *op = self->op;
    const bool pools = op->pooled && op->kind == OP_NORM;
    const size_t batch = (size_t)op->batch, channels = (size_t)op->input.channels;
    job_reserve_own(self, coefficients_floats(channels));
    accumulator_reserve(self, (pools ? (size_t)op->input.width : run_pixels(channels)) * channels);
    if (op->pooled)
        self->kernel = pools ? "norm + pool" : "unpool + norm backward";
    if (pools)
        job_add_phase(self, normalize_and_pool_rows, batch * op_result_shape(op).height,
                      streaming_cycles(op));
    else
        job_add_phase(self, normalize_pixels, batch * shape_pixels(op->input),
                      streaming_cycles(op));
}
