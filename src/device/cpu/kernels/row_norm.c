/* Layer norm and RMS norm. A row stays in the first-level cache over its passes, so the backward op
 * finds the moments again, and nothing is kept for it.
 *
 * A sum across a vector's lanes is a long chain. Rows go in bundles, whose chains overlap. */
#include "device/cpu/kernels/fetch.h"
#include "device/cpu/kernels/kernels.h"

enum { BUNDLE = 4 };

typedef struct {
    size_t channels, stride, rows;
    size_t shares;                  /* backward: each has its own sums for the weights' gradient */
    size_t input, gradient, result; /* in a thread's own workspace, for 16 bits */
} row_norm;

/* A last bundle repeats its last row. */
typedef struct {
    size_t count;
    const float *rows[BUNDLE];
    vec mean[BUNDLE], inverse_deviation[BUNDLE];
} bundle;

INLINE void take_rows(const float *rows[BUNDLE], array from, size_t count, size_t channels,
                      float *scratch)
{
    const float *first = as_floats(from, count * channels, scratch);
    UNROLL
    for (size_t r = 0; r < BUNDLE; r++)
        rows[r] = first + MIN(r, count - 1) * channels;
}

/* A bundle's passes come in bursts, between which the processor's own fetching stalls. So each pass
 * over vectors `i` fetches as much of an operand's rows, two bundles ahead. */
INLINE cursor rows_ahead(const op *self, op_slot slot, size_t row)
{
    const size_t size = type_size(self->tensors[slot].type);
    return (cursor){(uintptr_t)host_address(self, slot) +
                        (row + (size_t)2 * BUNDLE) * (size_t)self->input.channels * size,
                    BUNDLE * size};
}

INLINE void fetch_rows(cursor ahead, size_t i)
{
    UNROLL
    for (size_t at = 0; at < BUNDLE * sizeof(vec); at += CACHE_LINE)
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        __builtin_prefetch((const void *)(ahead.at + i * ahead.stride + at));
}

/* Each vector becomes the sum of its lanes, times `factor`, in all of them. */
INLINE void sum_lanes(vec sums[BUNDLE], float factor)
{
    UNROLL
    for (size_t r = 0; r < BUNDLE; r++)
        sums[r] = vec_splat(factor * vec_sum(sums[r]));
}

INLINE vec centered(const bundle *self, size_t r, size_t i, size_t n)
{
    const vec value = vec_load_n(self->rows[r] + i, n) - self->mean[r];
    return n < LANES ? vec_select(vec_first_lanes(n), value, vec_zero()) : value;
}

INLINE bundle bundle_at(const job *self, size_t row, size_t end, float *own)
{
    const op *op = self->op;
    const row_norm *plan = self->state;
    const size_t channels = plan->channels;
    bundle result = {.count = MIN(BUNDLE, end - row)};
    take_rows(result.rows, array_at(op, SLOT_INPUT, row * channels), result.count, channels,
              own + plan->input);
    if (op->row_norm.centers) {
        FOR_VECTORS(i, n, channels, {
            UNROLL
            for (size_t r = 0; r < BUNDLE; r++)
                result.mean[r] += vec_load_n(result.rows[r] + i, n);
        });
        sum_lanes(result.mean, 1 / (float)channels);
    }
    vec squares[BUNDLE] = {{0}};
    const cursor inputs = rows_ahead(op, SLOT_INPUT, row);
    FOR_VECTORS(i, n, channels, {
        fetch_rows(inputs, i);
        UNROLL
        for (size_t r = 0; r < BUNDLE; r++) {
            const vec value = centered(&result, r, i, n);
            squares[r] = vec_fma(value, value, squares[r]);
        }
    });
    sum_lanes(squares, 1 / (float)channels);
    UNROLL
    for (size_t r = 0; r < BUNDLE; r++)
        result.inverse_deviation[r] = vec_splat(1 / sqrtf(squares[r][0] + op->row_norm.epsilon));
    return result;
}

static void normalize_rows(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const row_norm *plan = self->state;
    const size_t channels = plan->channels;
    const float *scales = floats_of(op, SLOT_WEIGHTS), *shifts = scales + plan->stride;
    const bool has_bias = op->has_bias;
    for (size_t row = first; row < end; row += BUNDLE) {
        const bundle some = bundle_at(self, row, end, space.own);
        const accumulator result =
            accumulator_at(op, row * channels, channels, space.own + plan->result, channels);
        const cursor outputs = rows_ahead(op, SLOT_OUTPUT, row);
        FOR_VECTORS(i, n, channels, {
            fetch_rows(outputs, i);
            const vec scale = vec_load(scales + i);
            const vec shift = has_bias ? vec_load(shifts + i) : vec_zero();
            UNROLL
            for (size_t r = 0; r < BUNDLE; r++)
                if (r < some.count)
                    vec_store_n(
                        result.values + r * channels + i,
                        vec_fma(centered(&some, r, i, n) * some.inverse_deviation[r], scale, shift),
                        n);
        });
        accumulator_finish(op, result, some.count, channels);
    }
}

