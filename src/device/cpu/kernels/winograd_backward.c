/* Winograd's convolution, backward. With V = B' X B and U = G W G' as in the forward pass, and
 * M = A dY A', at each point
 *
 *     dU += V' M        dV = M U'
 *
 * and then dW = G' dU G, while B dV B' is added into the input gradient, where tiles overlap.
 *
 * A band is some rows of tiles in a slice of the input channels. It computes the tiles just above
 * it again, so no two write to one place. With light weights it also sums dU. With heavy ones that
 * is left to other tasks, each of which has a block of the weights. */
#include "device/cpu/kernels/winograd.h"

typedef struct {
    conv_sums sums;
    tiling tiles;
    bool is_heavy;
    winograd_kernels kernels;
    winograd_totals totals;
    size_t slice, slices, bands, unit; /* bands begin at multiples of `unit` rows of tiles */
    size_t block;                      /* a band's tiles at a time */
    size_t weight_slice, weight_tasks, weight_runs;
    point_matrices inputs, gradients, products; /* V and M, of all tiles if heavy; dV */
    size_t inputs_start, gradients_start, products_start, strip_start;
} backward;

static point_matrices inputs_at(const backward *plan, size_t tile, size_t channel, workspace space)
{
    return plan->is_heavy
               ? matrices_at(plan->inputs, space.shared + plan->inputs_start, tile, channel)
               : matrices_at(plan->inputs, space.own + plan->inputs_start, 0, 0);
}

static point_matrices gradients_at(const backward *plan, size_t tile, size_t channel,
                                   workspace space)
{
    return plan->is_heavy
               ? matrices_at(plan->gradients, space.shared + plan->gradients_start, tile, channel)
               : matrices_at(plan->gradients, space.own + plan->gradients_start, 0, 0);
}

static void share_kernels(const job *self, size_t first, size_t end, workspace space)
{
    const backward *plan = self->state;
    kernels_transform(self->op, &plan->kernels, first, end, space);
}

/* The items of dY, and then those of X. */
static void share_tiles(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const backward *plan = self->state;
    const size_t middle = block_items(&plan->tiles, op->output);
    while (first < MIN(end, middle)) {
        const tile_block block = block_at(&plan->tiles, op->output, first, end);
        const conv_io io = conv_io_open(self, space, NO_SHARE, (channel_range){0}, block.channels);
        transform_gradients(&io, &plan->tiles, block,
                            gradients_at(plan, block.first, block.channels.first, space));
        first += block.count;
    }
    while (first < end) {
        const tile_block block = block_at(&plan->tiles, op->input, first - middle, end - middle);
        const conv_io io = conv_io_open(self, space, NO_SHARE, block.channels, (channel_range){0});
        transform_inputs(&io, &plan->tiles, block,
                         inputs_at(plan, block.first, block.channels.first, space));
        first += block.count;
    }
}

static void sum_weights(const job *self, size_t task, workspace space)
{
    const op *op = self->op;
    const backward *plan = self->state;
    const size_t down = DIVIDE_UP((size_t)op->input.channels, plan->weight_slice);
    const size_t across = DIVIDE_UP((size_t)op->output.channels, BLOCK);
    const size_t input = task % down * plan->weight_slice, output = task / down % across * BLOCK;
    const size_t share = task / (down * across), shares = plan->sums.weight_shares;
    const size_t first = cut_at(plan->tiles.count, 1, shares, share);
    const weight_block block = {share,
                                channels_from(op->input, input, plan->weight_slice),
                                channels_from(op->output, output, BLOCK),
                                inputs_at(plan, first, input, space),
                                gradients_at(plan, first, output, space),
                                cut_at(plan->tiles.count, 1, shares, share + 1) - first};
    totals_sum_block(self, &plan->totals, block, space);
}

