/* A linear layer on one sample. Each weight is used once, so the time goes into reading it, and the
 * way to save is not to: a row whose input is zero, as most are after a rectifier or in a bitmap,
 * adds nothing to the output and gets no gradient. */
#include "device/cpu/kernels/kernels.h"

enum { GROUP = 4, BLOCK = 1024 };

typedef struct {
    size_t inputs, outputs, stride;
    size_t width; /* the outputs, in whole vectors */
    size_t parts;
} single;

/* Some rows of the weights, and their inputs. */
typedef struct {
    size_t first, count;
    const float *inputs;
} block;

/* `scratch` is for inputs that have to be widened. */
static block block_at(const job *self, size_t first, size_t end, float scratch[BLOCK])
{
    const size_t count = end - first;
    return (block){first, count, as_floats(array_at(self->op, SLOT_INPUT, first), count, scratch)};
}

/* Lists the places of the inputs that are not zero, without a branch that could be mispredicted. */
static size_t list_nonzero(uint32_t *places, block rows)
{
    size_t count = 0;
    FOR_VECTORS(i, n, rows.count, {
        const vec_mask zeros = ivec_equal((ivec)vec_abs(vec_load_n(rows.inputs + i, n)), (ivec){0});
        count += ivec_store_where(places + count, ivec_lanes() + (uint32_t)i, ~zeros);
    });
    return count;
}

INLINE void add_rows(float *sums, const single *plan, array weights, const float *inputs,
                     const uint32_t *places, size_t count)
{
    array rows[GROUP];
    vec factors[GROUP];
    UNROLL
    for (size_t i = 0; i < count; i++) {
        rows[i] = array_from(weights, places[i] * plan->stride);
        factors[i] = vec_splat(inputs[places[i]]);
    }
    for (size_t j = 0, width = plan->width; j < width; j += LANES) {
        vec sum = factors[0] * array_load(rows[0], j, LANES);
        UNROLL
        for (size_t i = 1; i < count; i++)
            sum = vec_fma(factors[i], array_load(rows[i], j, LANES), sum);
        vec_store(sums + j, vec_load(sums + j) + sum);
    }
}

static void add_block(const job *self, float *sums, block rows)
{
    const single *plan = self->state;
    uint32_t places[BLOCK + LANES];
    const size_t count = list_nonzero(places, rows);
    array weights = array_at(self->op, SLOT_WEIGHTS, rows.first * plan->stride);
    BY_TYPE(weights, {
        size_t i = 0;
        for (; i + GROUP <= count; i += GROUP)
            add_rows(sums, plan, weights, rows.inputs, places + i, GROUP);
        for (; i < count; i++)
            add_rows(sums, plan, weights, rows.inputs, places + i, 1);
    });
}

static void add_slices(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const single *plan = self->state;
    float scratch[BLOCK];
    for (size_t part = first; part < end; part++) {
        float *sums = space.shared + part * plan->stride;
        copy_block(sums, 0, array_at(op, SLOT_WEIGHTS, plan->inputs * plan->stride), 0, 1,
                   op->has_bias && part == 0 ? plan->width : 0, plan->width);
        const size_t stop = cut_at(plan->inputs, LINE, plan->parts, part + 1);
        for (size_t row = cut_at(plan->inputs, LINE, plan->parts, part); row < stop; row += BLOCK)
            add_block(self, sums, block_at(self, row, MIN(row + BLOCK, stop), scratch));
    }
}

static void finish_output(const job *self, size_t first, size_t end, workspace space)
{
    (void)first;
    (void)end;
    const single *plan = self->state;
    if (plan->parts > 1)
        add_partial_sums(space.shared, space.shared, plan->stride, plan->parts, plan->width);
    epilogue_apply(self->op, array_of_floats(space.shared), 0, plan->outputs);
}

INLINE vec multiply_row(array row, const float *gradient, size_t width)
{
    vec even = vec_zero(), odd = vec_zero();
    size_t j = 0;
    for (; j + LANES < width; j += (size_t)2 * LANES) {
        even = vec_fma(array_load(row, j, LANES), vec_load(gradient + j), even);
        odd = vec_fma(array_load(row, j + LANES, LANES), vec_load(gradient + j + LANES), odd);
    }
    if (j < width)
        even = vec_fma(array_load(row, j, LANES), vec_load(gradient + j), even);
    return even + odd;
}

