/* A linear layer's backward pass, for a batch, in one sweep over the weights.
 *
 * A block of the weights' rows gives those columns of the input gradient, and nothing else needs
 * it. So while it is in cache its own gradient is computed too, and applied at once when the
 * update is fused. The input gradient is made transposed, dX' = W dY', which leaves the weights as
 * they lie and transposes only the small matrices.
 *
 * Where the batch outweighs the weights, threads divide the samples as well. Each share then has
 * its own weight gradient, and a last phase adds those up. */
#include "device/cpu/kernels/product.h"

enum { MOST_ROWS = 96, FEW_SAMPLES = 32, MOST_SAMPLES = 512, MOST_COLUMNS = 1024 };

/* From this many samples and outputs on, a block of X is worth transposing. */
enum { LEAST_TO_TRANSPOSE = 128 };

typedef struct {
    size_t inputs, outputs, stride; /* of the weights, and of the padded copy of dY */
    size_t rows;                    /* the inputs, and the bias */
    size_t width;                   /* the columns of the gradient that are computed */
    size_t row_items, shares;
    size_t row_block, sample_block;
    size_t transposed_stride;             /* of dY' */
    size_t padded, transposed, partial;   /* in the shared workspace */
    size_t block, block_stride, gradient; /* in a thread's own */
    size_t widened, result;               /* likewise, for 16 bits */
    bool transposes_inputs, fetches;
    offsets weight_rows, input_rows, block_rows, consecutive;
} backward;

/* A block of rows, for a share of the samples. */
typedef struct {
    size_t row, share;
    size_t first_sample, end_sample;
} place;

static void arrange_block(const job *self, size_t sample, size_t column, size_t end,
                          workspace space)
{
    const op *op = self->op;
    const backward *plan = self->state;
    const size_t count = MIN(LINE, (size_t)op->batch - sample),
                 columns = MIN(end, plan->outputs) - column;
    const array gradient = array_at(op, SLOT_GRADIENT, sample * plan->outputs + column);
    if (op_learns(op))
        copy_block(space.shared + plan->padded + sample * plan->stride + column, plan->stride,
                   gradient, plan->outputs, count, columns,
                   end < plan->outputs ? columns : plan->stride - column);
    if (op_has(op, SLOT_OUTPUT))
        transpose_block(space.shared + plan->transposed + column * plan->transposed_stride + sample,
                        plan->transposed_stride, gradient, plan->outputs, count, columns, true);
}

/* An item is a square of dY, a cache line on each side. */
static void arrange_gradient(const job *self, size_t first, size_t end, workspace space)
{
    const size_t across = DIVIDE_UP(((const backward *)self->state)->outputs, LINE);
    while (first < end) {
        const size_t origin = first / across * across, last = MIN(end, origin + across);
        arrange_block(self, first / across * LINE, (first - origin) * LINE, (last - origin) * LINE,
                      space);
        first = last;
    }
}

/* `task` brings the block's height, and what to fetch meanwhile. */
static void input_gradient(const job *self, product task, place at, workspace space)
{
    const op *op = self->op;
    const backward *plan = self->state;
    task.k = plan->outputs;
    task.a = as_floats(array_at(op, SLOT_WEIGHTS, at.row * plan->stride), task.m * plan->stride,
                       space.own + plan->widened);
    task.rows = plan->weight_rows;
    task.depths = plan->consecutive;
    task.b_stride = plan->transposed_stride;
    task.c = space.own + plan->block;
    task.c_stride = plan->sample_block + LINE;
    for (size_t sample = at.first_sample; sample < at.end_sample; sample += plan->sample_block) {
        const size_t count = MIN(plan->sample_block, at.end_sample - sample);
        task.n = ROUND_UP(count, LANES);
        task.b = space.shared + plan->transposed + sample;
        multiply(self, &task);
        const accumulator result = accumulator_at(op, sample * plan->inputs + at.row, plan->inputs,
                                                  space.own + plan->result, plan->block_stride);
        transpose_block(result.values, result.stride, array_of_floats(task.c), task.c_stride,
                        task.m, count, false);
        accumulator_finish(op, result, count, task.m);
    }
}

/* Makes the block's columns of X the product's A. A few samples stay in the first-level cache as
 * they are; more lie too far apart and are copied. So are 16-bit values, and the bias's input of 1.
 */
static void take_inputs(const job *self, product *task, size_t row, size_t sample, float *block)
{
    const backward *plan = self->state;
    const size_t columns = MIN(task->m, plan->inputs - row);
    const array inputs = array_at(self->op, SLOT_INPUT, sample * plan->inputs + row);
    task->a = inputs.start;
    task->rows = plan->consecutive;
    task->depths = plan->input_rows;
    if (task->k <= FEW_SAMPLES && columns == task->m && inputs.type == TYPE_F32)
        return;
    copy_block(block, plan->block_stride, inputs, plan->inputs, task->k, columns,
               ROUND_UP(columns, LANES));
    for (size_t i = 0; columns < task->m && i < task->k; i++)
        block[i * plan->block_stride + columns] = 1;
    task->a = block;
    task->depths = plan->block_rows;
}