/* What a band reads and writes after it has multiplied the outputs from `output` on. */
static void queue_images(fetch_queue *queue, const job *self, tile_block block, size_t output)
{
    const op *op = self->op;
    const tiling *tiles = &((const backward *)self->state)->tiles;
    const bool is_last = output + BLOCK >= (size_t)op->output.channels;
    queue_begin(queue,
                POINTS * ((size_t)op_has(op, SLOT_OUTPUT) + op_has(op, SLOT_WEIGHT_GRADIENT)));
    if (is_last) {
        static const op_slot finished[] = {SLOT_OUTPUT, SLOT_RESIDUAL, SLOT_SAVED,
                                           SLOT_BEFORE_INPUT};
        for (size_t i = 0; i < COUNT_OF(finished); i++)
            queue_tiles(queue, op, tiles, finished[i], op->input, block);
        block.first += block.count;
        queue_tiles(queue, op, tiles, SLOT_INPUT, op->input, block);
    }
    block.channels = channels_from(op->output, is_last ? 0 : output + BLOCK, BLOCK);
    queue_tiles(queue, op, tiles, SLOT_GRADIENT, op->pooled ? shape_pooled(op->output) : op->output,
                block);
    queue_tiles(queue, op, tiles, SLOT_AFTER_INPUT, op->output, block);
}

/* `owned` is the band's first tile; the block may begin before it. */
static void run_block(const job *self, const conv_io *io, size_t band, size_t owned,
                      tile_block block, workspace space)
{
    const op *op = self->op;
    const backward *plan = self->state;
    const size_t skipped = MIN(MAX(owned, block.first) - block.first, block.count);
    const bool sums = !plan->is_heavy && op_has(op, SLOT_WEIGHT_GRADIENT) && skipped < block.count;
    weight_block weights = {.share = band,
                            .inputs = block.channels,
                            .from = inputs_at(plan, 0, 0, space),
                            .tiles = block.count - skipped};
    point_products work = {.to =
                               matrices_at(plan->products, space.own + plan->products_start, 0, 0),
                           .tiles = block.count,
                           .column = block.channels.first};
    if (sums)
        transform_inputs(io, &plan->tiles,
                         (tile_block){block.first + skipped, weights.tiles, block.channels},
                         weights.from);
    for (; work.row < (size_t)op->output.channels; work.row += BLOCK) {
        weights.outputs = channels_from(op->output, work.row, BLOCK);
        work.from = gradients_at(plan, block.first, work.row, space);
        weights.gradients = matrices_at(work.from, work.from.values, skipped, 0);
        if (!plan->is_heavy)
            transform_gradients(io, &plan->tiles,
                                (tile_block){block.first, block.count, weights.outputs}, work.from);
        fetch_queue queue;
        queue_images(&queue, self, block, work.row);
        if (sums)
            totals_add(self, &plan->totals, weights, block.first > owned, &queue, space);
        if (op_has(op, SLOT_OUTPUT))
            kernels_multiply(self, &plan->kernels, work, &queue, space);
    }
    if (op_has(op, SLOT_OUTPUT))
        spread_tiles(io, &plan->tiles, block, work.to, owned, space.own + plan->strip_start);
}

/* The rows of tiles above a band that reach into its rows of the input gradient. */
static size_t rows_above(const op *self, const tiling *tiles)
{
    return op_has(self, SLOT_OUTPUT) ? (SIDE - 1) / tiles->step : 0;
}

static void run_band(const job *self, size_t task, workspace space)
{
    const op *op = self->op;
    const backward *plan = self->state;
    const tiling *tiles = &plan->tiles;
    const size_t band = task / plan->slices, rows = (size_t)op->batch * tiles->rows;
    const size_t row = cut_at(rows, plan->unit, plan->bands, band);
    const size_t first = (row - MIN(row % tiles->rows, rows_above(op, tiles))) * tiles->columns;
    const size_t end = cut_at(rows, plan->unit, plan->bands, band + 1) * tiles->columns;
    const size_t block = even_block(end - first, plan->block, 1);
    const channel_range inputs =
        channels_from(op->input, task % plan->slices * plan->slice, plan->slice);
    const conv_io io = conv_io_open(self, space, band, inputs,
                                    plan->is_heavy ? (channel_range){0} : all_channels(op->output));
    for (size_t tile = first; tile < end; tile += block)
        run_block(self, &io, band, row * tiles->columns,
                  (tile_block){tile, MIN(block, end - tile), inputs}, space);
    if (plan->is_heavy || !op_has(op, SLOT_WEIGHT_GRADIENT))
        return;
    for (size_t output = 0; output < (size_t)op->output.channels; output += BLOCK)
        totals_store(self, &plan->totals,
                     (weight_block){.share = band,
                                    .inputs = inputs,
                                    .outputs = channels_from(op->output, output, BLOCK)},
                     space);
}

