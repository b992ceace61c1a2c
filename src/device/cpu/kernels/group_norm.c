/* Group norm. An item is a share of one sample's pixels. It first adds up two rows of sums, with a
 * column a channel; then finds its coefficients from all of the sample's sums, and applies them as
 * batch norm does. A sample of one share does both at once, while it is in cache. */
#include "device/cpu/kernels/channels.h"
#include "device/cpu/kernels/norm.h"

#include <math.h>

/* The pixels whose sums are taken together. Forward they are read twice, from the nearest cache. */
enum { RUN_PIXELS = 64 };

typedef struct {
    size_t channels, stride, pixels; /* of a sample */
    size_t shares;                   /* likewise */
    size_t result;                   /* in a thread's own workspace */
} group_norm;

static patch share_at(const group_norm *plan, size_t item)
{
    const size_t share = item % plan->shares, first = cut_at(plan->pixels, 1, plan->shares, share);
    return (patch){item / plan->shares * plan->pixels + first,
                   cut_at(plan->pixels, 1, plan->shares, share + 1) - first,
                   {0, plan->channels}};
}

static float *sums_at(const group_norm *plan, size_t item, workspace space)
{
    return space.shared + 2 * item * plan->stride;
}

static float *moments_at(const job *self, size_t item)
{
    const group_norm *plan = self->state;
    return floats_of(self->op, SLOT_MOMENTS) + item / plan->shares * 2 * plan->stride;
}

/* The rows are the mean of `done` pixels and their squared distances from it. A run's own are
 * merged into them by Chan's formula, so that a large mean cancels nothing. */
INLINE void add_moments(const group_norm *plan, float *sums, array input, size_t done, size_t count,
                        size_t vectors, size_t n)
{
    vec means[BLOCK_VECTORS] = {0}, squares[BLOCK_VECTORS] = {0};
    for (size_t at = 0; at < count * plan->channels; at += plan->channels) {
        UNROLL
        for (size_t v = 0; v < vectors; v++)
            means[v] += array_load(input, at + v * LANES, n);
    }
    UNROLL
    for (size_t v = 0; v < vectors; v++)
        means[v] /= (float)count;
    for (size_t at = 0; at < count * plan->channels; at += plan->channels) {
        UNROLL
        for (size_t v = 0; v < vectors; v++) {
            const vec distance = array_load(input, at + v * LANES, n) - means[v];
            squares[v] = vec_fma(distance, distance, squares[v]);
        }
    }
    const float share = (float)count / (float)(done + count);
    UNROLL
    for (size_t v = 0; v < vectors; v++, sums += LANES) {
        const vec step = means[v] - vec_load(sums);
        vec_store(sums, vec_load(sums) + share * step);
        vec_store(sums + plan->stride,
                  vec_load(sums + plan->stride) + squares[v] + share * (float)done * step * step);
    }
}

/* The rows are the sums of dy (x - mean), and of dy. */
INLINE void add_gradients(const group_norm *plan, float *sums, array input, array gradient,
                          const float *means, size_t count, size_t vectors, size_t n)
{
    vec weighted[BLOCK_VECTORS] = {0}, plain[BLOCK_VECTORS] = {0};
    for (size_t at = 0; at < count * plan->channels; at += plan->channels) {
        UNROLL
        for (size_t v = 0; v < vectors; v++) {
            const vec term = array_load(gradient, at + v * LANES, n);
            const vec distance = array_load(input, at + v * LANES, n) - vec_load(means + v * LANES);
            weighted[v] = vec_fma(term, distance, weighted[v]);
            plain[v] += term;
        }
    }
    UNROLL
    for (size_t v = 0; v < vectors; v++, sums += LANES) {
        vec_store(sums, vec_load(sums) + weighted[v]);
        vec_store(sums + plan->stride, vec_load(sums + plan->stride) + plain[v]);
    }
}

static float inverse_deviation(const op *self, float variance)
{
    return 1 / sqrtf(variance + self->group_norm.epsilon);
}