/* The same, transposed. Each panel of the product reads A again, from the second-level cache when
 * it is this long, and a tile then uses all of each line that it fetches and not six values. */
static void transpose_inputs(const job *self, product *task, size_t row, size_t sample,
                             float *block)
{
    const backward *plan = self->state;
    const size_t columns = MIN(task->m, plan->inputs - row), stride = plan->block_rows.step;
    transpose_block(block, stride, array_at(self->op, SLOT_INPUT, sample * plan->inputs + row),
                    plan->inputs, task->k, columns, false);
    for (size_t i = 0; columns < task->m && i < task->k; i++)
        block[columns * stride + i] = 1;
    task->a = block;
    task->rows = plan->block_rows;
    task->depths = plan->consecutive;
}

static void weight_gradient(const job *self, product task, place at, size_t column, workspace space)
{
    const op *op = self->op;
    const backward *plan = self->state;
    const size_t first = at.row * plan->stride + column;
    const bool is_whole = plan->shares == 1, in_place = is_whole && update_is_plain(op);
    const bool via_scratch = is_whole && op->updates && !in_place;
    task.n = MIN(MOST_COLUMNS, plan->width - column);
    task.b_stride = plan->stride;
    task.c_stride = via_scratch ? MIN(plan->stride, MOST_COLUMNS + LINE) : plan->stride;
    task.scale = in_place ? -learning_rate_of(op) : 1;
    if (!is_whole)
        task.c = space.shared + plan->partial + at.share * plan->rows * plan->stride + first;
    else if (via_scratch)
        task.c = space.own + plan->gradient;
    else
        task.c = floats_of(op, in_place ? op_master_slot(op) : SLOT_WEIGHT_GRADIENT) + first;

    for (size_t sample = at.first_sample; sample < at.end_sample; sample += plan->sample_block) {
        task.k = MIN(plan->sample_block, at.end_sample - sample);
        if (plan->transposes_inputs)
            transpose_inputs(self, &task, at.row, sample, space.own + plan->block);
        else
            take_inputs(self, &task, at.row, sample, space.own + plan->block);
        task.b = space.shared + plan->padded + sample * plan->stride + column;
        task.accumulates = in_place || sample > at.first_sample;
        multiply(self, &task);
    }
    for (size_t i = 0; in_place && op_has(op, SLOT_MASTER) && i < task.m; i++)
        round_weights(op, first + i * plan->stride, task.n);
    for (size_t i = 0; via_scratch && i < task.m; i++)
        update_weights(op, first + i * plan->stride, task.c + i * task.c_stride, task.n, 1);
}

static region weights_from(const job *self, size_t row, size_t rows)
{
    const size_t stride = ((const backward *)self->state)->stride;
    return region_of(array_at(self->op, op_master_slot(self->op), row * stride), rows, stride,
                     stride);
}

static void sweep_rows(const job *self, place at, size_t stop, workspace space)
{
    const op *op = self->op;
    const backward *plan = self->state;
    const bool to_input = op_has(op, SLOT_OUTPUT), to_weights = op_learns(op);
    const size_t block = MIN(plan->row_block, even_block(stop - at.row, plan->row_block, LINE));
    for (; at.row < stop; at.row += block) {
        const size_t next = MIN(at.row + block, stop);
        /* The two products each fetch half of the next block. */
        const size_t ahead = plan->fetches ? MIN(block, stop - next) : 0;
        const size_t early = to_input ? ahead / (to_weights ? 2 : 1) : 0;
        product task = {.m = MIN(next, plan->inputs) - at.row,
                        .next = {weights_from(self, next, early)}};
        if (to_input && task.m > 0)
            input_gradient(self, task, at, space);
        task.next[0] = weights_from(self, next + early, ahead - early);
        task.m = next - at.row;
        for (size_t column = 0; to_weights && column < plan->width; column += MOST_COLUMNS)
            weight_gradient(self, task, at, column, space);
    }
}

/* An item is a cache line's worth of rows in one share. */
static void sweep(const job *self, size_t first, size_t end, workspace space)
{
    const backward *plan = self->state;
    const size_t batch = (size_t)self->op->batch;
    while (first < end) {
        const size_t share = first / plan->row_items, origin = share * plan->row_items;
        const size_t last = MIN(end, origin + plan->row_items);
        const place at = {(first - origin) * LINE, share, cut_at(batch, LINE, plan->shares, share),
                          cut_at(batch, LINE, plan->shares, share + 1)};
        sweep_rows(self, at, MIN((last - origin) * LINE, plan->rows), space);
        first = last;
    }
}

