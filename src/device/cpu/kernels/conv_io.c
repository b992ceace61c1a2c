/* What is fused around a convolution, applied to the blocks that its algorithm reads and writes. */
#include "device/cpu/kernels/conv_io.h"

conv_io conv_io_open(const job *self, workspace space, size_t share, channel_range inputs,
                     channel_range outputs)
{
    const op *op = self->op;
    const conv_sums *sums = self->state;
    conv_io opened = {.op = op};
    if (op_has(op, SLOT_BEFORE_WEIGHTS))
        opened.before =
            coefficients_find(op_norm_before(op), false, inputs, space.own + sums->before);
    if (op_has(op, SLOT_AFTER_WEIGHTS))
        opened.after = coefficients_find(op_norm_after(op), true, outputs, space.own + sums->after);
    if (takes_sums(op) && share != NO_SHARE)
        opened.reduction = reduction_open(reduced_norm(op), space.shared + sums->reductions, share,
                                          op->kind == OP_CONV ? outputs : inputs);
    return opened;
}

void conv_read_input(const conv_io *self, float *to, size_t stride, patch at)
{
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels, count = at.channels.count;
    if (op_has(op, SLOT_BEFORE_WEIGHTS)) {
        const activation function = op->norms.activation;
        normalize_block(to, stride, op_norm_before(op), &self->before, bounds_of(function), at);
        if (!is_clamp(function) && at.pixels > 0)
            activation_map(function, to, to, NULL, (at.pixels - 1) * stride + count);
        return;
    }
    const array input = array_at(op, SLOT_INPUT, at.pixel * channels + at.channels.first);
    if (stride == channels && count == channels)
        copy_block(to, 0, input, 0, 1, at.pixels * count, at.pixels * count);
    else
        copy_block(to, stride, input, channels, at.pixels, count, count);
}

void conv_read_gradient(const conv_io *self, float *to, size_t stride, patch at)
{
    const op *op = self->op;
    const size_t channels = (size_t)op->output.channels, count = at.channels.count;
    const array gradient =
        op->pooled ? array_of_floats(to)
                   : array_at(op, SLOT_GRADIENT, at.pixel * channels + at.channels.first);
    if (!op->pooled && !op_has(op, SLOT_AFTER_WEIGHTS)) {
        copy_block(to, stride, gradient, channels, at.pixels, count, ROUND_UP(count, LANES));
        return;
    }
    if (count % LANES != 0)
        clear_block(to + count / LANES * LANES, stride, at.pixels, LANES);
    if (op->pooled)
        unpool_block(to, stride, op, at);
    if (op_has(op, SLOT_AFTER_WEIGHTS))
        norm_backward_block(to, stride, gradient, op->pooled ? stride : channels, op_norm_after(op),
                            &self->after, at);
}

/* The epilogue of a backward op that reads through a norm and a clamp. */
static void finish_through_clamp(const conv_io *self, accumulator result, size_t rows, size_t count)
{
    const op *op = self->op;
    const bounds gate = bounds_of(op->norms.activation);
    const size_t channel = result.first % (size_t)op->input.channels;
    const coefficients c = self->before;
    array output = array_at(op, SLOT_OUTPUT, 0);
    BY_TYPE(output, {
        const array residual = {host_address(op, SLOT_RESIDUAL), output.type};
        const array input = {floats_of(op, SLOT_INPUT), output.type};
        for (; rows > 0; rows--, result = accumulator_below(result, 1))
            FOR_VECTORS(i, n, count, {
                vec value = vec_load_n(result.values + i, n);
                if (residual.start)
                    value += array_load(residual, result.first + i, n);
                const vec saved =
                    normalized(&c, array_load(input, result.first + i, n), channel + i);
                array_store(output, result.first + i, vec_where_within(gate, saved, value), n);
            });
    });
}

/* The same for any other activation, a piece at a time. */
enum { PIECE = 2048 };

static void finish_piece(const conv_io *self, accumulator result, size_t rows, size_t count)
{
    _Alignas(CACHE_LINE) float values[PIECE], saved[PIECE];
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels, size = rows * count;
    const activation function = op->norms.activation;
    copy_block(values, count, array_of_floats(result.values), result.stride, rows, count, count);
    if (op_has(op, SLOT_RESIDUAL)) {
        copy_block(saved, count, array_at(op, SLOT_RESIDUAL, result.first), channels, rows, count,
                   count);
        for (size_t i = 0; i < size; i++)
            values[i] += saved[i];
    }
    normalize_block(saved, count, op_norm_before(op), &self->before, bounds_of(function),
                    (patch){result.first / channels, rows, {result.first % channels, count}});
    if (activations[function.kind].rises)
        activation_map(function, saved, saved, NULL, size);
    activation_map(function, values, values, saved, size);
    store_block(array_at(op, SLOT_OUTPUT, result.first), channels, values, count, rows, count);
}

static void finish_through_activation(const conv_io *self, accumulator result, size_t rows,
                                      size_t count)
{
    for (size_t column = 0; column < count; column += PIECE) {
        const size_t width = MIN(PIECE, count - column), most = PIECE / width;
        for (size_t row = 0; row < rows; row += most) {
            accumulator piece = accumulator_below(result, row);
            piece.values += column;
            piece.first += column;
            finish_piece(self, piece, MIN(most, rows - row), width);
        }
    }
}

void conv_finish(const conv_io *self, accumulator result, size_t rows, size_t count)
{
    const op *op = self->op;
    if (op->epilogue.derivative.kind == ACTIVATION_NONE || op_has(op, SLOT_SAVED))
        accumulator_finish(op, result, rows, count);
    else if (is_clamp(op->norms.activation))
        finish_through_clamp(self, result, rows, count);
    else
        finish_through_activation(self, result, rows, count);
    conv_add_to_sums(self, result.first, rows, count);
}

void conv_add_to_sums(const conv_io *self, size_t first, size_t rows, size_t count)
{
    if (!self->reduction.count)
        return;
    const op *op = self->op;
    const norm_view norm = reduced_norm(op);
    reduction_add(self->reduction, norm,
                  op->kind == OP_CONV ? (array){0} : array_at(op, SLOT_OUTPUT, 0),
                  (patch){first / norm.channels, rows, {first % norm.channels, count}});
}
