/* The ops that make a sequence's steps, add to them, and choose among them. */

#if OP_EMBEDDING || OP_EMBEDDING_BACKWARD
FUNCTION int token_at(const op *self, int step)
{
    const float given = ((GLOBAL const float *)self->input)[step];
    const int last = self->args->table_rows - 1;
    return given < 0 ? 0 : given < last ? (int)given : last;
}

FUNCTION int entry_of(const op *self, int token, int channel)
{
    const op_arguments *args = self->args;
    return args->by_columns ? channel * args->input_stride + token : token * args->stride + channel;
}
#endif

#if OP_EMBEDDING
KERNEL(BLOCK) embedding(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const int step = QUOTIENT(i * VECTOR, args->out.channels), token = token_at(self, step);
    const int channel = i * VECTOR - step * args->out.channels;
    pack values;
    if (args->by_columns) {
        EACH(j)
            values.at[j] = self->weights[entry_of(self, token, channel + j)];
    } else {
        values = load_floats(self->weights, entry_of(self, token, channel));
    }
    store_output_pack(self, i * VECTOR, values);
}
#endif

#if OP_EMBEDDING_BACKWARD
/* Bit b is set if the token is at step `first + b * TEAM`. */
FUNCTION uint32_t find_token(const op *self, int token, int first)
{
    uint32_t found = 0;
    for (int bit = 0; bit < 32 && first + bit * TEAM < self->args->count; bit++)
        found |= (uint32_t)(token_at(self, first + bit * TEAM) == token) << bit;
    return found;
}

/* Over the steps that the threads of this line have found. */
FUNCTION float sum_found(const op *self, IN_SHARED const uint32_t *found, int first, int channel)
{
    float sum = 0;
    for (int finder = LINE * SIDE; finder < (LINE + 1) * SIDE; finder++)
        for (uint32_t bits = found[finder]; bits != 0; bits &= bits - 1) {
            const int bit = (int)(FLOAT_AS_BITS((float)(bits & ~(bits - 1))) >> 23) - 127;
            sum += LOAD(self->gradient, (first + bit * TEAM + finder) * self->args->out.channels + channel);
        }
    return sum;
}

/* Scattering the steps would take atomic sums. So a team looks for one token among the `count` steps,
 * and gathers every `parts`-th strip of its channels. The table's padding is tokens or channels that
 * find nothing. */
KERNEL(TEAM) embedding_backward(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    SHARED uint32_t found[TEAM];
    const int width = args->by_columns ? args->out.channels : args->stride;
    for (int first = 0; first < args->count; first += 32 * TEAM) {
        found[THREAD] = (int)BLOCK_X == args->padding_token ? 0 : find_token(self, BLOCK_X, first + THREAD);
        BARRIER();
        for (int strip = BLOCK_Y * SIDE; strip < width; strip += args->parts * SIDE) {
            const int channel = strip + LANE, entry = entry_of(self, BLOCK_X, channel);
            const float sum =
                sum_over_lines(shared, channel < args->out.channels ? sum_found(self, found, first, channel) : 0);
            if (LINE == 0 && channel < width)
                self->weight_gradient[entry] = first == 0 ? sum : self->weight_gradient[entry] + sum;
        }
    }
}
#endif

#if OP_ADD_ROWS
KERNEL(BLOCK) add_rows(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const place at = place_of(args->out, i * VECTOR);
    const uint32_t row = args->broadcast ? 0 : (HAS(SLOT_STEP) ? self->state->position : 0) + at.x;
    const int step = at.x - (args->out.width - args->in.width);
    const pack added =
        row < (uint32_t)args->table_rows ? load_floats(self->weights, row * args->stride + at.channel) : ZEROS;
    pack values = step >= 0 ? LOAD_PACK(self->input, index_of(args->in, at.sample, 0, step, at.channel)) : ZEROS;
    EACH(j)
        values.at[j] += added.at[j];
    store_output_pack(self, i * VECTOR, values);
}
#endif

#if OP_MASK
KERNEL(BLOCK) mask(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const place at = place_of(args->in, i * VECTOR);
    const int last = steps_of(self, at.sample) - 1;
    const int source = index_of(args->in, at.sample, 0, min(at.x, last), at.channel);
    store_output_pack(self, i * VECTOR, at.x <= last || args->repeats_last ? LOAD_PACK(self->input, source) : ZEROS);
}
#endif

/* As op_picked(). */
#define FIRST_PICKED(steps) (args->pick == PICK_LAST ? (steps)-1 : 0)
#define END_OF_PICKED(steps) (args->pick == PICK_FIRST ? 1 : (steps))
#define DIVISOR_OF_PICKED(steps) (args->pick == PICK_MEAN ? (steps) : 1)

#if OP_PICK
/* A team for each sample's SIDE channels. */
KERNEL(TEAM) pick(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const int channels = args->in.channels, strips = DIVIDE_UP(channels, SIDE);
    const int sample = BLOCK_X / strips, channel = BLOCK_X % strips * SIDE + LANE;
    const int steps = steps_of(self, sample), first = FIRST_PICKED(steps), end = END_OF_PICKED(steps);
    float sum = 0;
    for (int step = first + LINE; channel < channels && step < end; step += SIDE)
        sum += LOAD(self->input, index_of(args->in, sample, 0, step, channel));
    sum = sum_over_lines(shared, sum);
    if (LINE == 0 && channel < channels)
        store_output(self, sample * channels + channel, sum / DIVISOR_OF_PICKED(steps));
}
#endif

#if OP_PICK_BACKWARD
KERNEL(BLOCK) pick_backward(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const place at = place_of(args->in, i * VECTOR);
    const int steps = steps_of(self, at.sample), first = FIRST_PICKED(steps), end = END_OF_PICKED(steps);
    pack values =
        at.x >= first && at.x < end ? LOAD_PACK(self->gradient, at.sample * args->in.channels + at.channel) : ZEROS;
    const float share = 1.0f / DIVISOR_OF_PICKED(steps);
    EACH(j)
        values.at[j] *= share;
    store_output_pack(self, i * VECTOR, values);
}
#endif
