/* Fits the fast kernel of a product to a pass: its tile, its parts, and which operands come in
 * packs. */
#include "device/gpu/lowering.h"

#include <math.h>

/* As slab.cl names them. */
typedef struct {
    int warps_down, warps_across, slabs_down, slabs_across;
} tile_shape;

/* From 128 x 128 down to 32 x 32. */
static const tile_shape shapes[] = {
    {4, 2, 2, 2}, {4, 1, 2, 2}, {2, 2, 2, 2}, {2, 1, 2, 2}, {4, 1, 2, 1},
    {2, 2, 2, 1}, {1, 2, 2, 2}, {2, 1, 2, 1}, {1, 2, 2, 1}, {2, 1, 1, 1},
};

typedef struct {
    bool on_tensor_cores, a_in_packs, b_in_packs, result_in_packs;
    bool reduces;       /* the sums of a fused norm, which need whole tiles */
    int a_cost, b_cost; /* the instructions that stage a value */
    extent classes;
    int depth; /* TILE_K */
    tile_shape shape;
    int parts;
    bool merges; /* the parts, in the same launch */
} tiling;

static size_t rows_of(tile_shape self)
{
    return (size_t)16 * self.slabs_down * self.warps_down;
}

static size_t columns_of(tile_shape self)
{
    return (size_t)32 * self.slabs_across * self.warps_across;
}

static int threads_of(tile_shape self)
{
    return 32 * self.warps_down * self.warps_across;
}

static size_t count_tiles(const op_arguments *sizes, const tiling *plan)
{
    return (size_t)sizes->groups * plan->classes.height * plan->classes.width *
           DIVIDE_UP((size_t)sizes->m, rows_of(plan->shape)) *
           DIVIDE_UP((size_t)sizes->n, columns_of(plan->shape));
}

bool uses_tensor_cores(const gpu *self, element_type type)
{
    const int first = type == TYPE_F16 ? FIRST_WITH_TENSOR_CORES : FIRST_WITH_BF16;
    return (type != TYPE_F32 || self->tf32) &&
           (self->architecture >= first || self->policy == KERNELS_TENSOR);
}

static tiling lay_out(const lowering *self, product_pass pass)
{
    const op_arguments *sizes = &self->arguments;
    const int size = pack_size(self->op);
    const bool inputs = sizes->in.channels / sizes->groups % size == 0;
    const bool outputs = sizes->out.channels / sizes->groups % size == 0;
    tiling plan = {.on_tensor_cores = uses_tensor_cores(self->routine->gpu, op_precision(self->op)),
                   .a_in_packs = inputs,
                   .b_in_packs = outputs || (pass == PASS_FORWARD && sizes->groups == 1),
                   .result_in_packs = outputs && !self->op->updates,
                   .classes = {1, 1}};
    const int input_cost = op_has(self->op, SLOT_BEFORE_WEIGHTS) ? 5 : 0;
    const int gradient_cost =
        (op_has(self->op, SLOT_AFTER_WEIGHTS) ? 9 : 0) + (sizes->pooled ? 5 : 0);
    const int pack_cost = 24 / size;
    plan.a_cost = (inputs || pass == PASS_INPUT_GRADIENT ? pack_cost : 16) +
                  (pass == PASS_INPUT_GRADIENT ? gradient_cost : input_cost);
    plan.b_cost = pass == PASS_WEIGHT_GRADIENT ? pack_cost + gradient_cost : pack_cost / 2;
    plan.depth = plan.on_tensor_cores ? 4 * size : 16;
    if (pass != PASS_INPUT_GRADIENT)
        return plan;
    const bool is_strided = sizes->y.stride > 1 || sizes->x.stride > 1;
    const bool is_dilated = sizes->y.dilation > 1 || sizes->x.dilation > 1;
    plan.a_in_packs = outputs && (!is_strided || (inputs && !is_dilated));
    plan.result_in_packs = inputs;
    if (plan.a_in_packs)
        plan.classes = (extent){sizes->y.stride, sizes->x.stride};
    return plan;
}

/* In cycles of a multiprocessor, from the published rates of Ampere's and Hopper's; nothing here
 * was timed. One does 128 multiplications a cycle, or about 1,024 on its tensor cores through wmma,
 * and gets 32 bytes from the cache. The costs of staging are counted in the machine code. A slice
 * is 500 cycles on its way, a further launch takes 4,000, and its threads 40 for each part. Merging
 * in the same launch is two trips to the cache, and a tile's parts all come to one multiprocessor.
 */
static double cycles_of(const lowering *self, const tiling *plan)
{
    const op_arguments *sizes = &self->arguments;
    const size_t value_bytes = type_size(op_precision(self->op));
    const double units = self->routine->gpu->multiprocessors;
    const double rows = (double)rows_of(plan->shape), columns = (double)columns_of(plan->shape);
    const double reads =
        1.0 / (16 * plan->shape.slabs_down) + 1.0 / (16 * plan->shape.slabs_across);
    const double multiplying =
        rows * columns * (plan->on_tensor_cores ? 1.0 / 1024 : (1 + reads) / 128);
    const double staging = (rows * plan->a_cost + columns * plan->b_cost) / 128;
    const double step =
        plan->depth * fmax(multiplying + staging, (rows + columns) * (double)value_bytes / 32);
    const double steps = ceil((double)sizes->k / plan->classes.height / plan->classes.width /
                              plan->parts / plan->depth);
    const double rounds = ceil((double)count_tiles(sizes, plan) * plan->parts / units);
    const double tile_bytes = sizeof(float) * rows * columns;
    double merging = 2 * tile_bytes * plan->parts * (double)count_tiles(sizes, plan) / (32 * units);
    for (int left = plan->parts; plan->merges && left > 1; left = DIVIDE_UP(left, MERGE_FAN))
        merging += 1000 + MIN(left, MERGE_FAN) * tile_bytes / 32;
    if (!plan->merges)
        merging += 4000 * (plan->reduces ? 2 : 1) + 40 * plan->parts;
    return steps * fmax(rounds * step, step + 500) + (plan->parts > 1 ? merging : 0);
}

