/* Applies a batch norm, forward and backward, with a thread for each pack. */

#if OP_NORM
KERNEL(BLOCK) norm_forward(OPERANDS)
{
    BIND_OPERANDS;
    update_running_statistics(self, norm_own(self), BLOCK);
    if (GLOBAL_INDEX >= args->count)
        return;
    const int index = GLOBAL_INDEX * VECTOR;
    const place at = place_of(args->pooled ? halved(args->in) : args->in, index);
    const coefficient_pack norm = load_coefficients(norm_own(self), false, at.channel);
    maximum_pack best = no_maxima();
    UNROLL
    for (int tap = 0; tap < 4; tap++) {
        if (tap > 0 && !args->pooled)
            break;
        const int y = 2 * at.y + tap / 2, x = 2 * at.x + tap % 2;
        pack values = LOAD_PACK(self->input,
                                args->pooled ? index_of(args->in, at.sample, y, x, at.channel) : index);
        EACH(j)
            values.at[j] = normalized(norm.at[j], values.at[j]);
        keep_maxima(&best, tap, values);
    }
    finish_maxima(self, index, best);
}
#endif

#if OP_NORM_BACKWARD
#ifndef ROUNDS
#define ROUNDS 1
#endif

/* A thread takes the same channels of ROUNDS pixels, which share the cost of the coefficients. */
KERNEL(BLOCK) norm_backward(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const coefficient_pack norm =
        load_coefficients(norm_own(self), true, place_of(args->in, i * VECTOR).channel);
    pack values[ROUNDS];
    UNROLL
    for (int round = 0; round < ROUNDS; round++) {
        const int index = (i + round * args->count) * VECTOR;
        const pack input = LOAD_PACK(self->input, index);
        values[round] = unpooled(self, fetch_gradient(self, place_of(args->in, index), true));
        EACH(j)
            values[round].at[j] = norm_input_gradient(norm.at[j], values[round].at[j], input.at[j]);
    }
    UNROLL
    for (int round = 0; round < ROUNDS; round++)
        finish_pack(self, (i + round * args->count) * VECTOR, values[round]);
}
#endif
