/* Chooses how each pass of a linear or a conv is computed. */
#include "device/gpu/lowering.h"

enum { NARROW_GROUP = 8 }; /* fewer columns than this would leave most of a tile empty */

static bool has_pass(const op *self, product_pass pass)
{
    if (pass == PASS_WEIGHT_GRADIENT)
        return op_learns(self);
    return op_has(self, SLOT_OUTPUT) && op_has(self, SLOT_GRADIENT) == (pass != PASS_FORWARD);
}

/* As the table in terms.cl has them. */
static void set_sizes(op_arguments *arguments, const op *self, product_pass pass)
{
    const int groups = op_is_conv(self) ? self->groups : 1;
    const int rows = (int)op_weight_rows(self), outputs = self->output.channels / groups;
    if (!op_is_conv(self)) {
        arguments->in = (op_image){rows, 1, 1};
        arguments->y = arguments->x = (op_axis){1, 1, 1, 0, 0};
    } else if (is_dense(self)) { /* no loop then has to find a step's place in its sequence */
        arguments->batch *= self->input.width;
        arguments->in.width = arguments->out.width = 1;
    }
    const int inputs = arguments->in.channels / groups;
    arguments->groups = groups;
    arguments->n = outputs;
    if (pass == PASS_FORWARD) {
        arguments->m = self->batch * (int)shape_pixels(op_result_shape(self));
        arguments->m *= self->pooled ? 4 : 1;
        arguments->k = rows;
    } else if (pass == PASS_INPUT_GRADIENT) {
        arguments->m = arguments->batch * arguments->in.height * arguments->in.width;
        arguments->n = inputs;
        arguments->k = rows / inputs * outputs;
    } else {
        arguments->m = rows + self->has_bias;
        arguments->k = self->batch * (int)shape_pixels(self->output);
    }
}

/* Few results of long sums would leave most of a GPU idle, so the sums are cut into parts. That
 * costs a second launch, which a linear, often in a step of a few launches, is slower to accept. */
static void share_out(lowering *self, size_t blocks, bool pools, size_t shortest)
{
    const size_t terms = (size_t)self->arguments.k;
    const bool worthwhile = op_is_conv(self->op) || (blocks < BUSY_BLOCKS / 8 && terms >= 768);
    cut_into_parts(self, terms, worthwhile && !pools ? BUSY_BLOCKS / MAX(blocks, 1) : 1, shortest);
}

static size_t count_results(const op_arguments *sizes, product_pass pass)
{
    return (size_t)sizes->m / (pass == PASS_FORWARD && sizes->pooled ? 4 : 1) * sizes->groups *
           sizes->n;
}

static xarxa_status lower_plain(lowering *self, product_pass pass)
{
    const gpu *gpu = self->routine->gpu;
    const op_arguments *sizes = &self->arguments;
    const bool pools = pass == PASS_FORWARD && self->op->pooled;
    self->file = "product";
    use_chosen(self, 1, "#define PASS %d\n", pass);
    if (op_is_conv(self->op) && sizes->n < NARROW_GROUP) {
        const size_t results = count_results(sizes, pass);
        share_out(self, DIVIDE_UP(results, (size_t)gpu->block_size), pools, 64);
        return launch_elements(self, "direct_product", results, sizes->parts);
    }
    const size_t tile = (size_t)gpu->side * TILE_SHARE;
    const size_t tiles = sizes->groups * DIVIDE_UP(sizes->m, tile) * DIVIDE_UP(sizes->n, tile);
    share_out(self, tiles, pools, 128);
    return launch_teams(self, "tiled_product", tiles, sizes->parts);
}

/* The sums of a row of taps must fit a thread's registers. */
enum { MOST_TAPS_ACROSS = 11 };

static bool takes_depthwise_packs(const op *self)
{
    return op_is_conv(self) && op_is_depthwise(self) && self->groups % pack_size(self) == 0 &&
           !(self->kind == OP_CONV && self->pooled) &&
           self->window.kernel.width <= MOST_TAPS_ACROSS;
}

static xarxa_status lower_depthwise(lowering *self, product_pass pass)
{
    op_arguments *sizes = &self->arguments;
    const int size = pack_size(self->op), across = packs_across(self, sizes->groups, size);
    self->file = "depthwise";
    use_chosen(self, size, "#define PASS %d\n#define TAPS_ACROSS %d\n#define ACROSS %d\n", pass,
               sizes->x.size, across);
    sizes->parts = 1;
    if (pass != PASS_WEIGHT_GRADIENT)
        return launch_elements(self, "depthwise", count_results(sizes, pass) / size, 1);
    const size_t teams =
        (size_t)DIVIDE_UP(sizes->groups, across * size) * (sizes->y.size + sizes->has_bias);
    cut_into_parts(self, (size_t)sizes->k, DIVIDE_UP((size_t)2 * BUSY_BLOCKS, teams), 256);
    return launch_teams(self, "depthwise_weights", teams, sizes->parts);
}

static xarxa_status lower_sums_of_terms(lowering *self, product_pass pass, reduced_sums *reduced)
{
    const bool is_narrow = op_is_conv(self->op) && self->arguments.n < NARROW_GROUP;
    if (self->choice.is_fast && takes_depthwise_packs(self->op))
        return lower_depthwise(self, pass);
    if (may_use_warps(self) && !is_narrow)
        return lower_tiles(self, pass, reduced);
    return lower_plain(self, pass);
}

