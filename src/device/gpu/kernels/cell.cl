/* One unit of an LSTM or a GRU at one iteration, and the product that joins the iterations.
 *
 * That product has a column for each gate of each unit, and a term for each unit. Forward it is the
 * hidden state's part of the gates. Backward it is each gate's part of the hidden state's gradient,
 * for which each gate's square of the weights is transposed.
 *
 * Backward, the scratch has what the weights' gradient is the product of: each step's hidden state
 * before it, and after all those the gradients of its part of the gates. The transposed weights follow. */

#define UNITS (self->args->out.channels)
#define COLUMNS (self->args->in.channels)
#define GATES (self->args->gates)
#define IS_LSTM (GATES == 4)
#define EACH_GATE(gate) UNROLL for (int gate = 0; gate < 4; gate++) if (gate < GATES)

#define ALL_STEPS ((uint64_t)self->args->batch * self->args->in.width)
#define FACTOR_FLOATS(width) (HAS(SLOT_WEIGHT_GRADIENT) ? DIVIDE_UP(ALL_STEPS * (width), 64) * 64 : 0)
#define RECURRENT_SLOPES (self->scratch + FACTOR_FLOATS(UNITS))
#define TRANSPOSED_WEIGHTS (RECURRENT_SLOPES + FACTOR_FLOATS(COLUMNS))

FUNCTION float transposed_weight(const op *self, int term, int column)
{
    const int gate = QUOTIENT(column, UNITS);
    return LOAD(self->matrix, (column - gate * UNITS) * self->args->input_stride + gate * UNITS + term);
}

/* Neighbouring columns are neighbours in memory. */
FUNCTION float streamed_weight(const op *self, int term, int column)
{
    return OP_RECURRENT ? LOAD(self->matrix, term * self->args->input_stride + column)
                        : TRANSPOSED_WEIGHTS[term * COLUMNS + column];
}

FUNCTION float recurrent_bias(const op *self, int column)
{
    return OP_RECURRENT ? streamed_weight(self, UNITS, column) : 0;
}

/* The iterations beyond a sequence's `steps` visit the rest of its room, to write the zeros there. */
typedef struct {
    int sample, steps, unit;
} cell;

FUNCTION int step_at(const op *self, cell own, int iteration)
{
    return own.sample * self->args->in.width + (self->args->reverse && iteration < own.steps ? own.steps - 1 - iteration : iteration);
}

/* Backward it holds their gradients, but for the part that comes through the product. */
typedef struct {
    float hidden, memory;
} cell_state;

/* A register each, since packing two into one would wait for their loads. */
#if IS_NARROW
typedef uint32_t unwidened;
#else
typedef float unwidened;
#endif

/* What an iteration reads of a cell, as it comes from memory, so that the loads may stay in flight. */
typedef struct {
    unwidened given[4]; /* the inputs' part of each gate; backward, the hidden state's gradient */
    float kept[5], earlier_memory, earlier_wide;
    unwidened earlier_narrow; /* the hidden state, in OTHER's type */
} cell_terms;

FUNCTION cell_terms fetch_cell(const op *self, cell own, int iteration)
{
    cell_terms terms = {{0}, {0}, 0, 0, 0};
    if (iteration < 0 || iteration >= own.steps)
        return terms;
    const int step = step_at(self, own, iteration), before = step + (self->args->reverse ? 1 : -1);
    if (OP_RECURRENT) {
        EACH_GATE(gate)
            terms.given[gate] = self->input[step * COLUMNS + own.unit + gate * UNITS];
        return terms;
    }
    terms.given[0] = self->gradient[step * UNITS + own.unit];
    UNROLL
    for (int gate = 0; gate < 5; gate++)
        if (gate <= GATES)
            terms.kept[gate] = self->gates[step * (COLUMNS + UNITS) + own.unit + gate * UNITS];
    if (iteration > 0 && IS_LSTM)
        terms.earlier_memory = self->gates[before * (COLUMNS + UNITS) + own.unit + COLUMNS];
    if (iteration > 0 && IS_WIDE(SLOT_OTHER))
        terms.earlier_wide = ((GLOBAL const float *)self->other)[before * UNITS + own.unit];
    else if (iteration > 0)
        terms.earlier_narrow = self->other[before * UNITS + own.unit];
    return terms;
}

FUNCTION cell_state first_state(const op *self, cell own)
{
    const bool goes_on = HAS(SLOT_STATE) && own.steps > 0;
    const cell_state state = {goes_on ? self->memory[own.unit] : 0, goes_on ? self->memory[UNITS + own.unit] : 0};
    return state;
}

