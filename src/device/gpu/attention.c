/* The launches of attention. */
#include "device/gpu/lowering.h"

static size_t head_size(const op *self)
{
    return (size_t)(self->output.channels / self->attention.heads);
}

static size_t count_queries(const op *self)
{
    return (size_t)self->batch * self->attention.heads * self->input.width;
}

xarxa_status lower_cached_attention(lowering *self)
{
    return launch_teams(self, "cached_attention",
                        count_queries(self->op) * teams_for(self, head_size(self->op)), 1);
}

/* As head_tile.cl names them. */
typedef struct {
    bool on_tensor_cores;
    int depth, warps;
} head_tiling;

static size_t count_blocks(const op *self, head_tiling plan)
{
    return (size_t)self->batch * self->attention.heads *
           DIVIDE_UP(self->input.width, 16 * plan.warps) *
           DIVIDE_UP(head_size(self), (size_t)plan.depth);
}

/* The slices, whose rows are padded by at most 32 bytes; the warps' buffers; and a float for each
 * thread. */
static bool fits(const lowering *self, head_tiling plan)
{
    const size_t matrices = self->op->kind == OP_ATTENTION ? 1 : 2, owned = (size_t)16 * plan.warps;
    const size_t row_bytes = plan.on_tensor_cores ? 2 * plan.depth + 32 : 4 * plan.depth + 16;
    const size_t bytes =
        (matrices * owned + 64) * row_bytes + sizeof(float) * owned * (matrices * 40 + 2);
    return bytes <= shared_bytes(self->routine->gpu) &&
           32 * plan.warps <= self->routine->gpu->block_size;
}

/* Four warps stage half as much for each score as two, but only if they still fill the card. */
static head_tiling choose_tiling(const lowering *self, int vector)
{
    const gpu *gpu = self->routine->gpu;
    const element_type type = op_precision(self->op);
    head_tiling plan = {type_is_half(type) && uses_tensor_cores(gpu, type), 64, 2};
    if (head_size(self->op) <= 32 || vector == 1 || !fits(self, plan))
        plan.depth = 32;
    const head_tiling wider = {plan.on_tensor_cores, plan.depth, 4};
    const bool fills = count_blocks(self->op, wider) >= (size_t)gpu->multiprocessors;
    return self->op->input.width > 32 && fills && fits(self, wider) ? wider : plan;
}

static xarxa_status lower_tiled_attention(lowering *self)
{
    const op *attention = self->op;
    const bool backward = attention->kind == OP_ATTENTION_BACKWARD;
    const int vector = head_size(attention) % pack_size(attention) == 0 ? pack_size(attention) : 1;
    const head_tiling plan = choose_tiling(self, vector);
    need_scratch(self, backward ? count_queries(attention) * sizeof(float) : 0);
    self->file = "head_tile";
    self->algorithm = plan.on_tensor_cores ? "tensor_attention" : NULL;
    for (int of_keys = 0; of_keys <= backward; of_keys++) {
        use_chosen(
            self, vector,
            "#define TENSOR_CORES %d\n#define DEPTH %d\n#define CHUNKS %zu\n#define WARPS %d\n"
            "#define OF_KEYS %d\n#define NEEDS_REGISTERS\n",
            plan.on_tensor_cores, plan.depth, DIVIDE_UP(head_size(attention), (size_t)plan.depth),
            plan.warps, of_keys);
        TRY(launch_blocks(self, "tiled_attention", 32 * plan.warps, count_blocks(attention, plan),
                          1));
    }
    return XARXA_OK;
}

xarxa_status lower_attention(lowering *self)
{
    if (may_use_warps(self))
        return lower_tiled_attention(self);
    const op *attention = self->op;
    const bool backward = attention->kind == OP_ATTENTION_BACKWARD;
    const size_t queries = count_queries(attention);
    if (backward) {
        need_scratch(self, queries * sizeof(float));
        self->arguments.count = (int)queries;
        TRY(launch_teams(self, "attention_means", teams_for(self, queries), 1));
        self->algorithm = NULL;
    }
    return launch_elements(self, backward ? "attention_backward" : "attention",
                           queries * DIVIDE_UP(head_size(attention), HEAD_STRIP), 1 + backward);
}