/* `sums` are those of the scale's gradient, and a stride further those of the shift's. */
static void pass_back(const job *self, size_t row, size_t end, float *sums, float *own)
{
    const op *op = self->op;
    const row_norm *plan = self->state;
    const size_t channels = plan->channels, stride = plan->stride;
    const float *scales = floats_of(op, SLOT_WEIGHTS), *gradients[BUNDLE];
    const bundle some = bundle_at(self, row, end, own);
    take_rows(gradients, array_at(op, SLOT_GRADIENT, row * channels), some.count, channels,
              own + plan->gradient);
    vec means[BUNDLE] = {{0}}, alignments[BUNDLE] = {{0}};
    const cursor later = rows_ahead(op, SLOT_GRADIENT, row);
    FOR_VECTORS(i, n, channels, {
        fetch_rows(later, i);
        const vec scale = vec_load(scales + i);
        vec of_scale = vec_load(sums + i), of_shift = vec_load(sums + stride + i);
        UNROLL
        for (size_t r = 0; r < BUNDLE; r++) {
            const vec gradient = r < some.count ? vec_load_n(gradients[r] + i, n) : vec_zero();
            const vec term = gradient * (centered(&some, r, i, n) * some.inverse_deviation[r]);
            of_scale += term;
            of_shift += gradient;
            means[r] = vec_fma(gradient, scale, means[r]);
            alignments[r] = vec_fma(term, scale, alignments[r]);
        }
        vec_store(sums + i, of_scale);
        vec_store(sums + stride + i, of_shift);
    });
    if (!op_has(op, SLOT_OUTPUT))
        return;
    sum_lanes(means, op->row_norm.centers ? 1 / (float)channels : 0);
    sum_lanes(alignments, 1 / (float)channels);
    const accumulator result =
        accumulator_at(op, row * channels, channels, own + plan->result, channels);
    const cursor outputs = rows_ahead(op, SLOT_OUTPUT, row);
    const cursor residuals =
        rows_ahead(op, op_has(op, SLOT_RESIDUAL) ? SLOT_RESIDUAL : SLOT_OUTPUT, row);
    FOR_VECTORS(i, n, channels, {
        fetch_rows(outputs, i);
        fetch_rows(residuals, i);
        const vec scale = vec_load(scales + i);
        UNROLL
        for (size_t r = 0; r < BUNDLE; r++) {
            const vec inverse = some.inverse_deviation[r];
            const vec value = vec_load_n(gradients[r] + i, n) * scale - means[r] -
                              centered(&some, r, i, n) * (inverse * alignments[r]);
            if (r < some.count)
                vec_store_n(result.values + r * channels + i, value * inverse, n);
        }
    });
    accumulator_finish(op, result, some.count, channels);
}

static void pass_shares_back(const job *self, size_t first, size_t end, workspace space)
{
    const row_norm *plan = self->state;
    for (size_t share = first; share < end; share++) {
        float *sums = space.shared + share * 2 * plan->stride;
        clear_block(sums, 0, 1, 2 * plan->stride);
        const size_t stop = cut_at(plan->rows, BUNDLE, plan->shares, share + 1);
        for (size_t row = cut_at(plan->rows, BUNDLE, plan->shares, share); row < stop;
             row += BUNDLE)
            pass_back(self, row, stop, sums, space.own);
    }
}

/* An item is a cache line of the weights' gradient. */
static void add_shares(const job *self, size_t first, size_t end, workspace space)
{
    const row_norm *plan = self->state;
    float *gradient = floats_of(self->op, SLOT_WEIGHT_GRADIENT);
    add_partial_sums(gradient + first * LINE, space.shared + first * LINE, 2 * plan->stride,
                     plan->shares, (end - first) * LINE);
    const size_t shifts = MAX(first * LINE, plan->stride);
    if (!self->op->has_bias && shifts < end * LINE)
        clear_block(gradient + shifts, 0, 1, end * LINE - shifts);
}

static row_norm plan_rows(job *self)
{
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels;
    const size_t widened = op_is_narrow(op, SLOT_INPUT) ? BUNDLE * channels : 0;
    row_norm plan = {channels, parameter_stride(op->input.channels),
                     .rows = (size_t)op->batch * shape_pixels(op->input)};
    plan.input = job_reserve_own(self, widened);
    plan.gradient = job_reserve_own(self, widened);
    plan.result = accumulator_reserve(self, BUNDLE * channels);
    return plan;
}

/* The sums across lanes cost about as much as twenty operations a row. */
static double cycles_of(const op *self, const row_norm *plan)
{
    return streaming_cycles(self) + 20.0 * (double)plan->rows;
}

void prepare_row_norm(job *self)
{
    const row_norm plan = plan_rows(self);
    job_keep_state(self, &plan, sizeof plan);
    job_add_phase(self, normalize_rows, plan.rows, cycles_of(self->op, &plan));
}

void prepare_row_norm_backward(job *self)
{
    row_norm plan = plan_rows(self);
    const double cycles = cycles_of(self->op, &plan);
    /* Several shares a thread even out their speeds, and keep each sum short. */
    plan.shares = MIN(4 * (size_t)job_threads(self, cycles), DIVIDE_UP(plan.rows, BUNDLE));
    const size_t sums = plan.shares * 2 * plan.stride;
    job_reserve_shared(self, sums);
    job_keep_state(self, &plan, sizeof plan);
    job_add_phase(self, pass_shares_back, plan.shares, cycles);
    if (op_has(self->op, SLOT_WEIGHT_GRADIENT))
        job_add_phase(self, add_shares, 2 * plan.stride / LINE, (double)sums / 4);
}
