/* The plain kernels of a time loop. */

#if OP_RECURRENT_BACKWARD
KERNEL(BLOCK) transpose_weights(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    TRANSPOSED_WEIGHTS[i] = transposed_weight(self, i / COLUMNS, i % COLUMNS);
}
#endif

/* A team for each sequence, which keeps all it has in the scratch, so that it may have any size: the
 * two parts of the state, the product's terms, and its columns. */
KERNEL(TEAM) time_loop(OPERANDS)
{
    BIND_OPERANDS;
    GLOBAL float *const states = TRANSPOSED_WEIGHTS + (OP_RECURRENT ? 0 : UNITS * COLUMNS) +
                                 (uint64_t)BLOCK_X * 2 * (UNITS + COLUMNS);
    GLOBAL float *const terms = states + 2 * UNITS, *const columns = terms + COLUMNS;
    cell own = {BLOCK_X, steps_of(self, BLOCK_X), 0};
    for (own.unit = THREAD; own.unit < UNITS; own.unit += TEAM) {
        const cell_state state = first_state(self, own);
        states[own.unit] = state.hidden;
        states[UNITS + own.unit] = state.memory;
        for (int gate = 0; gate < TERM_GATES; gate++)
            terms[gate * UNITS + own.unit] = state.hidden;
    }
    for (int taken = 0; taken < args->in.width; taken++) {
        GLOBAL_BARRIER();
        for (int column = THREAD; column < COLUMNS; column += TEAM) {
            GLOBAL const float *factors = terms + (OP_RECURRENT ? 0 : column / UNITS * UNITS);
            float sum = recurrent_bias(self, column);
            for (int term = 0; term < UNITS; term++)
                sum += factors[term] * streamed_weight(self, term, column);
            columns[column] = sum;
        }
        GLOBAL_BARRIER();
        for (own.unit = THREAD; own.unit < UNITS; own.unit += TEAM) {
            cell_state state = {states[own.unit], states[UNITS + own.unit]};
            float products[4] = {0};
            EACH_GATE(gate)
                products[gate] = columns[gate * UNITS + own.unit];
            run_iteration(self, own, ITERATION(taken), fetch_cell(self, own, ITERATION(taken)), products, &state);
            EACH_GATE(gate)
                terms[gate * UNITS + own.unit] = products[gate];
            states[own.unit] = state.hidden;
            states[UNITS + own.unit] = state.memory;
            if (taken == args->in.width - 1)
                keep_state(self, own, state);
        }
    }
}