/* Backward, they end as this share's part of the weights' gradient. */
static void take_sums(const job *self, size_t item, workspace space)
{
    const op *op = self->op;
    const group_norm *plan = self->state;
    const patch share = share_at(plan, item);
    const bool is_forward = op->kind == OP_GROUP_NORM;
    const float *moments = moments_at(self, item);
    float *sums = sums_at(plan, item, space);
    clear_block(sums, 0, 1, 2 * plan->stride);
    for (size_t done = 0; done < share.pixels; done += RUN_PIXELS) {
        const size_t first = (share.pixel + done) * plan->channels;
        const size_t count = MIN(RUN_PIXELS, share.pixels - done);
        array input = array_at(op, SLOT_INPUT, first);
        void *gradient = is_forward ? NULL : array_at(op, SLOT_GRADIENT, first).start;
        BY_TYPE(input, FOR_BLOCKS(i, vectors, n, 0, plan->channels, {
                    if (is_forward)
                        add_moments(plan, sums + i, array_from(input, i), done, count, vectors, n);
                    else
                        add_gradients(plan, sums + i, array_from(input, i),
                                      array_from((array){gradient, input.type}, i), moments + i,
                                      count, vectors, n);
                }));
    }
    for (size_t i = 0; !is_forward && i < plan->channels; i++)
        sums[i] *= inverse_deviation(op, moments[plan->stride + i]);
}

/* `c->slope` is free to hold the variance. */
static void find_moments(const job *self, const coefficients *c, const float *sums,
                         channel_range group)
{
    const group_norm *plan = self->state;
    const size_t end = group.first + group.count;
    const double count = (double)(plan->pixels * group.count), origin = sums[group.first];
    double offset = 0, squares = 0;
    for (size_t share = 0; share < plan->shares; share++, sums += 2 * plan->stride) {
        const double pixels = (double)share_at(plan, share).pixels;
        for (size_t i = group.first; i < end; i++) {
            offset += pixels * (sums[i] - origin);
            squares += pixels * (sums[i] - origin) * (sums[i] - origin) + sums[plan->stride + i];
        }
    }
    offset /= count;
    const float *weights = floats_of(self->op, SLOT_WEIGHTS);
    const float variance = (float)fabs(squares / count - offset * offset);
    const float inverse = inverse_deviation(self->op, variance);
    for (size_t i = group.first; i < end; i++) {
        c->mean[i] = (float)(origin + offset);
        c->slope[i] = variance;
        c->scale[i] = weights[i] * inverse;
        c->shift[i] = weights[plan->stride + i];
    }
}

static void find_slopes(const job *self, const coefficients *c, const float *sums,
                        const float *moments, channel_range group)
{
    const group_norm *plan = self->state;
    const float *weights = floats_of(self->op, SLOT_WEIGHTS);
    const size_t end = group.first + group.count;
    const double count = (double)(plan->pixels * group.count);
    double alignment = 0, mean = 0;
    for (size_t share = 0; share < plan->shares; share++, sums += 2 * plan->stride)
        for (size_t i = group.first; i < end; i++) {
            alignment += (double)weights[i] * sums[i];
            mean += (double)weights[i] * sums[plan->stride + i];
        }
    for (size_t i = group.first; i < end; i++) {
        const float inverse = inverse_deviation(self->op, moments[plan->stride + i]);
        c->mean[i] = moments[i];
        c->scale[i] = weights[i] * inverse;
        c->slope[i] = -(float)(alignment / count) * inverse * inverse;
        c->shift[i] = -(float)(mean / count) * inverse;
    }
}

