/* The time loop of an LSTM or a GRU, backward. The gates' gradients of some steps wait in cache,
 * and then go into the weights' gradient in one product. Each share of the batch has its own sum.
 */
#include "device/cpu/kernels/recurrent.h"

/* The depth of that product: enough to repay loading and storing its sums. */
enum { WAITING_ROWS = 96 };

typedef struct {
    recurrence shapes;
    size_t waiting;                  /* rows: whole iterations of a group */
    size_t transposed, partial;      /* in the shared workspace */
    size_t hidden, memory;           /* in a thread's own: the gradients of the state */
    size_t slopes, earlier, widened; /* the waiting rows, and the hidden states that they follow */
    offsets slope_rows, earlier_rows, consecutive;
} backward;

/* One sequence at one step. */
typedef struct {
    const float *gradient, *kept;
    const float *kept_before; /* NULL at the first step */
    const float *earlier;     /* the hidden state before it */
    float *hidden, *memory;
    float *slopes; /* of the hidden state's part of each gate */
    array output;  /* and of the inputs' part */
} cell;

INLINE void store_gate_gradients(const cell *self, size_t at, size_t n, vec of_input, vec of_hidden)
{
    array_store(self->output, at, of_input, n);
    vec_store_n(self->slopes + at, of_hidden, n);
}

static void lstm_backward(const cell *self, size_t units)
{
    FOR_VECTORS(i, n, units, {
        const vec in = vec_load_n(self->kept + i, n),
                  forget = vec_load_n(self->kept + units + i, n);
        const vec candidate = vec_load_n(self->kept + 2 * units + i, n);
        const vec out = vec_load_n(self->kept + 3 * units + i, n);
        const vec shown = vec_tanh(vec_load_n(self->kept + 4 * units + i, n));
        const vec before =
            self->kept_before ? vec_load_n(self->kept_before + 4 * units + i, n) : vec_zero();
        const vec hidden = vec_load(self->hidden + i) + vec_load_n(self->gradient + i, n);
        const vec memory = vec_fma(hidden * out, 1 - shown * shown, vec_load(self->memory + i));
        const vec slopes[] = {
            memory * candidate * (in - in * in), memory * before * (forget - forget * forget),
            memory * in * (1 - candidate * candidate), hidden * shown * (out - out * out)};
        UNROLL
        for (size_t gate = 0; gate < COUNT_OF(slopes); gate++)
            store_gate_gradients(self, gate * units + i, n, slopes[gate], slopes[gate]);
        vec_store(self->memory + i, memory * forget);
        vec_store(self->hidden + i, vec_zero());
    });
}

static void gru_backward(const cell *self, size_t units)
{
    FOR_VECTORS(i, n, units, {
        const vec reset = vec_load_n(self->kept + i, n);
        const vec update = vec_load_n(self->kept + units + i, n);
        const vec candidate = vec_load_n(self->kept + 2 * units + i, n);
        const vec recurrent = vec_load_n(self->kept + 3 * units + i, n);
        const vec hidden = vec_load(self->hidden + i) + vec_load_n(self->gradient + i, n);
        const vec of_candidate = hidden * (1 - update) * (1 - candidate * candidate);
        const vec of_update =
            hidden * (vec_load_n(self->earlier + i, n) - candidate) * (update - update * update);
        const vec of_reset = of_candidate * recurrent * (reset - reset * reset);
        store_gate_gradients(self, i, n, of_reset, of_reset);
        store_gate_gradients(self, units + i, n, of_update, of_update);
        store_gate_gradients(self, 2 * units + i, n, of_candidate, of_candidate * reset);
        vec_store(self->hidden + i, hidden * update);
    });
}

/* Fills the waiting rows from `row` on. A sequence that has no such iteration gives zeros. */
static void run_iteration(const job *self, const sequence_group *group, size_t iteration,
                          size_t row, float *own)
{
    const op *op = self->op;
    const backward *places = self->state;
    const recurrence *plan = &places->shapes;
    const size_t units = plan->units, columns = plan->columns;
    const float *gates = floats_of(op, SLOT_GATES);
    for (size_t member = 0; member < group->count; member++, row++) {
        float *slopes = own + places->slopes + row * plan->stride;
        float *earlier = own + places->earlier + row * plan->unit_stride;
        const bool is_there = iteration < group->lengths[member],
                   follows = is_there && iteration > 0;
        const size_t before = follows ? step_at(op, group, member, iteration - 1) : 0;
        const array state = array_at(op, SLOT_OTHER, before * units);
        FOR_VECTORS(i, n, units, {
            vec_store_n(earlier + i, follows ? array_load(state, i, n) : vec_zero(), n);
        });
        if (!is_there) {
            clear_block(slopes, 0, 1, columns);
            continue;
        }
        const size_t step = step_at(op, group, member, iteration);
        const cell current = {
            as_floats(array_at(op, SLOT_GRADIENT, step * units), units, own + places->widened),
            gates + step * (columns + units),
            follows ? gates + before * (columns + units) : NULL,
            earlier,
            own + places->hidden + member * plan->unit_stride,
            own + places->memory + member * plan->unit_stride,
            slopes,
            array_at(op, SLOT_OUTPUT, step * columns)};
        (op->recurrent.cell == CELL_LSTM ? lstm_backward : gru_backward)(&current, units);
    }
}

