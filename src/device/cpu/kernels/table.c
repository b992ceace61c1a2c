/* Which algorithm runs each op. */
#include "device/cpu/kernels/kernels.h"

static void choose_linear(job *self)
{
    if (self->op->batch == 1)
        prepare_linear_single(self);
    else if (self->op->kind == OP_LINEAR)
        prepare_linear(self);
    else
        prepare_linear_backward(self);
}

/* Bands are whole rows, and a sequence is a single one. As a column it lies the same in memory, and
 * can be cut anywhere. */
static void prepare_as_column(job *self, prepare_function *prepare)
{
    const op *row = self->op;
    op unkept, *kept = job_allocate(self, 1, sizeof *kept), *column = kept ? kept : &unkept;
    *column = *row;
    column->input = (shape){row->input.channels, row->input.width, 1, SHAPE_IMAGE};
    column->output = (shape){row->output.channels, row->output.width, 1, SHAPE_IMAGE};
    self->op = column;
    prepare(self);
    self->op = kept ? kept : row;
}

static void choose_conv(job *self)
{
    const op *conv = self->op;
    const bool forward = conv->kind == OP_CONV;
    if (op_is_depthwise(conv))
        (forward ? prepare_depthwise : prepare_depthwise_backward)(self);
    else if (grey_applies(conv))
        prepare_grey(self);
    else if (conv->input.height == 1 && op_is_pointwise(conv) && !conv->pooled)
        prepare_as_column(self, forward ? prepare_direct : prepare_direct_backward);
    else if (!self->no_winograd && winograd_pays(conv))
        (forward ? prepare_winograd : prepare_winograd_backward)(self);
    else
        (forward ? prepare_direct : prepare_direct_backward)(self);
}

static void prepare(job *self)
{
    static prepare_function *const preparers[OP_KIND_COUNT] = {
        [OP_GATHER] = prepare_gather,
        [OP_LINEAR] = choose_linear,
        [OP_LINEAR_BACKWARD] = choose_linear,
        [OP_CONV] = choose_conv,
        [OP_CONV_BACKWARD] = choose_conv,
        [OP_POOL] = prepare_pool,
        [OP_POOL_BACKWARD] = prepare_pool,
        [OP_NORM_STATISTICS] = prepare_norm_sums,
        [OP_NORM] = prepare_norm,
        [OP_NORM_WEIGHT_GRADIENT] = prepare_norm_sums,
        [OP_NORM_BACKWARD] = prepare_norm,
        [OP_MAP] = prepare_elementwise,
        [OP_SOFTMAX] = prepare_elementwise,
        [OP_SOFTMAX_BACKWARD] = prepare_elementwise,
        [OP_MULTIPLY] = prepare_elementwise,
        [OP_MULTIPLY_SUM] = prepare_elementwise,
        [OP_CONCAT] = prepare_elementwise,
        [OP_SLICE] = prepare_elementwise,
        [OP_TRANSPOSE] = prepare_elementwise,
        [OP_LOSS] = prepare_loss,
        [OP_SQUARED_NORM] = prepare_squared_norm,
        [OP_LOSS_SCALE] = prepare_loss_scale,
        [OP_UPDATE] = prepare_update,
        [OP_MOMENTUM] = prepare_momentum,
        [OP_WEIGHTED_SUM] = prepare_weighted_sum,
        [OP_MIRROR] = prepare_elementwise,
        [OP_RESIZE] = prepare_resize,
        [OP_RESIZE_BACKWARD] = prepare_resize,
        [OP_GROUP_NORM] = prepare_group_norm,
        [OP_GROUP_NORM_BACKWARD] = prepare_group_norm,
        [OP_EXPAND] = prepare_expand,
        [OP_LOOKUP] = prepare_lookup,
        [OP_LOOKUP_BACKWARD] = prepare_lookup_backward,
        [OP_RAMPS] = prepare_ramps,
        [OP_BLEND] = prepare_blend,
        [OP_BLEND_BACKWARD] = prepare_blend_backward,
        [OP_SEPARABLE] = prepare_separable,
        [OP_EMBEDDING] = prepare_embedding,
        [OP_EMBEDDING_BACKWARD] = prepare_embedding,
        [OP_ADD_ROWS] = prepare_steps,
        [OP_SUM_ROWS] = prepare_steps,
        [OP_MASK] = prepare_steps,
        [OP_PICK] = prepare_steps,
        [OP_PICK_BACKWARD] = prepare_steps,
        [OP_ROW_NORM] = prepare_row_norm,
        [OP_ROW_NORM_BACKWARD] = prepare_row_norm_backward,
        [OP_ATTENTION] = prepare_attention,
        [OP_ATTENTION_BACKWARD] = prepare_attention_backward,
        [OP_CACHED_ATTENTION] = prepare_cached_attention,
        [OP_RECURRENT] = prepare_recurrent,
        [OP_RECURRENT_BACKWARD] = prepare_recurrent_backward,
    };
    preparers[self->op->kind](self);
}

/* Each column at the edge of a separable block has its own list of taps. With this many the
 * depthwise part outweighs the traffic that the fusion saves. */
enum { MOST_SEPARABLE_TAPS = 128 };

/* `grey 3x3` keeps its gradient in registers, and a pass of the norm's own costs less than that
 * saves. */
static bool supports(const op *fused)
{
    if (fused->kind == OP_SEPARABLE)
        return op_weight_rows(fused) <= MOST_SEPARABLE_TAPS;
    return !op_has(fused, SLOT_BEFORE_INDICES) &&
           !(op_has(fused, SLOT_AFTER_WEIGHTS) && grey_applies(fused));
}

const cpu_isa ISA_NAME(cpu_isa) = {
    .name = ISA_TEXT(XARXA_ISA),
    .lanes = LANES,
    .supports = supports,
    .prepare = prepare,
    .add_peak_phase = prepare_peak,
};
