/* The launches of an LSTM's or a GRU's time loop. cell.cl says how they use the scratch. */
#include "device/gpu/routine.h"

/* Of one of the two factors of the weights' gradient. */
static size_t factor_bytes(const op *self, shape sample)
{
    const size_t bytes = sizeof(float) * self->batch * shape_size(sample);
    return op_has(self, SLOT_WEIGHT_GRADIENT) ? ROUND_UP(bytes, SCRATCH_ALIGNMENT) : 0;
}

static size_t both_factors_bytes(const op *self)
{
    return factor_bytes(self, self->output) + factor_bytes(self, self->input);
}

static size_t count_turned(const op *self)
{
    return self->kind == OP_RECURRENT ? 0 : (size_t)self->output.channels * self->input.channels;
}

static xarxa_status turn_weights(lowering *self)
{
    if (self->op->kind == OP_RECURRENT)
        return XARXA_OK;
    need_scratch(self, both_factors_bytes(self->op) + sizeof(float) * count_turned(self->op));
    TRY(launch_elements(self, "turn_weights", count_turned(self->op), 1));
    self->algorithm = NULL;
    return XARXA_OK;
}

static xarxa_status lower_plain_loop(lowering *self)
{
    const op *loop = self->op;
    const size_t own = 2 * ((size_t)loop->input.channels + (size_t)loop->output.channels);
    need_scratch(self, both_factors_bytes(loop) +
                           sizeof(float) * (count_turned(loop) + loop->batch * own));
    TRY(turn_weights(self));
    return launch_teams(self, "time_loop", (size_t)loop->batch, 1);
}

/* It is that of a linear, in FP32, whose samples are all the steps. */
static xarxa_status lower_recurrent_weights(const lowering *self)
{
    const op *loop = self->op;
    op linear = {.kind = OP_LINEAR_BACKWARD,
                 .layer = loop->layer,
                 .batch = loop->batch * loop->input.width,
                 .input = shape_flat(loop->output.channels),
                 .output = shape_flat(loop->input.channels),
                 .has_bias = true};
    linear.tensors[SLOT_INPUT] = (tensor){TYPE_F32, .offset = COUNTER_BYTES};
    linear.tensors[SLOT_GRADIENT] =
        (tensor){TYPE_F32, .offset = COUNTER_BYTES + factor_bytes(loop, loop->output)};
    linear.tensors[SLOT_WEIGHT_GRADIENT] = loop->tensors[SLOT_WEIGHT_GRADIENT];
    lowering product = {.routine = self->routine,
                        .op = &linear,
                        .choice = self->choice,
                        .served = loop,
                        .in_scratch = gpu_operand_bit(linear.kind, SLOT_INPUT) |
                                      gpu_operand_bit(linear.kind, SLOT_GRADIENT),
                        .scratch_taken = both_factors_bytes(loop)};
    return lower_weight_gradient(&product);
}

xarxa_status lower_recurrent(lowering *self)
{
    TRY(lower_plain_loop(self));
    return op_has(self->op, SLOT_WEIGHT_GRADIENT) ? lower_recurrent_weights(self) : XARXA_OK;
}