/* Bands and runs of weight tasks take turns, so that any range of items has its share of both. */
static void run_tasks(const job *self, size_t first, size_t end, workspace space)
{
    const backward *plan = self->state;
    const size_t runs = plan->weight_runs, items = plan->bands * plan->slices + runs;
    for (size_t item = first; item < end; item++) {
        const size_t run = item * runs / items;
        if ((item + 1) * runs / items == run) {
            run_band(self, item - run, space);
            continue;
        }
        const size_t stop = cut_at(plan->weight_tasks, 1, runs, run + 1);
        for (size_t task = cut_at(plan->weight_tasks, 1, runs, run); task < stop; task++)
            sum_weights(self, task, space);
    }
}

/* Storing and adding a band's own weight gradient costs about as much as five tiles. */
enum { LIGHT_BAND = 400, MOST_ROUNDS = 4 };

static void divide_bands(const job *self, backward *plan, size_t threads)
{
    const op *op = self->op;
    const tiling *tiles = &plan->tiles;
    const size_t batch = (size_t)op->batch, rows = batch * tiles->rows;
    const size_t inputs = (size_t)op->input.channels, outputs = (size_t)op->output.channels;
    plan->slice = slice_for(inputs, tiles->count, threads);
    plan->slices = DIVIDE_UP(inputs, plan->slice);
    plan->block = tiles_that_fit(self, plan->slice + (plan->is_heavy ? 0 : MIN(outputs, BLOCK)),
                                 plan->is_heavy);
    const size_t most = MAX(plan->is_heavy ? 4 * plan->block : LIGHT_BAND,
                            DIVIDE_UP(tiles->count * plan->slices, MOST_ROUNDS * threads));
    plan->bands = MIN(parts_for(tiles->count, most, plan->slices, threads), rows);
    const size_t by_rows = DIVIDE_UP(rows, plan->bands) + rows_above(op, tiles);
    plan->unit = DIVIDE_UP(batch, plan->bands) * tiles->rows <= by_rows ? tiles->rows : 1;
    plan->bands = MIN(plan->bands, rows / plan->unit);
    const size_t longest = plan->unit > 1 ? DIVIDE_UP(batch, plan->bands) * tiles->rows : by_rows;
    plan->block = even_block(longest * tiles->columns, plan->block, 1);
}

/* Only when there are too few blocks are the tiles cut into shares too, each of 32 or more. */
static size_t divide_weights(const op *self, backward *plan, size_t threads)
{
    const size_t inputs = (size_t)self->input.channels;
    const size_t across = DIVIDE_UP((size_t)self->output.channels, BLOCK);
    plan->weight_slice = DIVIDE_UP(inputs, BLOCK) * across < threads ? BLOCK / 2 : BLOCK;
    const size_t blocks = DIVIDE_UP(inputs, plan->weight_slice) * across;
    const size_t shares = MAX(MIN(threads / blocks, plan->tiles.count / 32), 1);
    plan->weight_tasks = shares * blocks;
    plan->weight_runs = MIN(plan->weight_tasks, MAX(plan->bands * plan->slices, threads));
    return shares;
}

