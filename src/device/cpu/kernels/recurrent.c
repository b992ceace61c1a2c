/* The time loop of an LSTM or a GRU. A step is one product for a group's hidden states, and one
 * pass over their gates. */
#include "device/cpu/kernels/recurrent.h"

typedef struct {
    recurrence shapes;
    size_t hidden, memory, sums, widened; /* in a thread's own workspace */
    offsets rows, consecutive;
} forward;

/* One sequence at one step. */
typedef struct {
    const float *inputs; /* the two parts of each gate */
    float *sums;
    float *hidden, *memory;
    float *kept; /* or NULL */
} cell;

INLINE void keep(const cell *self, size_t units, size_t i, size_t n, const vec *values,
                 size_t count)
{
    if (!self->kept)
        return;
    UNROLL
    for (size_t gate = 0; gate < count; gate++)
        vec_store_n(self->kept + gate * units + i, values[gate], n);
}

INLINE vec gate_sum(const cell *self, size_t at, size_t n)
{
    return vec_load_n(self->inputs + at, n) + vec_load_n(self->sums + at, n);
}

/* Each function is a long chain. In loops of their own, more of those are under way at once. */
static void lstm_forward(const cell *self, size_t units)
{
    float *gates = self->sums;
    FOR_VECTORS(i, n, 2 * units,
                { vec_store_n(gates + i, vec_logistic(gate_sum(self, i, n)), n); });
    FOR_VECTORS(i, n, units, {
        const vec in = vec_load_n(gates + i, n), forget = vec_load_n(gates + units + i, n);
        const vec candidate = vec_tanh(gate_sum(self, 2 * units + i, n));
        const vec memory = vec_fma(forget, vec_load(self->memory + i), in * candidate);
        vec_store(self->memory + i, memory);
        if (self->kept) {
            vec_store_n(self->kept + i, in, n);
            vec_store_n(self->kept + units + i, forget, n);
            vec_store_n(self->kept + 2 * units + i, candidate, n);
            vec_store_n(self->kept + 4 * units + i, memory, n);
        }
    });
    FOR_VECTORS(i, n, units, {
        const vec out = vec_logistic(gate_sum(self, 3 * units + i, n));
        vec_store(self->hidden + i, out * vec_tanh(vec_load(self->memory + i)));
        if (self->kept)
            vec_store_n(self->kept + 3 * units + i, out, n);
    });
}

static void gru_forward(const cell *self, size_t units)
{
    FOR_VECTORS(i, n, units, {
        const vec reset = vec_logistic(gate_sum(self, i, n));
        const vec update = vec_logistic(gate_sum(self, units + i, n));
        const vec recurrent = vec_load_n(self->sums + 2 * units + i, n);
        const vec candidate =
            vec_tanh(vec_fma(reset, recurrent, vec_load_n(self->inputs + 2 * units + i, n)));
        vec_store(self->hidden + i,
                  vec_fma(update, vec_load(self->hidden + i) - candidate, candidate));
        keep(self, units, i, n, (const vec[]){reset, update, candidate, recurrent}, 4);
    });
}

/* A lone row has one chain of sums for each vector. Twice PANEL's, for the even and the odd
 * weights, hide the latency of both FMA units. */
INLINE void multiply_row_panel(const product *task, size_t column, size_t vectors)
{
    vec even[TILE_VECTORS], odd[TILE_VECTORS] = {0};
    const float *weights = task->b + column;
    const size_t stride = task->b_stride;
    UNROLL
    for (size_t v = 0; v < vectors; v++)
        even[v] = vec_load(task->bias + column + v * LANES);
    size_t k = 0;
    for (; k + 1 < task->k; k += 2, weights += 2 * stride) {
        UNROLL
        for (size_t v = 0; v < vectors; v++) {
            const float *pair = weights + v * LANES;
            even[v] = vec_fma(vec_splat(task->a[k]), vec_load(pair), even[v]);
            odd[v] = vec_fma(vec_splat(task->a[k + 1]), vec_load(pair + stride), odd[v]);
        }
    }
    UNROLL
    for (size_t v = 0; v < vectors; v++) {
        if (k < task->k)
            even[v] = vec_fma(vec_splat(task->a[k]), vec_load(weights + v * LANES), even[v]);
        vec_store(task->c + column + v * LANES, even[v] + odd[v]);
    }
}

/* A lone sequence uses each weight once a step, so loading them is all that counts. Every other
 * step takes the panels backwards, and so begins with those that the nearest cache still holds. */
static void multiply_row(const product *task, bool backwards)
{
    const size_t panels = task->n / PANEL;
    for (size_t i = 0; i < panels; i++)
        multiply_row_panel(task, (backwards ? panels - 1 - i : i) * PANEL, TILE_VECTORS);
    for (size_t column = panels * PANEL; column < task->n; column += LANES)
        multiply_row_panel(task, column, 1);
}

