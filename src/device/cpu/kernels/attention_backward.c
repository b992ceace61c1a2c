/* Attention's backward pass. An item is a head. Its probabilities are made again from the log sums,
 * a tile of keys and queries at a time, and all five products read a tile while it is in cache. */
#include "device/cpu/kernels/attention.h"

/* Two tiles of this many keys by a panel take 32 kB with AVX-512. */
enum { TILE_KEYS = 64 };

/* Places in a thread's own workspace. */
typedef struct {
    attention_plan shapes;
    size_t tile_keys;
    size_t keys, values, key_sums, value_sums; /* of the whole head */
    size_t queries, gradients, query_sums;     /* of a block */
    size_t transposed_queries, transposed_gradients;
    size_t probabilities, slopes; /* of a tile */
    size_t outputs, means;
} backward;

/* Some keys, for a block of queries. */
typedef struct {
    query_block of;
    size_t first, count;
} tile;

/* `probabilities` come as products of keys and queries, and `slopes` as those of values and
 * gradients. They become the probabilities after dropout, and the gradients of the first products.
 */
static void differentiate(const job *self, tile at, size_t lane, float *own)
{
    const op *op = self->op;
    const backward *places = self->state;
    const attention_plan *plan = &places->shapes;
    const size_t query = at.of.first + lane, stride = plan->block;
    const size_t head = at.of.sample * plan->heads + at.of.head;
    const vec log_sum = vec_load_n(floats_of(op, SLOT_LOG_SUMS) + head * plan->padded_steps + query,
                                   at.of.count - lane);
    const vec mean = vec_load(own + places->means + lane), scale = vec_splat(plan->scale);
    const bool drops = op->attention.dropout > 0, is_causal = op->attention.causal;
    const dropout_mask mask = drops ? dropout_mask_of(op, plan, at.of, query) : (dropout_mask){0};
    const size_t end = at.first + at.count;
    const size_t seen = is_causal ? MAX(MIN(query + LANES, end), at.first) : end;
    float *probabilities = own + places->probabilities + lane,
          *slopes = own + places->slopes + lane;
    for (size_t key = at.first; key < seen; key++, probabilities += stride, slopes += stride) {
        vec probability = vec_exp(vec_fma(vec_load(probabilities), scale, -log_sum));
        if (is_causal)
            probability = vec_select(precede(query, key), vec_zero(), probability);
        const vec kept = drops ? probability * kept_at(&mask, key) : probability;
        vec_store(probabilities, kept);
        vec_store(slopes, scale * (kept * vec_load(slopes) - probability * mean));
    }
    clear_block(probabilities, stride, end - seen, LANES);
    clear_block(slopes, stride, end - seen, LANES);
}

/* Adds to each key's sum the block's rows, weighed by its row of `weights`. */
static void weigh_queries(const job *self, tile at, float *sums, const float *weights,
                          const float *rows)
{
    const attention_plan *plan = &((const backward *)self->state)->shapes;
    multiply(self, &(product){.m = at.count,
                              .n = plan->stride,
                              .k = at.of.count,
                              .a = weights,
                              .rows = plan->score_rows,
                              .depths = plan->consecutive,
                              .b = rows,
                              .b_stride = plan->stride,
                              .c = sums + at.first * plan->stride,
                              .c_stride = plan->stride,
                              .accumulates = true,
                              .scale = 1});
}

static void pass_tile_back(const job *self, tile at, float *own)
{
    const backward *places = self->state;
    const attention_plan *plan = &places->shapes;
    const float *keys = own + places->keys + at.first * plan->stride;
    const float *values = own + places->values + at.first * plan->stride;
    float *probabilities = own + places->probabilities, *slopes = own + places->slopes;
    const op *op = self->op;
    const size_t head = at.of.sample * plan->heads + at.of.head;
    const bool is_first = at.of.first == 0 && at.first == 0;
    const bool is_last = at.of.first + plan->block >= plan->padded_steps && at.first == 0;
    product task = scoring_keys(plan, probabilities, keys, at.count,
                                own + places->transposed_queries, at.of.count);
    if (is_first)
        fetch_parts(&task, op, plan, SLOT_OUTPUT, head);
    multiply(self, &task);
    task = scoring_keys(plan, slopes, values, at.count, own + places->transposed_gradients,
                        at.of.count);
    if (is_last)
        fetch_parts(&task, op, plan, SLOT_INPUT, head + 1);
    multiply(self, &task);
    for (size_t lane = 0; lane < at.of.count; lane += LANES)
        differentiate(self, at, lane, own);
    weigh_queries(self, at, own + places->value_sums, probabilities, own + places->gradients);
    weigh_queries(self, at, own + places->key_sums, slopes, own + places->queries);
    task = weighing_keys(plan, own + places->query_sums, slopes, keys, at.count, at.of.count);
    task.accumulates = at.first > 0;
    if (is_last) {
        task.next[0] = head_region(op, plan, SLOT_GRADIENT, head + 1, 1, 0);
        task.next[1] = head_region(op, plan, SLOT_OTHER, head + 1, 1, 0);
    }
    multiply(self, &task);
}