static tiling choose_tiles(const lowering *self, tiling plan, bool may_cut)
{
    const op_arguments *sizes = &self->arguments;
    const int most_parts = may_cut ? MAX(MIN(sizes->k / (2 * plan.depth), 2 * BUSY_BLOCKS), 1) : 1;
    tiling best = plan;
    double least = INFINITY;
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        plan.shape = shapes[i];
        /* Gathering a value at a time needs registers for each one's place. */
        const bool is_crowded =
            !(plan.a_in_packs && plan.b_in_packs) && plan.shape.slabs_across > 1;
        /* With 16 sums a thread, a third of a conv's instructions find its pixels. */
        const bool is_thin = i + 1 == COUNT_OF(shapes) && !plan.on_tensor_cores &&
                             shape_pixels(self->op->output) > 1 && MAX(sizes->m, sizes->n) > 32;
        if (is_crowded || is_thin || threads_of(plan.shape) > self->routine->gpu->block_size)
            continue;
        const int most_merged = self->routine->gpu->blocks_can_merge
                                    ? (int)(COUNTERS / 2 / count_tiles(sizes, &plan))
                                    : 0;
        for (plan.parts = 1; plan.parts <= most_parts; plan.parts += DIVIDE_UP(plan.parts, 8))
            for (int merges = 0; merges <= (plan.parts > 1 && plan.parts <= most_merged);
                 merges++) {
                plan.merges = merges;
                const double cycles = cycles_of(self, &plan);
                if (cycles < least) {
                    least = cycles;
                    best = plan;
                }
            }
    }
    return best;
}

static reduced_sums reductions_of(const lowering *self, const tiling *plan)
{
    const op_arguments *sizes = &self->arguments;
    if (!plan->reduces || (sizes->parts > 1 && !plan->merges))
        return (reduced_sums){0};
    const size_t rows = rows_of(plan->shape), columns = columns_of(plan->shape);
    const size_t parts =
        (size_t)plan->classes.height * plan->classes.width * DIVIDE_UP((size_t)sizes->m, rows);
    return (reduced_sums){(int)parts, (int)rows,
                          self->routine->gpu->blocks_can_merge &&
                              parts * columns <= MOST_MERGED_SUMS &&
                              count_tiles(sizes, plan) / parts <= COUNTERS / 2};
}

static xarxa_status launch_tiles(lowering *self, product_pass pass, const tiling *plan,
                                 reduced_sums reduced)
{
    op_arguments *sizes = &self->arguments;
    const tile_shape shape = plan->shape;
    const size_t tiles = count_tiles(sizes, plan);
    const size_t taken = partial_sums_bytes(reduced.parts, op_result_shape(self->op));
    if (plan->merges)
        need_scratch(self,
                     sizes->scratch_offset + taken +
                         sizeof(float) * tiles * sizes->parts * rows_of(shape) * columns_of(shape));
    self->file = "tile";
    use_chosen(self, pack_size(self->op),
               "#define PASS %d\n#define TENSOR_CORES %d\n#define TILE_K %d\n"
               "#define WARPS_DOWN %d\n#define WARPS_ACROSS %d\n"
               "#define SLABS_DOWN %d\n#define SLABS_ACROSS %d\n"
               "#define A_IN_PACKS %d\n#define B_IN_PACKS %d\n#define RESULT_IN_PACKS %d\n"
               "#define CLASSES_DOWN %d\n#define CLASSES_ACROSS %d\n#define REDUCES %d\n"
               "#define MERGES %d\n#define MERGES_TILES %d\n#define MERGES_REDUCTIONS %d\n"
               "#define TILE_PARTS %zu\n#define NEEDS_REGISTERS\n",
               pass, plan->on_tensor_cores, plan->depth, shape.warps_down, shape.warps_across,
               shape.slabs_down, shape.slabs_across, plan->a_in_packs, plan->b_in_packs,
               plan->result_in_packs, plan->classes.height, plan->classes.width, reduced.parts > 0,
               plan->merges || reduced.is_merged, plan->merges, reduced.is_merged,
               taken / sizeof(float));
    if (!self->algorithm && plan->on_tensor_cores)
        self->algorithm = "tensor_product";
    TRY(launch_blocks(self, "fast_product", threads_of(shape), tiles, sizes->parts));
    sizes->parts = plan->merges ? 1 : sizes->parts;
    return XARXA_OK;
}

xarxa_status lower_tiles(lowering *self, product_pass pass, reduced_sums *reduced)
{
    op_arguments *sizes = &self->arguments;
    tiling plan = lay_out(self, pass);
    plan.reduces = pass_reduces(self->op, pass) && plan.result_in_packs;
    const int classes = plan.classes.height * plan.classes.width;
    if (classes > 1)
        sizes->m = sizes->batch * DIVIDE_UP(sizes->in.height, plan.classes.height) *
                   DIVIDE_UP(sizes->in.width, plan.classes.width);
    plan = choose_tiles(self, plan, classes == 1 && !(pass == PASS_FORWARD && sizes->pooled));
    sizes->part_size = ROUND_UP(DIVIDE_UP(sizes->k, plan.parts), plan.depth);
    sizes->parts = DIVIDE_UP(sizes->k, sizes->part_size);

    plan.merges &= sizes->parts > 1;
    *reduced = reductions_of(self, &plan);
    return launch_tiles(self, pass, &plan, *reduced);
}