static void run_iteration(const job *self, const sequence_group *group, size_t iteration,
                          float *own)
{
    const op *op = self->op;
    const forward *places = self->state;
    const recurrence *plan = &places->shapes;
    const size_t units = plan->units, columns = plan->columns;
    float *gates = host_address(op, SLOT_GATES);
    for (size_t member = 0; member < group->count; member++) {
        if (iteration >= group->lengths[member])
            continue;
        const size_t step = step_at(op, group, member, iteration);
        const cell current = {
            as_floats(array_at(op, SLOT_INPUT, step * columns), columns, own + places->widened),
            own + places->sums + member * plan->stride,
            own + places->hidden + member * plan->unit_stride,
            own + places->memory + member * plan->unit_stride,
            gates ? gates + step * (columns + units) : NULL};
        (op->recurrent.cell == CELL_LSTM ? lstm_forward : gru_forward)(&current, units);
        const array to = array_at(op, SLOT_OUTPUT, step * units);
        FOR_VECTORS(i, n, units, { array_store(to, i, vec_load(current.hidden + i), n); });
    }
}

static void run_group(const job *self, const sequence_group *group, workspace space)
{
    const op *op = self->op;
    const forward *places = self->state;
    const recurrence *plan = &places->shapes;
    const size_t units = plan->units, stride = plan->unit_stride;
    float *hidden = space.own + places->hidden, *memory = space.own + places->memory;
    float *state = host_address(op, SLOT_STATE);
    clear_block(hidden, 0, 1, group->count * stride);
    clear_block(memory, 0, 1, group->count * stride);
    if (state) {
        memcpy(hidden, state, units * sizeof *state);
        memcpy(memory, state + units, units * sizeof *state);
    }
    const float *weights =
        op_is_narrow(op, SLOT_WEIGHTS) ? space.shared : floats_of(op, SLOT_WEIGHTS);
    product task = {.m = group->count,
                    .n = ROUND_UP(plan->columns, LANES),
                    .k = units,
                    .a = hidden,
                    .rows = places->rows,
                    .depths = places->consecutive,
                    .b = weights,
                    .b_stride = plan->stride,
                    .c = space.own + places->sums,
                    .c_stride = plan->stride,
                    .bias = weights + units * plan->stride};
    for (size_t iteration = 0; iteration < group->longest; iteration++) {
        if (group->count > 1) {
            task.next[0] = iteration_region(op, group, SLOT_INPUT, plan->columns, iteration);
            task.next[1] =
                iteration_region(op, group, SLOT_GATES, plan->columns + units, iteration);
            task.next[2] = iteration_region(op, group, SLOT_OUTPUT, units, iteration);
            multiply(self, &task);
        } else {
            multiply_row(&task, iteration % 2 != 0);
        }
        run_iteration(self, group, iteration, space.own);
    }
    clear_tails(op, group, SLOT_OUTPUT, units);
    clear_tails(op, group, SLOT_GATES, plan->columns + units);
    if (state) {
        memcpy(state, hidden, units * sizeof *state);
        memcpy(state + units, memory, units * sizeof *state);
    }
}

static void run_shares(const job *self, size_t first, size_t end, workspace space)
{
    const recurrence *plan = &((const forward *)self->state)->shapes;
    for (size_t share = first; share < end; share++)
        for (sequence_group group = first_group(self->op, plan, share); group.count > 0;
             group = group_at(self->op, plan, share, group.first + group.count))
            run_group(self, &group, space);
}

static void widen_weights(const job *self, size_t first, size_t end, workspace space)
{
    const size_t stride = ((const forward *)self->state)->shapes.stride;
    as_floats(array_at(self->op, SLOT_WEIGHTS, first * stride), (end - first) * stride,
              space.shared + first * stride);
}

void prepare_recurrent(job *self)
{
    forward places = {.shapes = recurrence_of(self)};
    const recurrence *plan = &places.shapes;
    places.hidden = job_reserve_own(self, plan->group * plan->unit_stride);
    places.memory = job_reserve_own(self, plan->group * plan->unit_stride);
    places.sums = job_reserve_own(self, plan->group * plan->stride);
    places.widened = job_reserve_own(self, plan->columns);
    places.rows = offsets_spaced(self, plan->group, plan->unit_stride);
    places.consecutive = offsets_spaced(self, plan->units, 1);
    self->kernel = "time loop";
    job_keep_state(self, &places, sizeof places);
    if (op_is_narrow(self->op, SLOT_WEIGHTS)) {
        const size_t floats = op_elements(self->op, SLOT_WEIGHTS);
        job_reserve_shared(self, floats);
        job_add_phase(self, widen_weights, plan->units + 1, (double)floats / 4);
    }
    job_add_phase(self, run_shares, plan->shares, plan->cycles);
}
