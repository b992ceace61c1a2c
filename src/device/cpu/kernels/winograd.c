/* Winograd's convolution, forward, and the choice to use it. A task is a block of tiles in a slice
 * of the output channels. */
#include "device/cpu/kernels/winograd.h"

typedef struct {
    conv_sums sums;
    tiling tiles;
    winograd_kernels kernels;
    size_t blocks, unit;             /* they begin at multiples of `unit` tiles */
    point_matrices inputs, products; /* V, of all tiles unless the kernels are light; M */
    size_t inputs_start, products_start;
} forward;

static void share_kernels(const job *self, size_t first, size_t end, workspace space)
{
    const forward *plan = self->state;
    kernels_transform(self->op, &plan->kernels, first, end, space);
}

static void transform_block(const job *self, tile_block block, point_matrices to, workspace space)
{
    const forward *plan = self->state;
    const conv_io io = conv_io_open(self, space, NO_SHARE, block.channels, (channel_range){0});
    transform_inputs(&io, &plan->tiles, block, to);
}

static void share_inputs(const job *self, size_t first, size_t end, workspace space)
{
    const forward *plan = self->state;
    while (first < end) {
        const tile_block block = block_at(&plan->tiles, self->op->input, first, end);
        transform_block(self, block,
                        matrices_at(plan->inputs, space.shared + plan->inputs_start, block.first,
                                    block.channels.first),
                        space);
        first += block.count;
    }
}

/* Where this task's results go, and its slice's share of the next block's inputs. */
static void queue_images(fetch_queue *queue, const job *self, tile_block block)
{
    const op *op = self->op;
    const forward *plan = self->state;
    const size_t slice = block.channels.first / plan->kernels.slice, slices = plan->kernels.slices;
    const size_t first = cut_at(block.count, 1, slices, slice);
    const tile_block next = {block.first + block.count + first,
                             cut_at(block.count, 1, slices, slice + 1) - first,
                             all_channels(op->input)};
    queue_begin(queue, POINTS * DIVIDE_UP(plan->kernels.rows, BLOCK));
    queue_tiles(queue, op, &plan->tiles, SLOT_OUTPUT, op_result_shape(op), block);
    queue_tiles(queue, op, &plan->tiles, SLOT_RESIDUAL, op_result_shape(op), block);
    queue_tiles(queue, op, &plan->tiles, SLOT_INPUT, op->input, next);
}

static void convolve(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const forward *plan = self->state;
    const winograd_kernels *kernels = &plan->kernels;
    const bool is_light = kernels->form == KERNELS_LIGHT;
    float *inputs = (is_light ? space.own : space.shared) + plan->inputs_start;
    for (size_t item = first; item < end; item++) {
        const size_t index = item / kernels->slices,
                     column = item % kernels->slices * kernels->slice;
        const size_t tile = cut_at(plan->tiles.count, plan->unit, plan->blocks, index);
        const size_t count = cut_at(plan->tiles.count, plan->unit, plan->blocks, index + 1) - tile;
        const tile_block block = {tile, count, channels_from(op->output, column, kernels->slice)};
        point_products work = {
            .to = matrices_at(plan->products, space.own + plan->products_start, 0, 0),
            .tiles = count,
            .column = column};
        fetch_queue queue;
        queue_images(&queue, self, block);
        for (; work.row < kernels->rows; work.row += BLOCK) {
            work.from = matrices_at(plan->inputs, inputs, is_light ? 0 : tile, work.row);
            if (is_light && (item == first || column == 0))
                transform_block(
                    self, (tile_block){tile, count, channels_from(op->input, work.row, BLOCK)},
                    work.from, space);
            kernels_multiply(self, kernels, work, &queue, space);
        }
        const conv_io io = conv_io_open(self, space, index, (channel_range){0}, block.channels);
        restore_outputs(&io, &plan->tiles, block, work.to);
    }
}

/* Kernels are light if all their transforms stay in the last cache, a block of tiles in all inputs
 * fits the second, and storing them costs less than storing the tiles. */
