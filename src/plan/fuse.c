/* Fusion: an op that only passes over another's result is folded into that op, when the device can
 * run the combination. Intermediate tensors are written once, which keeps each rule local. */
#include "plan/fuser.h"

#include <string.h>

static void count_usages(fuser *self, tensor result)
{
    for (size_t i = 0; i < self->count; i++)
        for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
            usage *used = &self->usages[self->ops[i].tensors[slot].id];
            if (op_writes(&self->ops[i], slot))
                used->writer = i;
            used->readers += op_reads(&self->ops[i], slot);
        }
    self->usages[result.id].readers++;
}

static size_t writer_of(const fuser *self, const op *reader, op_slot slot)
{
    return self->usages[reader->tensors[slot].id].writer;
}

op *fuser_sole_producer(const fuser *self, const op *reader)
{
    const int id = reader->tensors[SLOT_INPUT].id;
    op *producer = &self->ops[self->usages[id].writer];
    const bool private = id != 0 && self->usages[id].readers == 1;
    return private && producer->tensors[SLOT_OUTPUT].id == id ? producer : NULL;
}

/* A bit for each stage of the epilogue, in the order in which they are applied. */
static unsigned stages_of(const op *self)
{
    return (op_has(self, SLOT_RESIDUAL) ? 1u : 0u) |
           (self->epilogue.activation.kind != ACTIVATION_NONE ? 2u : 0u) |
           (self->epilogue.dropout > 0 ? 4u : 0u) |
           (self->epilogue.derivative.kind != ACTIVATION_NONE ? 8u : 0u);
}

/* Puts `fused` in the place of `producer`, writing the result of op `absorbed`. */
static void absorb(fuser *self, op *producer, op fused, size_t absorbed)
{
    fused.tensors[SLOT_OUTPUT] = self->ops[absorbed].tensors[SLOT_OUTPUT];
    if (!op_can_store(&fused, fused.tensors[SLOT_OUTPUT].type) || !fuser_allows(self, &fused))
        return;
    *producer = fused;
    self->usages[fused.tensors[SLOT_OUTPUT].id].writer = (size_t)(producer - self->ops);
    self->removed[absorbed] = true;
}

static op with_epilogue_of(op fused, const op *map)
{
    if (map->epilogue.activation.kind != ACTIVATION_NONE)
        fused.epilogue.activation = map->epilogue.activation;
    if (map->epilogue.dropout > 0) {
        fused.epilogue.dropout = map->epilogue.dropout;
        fused.epilogue.dropout_layer = map->epilogue.dropout_layer;
    }
    fused.epilogue.derivative = map->epilogue.derivative;
    static const op_slot carried[] = {SLOT_RESIDUAL, SLOT_SAVED, SLOT_STEP};
    for (size_t i = 0; i < COUNT_OF(carried); i++)
        if (op_has(map, carried[i]))
            fused.tensors[carried[i]] = map->tensors[carried[i]];
    return fused;
}

static void fuse_map(fuser *self, size_t index)
{
    op *map = &self->ops[index];
    if (map->tensors[SLOT_OUTPUT].id == 0)
        return;
    /* A sum can go into whichever of its terms is made later. */
    if (op_has(map, SLOT_RESIDUAL) &&
        writer_of(self, map, SLOT_RESIDUAL) > writer_of(self, map, SLOT_INPUT)) {
        const tensor later = map->tensors[SLOT_RESIDUAL];
        map->tensors[SLOT_RESIDUAL] = map->tensors[SLOT_INPUT];
        map->tensors[SLOT_INPUT] = later;
    }
    op *producer = fuser_sole_producer(self, map);
    const unsigned stages = stages_of(map), first_stage = stages & -stages;
    if (!producer || !op_takes_epilogue(producer->kind) || stages_of(producer) >= first_stage)
        return;
    absorb(self, producer, with_epilogue_of(*producer, map), index);
}

/* An activation whose backward pass needs its input is not the only reader of that. A product can
 * write both, while its block is in cache. */
static void fuse_kept_activation(fuser *self, size_t index)
{
    const op *map = &self->ops[index];
    const tensor input = map->tensors[SLOT_INPUT];
    if (map->kind != OP_MAP || stages_of(map) & 1u || input.id == 0 ||
        map->epilogue.activation.kind == ACTIVATION_NONE ||
        activations[map->epilogue.activation.kind].rises)
        return;
    op *producer = &self->ops[writer_of(self, map, SLOT_INPUT)];
    if (op_operand_of(producer, SLOT_UNACTIVATED)->access == ACCESS_NONE || producer->pooled ||
        producer->tensors[SLOT_OUTPUT].id != input.id || stages_of(producer) > 1u ||
        op_has(producer, SLOT_AFTER_MOMENTS) || input.type != producer->tensors[SLOT_INPUT].type)
        return;
    op fused = with_epilogue_of(*producer, map);
    fused.tensors[SLOT_UNACTIVATED] = input;
    absorb(self, producer, fused, index);
}

static bool is_plain_halving(const op *pool)
{
    const window *window = &pool->window;
    return pool->pool == POOL_MAX && window->kernel.height == 2 && window->kernel.width == 2 &&
           window->stride.height == 2 && window->stride.width == 2 && window->pad_top == 0 &&
           window->pad_left == 0 && shape_equal(pool->output, shape_pooled(pool->input)) &&
           !op_has_epilogue(pool);
}

static void fuse_pool(fuser *self, size_t index)
{
    const op *pool = &self->ops[index];
    op *producer = fuser_sole_producer(self, pool);
    if (!is_plain_halving(pool) || !producer || producer->pooled || op_has_epilogue(producer) ||
        (producer->kind != OP_CONV && producer->kind != OP_NORM) ||
        !shape_equal(producer->output, pool->input))
        return;
    op fused = *producer;
    fused.pooled = true;
    fused.tensors[SLOT_INDICES] = pool->tensors[SLOT_INDICES];
    absorb(self, producer, fused, index);
}

