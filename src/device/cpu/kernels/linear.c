/* A linear layer's forward pass, for a batch.
 *
 * When the weights outweigh the batch, threads divide the weights' rows and add up their results
 * afterwards. Each then reads one contiguous slice, the same one that it updates in the backward
 * pass, and no weight moves between cores. Otherwise they divide the output. */
#include "device/cpu/kernels/product.h"

/* A few rows of A cannot hide the wait for memory, so weights that are not in cache are taken a
 * few rows at a time while the next rows are fetched. */
enum { MOST_ROWS = 192, SKINNY_BATCH = 48, STREAMED_ROWS = 32, WIDENED_INPUTS = 384 };

typedef struct {
    size_t inputs, outputs, stride;
    size_t depth_parts, row_parts, column_parts;
    size_t depth_block;
    bool is_skinny, streams; /* weights beyond the cache, for a few rows of A or for many */
    offsets rows, depths;
    size_t widened, result; /* in a thread's own workspace, for 16 bits */
} linear;

/* Makes `task->k` columns of the input, from element `first` on, the product's A. */
static void take_inputs(const job *self, product *task, size_t first, float *scratch)
{
    const linear *plan = self->state;
    const array inputs = array_at(self->op, SLOT_INPUT, first);
    task->a = inputs.type == TYPE_F32 ? inputs.start : scratch;
    if (inputs.type != TYPE_F32)
        copy_block(scratch, plan->rows.step, inputs, plan->inputs, task->m, task->k, task->k);
}

/* An item is a part of the columns, in a part of the rows and of the depth. A task has neighbouring
 * parts of the columns, up to `end_part`. */
static void multiply_block(const job *self, size_t item, size_t end_part, workspace space)
{
    const op *op = self->op;
    const linear *plan = self->state;
    const size_t batch = (size_t)op->batch, stride = plan->stride, outputs = plan->outputs;
    const size_t row_part = item / plan->column_parts % plan->row_parts;
    const size_t depth_part = item / plan->column_parts / plan->row_parts;
    const size_t row = cut_at(batch, TILE_ROWS, plan->row_parts, row_part);
    const size_t column = cut_at(outputs, LINE, plan->column_parts, item % plan->column_parts);
    const size_t first = cut_at(plan->inputs, LINE, plan->depth_parts, depth_part);
    const size_t end = cut_at(plan->inputs, LINE, plan->depth_parts, depth_part + 1);
    const bool is_whole = plan->depth_parts == 1;
    const short_epilogue fused = is_whole ? short_epilogue_of(op) : (short_epilogue){0};
    const array weights = array_at(op, SLOT_WEIGHTS, column);
    const array bias = op->has_bias ? array_from(weights, plan->inputs * stride) : (array){0};
    const accumulator result =
        accumulator_at(op, row * outputs + column, outputs, space.own + plan->result, outputs);

    product task = {.m = cut_at(batch, TILE_ROWS, plan->row_parts, row_part + 1) - row,
                    .n = cut_at(outputs, LINE, plan->column_parts, end_part) - column,
                    .rows = plan->rows,
                    .depths = plan->depths,
                    .b_stride = stride,
                    .c = is_whole ? result.values
                                  : space.shared + depth_part * batch * outputs + result.first,
                    .c_stride = outputs,
                    .scale = 1,
                    .streams = plan->streams};
    for (size_t depth = first; depth < end; depth += task.k) {
        task.k = MIN(plan->depth_block, end - depth);
        const size_t next = depth + task.k;
        take_inputs(self, &task, row * plan->inputs + depth, space.own + plan->widened);
        task.accumulates = depth > first;
        task.residual = fused.residual && depth == first ? fused.residual + result.first : NULL;
        task.clamp = next == end ? fused.clamp : (activation){0};
        if (plan->is_skinny)
            task.next[0] = region_of(array_from(weights, next * stride), MIN(task.k, end - next),
                                     task.n, stride);
        multiply_weights(self, task, array_from(weights, depth * stride),
                         depth == 0 ? bias : (array){0});
    }
    if (is_whole && !fused.is_whole)
        accumulator_finish(op, result, task.m, task.n);
}

static void multiply_blocks(const job *self, size_t first, size_t end, workspace space)
{
    const size_t parts = ((const linear *)self->state)->column_parts;
    while (first < end) {
        const size_t origin = first / parts * parts, last = MIN(end, origin + parts);
        multiply_block(self, first, last - origin, space);
        first = last;
    }
}