static coefficients find_coefficients(const job *self, size_t item, workspace space)
{
    const group_norm *plan = self->state;
    const size_t stride = plan->stride, size = plan->channels / (size_t)self->op->group_norm.groups;
    const coefficients c = {space.own, space.own + stride, space.own + 2 * stride,
                            space.own + 3 * stride};
    const float *sums = sums_at(plan, item - item % plan->shares, space);
    float *moments = moments_at(self, item);
    clear_block(space.own, 0, 1, 4 * stride);
    for (channel_range group = {0, size}; group.first < plan->channels; group.first += size)
        if (self->op->kind == OP_GROUP_NORM)
            find_moments(self, &c, sums, group);
        else
            find_slopes(self, &c, sums, moments, group);
    if (self->op->kind == OP_GROUP_NORM && item % plan->shares == 0)
        copy_block(moments, stride, array_of_floats(c.mean), 3 * stride, 2, stride, stride);
    return c;
}

static void apply(const job *self, size_t item, workspace space)
{
    const op *op = self->op;
    const group_norm *plan = self->state;
    const coefficients c = find_coefficients(self, item, space);
    const norm_view norm = {op, SLOT_INPUT, .channels = plan->channels};
    const patch share = share_at(plan, item);
    const bool clamps = op->kind == OP_GROUP_NORM && epilogue_only_clamps(op);
    for (size_t done = 0, run = run_pixels(plan->channels); done < share.pixels; done += run) {
        const patch at = {share.pixel + done, MIN(run, share.pixels - done), share.channels};
        const accumulator result =
            accumulator_run(op, at.pixel * plan->channels, space.own + plan->result);
        if (op->kind == OP_GROUP_NORM)
            normalize_block(result.values, plan->channels, norm, &c, epilogue_bounds(op), at);
        else
            norm_backward_block(result.values, plan->channels,
                                array_at(op, SLOT_GRADIENT, result.first), plan->channels, norm, &c,
                                at);
        if (!clamps)
            accumulator_finish(op, result, 1, at.pixels * plan->channels);
    }
}

static void sum_shares(const job *self, size_t first, size_t end, workspace space)
{
    const group_norm *plan = self->state;
    for (size_t item = first; item < end; item++) {
        take_sums(self, item, space);
        if (plan->shares == 1 && op_has(self->op, SLOT_OUTPUT))
            apply(self, item, space);
    }
}

static void apply_shares(const job *self, size_t first, size_t end, workspace space)
{
    for (size_t item = first; item < end; item++)
        apply(self, item, space);
}

/* An item is a cache line of the weights' gradient. */
static void add_shares(const job *self, size_t first, size_t end, workspace space)
{
    const group_norm *plan = self->state;
    add_partial_sums(floats_of(self->op, SLOT_WEIGHT_GRADIENT) + first * LINE,
                     space.shared + first * LINE, 2 * plan->stride,
                     (size_t)self->op->batch * plan->shares, (end - first) * LINE);
}

void prepare_group_norm(job *self)
{
    const op *op = self->op;
    const size_t batch = (size_t)op->batch;
    const double cycles = 1.5 * streaming_cycles(op);
    const size_t threads = (size_t)job_threads(self, cycles);
    group_norm plan = {(size_t)op->input.channels, parameter_stride(op->input.channels),
                       .pixels = shape_pixels(op->input)};
    /* With four items for each, no thread waits long for the last. */
    plan.shares = batch % threads == 0 ? 1 : MIN(DIVIDE_UP(4 * threads, batch), plan.pixels);
    job_reserve_own(self, 4 * plan.stride);
    plan.result = accumulator_reserve(self, run_pixels(plan.channels) * plan.channels);
    const size_t items = batch * plan.shares, sums = items * 2 * plan.stride;
    job_reserve_shared(self, sums);
    job_keep_state(self, &plan, sizeof plan);
    job_add_phase(self, sum_shares, items, cycles);
    if (plan.shares > 1 && op_has(op, SLOT_OUTPUT))
        job_add_phase(self, apply_shares, items, cycles);
    if (op_has(op, SLOT_WEIGHT_GRADIENT))
        job_add_phase(self, add_shares, 2 * plan.stride / LINE, (double)sums / 4);
}