/* LANES dot products at once, so that one transposition does all their horizontal sums. */
static void input_gradient(const job *self, const float *gradient, block rows)
{
    const single *plan = self->state;
    float scratch[BLOCK];
    const accumulator result = accumulator_run(self->op, rows.first, scratch);
    array weights = array_at(self->op, SLOT_WEIGHTS, rows.first * plan->stride);
    for (size_t row = 0; row < rows.count; row += LANES) {
        vec sums[LANES];
        BY_TYPE(weights, {
            for (size_t i = 0; i < LANES; i++)
                sums[i] =
                    multiply_row(array_from(weights, MIN(row + i, rows.count - 1) * plan->stride),
                                 gradient, plan->width);
        });
        vec_transpose(sums);
        UNROLL
        for (size_t i = 1; i < LANES; i++)
            sums[0] += sums[i];
        vec_store_n(result.values + row, sums[0], rows.count - row);
    }
    accumulator_finish(self->op, result, 1, rows.count);
}

INLINE void add_multiple(float *row, const float *gradient, float factor, size_t width)
{
    for (size_t j = 0; j < width; j += LANES)
        vec_store(row + j, vec_fma(vec_splat(factor), vec_load(gradient + j), vec_load(row + j)));
}

static void sgd_update(const job *self, const float *gradient, block rows)
{
    const op *op = self->op;
    const single plan = *(const single *)self->state;
    const float rate = -learning_rate_of(op);
    float *weights = floats_of(op, op_master_slot(op)) + rows.first * plan.stride;
    uint32_t places[BLOCK + LANES];
    const size_t count = list_nonzero(places, rows);
    for (size_t i = 0; i < count; i++)
        add_multiple(weights + places[i] * plan.stride, gradient, rate * rows.inputs[places[i]],
                     plan.width);
    for (size_t i = 0; op_has(op, SLOT_MASTER) && i < count; i++)
        round_weights(op, (rows.first + places[i]) * plan.stride, plan.width);
}

/* Any other optimiser moves every weight, and a stored gradient has every row. */
static void weight_gradient(const job *self, const float *gradient, block rows)
{
    const op *op = self->op;
    const single *plan = self->state;
    if (update_is_plain(op)) {
        sgd_update(self, gradient, rows);
        return;
    }
    for (size_t i = 0, at = rows.first * plan->stride; i < rows.count; i++, at += plan->stride) {
        if (op->updates) {
            update_weights(op, at, gradient, plan->width, rows.inputs[i]);
            continue;
        }
        float *to = floats_of(op, SLOT_WEIGHT_GRADIENT) + at;
        for (size_t j = 0; j < plan->stride; j += LANES)
            vec_store(to + j, rows.inputs[i] * vec_load(gradient + j));
    }
}

static void sweep(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const single *plan = self->state;
    const bool to_input = op_has(op, SLOT_OUTPUT);
    const bool to_weights = op_learns(op);
    const size_t stop = MIN(end * LINE, plan->inputs);
    /* Rows that the input gradient has read are updated while they are still in cache. */
    const size_t height = to_input ? MAX(LINE, 4096 / plan->stride / LINE * LINE) : BLOCK;
    float scratch[BLOCK];
    copy_block(space.own, 0, array_at(op, SLOT_GRADIENT, 0), 0, 1, plan->outputs, plan->stride);
    for (size_t row = first * LINE; row < stop; row += height) {
        const block rows = block_at(self, row, MIN(row + height, stop), scratch);
        if (to_input)
            input_gradient(self, space.own, rows);
        if (to_weights)
            weight_gradient(self, space.own, rows);
    }
    if (to_weights && op->has_bias && end * LINE > plan->inputs)
        weight_gradient(self, space.own, (block){plan->inputs, 1, (const float[]){1}});
}

void prepare_linear_single(job *self)
{
    const op *op = self->op;
    single plan = {.inputs = op_weight_rows(op),
                   .outputs = (size_t)op->output.channels,
                   .stride = parameter_stride(op->output.channels),
                   .width = ROUND_UP((size_t)op->output.channels, LANES)};
    /* Both passes cut the rows alike, so that each slice stays with its core. */
    const double cycles = (double)(plan.inputs * plan.width) / 8;
    plan.parts = MIN((size_t)job_threads(self, cycles), DIVIDE_UP(plan.inputs, LINE));
    job_keep_state(self, &plan, sizeof plan);
    self->kernel = op->updates ? "sparse rows + update" : "sparse rows";
    if (op->kind == OP_LINEAR) {
        job_reserve_shared(self, plan.parts * plan.stride);
        job_add_phase(self, add_slices, plan.parts, cycles);
        job_add_phase(self, finish_output, 1, 0);
    } else {
        job_reserve_own(self, plan.stride);
        job_add_phase(self, sweep, DIVIDE_UP(plan.inputs + op->has_bias, LINE), cycles);
    }
}