static void add_slices(const job *self, size_t first, size_t end, workspace space)
{
    const linear *plan = self->state;
    finish_partial_outputs(self->op, space.shared, plan->depth_parts, first, end);
}

/* Each thread has one slice of the depth if their number divides the threads'. Where no divisor
 * comes near, as with a prime number of threads, each takes some columns of one or two slices. */
static void divide_work(const op *self, linear *plan, size_t threads, size_t cache_bytes)
{
    const size_t batch = (size_t)self->batch;
    /* Weights that never change can be in every core's cache at no cost. */
    const bool are_shared = self->constant_weights && batch >= threads * 4 * TILE_ROWS;
    const size_t wanted =
        are_shared ? 1 : MAX(1, MIN(threads, plan->inputs / MAX(2 * batch, (size_t)2 * LINE)));
    size_t divisor = wanted;
    while (threads % divisor != 0)
        divisor--;
    const bool divides = 2 * divisor >= wanted;
    const size_t others = divides ? threads / divisor : threads;
    plan->depth_parts = divides ? divisor : wanted;
    plan->row_parts = divides ? MIN(others, DIVIDE_UP(batch, 4 * TILE_ROWS)) : 1;
    /* Columns are divided first where that makes each thread's weights fit its cache. */
    const size_t pieces = DIVIDE_UP(op_bytes(self, SLOT_WEIGHTS), cache_bytes / 2);
    if (are_shared && pieces <= threads && threads % pieces == 0 &&
        plan->outputs >= pieces * PANEL && batch <= MOST_ROWS)
        plan->row_parts = MIN(plan->row_parts, threads / pieces);
    plan->column_parts = MIN(DIVIDE_UP(others, plan->row_parts), DIVIDE_UP(plan->outputs, LINE));
    plan->row_parts = ROUND_UP(DIVIDE_UP(batch, MOST_ROWS), plan->row_parts);
}

void prepare_linear(job *self)
{
    const op *op = self->op;
    const size_t batch = (size_t)op->batch;
    linear plan = {.inputs = op_weight_rows(op),
                   .outputs = (size_t)op->output.channels,
                   .stride = parameter_stride(op->output.channels)};
    const double cycles = (double)(batch * plan.inputs) * vectors_in(plan.outputs);
    divide_work(op, &plan, (size_t)job_threads(self, cycles), self->cache_bytes);
    const bool is_heavy =
        !self->sgemm &&
        op_bytes(op, SLOT_WEIGHTS) > plan.depth_parts * plan.column_parts * self->cache_bytes / 2;
    plan.is_skinny = is_heavy && batch <= SKINNY_BATCH;
    /* Fetching ahead costs a tenth, where the weights would have stayed in the cache anyway. */
    const bool stays =
        op->constant_weights && op_bytes(op, SLOT_WEIGHTS) <= plan.column_parts * self->cache_bytes;
    plan.streams = is_heavy && !plan.is_skinny && !stays;
    plan.depth_block = plan.is_skinny ? MAX(STREAMED_ROWS, 8192 / plan.stride) : plan.inputs;
    const size_t rows = MIN(batch, MOST_ROWS + TILE_ROWS);
    const bool widens = op_is_narrow(op, SLOT_INPUT);
    if (widens)
        plan.depth_block = MIN(plan.depth_block, WIDENED_INPUTS);
    plan.rows = offsets_spaced(self, rows, widens ? WIDENED_INPUTS + LINE : plan.inputs);
    plan.widened = job_reserve_own(self, widens ? rows * plan.rows.step : 0);
    plan.result = accumulator_reserve(self, plan.depth_parts == 1 ? rows * plan.outputs : 0);
    plan.depths = offsets_spaced(self, plan.depth_block, 1);
    self->kernel = plan.is_skinny              ? "skinny product"
                   : product_allow_pairs(self) ? "product in pairs"
                                               : "product";
    job_keep_state(self, &plan, sizeof plan);
    job_add_phase(self, multiply_blocks, plan.depth_parts * plan.row_parts * plan.column_parts,
                  cycles);
    if (plan.depth_parts > 1) {
        const size_t total = batch * plan.outputs;
        job_reserve_shared(self, plan.depth_parts * total);
        job_add_phase(self, add_slices, DIVIDE_UP(total, LINE),
                      (double)(plan.depth_parts * total) / 2);
    }
}