static kernels_form form_for(const op *conv, const tiling *tiles)
{
    const size_t inputs = (size_t)conv->input.channels, outputs = (size_t)conv->output.channels;
    if (conv->constant_weights && inputs * outputs <= (size_t)64 * 64) /* 590 kB, made once */
        return KERNELS_LIGHT;
    if (conv->constant_weights && tiles->step == 4 && inputs >= BLOCK &&
        tiles->count <= SKINNY_MOST)
        return KERNELS_SKINNY;
    const size_t fewest_tiles = conv->constant_weights ? outputs / 2 : outputs * 2;
    return inputs * outputs > (size_t)128 * 256 || inputs > 192 || tiles->count < fewest_tiles
               ? KERNELS_HEAVY
               : KERNELS_LIGHT;
}

void prepare_winograd(job *self)
{
    const op *op = self->op;
    const size_t inputs = (size_t)op->input.channels, outputs = (size_t)op->output.channels;
    const double cycles = op_flops(op) / (6 * LANES);
    const size_t threads = (size_t)job_threads(self, cycles);
    forward plan = {.tiles = tiling_of(op)};
    const kernels_form form = form_for(op, &plan.tiles);
    const bool is_light = form == KERNELS_LIGHT;
    const size_t tiles = plan.tiles.count;
    const size_t slice = form == KERNELS_SKINNY ? LINE : slice_for(outputs, tiles, threads);
    const size_t slices = DIVIDE_UP(outputs, slice);
    plan.unit = form == KERNELS_SKINNY ? SKINNY_UNIT : 1;
    const size_t units = DIVIDE_UP(tiles, plan.unit);
    plan.blocks = parts_for(units, tiles_that_fit(self, slice + (is_light ? inputs : 0), !is_light),
                            slices, threads);
    const size_t block = DIVIDE_UP(units, plan.blocks) * plan.unit;

    plan.sums = conv_sums_create(self, 1, plan.blocks);
    plan.kernels = kernels_create(self, form, slice, block);
    plan.inputs = matrices_of(POINTS, is_light ? block : units * plan.unit, inputs);
    plan.products = matrices_of(POINTS, block, slice);
    plan.inputs_start = (is_light ? job_reserve_own : job_reserve_shared)(self, plan.inputs.floats);
    plan.products_start = job_reserve_own(self, plan.products.floats);
    self->kernel = op->pooled ? "winograd + pool" : "winograd";
    job_keep_state(self, &plan, sizeof plan);
    if (!is_light)
        job_add_phase(self, share_inputs, block_items(&plan.tiles, op->input),
                      TRANSFORM_CYCLES * (double)tiles * vectors_in(inputs));
    else if (plan.kernels.items > 0)
        job_add_phase(self, share_kernels, plan.kernels.items,
                      TRANSFORM_CYCLES * (double)inputs * vectors_in(outputs));
    job_add_phase(self, convolve, plan.blocks * slices, cycles);
    conv_sums_add_phase(self, &plan.sums);
}

bool winograd_pays(const op *conv)
{
    const window *w = &conv->window;
    if (conv->groups != 1 || w->kernel.height != w->kernel.width ||
        (w->kernel.width != 3 && w->kernel.width != 5) || w->stride.height != 1 ||
        w->stride.width != 1 || w->dilation.height != 1 || w->dilation.width != 1)
        return false;
    /* In cycles, at one vector operation each; a transform is mostly its 36 stores. */
    const double transform = TRANSFORM_CYCLES, inputs = conv->input.channels;
    const double input_vectors = vectors_in((size_t)conv->input.channels);
    const double output_vectors = vectors_in((size_t)conv->output.channels);
    const double tiles = (double)conv->batch * (double)tiling_of(conv).per_image;
    const double direct = (double)conv->batch * (double)shape_pixels(conv->output) *
                          (double)op_weight_rows(conv) * output_vectors;
    const tiling cut = tiling_of(conv);
    const double kernels = form_for(conv, &cut) == KERNELS_SKINNY ? SKINNY_CYCLES : transform;
    const double winograd =
        tiles * (POINTS * inputs * output_vectors + transform * (input_vectors + output_vectors)) +
        kernels * inputs * output_vectors;
    return winograd < 0.9 * direct;
}
