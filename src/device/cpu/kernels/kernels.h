/* What the kernel files of one instruction set share. */
#ifndef XARXA_DEVICE_CPU_KERNELS_KERNELS_H
#define XARXA_DEVICE_CPU_KERNELS_KERNELS_H

#include "device/cpu/kernels/array.h"

/* Each function prepare_NAME() describes a job's op as phases, and table.c says which takes it. */
/* clang-format off */
#define ALGORITHMS(X)                                                                              \
    X(gather) X(elementwise) X(transpose) X(pool) X(resize)                                        \
    X(linear) X(linear_backward) X(linear_single)                                                  \
    X(direct) X(direct_backward) X(depthwise) X(depthwise_backward) X(grey) X(separable)           \
    X(winograd) X(winograd_backward)                                                               \
    X(norm) X(norm_sums) X(group_norm) X(row_norm) X(row_norm_backward)                            \
    X(expand) X(lookup) X(lookup_backward) X(ramps) X(blend) X(blend_backward)                     \
    X(embedding) X(steps) X(attention) X(attention_backward) X(cached_attention)                   \
    X(recurrent) X(recurrent_backward)                                                             \
    X(loss) X(pixel_loss) X(squared_norm) X(loss_scale) X(update) X(momentum) X(weighted_sum)
/* clang-format on */

typedef void prepare_function(job *self);
#define DECLARE_ALGORITHM(name) prepare_function prepare_##name ISA_SYMBOL(prepare_##name);
ALGORITHMS(DECLARE_ALGORITHM)

double prepare_peak(job *self) ISA_SYMBOL(prepare_peak);

/* Whether Winograd's algorithm applies to a convolution, and would beat the direct one. */
bool winograd_pays(const op *conv) ISA_SYMBOL(winograd_pays);
bool grey_applies(const op *conv) ISA_SYMBOL(grey_applies);

/* For estimates of work, which count a cycle for each operation on a vector. */
INLINE double vectors_in(size_t floats)
{
    const size_t vectors = DIVIDE_UP(floats, LANES);
    return (double)vectors;
}

/* The cycles of an op that is bound by moving its operands. */
INLINE double streaming_cycles(const op *self)
{
    return op_traffic(self) / 16;
}

/* The values that a kernel writes before their epilogue, while the first-level cache holds them. */
enum { RUN_VALUES = 2048 };

/* The pixels of such a run. */
INLINE size_t run_pixels(size_t channels)
{
    return DIVIDE_UP(RUN_VALUES, channels);
}

INLINE size_t steps_of(const op *self, size_t sample)
{
    return (size_t)op_steps(self, host_address(self, SLOT_LENGTHS), sample);
}

INLINE void clear_values(array to, size_t count)
{
    memset(to.start, 0, count * type_size(to.type));
}

/* ---- activations.c ---- */

/* With `saved`, multiplies by the derivative there; else applies the function. */
void activation_map(activation function, float *to, const float *from, const float *saved,
                    size_t count) ISA_SYMBOL(activation_map);

INLINE vec vec_where_positive(vec gate, vec value)
{
    return vec_select(vec_greater(gate, vec_zero()), value, vec_zero());
}

/* ---- epilogue.c. Kernels call these on what they have just written, while it is in cache ---- */

/* Takes `count` values from `source` through the epilogue into OUTPUT, from element `first` on.
 * `source` may be that very place. */
void epilogue_apply(const op *self, array source, size_t first, size_t count)
    ISA_SYMBOL(epilogue_apply);

/* Does so for `rows` rows of an accumulator, of `count` values each. */
void accumulator_finish(const op *self, accumulator result, size_t rows, size_t count)
    ISA_SYMBOL(accumulator_finish);

/* Whether an activation is a clamp or none, and so only keeps its input within bounds. */
INLINE bool is_clamp(activation function)
{
    return function.kind == ACTIVATION_NONE || activations[function.kind].ceiling > 0;
}

typedef struct {
    float floor, ceiling;
} bounds;

/* Those of a clamp; for any other activation, none. */
INLINE bounds bounds_of(activation function)
{
    const float ceiling = activations[function.kind].ceiling;
    return ceiling > 0 ? (bounds){0, ceiling} : (bounds){-INFINITY, INFINITY};
}

INLINE vec vec_clamp(bounds limits, vec value)
{
    return vec_min(vec_splat(limits.ceiling), vec_max(vec_splat(limits.floor), value));
}

/* A gradient through a clamp, whose input or output was `saved`. */
INLINE vec vec_where_within(bounds limits, vec saved, vec gradient)
{
    return vec_select(vec_greater(saved, vec_splat(limits.floor)) &
                          vec_greater(vec_splat(limits.ceiling), saved),
                      gradient, vec_zero());
}

/* A kernel may apply an epilogue itself, in registers, when that is at most a clamp and nothing is
 * left to round. For any other it gets no bounds, and must call accumulator_finish(). */
INLINE bool epilogue_only_clamps(const op *self)
{
    const op_epilogue *epilogue = &self->epilogue;
    return !op_is_narrow(self, SLOT_OUTPUT) && !op_has(self, SLOT_RESIDUAL) &&
           epilogue->dropout == 0 && epilogue->derivative.kind == ACTIVATION_NONE &&
           is_clamp(epilogue->activation);
}

