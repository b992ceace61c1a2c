/* A block's work area in a chain: what it holds, and how weights and samples get there. */

#define CHAIN_LINK(name, text)             \
    const chain_words name##_words = text; \
    const chain_link *const name = &name##_words.members
/* Unsigned, because that makes a division by a constant shorter. */
#define FOR_TEAM(i, count) for (uint32_t i = THREAD; (int)i < (count); i += TEAM)
/* For work that no barrier parts from other work, so that few threads get both. */
#define FOR_TEAM_FROM_LAST(i, count) \
    for (uint32_t i = TEAM - 1 - THREAD; (int)i < (count); i += TEAM)

typedef struct {
    GLOBAL const void *samples, *targets;
    GLOBAL const float *input_scaling, *target_scaling, *class_weights;
    GLOBAL const int *sample_order, *target_order;
    GLOBAL float *losses, *weights, *velocity, *squares;
    GLOBAL const step_state *states;
    GLOBAL float *work;     /* this block's. It begins with TEAM floats for the parts of sums */
    GLOBAL float *exchange; /* [2][BLOCKS][BATCH][the first layer's outputs] */
} chain;

/* A step's state, inputs and targets. Two feeds take turns, as do the halves of the exchange. */
FUNCTION GLOBAL float *feed_of(const chain *self, int step)
{
    return self->work + FEEDS + (step & 1) * FEED_SIZE;
}
#define FED_STATE(step) ((GLOBAL step_state *)feed_of(self, step))
#define FED_INPUTS(step) (feed_of(self, step) + CHAIN_STATE_FLOATS)
#define FED_TARGETS(step) (FED_INPUTS(step) + BATCH * SLICE)

FUNCTION GLOBAL float *exchange_of(const chain *self, const chain_link *link, int step, int block)
{
    return self->exchange + ((step & 1) * BLOCKS + block) * BATCH * link->outputs;
}

/* What the epilogue and the optimiser take. */
FUNCTION op op_of_link(const chain *self, const chain_link *link, int step)
{
    op bound = {&link->arguments};
    bound.state = FED_STATE(step);
    bound.output = self->work + link->output;
    bound.residual = self->work + link->residual;
    bound.saved = self->work + link->saved;
    bound.weights = self->work + link->matrix;
    bound.velocity = bound.weights + link->held_rows * link->pitch;
    bound.squares = bound.velocity + link->held_rows * link->pitch;
    return bound;
}

/* ---- Into the work area and out of it ---- */

FUNCTION void move_layer(const chain *self, const chain_link *link, bool outwards)
{
    if (outwards && (!link->learns || (!link->is_sliced && BLOCK_X > 0)))
        return;
    FOR_TEAM(i, link->held_rows * link->outputs) {
        const int held_row = i / link->outputs, column = i % link->outputs;
        const int row = held_row + (link->is_sliced ? BLOCK_X * SLICE : 0);
        const bool exists = row < link->inputs + link->arguments.has_bias;
        const int index = link->flat + row * link->arguments.stride + column;
        UNROLL
        for (int array = 0; array < link->arrays; array++) {
            GLOBAL float *flat = array == 0   ? self->weights
                                 : array == 1 ? self->velocity
                                              : self->squares;
            GLOBAL float *held = self->work + link->matrix +
                                 (array * link->held_rows + held_row) * link->pitch + column;
            if (!outwards)
                *held = exists ? flat[index] : 0;
            else if (exists)
                flat[index] = *held;
        }
    }
}

/* The bias is a row whose input is 1. */
FUNCTION float chain_input(const chain *self, int position, int input)
{
    CHAIN_LINK(gather, GATHER_LINK);
    const op_arguments *args = &gather->arguments;
    if (input >= args->sample_size)
        return input == args->sample_size && args->has_bias;
    const int channels = args->in.channels, channel = input % channels;
    const uint64_t index =
        (uint64_t)self->sample_order[position] * args->sample_step +
        (args->planar ? channel * (args->sample_size / channels) + input / channels : input);
    const float value = SAMPLES_ARE_BYTES ? ((GLOBAL const uint8_t *)self->samples)[index]
                                          : ((GLOBAL const float *)self->samples)[index];
    return value * self->input_scaling[channel] + self->input_scaling[args->stride + channel];
}

/* As target_of() gives it, or for cross entropy share_of(). An ignored sample's first is NaN. */
FUNCTION float chain_target(const chain *self, int position, int output)
{
    CHAIN_LINK(loss, LOSS_LINK);
    const op_arguments *args = &loss->arguments;
    const int row = self->target_order[position];
    float target;
    if (TARGETS_ARE_CLASSES) {
        const int label = ((GLOBAL const int *)self->targets)[row];
        target = label < 0 ? BITS_AS_FLOAT(0x7FC00000u) : OUTPUTS == 1 ? label : label == output;
    } else {
        target = ((GLOBAL const float *)self->targets)[(uint64_t)row * OUTPUTS + output];
        if (SCALES_TARGETS)
            target =
                target * self->target_scaling[output] + self->target_scaling[args->stride + output];
    }
    if (!IS_CROSS_ENTROPY)
        return target;
    const float share = (1 - args->label_smoothing) * target + args->label_smoothing / OUTPUTS;
    return WEIGHS_CLASSES ? share * self->class_weights[output] : share;
}

FUNCTION void chain_gather(const chain *self, int step)
{
    const int position = self->states[step].position;
    if (THREAD == 0)
        *FED_STATE(step) = self->states[step];
    FOR_TEAM(i, BATCH * SLICE)
        FED_INPUTS(step)[i] = chain_input(self, position + i / SLICE, BLOCK_X * SLICE + i % SLICE);
    FOR_TEAM_FROM_LAST(i, BATCH * OUTPUTS)
        FED_TARGETS(step)[i] = chain_target(self, position + i / OUTPUTS, i % OUTPUTS);
}
