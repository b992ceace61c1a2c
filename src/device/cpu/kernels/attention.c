/* Attention's forward pass. An item is a block of a head's queries. Only that block's scores ever
 * exist, and they stay in cache from their product, through the softmax, to the values'. */
#include "device/cpu/kernels/attention.h"

typedef struct {
    attention_plan shapes;
    size_t keys, values, queries, scores, means; /* in a thread's own workspace */
} forward;

/* Turns a vector of queries' products into powers, and gives their sum and the greatest score. */
static vec exponentiate(const op *self, const attention_plan *plan, float *scores, query_block of,
                        size_t query, vec *peak)
{
    /* The keys after `open` are hidden from some lanes, and those after `seen` from all. */
    const size_t open = self->attention.causal ? query + 1 : of.keys, stride = plan->block;
    const size_t seen = self->attention.causal ? MIN(query + LANES, of.keys) : of.keys;
    vec greatest[2] = {vec_load(scores), vec_load(scores + (open - 1) * stride)};
    for (size_t key = 1; key + 1 < open; key += 2) {
        greatest[0] = vec_max(greatest[0], vec_load(scores + key * stride));
        greatest[1] = vec_max(greatest[1], vec_load(scores + (key + 1) * stride));
    }
    for (size_t key = open; key < seen; key++)
        greatest[0] = vec_max(greatest[0], vec_select(precede(query, key), greatest[1],
                                                      vec_load(scores + key * stride)));
    const vec top = vec_max(greatest[0], greatest[1]), scale = vec_splat(plan->scale);
    vec sum = vec_zero();
    for (size_t key = 0; key < seen; key++) {
        vec power = vec_exp((vec_load(scores + key * stride) - top) * scale);
        if (key >= open)
            power = vec_select(precede(query, key), vec_zero(), power);
        sum += power;
        vec_store(scores + key * stride, power);
    }
    clear_block(scores + seen * stride, stride, of.keys - seen, LANES);
    *peak = top * scale;
    return sum;
}

static void apply_dropout(const op *self, const attention_plan *plan, float *scores, query_block of,
                          size_t query)
{
    const dropout_mask mask = dropout_mask_of(self, plan, of, query);
    for (size_t key = 0; key < of.keys; key++, scores += plan->block)
        vec_store(scores, vec_load(scores) * kept_at(&mask, key));
}

/* `log_sums` are the head's, or NULL. */
static void attend(const job *self, query_block of, float *log_sums, float *own)
{
    const op *op = self->op;
    const forward *places = self->state;
    const attention_plan *plan = &places->shapes;
    float *scores = own + places->scores, *means = own + places->means;
    transpose_block(own + places->queries, plan->block,
                    head_in(op, plan, SLOT_INPUT, of, 3, QUERY, of.first), 3 * plan->channels,
                    of.count, plan->size, true);
    const size_t head = of.sample * plan->heads + of.head;
    product task =
        scoring_keys(plan, scores, own + places->keys, of.keys, own + places->queries, of.count);
    if (of.first == 0)
        task.next[0] = head_region(op, plan, SLOT_OUTPUT, head, 1, 0);
    multiply(self, &task);
    float inverses[PANEL + LANES];
    for (size_t i = 0; i < of.count; i += LANES) {
        vec peak;
        const vec sum = exponentiate(op, plan, scores + i, of, of.first + i, &peak);
        vec_store(inverses + i, 1 / sum);
        if (log_sums)
            vec_store_n(log_sums + of.first + i, peak + vec_log(sum), of.count - i);
        if (op->attention.dropout > 0)
            apply_dropout(op, plan, scores + i, of, of.first + i);
    }
    task = weighing_keys(plan, means, scores, own + places->values, of.keys, of.count);
    if (of.first + plan->block >= plan->padded_steps)
        fetch_parts(&task, op, plan, SLOT_INPUT, head + 1);
    multiply(self, &task);
    array to = head_in(op, plan, SLOT_OUTPUT, of, 1, 0, of.first);
    BY_TYPE(to, {
        for (size_t row = 0; row < of.count; row++)
            FOR_VECTORS(i, n, plan->size, {
                array_store(to, row * plan->channels + i,
                            inverses[row] * vec_load(means + row * plan->stride + i), n);
            });
    });
}

static void attend_blocks(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const forward *places = self->state;
    const attention_plan *plan = &places->shapes;
    for (size_t item = first; item < end; item++) {
        const size_t head = item / plan->blocks, index = item % plan->blocks;
        const query_block of = query_block_at(op, plan, head, index);
        if (item == first || index == 0) {
            const size_t steps = steps_of(op, of.sample);
            copy_head(op, plan, space.own + places->keys, of, KEY, 0, steps);
            copy_head(op, plan, space.own + places->values, of, VALUE, 0, steps);
        }
        float *log_sums = op_has(op, SLOT_LOG_SUMS)
                              ? floats_of(op, SLOT_LOG_SUMS) + head * plan->padded_steps
                              : NULL;
        if (of.count > 0)
            attend(self, of, log_sums, space.own);
        const size_t stop = MIN((index + 1) * plan->block, plan->padded_steps);
        for (size_t step = index * plan->block + of.count; step < stop; step++) {
            clear_values(head_in(op, plan, SLOT_OUTPUT, of, 1, 0, step), plan->size);
            if (log_sums)
                log_sums[step] = 0;
        }
    }
}

void prepare_attention(job *self)
{
    forward places = {.shapes = attention_plan_of(self)};
    const attention_plan *plan = &places.shapes;
    places.keys = job_reserve_own(self, plan->padded_steps * plan->stride);
    places.values = job_reserve_own(self, plan->padded_steps * plan->stride);
    places.queries = job_reserve_own(self, plan->size * plan->block);
    places.scores = job_reserve_own(self, plan->padded_steps * plan->block);
    places.means = job_reserve_own(self, plan->block * plan->stride);
    self->kernel = "attention in tiles";
    job_keep_state(self, &places, sizeof places);
    job_add_phase(self, attend_blocks, (size_t)self->op->batch * plan->heads * plan->blocks,
                  attention_cycles(self->op, plan));
}