FUNCTION void keep_state(const op *self, cell own, cell_state state)
{
    if (HAS(SLOT_STATE)) {
        self->memory[own.unit] = state.hidden;
        self->memory[UNITS + own.unit] = state.memory;
    }
}

/* An exact reciprocal has a branch, which would make the gates wait for each other. */
FUNCTION float gate_of(float x)
{
#if defined(HAS_PTX) && defined(FIXED_WORDS)
    return __fdividef(1, 1 + exp(-x));
#else
    return logistic(x);
#endif
}

/* `products` are the unit's four columns. */
FUNCTION void cell_forward(const op *self, cell own, int iteration, cell_terms terms, const float *products, cell_state *state)
{
    float kept[5] = {0}, hidden = 0;
    if (iteration < own.steps) {
        kept[0] = gate_of(WIDEN(terms.given[0]) + products[0]);
        kept[1] = gate_of(WIDEN(terms.given[1]) + products[1]);
        kept[2] = tanh(WIDEN(terms.given[2]) + (IS_LSTM ? products[2] : kept[0] * products[2]));
        kept[3] = IS_LSTM ? gate_of(WIDEN(terms.given[3]) + products[3]) : products[2];
        if (IS_LSTM)
            kept[4] = state->memory = kept[1] * state->memory + kept[0] * kept[2];
        hidden = IS_LSTM ? kept[3] * tanh(kept[4]) : (1 - kept[1]) * kept[2] + kept[1] * state->hidden;
        state->hidden = hidden;
    }
    const int step = step_at(self, own, iteration);
    UNROLL
    for (int gate = 0; gate < 5; gate++)
        if (HAS(SLOT_GATES) && gate <= GATES)
            self->gates[step * (COLUMNS + UNITS) + own.unit + gate * UNITS] = kept[gate];
    store_output(self, step * UNITS + own.unit, hidden);
}

/* `products` are those of the iteration after, and become the unit's terms in the next product. Beyond the
 * sequence everything is zero by itself. */
FUNCTION void cell_backward(const op *self, cell own, int iteration, cell_terms terms, float *products, cell_state *state)
{
    const float *kept = terms.kept;
    const float earlier = IS_WIDE(SLOT_OTHER) ? terms.earlier_wide : WIDEN(terms.earlier_narrow);
    float hidden = state->hidden + WIDEN(terms.given[0]), slopes[4] = {0};
    EACH_GATE(gate)
        hidden += products[gate];
    if (IS_LSTM) {
        const float shown = tanh(kept[4]), memory = state->memory + hidden * kept[3] * (1 - shown * shown);
        slopes[0] = memory * kept[2] * kept[0] * (1 - kept[0]);
        slopes[1] = memory * terms.earlier_memory * kept[1] * (1 - kept[1]);
        slopes[2] = memory * kept[0] * (1 - kept[2] * kept[2]);
        slopes[3] = hidden * shown * kept[3] * (1 - kept[3]);
        state->memory = memory * kept[1];
    } else {
        slopes[2] = hidden * (1 - kept[1]) * (1 - kept[2] * kept[2]);
        slopes[1] = hidden * (earlier - kept[2]) * kept[1] * (1 - kept[1]);
        slopes[0] = slopes[2] * kept[3] * kept[0] * (1 - kept[0]);
        state->hidden = hidden * kept[1];
    }
    const int step = step_at(self, own, iteration);
    EACH_GATE(gate) {
        products[gate] = !IS_LSTM && gate == 2 ? slopes[gate] * kept[0] : slopes[gate];
        store_output(self, step * COLUMNS + own.unit + gate * UNITS, slopes[gate]);
        if (HAS(SLOT_WEIGHT_GRADIENT))
            RECURRENT_SLOPES[step * COLUMNS + own.unit + gate * UNITS] = products[gate];
    }
    if (HAS(SLOT_WEIGHT_GRADIENT))
        self->scratch[step * UNITS + own.unit] = earlier;
}

/* The iteration that is taken after `taken` others. */
#define ITERATION(taken) (OP_RECURRENT ? (taken) : self->args->in.width - 1 - (taken))

/* The product's terms: the hidden state, or backward the gradients of its part of each gate. */
#define TERM_GATES (OP_RECURRENT ? 1 : GATES)

/* Takes a cell through an iteration, after which `products` begin with its TERM_GATES terms. */
FUNCTION void run_iteration(const op *self, cell own, int iteration, cell_terms terms, float *products, cell_state *state)
{
    if (OP_RECURRENT) {
        cell_forward(self, own, iteration, terms, products, state);
        products[0] = state->hidden;
    } else {
        cell_backward(self, own, iteration, terms, products, state);
    }
}
