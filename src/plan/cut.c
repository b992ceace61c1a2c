/* Cuts a plan into stages where ranks must exchange something, so that no device knows of ranks.
 * The exchanges follow from the network alone: ranks whose devices fuse differently, or whose
 * shares differ, still make the same ones in the same order. */
#include "plan/plan.h"

/* In floats. A bucket of 256 kB takes longer to send than to start on any network, and leaves
 * little to wait for once the backward pass is over. */
enum { LEAST_BUCKET = 1 << 16 };

typedef struct {
    plan *plan;
    const plan_setting *setting;
    size_t capacity;
    size_t staged;       /* the ops that are in a stage */
    int next_layer;      /* the last one whose gradient is in no bucket */
    size_t first, count; /* the bucket that is being filled */
    bool in_flight;
} cutter;

/* Ends a stage before op `end`. */
static xarxa_status cut(cutter *self, size_t end, plan_exchange exchange)
{
    plan *plan = self->plan;
    TRY(RESERVE(plan->stages, self->capacity, plan->stage_count + 1));
    plan->stages[plan->stage_count++] =
        (plan_stage){.first = self->staged, .count = end - self->staged, .exchange = exchange};
    self->staged = end;
    return XARXA_OK;
}

static xarxa_status send_bucket(cutter *self, size_t end)
{
    while (self->count > 0) {
        const size_t count = MIN(self->count, PLAN_GREATEST_BUCKET);
        self->count -= count;
        const tensor values = tensor_from(self->setting->state.gradient, self->first + self->count);
        TRY(cut(self, end, (plan_exchange){EXCHANGE_BUCKET, values, count}));
        self->in_flight = true;
    }
    return XARXA_OK;
}

/* Before op `end`, the gradient is complete from float `offset` on. */
static xarxa_status collect(cutter *self, size_t end, size_t offset, bool is_over)
{
    for (; self->next_layer >= 0; self->next_layer--) {
        const layer *next = &self->setting->network->layers[self->next_layer];
        if (!layer_is_trained(next))
            continue;
        /* A shared matrix's own op is followed by those that add to it. */
        if (next->weights_offset < offset + (next->is_shared && !is_over))
            break;
        if (next->weights_offset + next->weights_size != self->first)
            TRY(send_bucket(self, end));
        self->first = next->weights_offset;
        self->count += next->weights_size;
        if (self->count >= LEAST_BUCKET)
            TRY(send_bucket(self, end));
    }
    return XARXA_OK;
}

/* Every batch norm that an op applies, forward or backward, has the whole batch's statistics. */
static void widen_populations(op *self, size_t batch)
{
    if (self->kind == OP_NORM || self->kind == OP_NORM_BACKWARD)
        self->norm.population = batch * shape_pixels(self->input);
    self->norms.before.population = batch * shape_pixels(self->input);
    self->norms.after.population = batch * shape_pixels(self->output);
}

static xarxa_status cut_after_norm(cutter *self, size_t index)
{
    static const struct {
        op_kind kind;
        op_slot slot;
        plan_exchange exchange;
    } sums[] = {{OP_NORM_STATISTICS, SLOT_MOMENTS, {.kind = EXCHANGE_MOMENTS}},
                {OP_CONV, SLOT_AFTER_MOMENTS, {.kind = EXCHANGE_MOMENTS}},
                {OP_NORM_WEIGHT_GRADIENT, SLOT_WEIGHT_GRADIENT, {.kind = EXCHANGE_NORM_SUMS}},
                {OP_CONV_BACKWARD, SLOT_BEFORE_SUMS, {.kind = EXCHANGE_NORM_SUMS}}};
    op *current = &self->plan->program.ops[index];
    widen_populations(current, (size_t)self->plan->norm_batch);
    for (size_t i = 0; i < COUNT_OF(sums); i++)
        if (current->kind == sums[i].kind && op_has(current, sums[i].slot))
            return cut(self, index + 1,
                       (plan_exchange){sums[i].exchange.kind, current->tensors[sums[i].slot],
                                       op_elements(current, sums[i].slot)});
    return XARXA_OK;
}

/* Collects the gradients that this op is the last to use. A batch norm's sums are read once more
 * after they are made. */
static xarxa_status cut_after_gradients(cutter *self, size_t index)
{
    const op *current = &self->plan->program.ops[index];
    const op_slot earliest =
        op_has(current, SLOT_WEIGHT_GRADIENT) ? SLOT_WEIGHT_GRADIENT : SLOT_AFTER_SUMS;
    if (!op_has(current, earliest) || current->tensors[earliest].id != 0 ||
        current->kind == OP_NORM_WEIGHT_GRADIENT)
        return XARXA_OK;
    TRY(collect(self, index + 1, current->tensors[earliest].offset / sizeof(float), false));
    if (self->in_flight && self->staged <= index)
        return cut(self, index + 1, (plan_exchange){.kind = EXCHANGE_POLL});
    return XARXA_OK;
}

static xarxa_status cut_for_ranks(cutter *self)
{
    const plan *plan = self->plan;
    for (size_t i = 0; i < plan->program.count; i++) {
        const op *current = &plan->program.ops[i];
        if (op_is_flat(current->kind)) {
            TRY(collect(self, i, 0, true));
            TRY(send_bucket(self, i));
            return cut(self, i, (plan_exchange){.kind = EXCHANGE_FINISH});
        }
        if (plan->request.goal == PLAN_STEP)
            TRY(cut_after_gradients(self, i));
        if (plan->norm_batch > 0)
            TRY(cut_after_norm(self, i));
    }
    return XARXA_OK;
}

xarxa_status plan_cut(plan *self, const plan_setting *setting)
{
    cutter state = {.plan = self, .setting = setting, .next_layer = setting->network->count - 1};
    if (setting->exchanger.run && plan_trains(self->request.goal))
        TRY(cut_for_ranks(&state));
    return cut(&state, self->program.count, (plan_exchange){.kind = EXCHANGE_NONE});
}