static op unpooling(op reader, const op *pool)
{
    reader.pooled = true;
    reader.tensors[SLOT_GRADIENT] = pool->tensors[SLOT_GRADIENT];
    reader.tensors[SLOT_INDICES] = pool->tensors[SLOT_INDICES];
    return reader;
}

/* Three quarters of a pool's input gradient are zeros. They are never written if all of its
 * readers can take the pooled gradient instead. */
static void fuse_pool_backward(fuser *self, size_t index)
{
    const op *pool = &self->ops[index];
    const int id = pool->tensors[SLOT_OUTPUT].id;
    int willing = 0;
    size_t end = index + 1;
    for (; is_plain_halving(pool) && end < self->count && willing < self->usages[id].readers;
         end++) {
        const op *reader = &self->ops[end];
        if (reader->tensors[SLOT_GRADIENT].id != id)
            continue;
        const op fused = unpooling(*reader, pool);
        const bool can = reader->kind == OP_CONV_BACKWARD || reader->kind == OP_NORM_BACKWARD ||
                         reader->kind == OP_NORM_WEIGHT_GRADIENT;
        if (!can || reader->pooled || !shape_equal(reader->output, pool->input) ||
            !fuser_allows(self, &fused))
            return;
        willing++;
    }
    if (willing < self->usages[id].readers)
        return;
    for (size_t i = index + 1; i < end; i++)
        if (self->ops[i].tensors[SLOT_GRADIENT].id == id)
            self->ops[i] = unpooling(self->ops[i], pool);
    self->removed[index] = true;
}

/* A lookup fetches a row of weights for each term, where a product keeps a tile of them in
 * registers. Timed with 128 outputs and batches of 32, the two meet at about this many inputs a
 * field. */
enum { LOOKUP_INPUTS_A_FIELD = 8 };

/* A blend takes three rows for a number: two of its staircase, and that of the number itself. */
enum { BLEND_BINS = 12 };

static bool look_up(const fuser *self, op *reader, const op *expand)
{
    const bool is_forward = reader->kind == OP_LINEAR;
    if (!is_forward && (reader->kind != OP_LINEAR_BACKWARD || op_has(reader, SLOT_OUTPUT)))
        return false;
    op fused = *reader;
    if (expand->kind == OP_RAMPS) {
        fused.kind = is_forward ? OP_BLEND : OP_BLEND_BACKWARD;
        fused.ramps = expand->ramps;
    } else {
        fused.kind = is_forward ? OP_LOOKUP : OP_LOOKUP_BACKWARD;
        fused.fields = expand->fields;
    }
    static const op_slot carried[] = {SLOT_INPUT, SLOT_FIELDS, SLOT_ENCODING, SLOT_RAMPS};
    for (size_t i = 0; i < COUNT_OF(carried); i++)
        fused.tensors[carried[i]] = expand->tensors[carried[i]];
    if (!fuser_allows(self, &fused))
        return false;
    *reader = fused;
    return true;
}

/* One-hot inputs, or ramps, are never written if all of their readers can take the fields instead.
 */
static void fuse_expand(fuser *self, size_t index)
{
    const op *expand = &self->ops[index];
    const int id = expand->tensors[SLOT_OUTPUT].id;
    if (expand->kind == OP_RAMPS ? expand->ramps.bins < BLEND_BINS
                                 : expand->input.channels / expand->fields < LOOKUP_INPUTS_A_FIELD)
        return;
    for (op *reader = self->ops + index + 1; reader < self->ops + self->count; reader++)
        if (reader->tensors[SLOT_INPUT].id == id)
            self->usages[id].readers -= look_up(self, reader, expand);
    self->removed[index] = self->usages[id].readers == 0;
}

static void fuse_into_neighbour(fuser *self, size_t index)
{
    const op_kind kind = self->ops[index].kind;
    if (kind == OP_MAP)
        fuse_map(self, index);
    else if (kind == OP_POOL)
        fuse_pool(self, index);
    else if (kind == OP_POOL_BACKWARD)
        fuse_pool_backward(self, index);
    else if (kind == OP_EXPAND || kind == OP_RAMPS)
        fuse_expand(self, index);
}

static void apply_rule(fuser *self, plan *plan, fusion_rule *rule)
{
    memset(self->usages, 0, ((size_t)plan->program.tensor_count + 1) * sizeof *self->usages);
    memset(self->removed, 0, self->count * sizeof *self->removed);
    count_usages(self, plan->output);
    for (size_t i = 0; i < self->count; i++)
        if (!self->removed[i])
            rule(self, i);
    size_t kept = 0;
    for (size_t i = 0; i < self->count; i++)
        if (!self->removed[i])
            self->ops[kept++] = self->ops[i];
    plan->program.count = self->count = kept;
}

xarxa_status plan_fuse(plan *self, const device *device)
{
    static fusion_rule *const rules[] = {fuse_into_neighbour, fuse_norm_forward,
                                         fuse_norm_sums,      fuse_norm_backward,
                                         fuse_separable,      fuse_kept_activation};
    fuser state = {.ops = self->program.ops, .count = self->program.count, .device = device};
    xarxa_status status = ALLOCATE(state.usages, (size_t)self->program.tensor_count + 1);
    if (status == XARXA_OK)
        status = ALLOCATE(state.removed, state.count);
    for (size_t i = 0; status == XARXA_OK && i < COUNT_OF(rules); i++)
        apply_rule(&state, self, rules[i]);
    free(state.usages);
    free(state.removed);
    return status;
}
