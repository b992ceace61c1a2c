/* The launches of an LSTM's or a GRU's time loop. cell.cl says how they use the scratch. */
#include "device/gpu/lowering.h"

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

static size_t count_transposed(const op *self)
{
    return self->kind == OP_RECURRENT ? 0 : (size_t)self->output.channels * self->input.channels;
}

static xarxa_status transpose_weights(lowering *self)
{
    if (self->op->kind == OP_RECURRENT)
        return XARXA_OK;
    need_scratch(self, both_factors_bytes(self->op) + sizeof(float) * count_transposed(self->op));
    TRY(launch_elements(self, "transpose_weights", count_transposed(self->op), 1));
    self->algorithm = NULL;
    return XARXA_OK;
}

static xarxa_status lower_plain_loop(lowering *self)
{
    const op *loop = self->op;
    const size_t own = 2 * ((size_t)loop->input.channels + (size_t)loop->output.channels);
    need_scratch(self, both_factors_bytes(loop) +
                           sizeof(float) * (count_transposed(loop) + loop->batch * own));
    TRY(transpose_weights(self));
    return launch_teams(self, "time_loop", (size_t)loop->batch, 1);
}

/* As held_loop.cl names them. */
typedef struct {
    int threads, sequences, column_share, cell_share, held;
} loop_layout;

enum {
    MOST_SEQUENCES = 4,
    MOST_SUMS = 16, /* of a thread, in the product */
    MOST_CELLS = 4,
    /* Of a thread's 255. The machine code takes the rest for addresses and the cells' arithmetic.
     */
    FREE_REGISTERS = 200,
};

static bool fits(const lowering *self, loop_layout plan)
{
    const op *loop = self->op;
    const size_t gates = loop->kind == OP_RECURRENT ? 1 : cell_gates(loop->recurrent.cell);
    const size_t floats = gates * ROUND_UP((size_t)loop->output.channels, 4) + loop->input.channels;
    return plan.sequences * plan.column_share <= MOST_SUMS && plan.cell_share <= MOST_CELLS &&
           sizeof(float) * plan.sequences * floats <= shared_bytes(self->routine->gpu);
}

/* An iteration is a chain of latencies, so a block has several sequences only when there are more
 * of them than multiprocessors. Returns false for a hidden state that is too large. */
static bool lay_out(const lowering *self, loop_layout *plan)
{
    const op *loop = self->op;
    const gpu *gpu = self->routine->gpu;
    const int units = loop->output.channels, columns = loop->input.channels;
    plan->column_share = DIVIDE_UP(columns, gpu->side * gpu->side);
    plan->threads = ROUND_UP(DIVIDE_UP(columns, plan->column_share), 32);
    for (plan->sequences = MIN(DIVIDE_UP(loop->batch, gpu->multiprocessors), MOST_SEQUENCES);
         plan->sequences > 0; plan->sequences--) {
        plan->cell_share = DIVIDE_UP(plan->sequences * units, plan->threads);
        if (fits(self, *plan))
            break;
    }
    if (plan->sequences < 1)
        return false;
    const int of_cells = plan->cell_share * (loop->kind == OP_RECURRENT ? 14 : 26);
    const int of_a_column =
        (FREE_REGISTERS - of_cells) / plan->column_share - 2 * plan->sequences - 10;
    plan->held = MIN(MAX(of_a_column, 0) / 4 * 4, ROUND_UP(units, 4));
    return true;
}

static xarxa_status lower_held_loop(lowering *self, loop_layout plan)
{
    const op *loop = self->op;
    need_scratch(self, both_factors_bytes(loop));
    if (plan.held < loop->output.channels)
        TRY(transpose_weights(self));
    self->file = "held_loop";
    use_chosen(
        self, 1,
        "#define THREADS %d\n#define SEQUENCES %d\n#define UNIT_COUNT %d\n#define GATE_COUNT %d\n"
        "#define COLUMN_SHARE %d\n#define CELL_SHARE %d\n#define HELD %d\n#define "
        "NEEDS_REGISTERS\n",
        plan.threads, plan.sequences, loop->output.channels, cell_gates(loop->recurrent.cell),
        plan.column_share, plan.cell_share, plan.held);
    return launch_blocks(self, "held_time_loop", plan.threads,
                         (size_t)DIVIDE_UP(loop->batch, plan.sequences), 1);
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
    loop_layout plan;
    TRY(may_use_warps(self) && lay_out(self, &plan) ? lower_held_loop(self, plan)
                                                    : lower_plain_loop(self));
    return op_has(self->op, SLOT_WEIGHT_GRADIENT) ? lower_recurrent_weights(self) : XARXA_OK;
}
