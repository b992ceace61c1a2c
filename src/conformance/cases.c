/* Puts a case of the conformance suite together: its kind's own parts, its fusions and its types.
 */
#include "conformance/cases.h"

#include "conformance/draw.h"

/* The multiplications that one case may cost the reference. */
enum { BUDGET = 1500000 };

static void draw_unactivated(op *self, generator *rng)
{
    const activation_kind kind = self->epilogue.activation.kind;
    if (op_operand_of(self, SLOT_UNACTIVATED)->access != ACCESS_NONE && kind != ACTIVATION_NONE &&
        !activations[kind].rises && !self->pooled && chance(rng, 40))
        give(self, SLOT_UNACTIVATED, TYPE_F32);
}

/* The reference makes a lookup's whole product, and expands a pixel for each tap that lies on it.
 */
static double cost_of(op drawn)
{
    give(&drawn, SLOT_FIELDS, TYPE_NONE);
    give(&drawn, SLOT_RAMPS, TYPE_NONE);
    if (op_has(&drawn, SLOT_EXPANSION))
        drawn.input.channels *= (int)op_weight_rows(&drawn);
    return op_flops(&drawn) / 2;
}

static op draw_op(op_kind kind, generator rng)
{
    static case_drawer *const drawers[OP_KIND_COUNT] = {
        [OP_GATHER] = draw_gather,
        [OP_LINEAR] = draw_linear,
        [OP_LINEAR_BACKWARD] = draw_linear,
        [OP_CONV] = draw_conv,
        [OP_CONV_BACKWARD] = draw_conv,
        [OP_POOL] = draw_pool,
        [OP_POOL_BACKWARD] = draw_pool,
        [OP_NORM_STATISTICS] = draw_norm,
        [OP_NORM] = draw_norm,
        [OP_NORM_WEIGHT_GRADIENT] = draw_norm,
        [OP_NORM_BACKWARD] = draw_norm,
        [OP_LOSS] = draw_loss,
        [OP_SQUARED_NORM] = draw_range,
        [OP_LOSS_SCALE] = draw_loss_scale,
        [OP_UPDATE] = draw_update,
        [OP_MOMENTUM] = draw_momentum,
        [OP_WEIGHTED_SUM] = draw_weighted_sum,
        [OP_RESIZE] = draw_resize,
        [OP_RESIZE_BACKWARD] = draw_resize,
        [OP_GROUP_NORM] = draw_group_norm,
        [OP_GROUP_NORM_BACKWARD] = draw_group_norm,
        [OP_EXPAND] = draw_fields,
        [OP_LOOKUP] = draw_fields,
        [OP_LOOKUP_BACKWARD] = draw_fields,
        [OP_RAMPS] = draw_ramps,
        [OP_BLEND] = draw_ramps,
        [OP_BLEND_BACKWARD] = draw_ramps,
        [OP_SEPARABLE] = draw_separable,
        [OP_EMBEDDING] = draw_embedding,
        [OP_EMBEDDING_BACKWARD] = draw_embedding,
        [OP_ADD_ROWS] = draw_table_rows,
        [OP_SUM_ROWS] = draw_table_rows,
        [OP_MASK] = draw_mask,
        [OP_PICK] = draw_pick,
        [OP_PICK_BACKWARD] = draw_pick,
        [OP_ROW_NORM] = draw_row_norm,
        [OP_ROW_NORM_BACKWARD] = draw_row_norm,
        [OP_ATTENTION] = draw_attention,
        [OP_ATTENTION_BACKWARD] = draw_attention,
        [OP_CACHED_ATTENTION] = draw_attention,
        [OP_RECURRENT] = draw_recurrent,
        [OP_RECURRENT_BACKWARD] = draw_recurrent,
    };
    /* One case in ten is large enough to be cut into blocks and shared among threads. */
    const bool large = chance(&rng, 10);
    for (;;) {
        op drawn = {.kind = kind, .layer = "check"};
        give_required(&drawn);
        (drawers[kind] ? drawers[kind] : draw_elementwise)(&drawn, &rng);
        if (op_takes_epilogue(kind) && op_has(&drawn, SLOT_OUTPUT) && chance(&rng, 65))
            draw_epilogue(&drawn, &rng);
        if (op_is_conv(&drawn) && chance(&rng, 45))
            draw_norms(&drawn, &rng);
        if (kind == OP_CONV_BACKWARD) /* only a transposed convolution goes without */
            give(&drawn, SLOT_INPUT,
                 op_has(&drawn, SLOT_WEIGHT_GRADIENT) || op_has_norms(&drawn) ? TYPE_F32
                                                                              : TYPE_NONE);
        draw_unactivated(&drawn, &rng);
        const double cost = cost_of(drawn);
        const bool suits =
            cost <= (large ? 8 : 1) * BUDGET && (!large || cost == 0 || cost > BUDGET);
        if ((op_is_flat(kind) || shape_size(drawn.output) > 0) && (suits || rng.real_sizes))
            return drawn;
    }
}

op case_op(op_kind kind, uint64_t key)
{
    return draw_op(kind, (generator){.key = key});
}

op case_real_op(op_kind kind, uint64_t key)
{
    return draw_op(kind, (generator){.key = key, .real_sizes = true});
}

void case_narrow(op *self, element_type precision, uint64_t key)
{
    tensor *operands = self->tensors;
    for (op_slot slot = 0; slot < SLOT_COUNT; slot++) {
        const operand_type rule = op_operand_of(self, slot)->type;
        if (op_has(self, slot) &&
            (rule == HOLDS_PRECISION || (rule == HOLDS_EITHER && random_at(key, slot) % 5 != 0)))
            operands[slot].type = precision;
    }
    if (op_writes(self, SLOT_WEIGHTS))
        operands[SLOT_MASTER].type = TYPE_F32;
    if (precision == TYPE_F16 &&
        (self->kind == OP_UPDATE || (self->kind == OP_LOSS && op_has(self, SLOT_OUTPUT))))
        operands[SLOT_SCALER].type = TYPE_F32;
}