/* With `reduced_parts`, it merges a fused norm's sums too. */
static xarxa_status lower_merge(lowering *self, product_pass pass)
{
    op_arguments *sizes = &self->arguments;
    const size_t results = count_results(sizes, pass), side = (size_t)self->routine->gpu->side;
    const size_t strips =
        sizes->reduced_parts > 0 ? teams_for(self, (size_t)sizes->in.channels) : 0;
    short_text defines;
    snprintf(defines.text, sizeof defines.text, "#define PASS %d\n", pass);
    self->file = "merge";
    use_plain(self, defines.text);
    need_scratch(self, sizes->scratch_offset + sizes->parts * results * sizeof(float));
    sizes->count = (int)results;
    return launch_teams(self, "merge_parts", DIVIDE_UP(results, side * side) + strips, 1);
}

/* Takes the sums of a fused norm, unless the pass's kernel has, and says in how many parts they are
 * left; 0 if they are complete. */
static xarxa_status lower_reductions(lowering *self, reduced_sums reduced, int *parts)
{
    const shape image = op_result_shape(self->op);
    if (reduced.parts == 0) {
        TRY(lower_partial_sums(self, "", image));
        *parts = self->arguments.parts > 1 ? self->arguments.parts : 0;
        return XARXA_OK;
    }
    need_scratch(self, partial_sums_bytes(reduced.parts, image));
    self->arguments.count = self->op->batch * (int)shape_pixels(image);
    self->arguments.part_size = reduced.rows;
    *parts = reduced.is_merged ? 0 : reduced.parts;
    return XARXA_OK;
}

/* The weight gradient has no epilogue, and layers that differ only in theirs share its program. */
static op_arguments without_result(op backward)
{
    static const op_slot unused[] = {SLOT_OUTPUT,       SLOT_RESIDUAL,       SLOT_SAVED,
                                     SLOT_BEFORE_INPUT, SLOT_BEFORE_INDICES, SLOT_BEFORE_SUMS};
    for (size_t i = 0; i < COUNT_OF(unused); i++)
        backward.tensors[unused[i]] = (tensor){0};
    backward.epilogue = (op_epilogue){0};
    return gpu_arguments_of(&backward);
}

/* `unmerged` counts the parts of a fused norm's sums that wait at the start of the scratch. */
static xarxa_status lower_own_pass(lowering *self, product_pass pass, int *unmerged)
{
    const op *product = self->op;
    op_arguments *sizes = &self->arguments;
    if (pass == PASS_WEIGHT_GRADIENT) {
        *sizes = without_result(*product);
        sizes->scratch_offset = partial_sums_bytes(*unmerged, product->input);
    }
    set_sizes(sizes, product, pass);
    reduced_sums reduced = {0};
    TRY(lower_sums_of_terms(self, pass, &reduced));
    gpu_describe_operands(sizes, product);
    if (sizes->parts > 1) {
        sizes->reduced_parts = *unmerged;
        *unmerged = 0;
        TRY(lower_merge(self, pass));
    }
    return pass_reduces(product, pass) ? lower_reductions(self, reduced, unmerged) : XARXA_OK;
}

xarxa_status lower_weight_gradient(lowering *self)
{
    int unmerged = 0;
    return lower_own_pass(self, PASS_WEIGHT_GRADIENT, &unmerged);
}

static xarxa_status lower_skinny(lowering *self)
{
    const op *linear = self->op;
    const size_t rows = op_weight_rows(linear);
    self->file = "skinny";
    self->arguments.k = (int)rows;
    self->arguments.n = linear->output.channels;
    if (linear->kind == OP_LINEAR_BACKWARD)
        return launch_teams(self, "skinny_backward", teams_for(self, rows + linear->has_bias), 1);
    return launch_teams(self, "skinny_forward", teams_for(self, (size_t)linear->output.channels),
                        DIVIDE_UP(linear->batch, SKINNY_ROWS));
}

static xarxa_status merge_reductions(lowering *self, int *unmerged)
{
    self->arguments.parts = *unmerged;
    self->arguments.scratch_offset = 0;
    *unmerged = 0;
    return self->arguments.parts > 0 ? lower_merged_sums(self, "", op_result_shape(self->op))
                                     : XARXA_OK;
}

/* The passes go in their order, so the weights are read before they are updated. */
xarxa_status lower_product(lowering *self)
{
    const op *product = self->op;
    gpu_library *library =
        self->choice.offer == NO_LIBRARY ? NULL : library_for(self->routine->gpu, product);
    if (!library && !op_is_conv(product) && product->batch <= SKINNY_BATCH)
        return lower_skinny(self);

    bool ours = false, theirs = false, winograd = false;
    int unmerged = 0;
    for (product_pass pass = PASS_FORWARD; pass <= PASS_WEIGHT_GRADIENT; pass++) {
        if (!has_pass(product, pass))
            continue;
        const gpu_call *call = NULL;
        self->arguments = gpu_arguments_of(product);
        if (library)
            TRY(lower_library_pass(self, library, pass, &call));
        if (!call)
            TRY(lower_own_pass(self, pass, &unmerged));
        if (library) /* whose next call takes all of the scratch */
            TRY(merge_reductions(self, &unmerged));
        ours |= !call;
        theirs |= call != NULL;
        winograd |= call && call->winograd;
    }
    if (library && theirs)
        self->algorithm = winograd ? library->winograd_name
                          : ours   ? library->mixed_name
                                   : library->name;
    return merge_reductions(self, &unmerged);
}