/* The mean of a query's probabilities' gradients is its output's product with that output's
 * gradient. */
static void take_block(const job *self, query_block of, float *own)
{
    const op *op = self->op;
    const backward *places = self->state;
    const attention_plan *plan = &places->shapes;
    float *gradients = own + places->transposed_gradients, *outputs = own + places->outputs;
    copy_head(op, plan, own + places->queries, of, QUERY, of.first, of.count);
    copy_block(own + places->gradients, plan->stride,
               head_in(op, plan, SLOT_GRADIENT, of, 1, 0, of.first), plan->channels, of.count,
               plan->size, plan->stride);
    transpose_block(own + places->transposed_queries, plan->block,
                    array_of_floats(own + places->queries), plan->stride, of.count, plan->size,
                    true);
    transpose_block(gradients, plan->block, array_of_floats(own + places->gradients), plan->stride,
                    of.count, plan->size, true);
    transpose_block(outputs, plan->block, head_in(op, plan, SLOT_OTHER, of, 1, 0, of.first),
                    plan->channels, of.count, plan->size, true);
    for (size_t lane = 0; lane < of.count; lane += LANES) {
        vec sum = vec_zero();
        for (size_t at = lane; at < plan->size * plan->block; at += plan->block)
            sum = vec_fma(vec_load(gradients + at), vec_load(outputs + at), sum);
        vec_store(own + places->means + lane, sum);
    }
}

static void store_head(const job *self, query_block of, size_t part, const float *sums)
{
    const attention_plan *plan = &((const backward *)self->state)->shapes;
    store_block(head_in(self->op, plan, SLOT_OUTPUT, of, 3, part, of.first), 3 * plan->channels,
                sums, plan->stride, of.count, plan->size);
}

static void pass_head_back(const job *self, size_t head, float *own)
{
    const op *op = self->op;
    const backward *places = self->state;
    const attention_plan *plan = &places->shapes;
    const query_block whole = {head / plan->heads, head % plan->heads, .count = plan->padded_steps};
    const size_t steps = steps_of(op, whole.sample);
    copy_head(op, plan, own + places->keys, whole, KEY, 0, steps);
    copy_head(op, plan, own + places->values, whole, VALUE, 0, steps);
    clear_block(own + places->key_sums, 0, 1, plan->padded_steps * plan->stride);
    clear_block(own + places->value_sums, 0, 1, plan->padded_steps * plan->stride);
    for (size_t index = 0; index * plan->block < steps; index++) {
        const query_block of = query_block_at(op, plan, head, index);
        take_block(self, of, own);
        for (size_t key = 0; key < of.keys; key += places->tile_keys)
            pass_tile_back(self, (tile){of, key, MIN(places->tile_keys, of.keys - key)}, own);
        store_head(self, of, QUERY, own + places->query_sums);
    }
    for (size_t step = steps; step < plan->padded_steps; step++)
        clear_values(head_in(op, plan, SLOT_OUTPUT, whole, 3, QUERY, step), plan->size);
    store_head(self, whole, KEY, own + places->key_sums);
    store_head(self, whole, VALUE, own + places->value_sums);
}

static void pass_heads_back(const job *self, size_t first, size_t end, workspace space)
{
    for (size_t head = first; head < end; head++)
        pass_head_back(self, head, space.own);
}

void prepare_attention_backward(job *self)
{
    backward places = {.shapes = attention_plan_of(self)};
    const attention_plan *plan = &places.shapes;
    places.tile_keys = even_block(plan->padded_steps, TILE_KEYS + TILE_KEYS / 2, 1);
    const size_t head = plan->padded_steps * plan->stride, block = plan->block * plan->stride;
    const size_t tile = places.tile_keys * plan->block;
    const struct {
        size_t *place, floats;
    } parts[] = {{&places.keys, head},
                 {&places.values, head},
                 {&places.key_sums, head},
                 {&places.value_sums, head},
                 {&places.queries, block},
                 {&places.gradients, block},
                 {&places.query_sums, block},
                 {&places.transposed_queries, block},
                 {&places.transposed_gradients, block},
                 {&places.outputs, block},
                 {&places.probabilities, tile},
                 {&places.slopes, tile},
                 {&places.means, plan->block}};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        *parts[i].place = job_reserve_own(self, parts[i].floats);
    self->kernel = "attention in tiles";
    job_keep_state(self, &places, sizeof places);
    job_add_phase(self, pass_heads_back, (size_t)self->op->batch * plan->heads,
                  attention_cycles(self->op, plan));
}
