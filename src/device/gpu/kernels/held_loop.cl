/* The fast kernel of a time loop. It exists only specialised.
 *
 * A block takes SEQUENCES through all their iterations. In the first half of an iteration each thread computes
 * COLUMN_SHARE columns of the product, whose first HELD weights stay in its registers; any others come
 * through the caches. In the second half it has CELL_SHARE cells, whose state stays there too. */

#define TERM_PITCH (DIVIDE_UP(UNIT_COUNT, 4) * 4) /* padded with zeros */
#define TERM_FLOATS ((OP_RECURRENT ? 1 : GATE_COUNT) * TERM_PITCH)
#define COLUMN_COUNT (GATE_COUNT * UNIT_COUNT)
#define OWN_COLUMN(i) min(THREAD + (i) * THREADS, COLUMN_COUNT - 1)

typedef struct {
    float weights[COLUMN_SHARE][HELD + 1], biases[COLUMN_SHARE];
} held_columns;

FUNCTION void hold_columns(const op *self, held_columns *held)
{
    FOR(i, COLUMN_SHARE) {
        held->biases[i] = recurrent_bias(self, OWN_COLUMN(i));
        FOR(term, HELD)
            held->weights[i][term] = term >= UNIT_COUNT ? 0
                                     : OP_RECURRENT     ? streamed_weight(self, term, OWN_COLUMN(i))
                                                        : transposed_weight(self, term, OWN_COLUMN(i));
    }
}

/* One 16-byte read, which a warp shares, brings four terms. Two sums halve the chain of additions. */
FUNCTION void add_four_terms(float sums[SEQUENCES][2], IN_SHARED const float *terms, int column, const float *weights)
{
    FOR(sequence, SEQUENCES) {
        float factors[4];
        const int gate = OP_RECURRENT ? 0 : QUOTIENT(column, UNIT_COUNT);
        READ_FOUR(factors, terms + sequence * TERM_FLOATS + gate * TERM_PITCH);
        FOR(j, 4)
            sums[sequence][j % 2] += factors[j] * weights[j];
    }
}

FUNCTION void multiply_terms(const op *self, const held_columns *held, IN_SHARED const float *terms, IN_SHARED float *columns)
{
    float sums[COLUMN_SHARE][SEQUENCES][2] = {{{0}}};
    FOR(four, HELD / 4)
        FOR(i, COLUMN_SHARE)
            add_four_terms(sums[i], terms + 4 * four, OWN_COLUMN(i), held->weights[i] + 4 * four);
    _Pragma("unroll 2")
    for (int term = HELD; term < UNIT_COUNT; term += 4)
        FOR(i, COLUMN_SHARE) {
            float weights[4];
            FOR(j, 4)
                weights[j] = UNIT_COUNT % 4 == 0 || term + j < UNIT_COUNT ? streamed_weight(self, term + j, OWN_COLUMN(i)) : 0;
            add_four_terms(sums[i], terms + term, OWN_COLUMN(i), weights);
        }
    FOR(i, COLUMN_SHARE)
        FOR(sequence, SEQUENCES)
            if (THREAD + i * THREADS < COLUMN_COUNT)
                columns[sequence * COLUMN_COUNT + OWN_COLUMN(i)] = sums[i][sequence][0] + sums[i][sequence][1] + held->biases[i];
}

typedef struct {
    cell own; /* of no steps, if the thread has none */
    int sequence;
    cell_state state;
    cell_terms next[2]; /* for the even iterations and the odd ones */
} held_cell;

FUNCTION held_cell hold_cell(const op *self, int number, IN_SHARED float *terms)
{
    const int sequence = QUOTIENT(number, UNIT_COUNT), sample = BLOCK_X * SEQUENCES + sequence;
    const bool exists = sequence < SEQUENCES && sample < self->args->batch;
    const cell own = {sample, exists ? steps_of(self, sample) : 0, number - sequence * UNIT_COUNT};
    const held_cell result = {own, sequence, first_state(self, own), {fetch_cell(self, own, ITERATION(0)), fetch_cell(self, own, ITERATION(1))}};
    if (exists && HAS(SLOT_STATE))
        terms[sequence * TERM_FLOATS + own.unit] = result.state.hidden;
    return result;
}

/* What an iteration reads is asked for two iterations ahead, straight into the registers that have just been used.
 * Moving it from one to another would wait for it. */
FUNCTION void iterate_cell(const op *self, held_cell *held, int taken, int parity, IN_SHARED const float *columns, IN_SHARED float *terms)
{
    float products[4] = {0};
    FOR(gate, GATE_COUNT)
        products[gate] = columns[held->sequence * COLUMN_COUNT + gate * UNIT_COUNT + held->own.unit];
    run_iteration(self, held->own, ITERATION(taken), held->next[parity], products, &held->state);
    FOR(gate, TERM_FLOATS / TERM_PITCH)
        terms[held->sequence * TERM_FLOATS + gate * TERM_PITCH + held->own.unit] = products[gate];
    held->next[parity] = fetch_cell(self, held->own, ITERATION(taken + 2));
}

KERNEL(THREADS) held_time_loop(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float terms[SEQUENCES * TERM_FLOATS];
    SHARED float columns[SEQUENCES * COLUMN_COUNT];
    for (int i = THREAD; i < SEQUENCES * TERM_FLOATS; i += THREADS)
        terms[i] = 0;
    BARRIER();
    held_columns held;
    held_cell cells[CELL_SHARE];
    hold_columns(self, &held);
    FOR(i, CELL_SHARE)
        cells[i] = hold_cell(self, THREAD + i * THREADS, terms);
    KEEP_LOOP
    for (int taken = 0; taken < args->in.width; taken += 2)
        FOR(parity, 2) {
            BARRIER();
            multiply_terms(self, &held, terms, columns);
            BARRIER();
            FOR(i, CELL_SHARE)
                if (cells[i].own.steps > 0 && taken + parity < args->in.width)
                    iterate_cell(self, &cells[i], taken + parity, parity, columns, terms);
        }
    FOR(i, CELL_SHARE)
        if (cells[i].own.steps > 0)
            keep_state(self, cells[i].own, cells[i].state);
}
