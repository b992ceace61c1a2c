/* The plain kernels of attention. A thread has HEAD_STRIP channels of one step of a head, and finds
 * every score that it needs by itself. So none is stored, and a head may have any size. */

#define EACH_IN_STRIP(i) UNROLL for (int i = 0; i < HEAD_STRIP; i++) if (i < own.width)

typedef struct {
    head of;
    int step, first, width;
} head_strip;

FUNCTION head_strip strip_at(const op *self, int index)
{
    const int size = self->args->out.channels / self->args->heads;
    const op_image strips = {DIVIDE_UP(size, HEAD_STRIP), 1, self->args->in.width};
    const place at = place_of(strips, index);
    const int first = at.channel * HEAD_STRIP;
    const head_strip result = {head_at(self, at.sample), at.x, first, min(HEAD_STRIP, size - first)};
    return result;
}

FUNCTION float dot_of(GLOBAL const stored *left, GLOBAL const stored *right, int size)
{
    float sum = 0;
    for (int i = 0; i < size; i++)
        sum += LOAD(left, i) * LOAD(right, i);
    return sum;
}

#define PART_OF(part, step) (self->input + input_index(self, own.of, part, step))

FUNCTION float score_of(const op *self, head_strip own, int query, int key)
{
    return dot_of(PART_OF(QUERY, query), PART_OF(KEY, key), own.of.size) * self->args->score_scale;
}

#if OP_ATTENTION
KERNEL(BLOCK) attention(OPERANDS)
{
    FOR_EACH_ELEMENT(index);
    const head_strip own = strip_at(self, index);
    const int keys = partners_of(self, own.of, false, own.step).end;
    running_softmax softmax = {LOWEST, 0};
    float sums[HEAD_STRIP] = {0}, rescale;
    for (int key = 0; key < keys; key++) {
        const float probability = take_score(&softmax, score_of(self, own, own.step, key), &rescale) *
                            kept_of(self, own.of, own.step, key);
        EACH_IN_STRIP(i)
            sums[i] = sums[i] * rescale + probability * LOAD(PART_OF(VALUE, key), own.first + i);
    }
    const float inverse = keys > 0 ? 1 / softmax.sum : 0;
    EACH_IN_STRIP(i)
        store_output(self, output_index(self, own.of, own.step) + own.first + i, sums[i] * inverse);
    if (HAS(SLOT_LOG_SUMS) && own.first == 0)
        self->log_sums[query_index(self, own.of, own.step)] = keys > 0 ? softmax.greatest + log(softmax.sum) : 0;
}
#endif

#if OP_ATTENTION_BACKWARD
/* A line for each of the `count` queries. */
KERNEL(TEAM) attention_means(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const int query = min(BLOCK_X * SIDE + LINE, args->count - 1), number = query / args->in.width;
    const head own = head_at(self, number);
    const int first = output_index(self, own, query - number * args->in.width);
    float sum = 0;
    for (int i = first + LANE; i < first + own.size; i += SIDE)
        sum += LOAD(self->gradient, i) * LOAD_EITHER(SLOT_OTHER, self->other, i);
    sum = sum_over_lanes(shared, sum);
    if (LANE == 0 && BLOCK_X * SIDE + LINE < args->count)
        self->scratch[query] = sum;
}

/* The first grid takes each step as a query, and the second as a key and a value. So each sum has one
 * owner, at the price of finding the probabilities twice. */
KERNEL(BLOCK) attention_backward(OPERANDS)
{
    FOR_EACH_ELEMENT(index);
    const head_strip own = strip_at(self, index);
    const bool is_key = BLOCK_Y == 1;
    const step_range partners = partners_of(self, own.of, is_key, own.step);
    float sums[HEAD_STRIP] = {0}, value_sums[HEAD_STRIP] = {0};
    for (int other = partners.first; other < partners.end; other++) {
        const int query = is_key ? other : own.step, key = is_key ? own.step : other;
        const int number = query_index(self, own.of, query);
        GLOBAL const stored *gradient = self->gradient + output_index(self, own.of, query);
        const float probability = exp(score_of(self, own, query, key) - self->log_sums[number]);
        const float kept = kept_of(self, own.of, query, key);
        const float of_score =
            probability * (kept * dot_of(gradient, PART_OF(VALUE, key), own.of.size) - self->scratch[number]);
        EACH_IN_STRIP(i) {
            sums[i] += of_score * LOAD(PART_OF(is_key ? QUERY : KEY, other), own.first + i);
            value_sums[i] += is_key ? kept * probability * LOAD(gradient, own.first + i) : 0;
        }
    }
    EACH_IN_STRIP(i) {
        const int channel = input_index(self, own.of, QUERY, own.step) + own.first + i;
        store_output(self, channel + (is_key ? KEY : QUERY) * args->out.channels, sums[i] * args->score_scale);
        if (is_key)
            store_output(self, channel + VALUE * args->out.channels, value_sums[i]);
    }
}
#endif

#if OP_CACHED_ATTENTION
FUNCTION GLOBAL float *cache_at(const op *self, int part, int step, int channel)
{
    const op_arguments *args = self->args;
    return self->memory +
           (part == KEY ? channel * args->input_stride + step : (args->input_stride + step) * args->out.channels + channel);
}

/* The new steps come from INPUT, since other teams are only now putting them into the cache. */
FUNCTION float remembered(const op *self, head own, int past, int part, int step, int i)
{
    return step < past ? *cache_at(self, part, step, own.output + i)
                       : LOAD(self->input, input_index(self, own, part, step - past) + i);
}

/* There are few queries and many keys. So a team has SIDE channels of one query, its threads score a
 * key each, and each line keeps a softmax of its own until the end. */
KERNEL(TEAM) cached_attention(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const op_image strips = {DIVIDE_UP(args->out.channels / args->heads, SIDE), 1, args->in.width};
    const place at = place_of(strips, BLOCK_X);
    const head own = head_at(self, at.sample);
    const int past = min(self->state->position, (uint32_t)(args->capacity - own.steps)), keys = past + at.x + 1;
    const int channel = at.channel * SIDE + LANE, query = input_index(self, own, QUERY, at.x);
    running_softmax softmax = {LOWEST, 0};
    float sum = 0, rescale;
    for (int first = 0; first < keys; first += TEAM) {
        float score = 0;
        for (int i = 0; first + THREAD < keys && i < own.size; i++)
            score += LOAD(self->input, query + i) * remembered(self, own, past, KEY, first + THREAD, i);
        shared[THREAD] = score * args->score_scale;
        BARRIER();
        for (int i = LINE * SIDE; i < min((LINE + 1) * SIDE, keys - first); i++) {
            const float probability = take_score(&softmax, shared[i], &rescale);
            sum = sum * rescale + probability * remembered(self, own, past, VALUE, first + i, min(channel, own.size - 1));
        }
        BARRIER();
    }
    rescale = exp(softmax.greatest - max_over(shared, softmax.greatest, LANE, SIDE));
    sum = sum_over_lines(shared, sum * rescale);
    sum /= sum_over_lines(shared, softmax.sum * rescale);
    if (LINE != 0 || channel >= own.size)
        return;
    store_output(self, output_index(self, own, at.x) + channel, sum);
    for (int part = KEY; part <= VALUE; part++)
        *cache_at(self, part, keys - 1, own.output + channel) = remembered(self, own, past, part, keys - 1, channel);
}
#endif