INLINE bounds epilogue_bounds(const op *self)
{
    return bounds_of(epilogue_only_clamps(self) ? self->epilogue.activation : (activation){0});
}

/* A product can add a residual too. Unless that is all of the epilogue, it does nothing of it. */
typedef struct {
    bool is_whole;
    const float *residual; /* laid out like OUTPUT; or NULL */
    activation clamp;
} short_epilogue;

INLINE short_epilogue short_epilogue_of(const op *self)
{
    const op_epilogue *epilogue = &self->epilogue;
    if (op_precision(self) != TYPE_F32 || self->pooled || epilogue->dropout > 0 ||
        epilogue->derivative.kind != ACTIVATION_NONE || !is_clamp(epilogue->activation))
        return (short_epilogue){0};
    return (short_epilogue){true, host_address(self, SLOT_RESIDUAL), epilogue->activation};
}

/* ---- The fused 2x2 pool ---- */

/* The greatest of a window's four values, and the place of the first that has it. */
INLINE vec pool_four(const vec values[4], ivec *place)
{
    const vec_mask right_above = vec_greater(values[1], values[0]);
    const vec_mask right_below = vec_greater(values[3], values[2]);
    const vec above = vec_max(values[1], values[0]), below = vec_max(values[3], values[2]);
    *place = (ivec)vec_select(vec_greater(below, above),
                              vec_select(right_below, (vec)ivec_splat(3), (vec)ivec_splat(2)),
                              vec_select(right_above, (vec)ivec_splat(1), vec_zero()));
    return vec_max(below, above);
}

/* The share of a pooled gradient that belongs to one place of its window. */
INLINE vec unpool(vec gradient, ivec places, uint32_t place)
{
    return vec_select(ivec_equal(places, ivec_splat(place)), gradient, vec_zero());
}

/* ---- update.c ---- */

/* Takes `count` weights from `first` on through the op's optimiser; a multiple of LANES. */
void update_weights(const op *self, size_t first, const float *gradient, size_t count, float scale)
    ISA_SYMBOL(update_weights);

/* After a kernel has changed that many master weights itself. */
void round_weights(const op *self, size_t first, size_t count) ISA_SYMBOL(round_weights);

/* Plain SGD only adds a multiple of the gradient, which a product can do as it stores. */
INLINE bool update_is_plain(const op *self)
{
    return self->updates && self->optimizer.kind == OPTIMIZER_SGD &&
           self->optimizer.momentum == 0 && self->optimizer.weight_decay == 0;
}

INLINE float learning_rate_of(const op *self)
{
    return ((const step_state *)host_address(self, SLOT_STEP))->learning_rate;
}

/* ---- blocks.c: rectangles of values, with the strides of their rows ---- */

/* Copies, and fills each row of the copy with zeros up to `width`. */
void copy_block(float *to, size_t to_stride, array from, size_t from_stride, size_t rows,
                size_t columns, size_t width) ISA_SYMBOL(copy_block);

/* `count` values as floats: themselves, or a copy in `scratch`. */
INLINE const float *as_floats(array from, size_t count, float *scratch)
{
    if (from.type == TYPE_F32)
        return from.start;
    copy_block(scratch, 0, from, 0, 1, count, count);
    return scratch;
}

/* Likewise some rows, one after another. */
INLINE const float *block_as_floats(array from, size_t stride, size_t rows, size_t columns,
                                    float *scratch)
{
    if (rows == 1)
        return as_floats(from, columns, scratch);
    copy_block(scratch, columns, from, stride, rows, columns, columns);
    return scratch;
}

void store_block(array to, size_t to_stride, const float *from, size_t from_stride, size_t rows,
                 size_t columns) ISA_SYMBOL(store_block);

INLINE void clear_block(float *to, size_t stride, size_t rows, size_t columns)
{
    for (size_t row = 0; row < rows; row++, to += stride)
        FOR_VECTORS(i, n, columns, { vec_store_n(to + i, vec_zero(), n); });
}

/* to[j][i] = from[i][j]. With `padded`, each row of the result is filled up to a whole vector. */
void transpose_block(float *to, size_t to_stride, array from, size_t from_stride, size_t rows,
                     size_t columns, bool padded) ISA_SYMBOL(transpose_block);

/* to[i] = the sum of `parts` arrays that lie `stride` apart, in their order. */
void add_partial_sums(float *to, const float *from, size_t stride, size_t parts, size_t count)
    ISA_SYMBOL(add_partial_sums);

/* For cache lines `first` to `end` of OUTPUT: adds up the `parts` versions of it that lie at
 * `sums`, and takes the total through the epilogue. */
INLINE void finish_partial_outputs(const op *self, float *sums, size_t parts, size_t first,
                                   size_t end)
{
    const size_t total = (size_t)self->batch * shape_size(self->output);
    const size_t start = first * LINE, count = MIN(end * LINE, total) - start;
    const accumulator result = accumulator_run(self, start, sums + start);
    add_partial_sums(result.values, sums + start, total, parts, count);
    accumulator_finish(self, result, 1, count);
}

#endif
