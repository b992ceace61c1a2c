/* What attention's two passes share. They take a head at a time, and its queries in blocks.
 *
 * A block's scores have a row for each key, and a query in each lane. So the softmax needs no sum
 * across lanes, and the product reads the same scores in either direction by its offsets alone. */
#ifndef XARXA_DEVICE_CPU_KERNELS_ATTENTION_H
#define XARXA_DEVICE_CPU_KERNELS_ATTENTION_H

#include "device/cpu/kernels/functions.h"
#include "device/cpu/kernels/product.h"

enum { QUERY, KEY, VALUE };

typedef struct {
    size_t heads, size, channels; /* `size` is a head's, and `channels` that of them all */
    size_t padded_steps;          /* the steps that a sequence takes */
    size_t stride;                /* of a head's rows, once they are copied */
    size_t block, blocks;         /* the queries of a block, in whole vectors; and a sequence's */
    float scale;
    offsets head_rows, score_rows, consecutive;
} attention_plan;

/* A causal block computes all of its last square, of which half is hidden. Two vectors are the
 * narrowest that keep a tile's multipliers busy. */
INLINE attention_plan attention_plan_of(job *self)
{
    const op *op = self->op;
    const size_t heads = (size_t)op->attention.heads, channels = (size_t)op->output.channels;
    const size_t padded_steps = (size_t)op->input.width, size = channels / heads;
    const size_t most =
        op->attention.causal && padded_steps <= 4 * PANEL ? 2 * LANES : PANEL + LANES;
    const size_t block = padded_steps <= most ? ROUND_UP(padded_steps, LANES) : MIN(most, PANEL);
    const size_t stride = ROUND_UP(size, LANES), longest = MAX(MAX(padded_steps, size), block);
    return (attention_plan){heads,
                            size,
                            channels,
                            padded_steps,
                            stride,
                            block,
                            DIVIDE_UP(padded_steps, block),
                            1 / sqrtf((float)size),
                            offsets_spaced(self, longest, stride),
                            offsets_spaced(self, longest, block),
                            offsets_spaced(self, longest, 1)};
}

/* Some queries of one head. */
typedef struct {
    size_t sample, head;
    size_t first, count; /* that are within the sequence */
    size_t keys;         /* that any of them sees */
} query_block;

INLINE query_block query_block_at(const op *self, const attention_plan *plan, size_t head,
                                  size_t index)
{
    const size_t sample = head / plan->heads, steps = steps_of(self, sample);
    const size_t first = MIN(index * plan->block, steps), end = MIN(first + plan->block, steps);
    return (query_block){sample, head % plan->heads, first, end - first,
                         self->attention.causal ? end : steps};
}

/* A head's part of an operand that has `parts` for each step, from `step` on. */
INLINE array head_in(const op *self, const attention_plan *plan, op_slot slot, query_block of,
                     size_t parts, size_t part, size_t step)
{
    return array_at(self, slot,
                    ((of.sample * plan->padded_steps + step) * parts + part) * plan->channels +
                        of.head * plan->size);
}

INLINE void copy_head(const op *self, const attention_plan *plan, float *to, query_block of,
                      size_t part, size_t first, size_t count)
{
    copy_block(to, plan->stride, head_in(self, plan, SLOT_INPUT, of, 3, part, first),
               3 * plan->channels, count, plan->size, plan->stride);
}

/* A head's rows of an operand, to be fetched. They are too short and too far apart for the
 * processor to foresee. The head after the last has none. */
INLINE region head_region(const op *self, const attention_plan *plan, op_slot slot, size_t head,
                          size_t parts, size_t part)
{
    if (head >= (size_t)self->batch * plan->heads)
        return (region){0};
    const query_block of = {head / plan->heads, head % plan->heads, .count = 0};
    return region_of(head_in(self, plan, slot, of, parts, part, 0), plan->padded_steps, plan->size,
                     parts * plan->channels);
}

INLINE void fetch_parts(product *task, const op *self, const attention_plan *plan, op_slot slot,
                        size_t head)
{
    for (size_t part = QUERY; part <= VALUE; part++)
        task->next[part] = head_region(self, plan, slot, head, 3, part);
}

/* The product of some keys' rows with a block that has a row for each channel of the head. */
INLINE product scoring_keys(const attention_plan *plan, float *scores, const float *rows,
                            size_t keys, const float *transposed, size_t queries)
{
    return (product){.m = keys,
                     .n = ROUND_UP(queries, LANES),
                     .k = plan->size,
                     .a = rows,
                     .rows = plan->head_rows,
                     .depths = plan->consecutive,
                     .b = transposed,
                     .b_stride = plan->block,
                     .c = scores,
                     .c_stride = plan->block};
}

/* For each query, the sum of some keys' rows, weighed by its scores. */
INLINE product weighing_keys(const attention_plan *plan, float *sums, const float *scores,
                             const float *rows, size_t keys, size_t queries)
{
    return (product){.m = queries,
                     .n = plan->stride,
                     .k = keys,
                     .a = scores,
                     .rows = plan->consecutive,
                     .depths = plan->score_rows,
                     .b = rows,
                     .b_stride = plan->stride,
                     .c = sums,
                     .c_stride = plan->stride,
                     .scale = 1};
}

/* The lanes, for the queries from `query` on, that come before `key`. */
INLINE vec_mask precede(size_t query, size_t key)
{
    return ivec_below(ivec_lanes() + (uint32_t)query, ivec_splat((uint32_t)key));
}

/* Dropout for a vector of queries. */
typedef struct {
    uint64_t key;
    ivec rows, threshold;
    vec scale;
} dropout_mask;

INLINE dropout_mask dropout_mask_of(const op *self, const attention_plan *plan, query_block of,
                                    size_t query)
{
    const float probability = self->attention.dropout;
    return (dropout_mask){dropout_key(self, host_address(self, SLOT_STEP), of.sample),
                          (ivec_lanes() + (uint32_t)(of.head * plan->padded_steps + query)) *
                              (uint32_t)plan->padded_steps,
                          ivec_splat(dropout_threshold(probability)),
                          vec_splat(1 / (1 - probability))};
}

INLINE vec kept_at(const dropout_mask *self, size_t key)
{
    ivec bits = self->rows + (uint32_t)key;
    RANDOM_SCRAMBLE(bits, self->key);
    return vec_select(ivec_below(bits, self->threshold), vec_zero(), self->scale);
}

/* An exponential takes about twenty operations. */
INLINE double attention_cycles(const op *self, const attention_plan *plan)
{
    const double pairs =
        op_flops(self) / (op_has(self, SLOT_GRADIENT) ? 8 : 4) / (double)plan->size;
    return op_flops(self) / (2 * LANES) + 20 * pairs / LANES;
}

#endif