static void add_shares(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const backward *plan = self->state;
    for (size_t at = first * plan->stride; at < end * plan->stride; at += plan->stride) {
        float *partial = space.shared + plan->partial + at;
        float *sum = op->updates ? partial : floats_of(op, SLOT_WEIGHT_GRADIENT) + at;
        add_partial_sums(sum, partial, plan->rows * plan->stride, plan->shares, plan->width);
        if (op->updates)
            update_weights(op, at, sum, plan->width, 1);
    }
}

static void divide_work(const job *self, backward *plan, size_t threads)
{
    const size_t batch = (size_t)self->op->batch;
    plan->row_items = DIVIDE_UP(plan->rows, LINE);
    const size_t wanted = MAX(batch / (2 * plan->rows), threads / plan->row_items);
    plan->shares = MAX(1, MIN(MIN(wanted, threads), batch / FEW_SAMPLES));
    plan->sample_block = even_block(DIVIDE_UP(batch, plan->shares), MOST_SAMPLES, LINE);
    /* A block of weights should fit in a quarter of the cache, unless dY is so large that passing
     * over it less often matters more. */
    const bool fits = 4 * sizeof(float) * MOST_ROWS * plan->stride <= self->cache_bytes;
    plan->row_block = fits || batch > MOST_ROWS ? MOST_ROWS : MOST_ROWS / 2;
}

void prepare_linear_backward(job *self)
{
    const op *op = self->op;
    const bool to_weights = op_learns(op);
    const size_t batch = (size_t)op->batch, outputs = (size_t)op->output.channels;
    const size_t stride = parameter_stride(op->output.channels);
    const double cycles = op_flops(op) / 2 / (double)outputs * vectors_in(outputs);
    /* A stored gradient has its padding written too; an update leaves the zeros there. */
    backward plan = {.inputs = op_weight_rows(op),
                     .outputs = outputs,
                     .stride = stride,
                     .rows = op_weight_rows(op) + (op->has_bias && to_weights),
                     .width = op->updates ? ROUND_UP(outputs, LANES) : stride,
                     .transposed_stride = parameter_stride(op->batch),
                     .block_stride = MOST_ROWS + LINE};
    divide_work(self, &plan, (size_t)job_threads(self, cycles));
    const size_t partial_floats =
        to_weights && plan.shares > 1 ? plan.shares * plan.rows * stride : 0;
    plan.padded = job_reserve_shared(self, to_weights ? batch * stride : 0);
    plan.transposed =
        job_reserve_shared(self, op_has(op, SLOT_OUTPUT) ? outputs * plan.transposed_stride : 0);
    plan.partial = job_reserve_shared(self, partial_floats);
    plan.block = job_reserve_own(self, plan.block_stride * (plan.sample_block + LINE));
    plan.gradient = job_reserve_own(self, plan.row_block * MIN(stride, MOST_COLUMNS + LINE));
    plan.widened = accumulator_reserve(self, MIN(plan.row_block, plan.inputs) * stride);
    plan.result = accumulator_reserve(self, plan.sample_block * plan.block_stride);
    plan.fetches = batch <= MOST_SAMPLES && plan.width <= MOST_COLUMNS &&
                   op_bytes(op, op_master_slot(op)) > self->cache_bytes / 8;
    plan.weight_rows = offsets_spaced(self, MOST_ROWS, stride);
    plan.input_rows = offsets_spaced(self, FEW_SAMPLES, plan.inputs);
    plan.transposes_inputs = MIN(plan.sample_block, outputs) >= LEAST_TO_TRANSPOSE;
    plan.block_rows = plan.transposes_inputs
                          ? offsets_spaced(self, MOST_ROWS, plan.sample_block + LINE)
                          : offsets_spaced(self, plan.sample_block, plan.block_stride);
    plan.consecutive = offsets_spaced(self, MAX(MAX(outputs, plan.sample_block), MOST_ROWS), 1);
    if (product_allow_pairs(self))
        self->kernel = op->updates ? "products in pairs + update" : "products in pairs";
    else
        self->kernel = op->updates ? "products + update" : "products";
    job_keep_state(self, &plan, sizeof plan);
    job_add_phase(self, arrange_gradient, DIVIDE_UP(batch, LINE) * DIVIDE_UP(outputs, LINE),
                  (double)(batch * stride) / 2);
    job_add_phase(self, sweep, plan.shares * plan.row_items, cycles);
    job_coarsen_phase(self, plan.row_block / LINE); /* each block passes over all of dY */
    if (partial_floats > 0)
        job_add_phase(self, add_shares, plan.rows, (double)partial_floats / 2);
}