static void plan_heavy(job *self, backward *plan, size_t threads)
{
    const op *op = self->op;
    const bool to_input = op_has(op, SLOT_OUTPUT), to_weights = op_has(op, SLOT_WEIGHT_GRADIENT);
    const size_t each = to_input && to_weights ? DIVIDE_UP(threads, 2) : threads;
    const size_t tiles = plan->tiles.count;
    if (to_input)
        divide_bands(self, plan, each);
    plan->sums =
        conv_sums_create(self, to_weights ? divide_weights(op, plan, each) : 1, plan->bands);
    plan->inputs = matrices_of(POINTS, to_weights ? tiles : 0, (size_t)op->input.channels);
    plan->gradients = matrices_of(POINTS + op->has_bias, tiles, (size_t)op->output.channels);
    plan->products = matrices_of(POINTS, plan->block, plan->slice);
    plan->totals = totals_create(self, true, plan->weight_slice, plan->inputs.width, tiles);
    plan->inputs_start = job_reserve_shared(self, plan->inputs.floats);
    plan->gradients_start = job_reserve_shared(self, plan->gradients.floats);
    plan->products_start =
        job_reserve_own(self, MAX(plan->products.floats, plan->totals.matrices.floats));
    plan->totals.start = plan->products_start; /* no task has both */
}

static void plan_light(job *self, backward *plan, size_t threads)
{
    const op *op = self->op;
    const size_t outputs = (size_t)op->output.channels;
    divide_bands(self, plan, threads);
    plan->sums = conv_sums_create(self, plan->bands, plan->bands);
    plan->inputs = plan->products = matrices_of(POINTS, plan->block, plan->slice);
    plan->gradients = matrices_of(POINTS + op->has_bias, plan->block, MIN(outputs, BLOCK));
    plan->totals = totals_create(self, false, plan->slice, plan->inputs.width, plan->block);
    plan->inputs_start = job_reserve_own(self, plan->inputs.floats);
    plan->gradients_start = job_reserve_own(self, plan->gradients.floats);
    plan->totals.start = job_reserve_own(self, plan->totals.matrices.floats);
    /* With one block of outputs, V is used up before dV is made. */
    plan->products_start =
        outputs <= BLOCK ? plan->inputs_start : job_reserve_own(self, plan->products.floats);
}

/* A band's dU must fit the cache. Twice that was still a seventh faster than storing the tiles, but
 * only long bands repay it. */
static bool is_light(const op *self, size_t tiles, size_t threads)
{
    const size_t inputs = (size_t)self->input.channels, outputs = (size_t)self->output.channels;
    const size_t weights = inputs * outputs, square = (size_t)BLOCK * BLOCK;
    const bool are_long = tiles * DIVIDE_UP(inputs, BLOCK) >= 256 * threads;
    return tiles >= outputs && weights <= (are_long ? 4 : 2) * square;
}

void prepare_winograd_backward(job *self)
{
    const op *op = self->op;
    const size_t inputs = (size_t)op->input.channels, outputs = (size_t)op->output.channels;
    const double cycles = op_flops(op) / (6 * LANES);
    backward plan = {.tiles = tiling_of(op)};
    const size_t tiles = plan.tiles.count;
    const size_t threads = (size_t)job_threads(self, cycles);
    plan.is_heavy = !is_light(op, tiles, threads);
    (plan.is_heavy ? plan_heavy : plan_light)(self, &plan, threads);
    if (op_has(op, SLOT_OUTPUT)) {
        plan.kernels = kernels_create(self, plan.is_heavy ? KERNELS_HEAVY : KERNELS_LIGHT,
                                      plan.slice, plan.block);
        plan.strip_start = job_reserve_own(self, SIDE * strip_line(&plan.tiles, plan.slice));
    }
    self->kernel = op->pooled ? "unpool + winograd" : "winograd";
    job_keep_state(self, &plan, sizeof plan);
    const bool to_weights = op_has(op, SLOT_WEIGHT_GRADIENT);
    if (plan.is_heavy)
        job_add_phase(self, share_tiles,
                      block_items(&plan.tiles, op->output) +
                          (to_weights ? block_items(&plan.tiles, op->input) : 0),
                      TRANSFORM_CYCLES * (double)tiles *
                          vectors_in(outputs + (to_weights ? inputs : 0)));
    else if (plan.kernels.items > 0)
        job_add_phase(self, share_kernels, plan.kernels.items,
                      TRANSFORM_CYCLES * (double)inputs * vectors_in(outputs));
    job_add_phase(self, run_tasks, plan.bands * plan.slices + plan.weight_runs, cycles);
    conv_sums_add_phase(self, &plan.sums);
}
