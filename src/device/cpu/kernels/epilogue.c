/* The epilogue: one pass where it is short, and otherwise a tight loop for each stage, over a piece
 * that stays in the first-level cache. */
#include "device/cpu/kernels/kernels.h"

enum { PIECE = 2048 };

static void drop(const op *self, float *values, size_t first, size_t count)
{
    const size_t size = shape_size(op_result_shape(self));
    const ivec threshold = ivec_splat(dropout_threshold(self->epilogue.dropout));
    const float scale = 1 / (1 - self->epilogue.dropout);
    for (size_t sample = first / size, index = first % size; count > 0; sample++, index = 0) {
        const uint64_t key = dropout_key(self, host_address(self, SLOT_STEP), sample);
        const size_t run = MIN(count, size - index);
        FOR_VECTORS(i, n, run, {
            ivec bits = ivec_lanes() + (uint32_t)(index + i);
            RANDOM_SCRAMBLE(bits, key);
            const vec kept = scale * vec_load_n(values + i, n);
            vec_store_n(values + i, vec_select(ivec_below(bits, threshold), vec_zero(), kept), n);
        });
        values += run;
        count -= run;
    }
}

/* Most epilogues are no more than a residual, a clamp and a clamp's derivative. */
static bool takes_one_pass(const op *self)
{
    const element_type type = self->tensors[SLOT_OUTPUT].type;
    return self->epilogue.dropout == 0 && is_clamp(self->epilogue.activation) &&
           is_clamp(self->epilogue.derivative) &&
           (!op_has(self, SLOT_RESIDUAL) || self->tensors[SLOT_RESIDUAL].type == type) &&
           (!op_has(self, SLOT_SAVED) || self->tensors[SLOT_SAVED].type == type);
}

static void apply_in_one_pass(const op *self, accumulator result, size_t rows, size_t count)
{
    const bounds clamp = bounds_of(self->epilogue.activation),
                 gate = bounds_of(self->epilogue.derivative);
    array output = array_at(self, SLOT_OUTPUT, 0);
    BY_TYPE(output, {
        const array residual = {host_address(self, SLOT_RESIDUAL), output.type};
        const array saved = {host_address(self, SLOT_SAVED), output.type};
        for (; rows > 0; rows--, result = accumulator_below(result, 1))
            FOR_VECTORS(i, n, count, {
                vec value = vec_load_n(result.values + i, n);
                if (residual.start)
                    value += array_load(residual, result.first + i, n);
                value = vec_clamp(clamp, value);
                if (saved.start)
                    value = vec_where_within(gate, array_load(saved, result.first + i, n), value);
                array_store(output, result.first + i, value, n);
            });
    });
}

/* A loop for each stage, over rows that lie one after another in `values`. */
static void apply_in_stages(const op *self, accumulator place, float *values, size_t rows,
                            size_t count)
{
    _Alignas(CACHE_LINE) float other[PIECE];
    const op_epilogue *epilogue = &self->epilogue;
    const size_t size = rows * count;
    if (op_has(self, SLOT_RESIDUAL)) {
        const float *residual = block_as_floats(array_at(self, SLOT_RESIDUAL, place.first),
                                                place.output_stride, rows, count, other);
        FOR_VECTORS(i, n, size, {
            vec_store_n(values + i, vec_load_n(values + i, n) + vec_load_n(residual + i, n), n);
        });
    }
    if (op_has(self, SLOT_UNACTIVATED))
        store_block(array_at(self, SLOT_UNACTIVATED, place.first), place.output_stride, values,
                    count, rows, count);
    if (epilogue->activation.kind != ACTIVATION_NONE)
        activation_map(epilogue->activation, values, values, NULL, size);
    for (size_t row = 0; epilogue->dropout > 0 && row < rows; row++)
        drop(self, values + row * count, place.first + row * place.output_stride, count);
    if (epilogue->derivative.kind != ACTIVATION_NONE)
        activation_map(epilogue->derivative, values, values,
                       block_as_floats(array_at(self, SLOT_SAVED, place.first), place.output_stride,
                                       rows, count, other),
                       size);
    const array output = array_at(self, SLOT_OUTPUT, place.first);
    if (output.start != values)
        store_block(output, place.output_stride, values, count, rows, count);
}

static void apply_to_piece(const op *self, array source, accumulator place, size_t rows,
                           size_t count)
{
    _Alignas(CACHE_LINE) float piece[PIECE];
    const bool in_place = rows == 1 && source.start == floats_of(self, SLOT_OUTPUT) + place.first &&
                          !op_is_narrow(self, SLOT_OUTPUT);
    if (!in_place)
        copy_block(piece, count, source, place.stride, rows, count, count);
    place.values = in_place ? source.start : piece;
    place.stride = count;
    if (takes_one_pass(self))
        apply_in_one_pass(self, place, rows, count);
    else
        apply_in_stages(self, place, place.values, rows, count);
}

void epilogue_apply(const op *self, array source, size_t first, size_t count)
{
    if (source.type == TYPE_F32 && takes_one_pass(self)) {
        apply_in_one_pass(self, (accumulator){source.start, 0, first, 0}, 1, count);
        return;
    }
    for (size_t done = 0; done < count; done += PIECE)
        apply_to_piece(self, array_from(source, done), (accumulator){.first = first + done}, 1,
                       MIN(PIECE, count - done));
}

void accumulator_finish(const op *self, accumulator result, size_t rows, size_t count)
{
    if (!op_has_epilogue(self) && !op_is_narrow(self, SLOT_OUTPUT) &&
        result.values == floats_of(self, SLOT_OUTPUT) + result.first)
        return;
    if (count == result.stride && count == result.output_stride) {
        epilogue_apply(self, array_of_floats(result.values), result.first, rows * count);
    } else if (takes_one_pass(self)) {
        apply_in_one_pass(self, result, rows, count);
    } else if (count > PIECE / 2) {
        for (; rows > 0; rows--, result = accumulator_below(result, 1))
            epilogue_apply(self, array_of_floats(result.values), result.first, count);
    } else {
        for (size_t row = 0, most = PIECE / MAX(count, 1); row < rows; row += most) {
            const accumulator some = accumulator_below(result, row);
            apply_to_piece(self, array_of_floats(some.values), some, MIN(most, rows - row), count);
        }
    }
}