static void add_waiting(const job *self, float *sums, size_t rows, const float *own)
{
    const backward *places = self->state;
    const recurrence *plan = &places->shapes;
    if (op_has(self->op, SLOT_WEIGHT_GRADIENT))
        multiply(self, &(product){.m = plan->units + 1,
                                  .n = plan->columns,
                                  .k = rows,
                                  .a = own + places->earlier,
                                  .rows = places->consecutive,
                                  .depths = places->earlier_rows,
                                  .b = own + places->slopes,
                                  .b_stride = plan->stride,
                                  .c = sums,
                                  .c_stride = plan->stride,
                                  .accumulates = true,
                                  .scale = 1});
}

static void run_group(const job *self, const sequence_group *group, float *sums, workspace space)
{
    const op *op = self->op;
    const backward *places = self->state;
    const recurrence *plan = &places->shapes;
    clear_block(space.own + places->hidden, 0, 1, group->count * plan->unit_stride);
    clear_block(space.own + places->memory, 0, 1, group->count * plan->unit_stride);
    product task = {.m = group->count,
                    .n = ROUND_UP(plan->units, LANES),
                    .k = plan->columns,
                    .rows = places->slope_rows,
                    .depths = places->consecutive,
                    .b = space.shared + places->transposed,
                    .b_stride = parameter_stride((int)plan->units),
                    .c = space.own + places->hidden,
                    .c_stride = plan->unit_stride,
                    .accumulates = true,
                    .scale = 1};
    for (size_t iteration = group->longest, row = 0; iteration-- > 0;) {
        run_iteration(self, group, iteration, row, space.own);
        task.a = space.own + places->slopes + row * plan->stride;
        task.next[0] =
            iteration_region(op, group, SLOT_GATES, plan->columns + plan->units, iteration - 2);
        task.next[1] = iteration_region(op, group, SLOT_OUTPUT, plan->columns, iteration - 1);
        task.next[2] = iteration_region(op, group, SLOT_OTHER, plan->units, iteration - 2);
        if (iteration > 0)
            multiply(self, &task);
        row += group->count;
        if (iteration == 0 || row + group->count > places->waiting) {
            add_waiting(self, sums, row, space.own);
            row = 0;
        }
    }
    clear_tails(op, group, SLOT_OUTPUT, plan->columns);
}

static void run_shares(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const backward *places = self->state;
    const recurrence *plan = &places->shapes;
    const size_t size = op_elements(op, SLOT_WEIGHT_GRADIENT);
    for (size_t row = 0; row < places->waiting; row++) {
        space.own[places->earlier + row * plan->unit_stride + plan->units] = 1; /* for the bias */
        clear_block(space.own + places->slopes + row * plan->stride + plan->columns, 0, 1,
                    plan->stride - plan->columns);
    }
    for (size_t share = first; share < end; share++) {
        float *sums = space.shared + places->partial + share * size;
        clear_block(sums, 0, 1, size);
        for (sequence_group group = first_group(op, plan, share); group.count > 0;
             group = group_at(op, plan, share, group.first + group.count))
            run_group(self, &group, sums, space);
    }
}

/* An item is a cache line of the weights' columns. */
static void transpose_weights(const job *self, size_t first, size_t end, workspace space)
{
    const backward *places = self->state;
    const recurrence *plan = &places->shapes;
    const size_t stride = parameter_stride((int)plan->units), column = first * LINE;
    transpose_block(space.shared + places->transposed + column * stride, stride,
                    array_at(self->op, SLOT_WEIGHTS, column), plan->stride, plan->units,
                    MIN(end * LINE, plan->columns) - column, true);
}

static void add_shares(const job *self, size_t first, size_t end, workspace space)
{
    const backward *places = self->state;
    const size_t stride = places->shapes.stride;
    add_partial_sums(floats_of(self->op, SLOT_WEIGHT_GRADIENT) + first * stride,
                     space.shared + places->partial + first * stride,
                     op_elements(self->op, SLOT_WEIGHT_GRADIENT), places->shapes.shares,
                     (end - first) * stride);
}

void prepare_recurrent_backward(job *self)
{
    const op *op = self->op;
    backward places = {.shapes = recurrence_of(self)};
    const recurrence *plan = &places.shapes;
    const size_t partial_floats = plan->shares * op_elements(op, SLOT_WEIGHT_GRADIENT);
    places.waiting = MIN(DIVIDE_UP(WAITING_ROWS, plan->group), plan->padded_steps) * plan->group;
    places.transposed =
        job_reserve_shared(self, plan->columns * parameter_stride((int)plan->units));
    places.partial = job_reserve_shared(self, partial_floats);
    places.hidden = job_reserve_own(self, plan->group * plan->unit_stride);
    places.memory = job_reserve_own(self, plan->group * plan->unit_stride);
    places.slopes = job_reserve_own(self, places.waiting * plan->stride);
    places.earlier = job_reserve_own(self, places.waiting * plan->unit_stride);
    places.widened = job_reserve_own(self, plan->units);
    places.slope_rows = offsets_spaced(self, plan->group, plan->stride);
    places.earlier_rows = offsets_spaced(self, places.waiting, plan->unit_stride);
    places.consecutive = offsets_spaced(self, plan->columns, 1);
    self->kernel = "time loop";
    job_keep_state(self, &places, sizeof places);
    job_add_phase(self, transpose_weights, DIVIDE_UP(plan->columns, LINE),
                  (double)op_elements(op, SLOT_WEIGHTS) / 2);
    job_add_phase(self, run_shares, plan->shares, plan->cycles);
    if (partial_floats > 0)
        job_add_phase(self, add_shares, plan->units + 1, (double)partial_floats / 2);
}
