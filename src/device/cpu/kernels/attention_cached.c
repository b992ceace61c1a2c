/* Attention on a stream, a query at a time. An item is a head. The cache has a row of keys for each
 * channel, so a query's scores are a sum of those rows, as its result is one of the values'. */
#include "device/cpu/kernels/channels.h"
#include "device/cpu/kernels/functions.h"

/* to = the sum of `count` rows, each times its weight. */
static void weigh_rows(float *to, const float *weights, const float *rows, size_t stride,
                       size_t count, size_t columns)
{
    FOR_BLOCKS(i, vectors, n, 0, columns, {
        vec sums[BLOCK_VECTORS] = {{0}};
        for (size_t row = 0; row < count; row++) {
            UNROLL
            for (size_t j = 0; j < vectors; j++)
                sums[j] = vec_fma(vec_splat(weights[row]),
                                  vec_load_n(rows + row * stride + i + j * LANES, n), sums[j]);
        }
        UNROLL
        for (size_t j = 0; j < vectors; j++)
            vec_store(to + i + j * LANES, sums[j]);
    });
}

/* Turns products into powers, and returns their sum. */
static float exponentiate(float *scores, size_t count, float scale)
{
    vec greatest = vec_splat(-INFINITY), sums = vec_zero();
    FOR_VECTORS(i, n, count, {
        greatest =
            vec_max(greatest, vec_select(vec_first_lanes(n), vec_load(scores + i), greatest));
    });
    const float peak = vec_greatest(greatest);
    FOR_VECTORS(i, n, count, {
        const vec power = vec_exp((vec_load(scores + i) - peak) * scale);
        sums += vec_select(vec_first_lanes(n), power, vec_zero());
        vec_store(scores + i, power);
    });
    return vec_sum(sums);
}

static void attend_head(const op *self, size_t head, float *own)
{
    const size_t channels = (size_t)self->output.channels;
    const size_t size = channels / (size_t)self->attention.heads, start = head * size;
    const size_t stride = parameter_stride(self->attention.capacity);
    const size_t past = ((const step_state *)floats_of(self, SLOT_STEP))->position;
    const size_t steps = (size_t)self->input.width;
    float *keys = floats_of(self, SLOT_STATE) + start * stride;
    float *values = floats_of(self, SLOT_STATE) + channels * stride + start;
    float *scores = own, *row = own + stride;
    const array input = array_at(self, SLOT_INPUT, start);
    copy_block(values + past * channels, channels, array_from(input, 2 * channels), 3 * channels,
               steps, size, size);
    for (size_t step = 0; step < steps; step++) {
        const array query = array_from(input, step * 3 * channels);
        const float *key = as_floats(array_from(query, channels), size, row);
        for (size_t i = 0; i < size; i++)
            keys[i * stride + past + step] = key[i];
        const size_t seen = past + step + 1;
        weigh_rows(scores, as_floats(query, size, row), keys, stride, size, seen);
        const float inverse = 1 / exponentiate(scores, seen, 1 / sqrtf((float)size));
        weigh_rows(row, scores, values, channels, seen, size);
        const array to = array_at(self, SLOT_OUTPUT, step * channels + start);
        FOR_VECTORS(i, n, size, { array_store(to, i, inverse * vec_load(row + i), n); });
    }
}

static void attend_heads(const job *self, size_t first, size_t end, workspace space)
{
    for (size_t head = first; head < end; head++)
        attend_head(self->op, head, space.own);
}

void prepare_cached_attention(job *self)
{
    const op *op = self->op;
    job_reserve_own(self, parameter_stride(op->attention.capacity) +
                              (size_t)(op->output.channels / op->attention.heads));
    job_add_phase(self, attend_heads, (size_t)op->attention.heads, 2 * op_flops(op) / LANES);
}
