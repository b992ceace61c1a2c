/* The fast kernel of attention. It exists only specialised, and no score leaves the block.
 *
 * A block owns 16 steps of a head for each of its WARPS, and passes over the steps that they meet, 32 at
 * a time. Each side has two matrices. Forward the softmax is rescaled as it goes. Backward the probabilities
 * come from the log sums, once with the queries as the owners and once OF_KEYS, so no sum is shared.
 *
 *                 own                other              sums
 *     forward     query              key, value         probabilities x value
 *     backward    query, gradient    key, value         score gradients x key
 *     OF_KEYS     key, value         query, gradient    score gradients x query, probabilities x gradient
 *
 * A head is CHUNKS times DEPTH channels. A block sums only one chunk, but its scores need them all. */

#define THREADS (32 * WARPS)
#define OWNED (16 * WARPS)
#define SLABS (DEPTH / 32)
#define SCORED (OP_ATTENTION ? 1 : 2) /* the own matrices, each of which meets the other's of its number */
#define SUMMED (OF_KEYS ? 2 : 1)
#define WARP ((int)((uint32_t)THREAD / 32))
#define LOG2_E 1.44269504f

typedef struct {
    head of;
    int first, chunk; /* of the block */
    int step;         /* of which the thread has half */
    step_range others;
    IN_SHARED staged *own_slices, *other_slices;
    IN_SHARED float *warp_buffers; /* the warp's */
    IN_SHARED float *statistics;  /* OF_KEYS, the other steps' log sums and means; else for partner() */
} head_tile;

/* The last queries of a causal head have the most to do, so they start first. */
FUNCTION head_tile tile_of_block(const op *self)
{
    const op_image grid = {CHUNKS, 1, DIVIDE_UP(self->args->in.width, OWNED)};
    const place at = place_of(grid, BLOCK_X);
    head_tile own = {head_at(self, at.sample), (OF_KEYS ? at.x : grid.width - 1 - at.x) * OWNED, at.channel};
    own.step = own.first + 16 * WARP + OWN_ROW;
    own.others = partners_of(self, own.of, OF_KEYS, own.first);
    if (!OF_KEYS && own.others.end > 0)
        own.others.end = partners_of(self, own.of, false, min(own.first + OWNED, own.of.steps) - 1).end;
    return own;
}

/* ---- From memory into the slices. A thread carries the same place along each of some steps. ---- */

#define ALONG ((int)((uint32_t)THREAD % (DEPTH / VECTOR)) * VECTOR)
#define STEP_OF(i) ((int)((uint32_t)THREAD / (DEPTH / VECTOR)) + (i) * (THREADS * VECTOR / DEPTH))
#define PACKS_OF(steps) ((steps) * DEPTH / VECTOR / THREADS)

/* Zeros beyond the head's size and from step `end` on. */
FUNCTION encoded fetch_pack(const op *self, const head_tile *own, bool of_keys, int matrix, int step, int end, int chunk)
{
    const int channel = chunk * DEPTH + ALONG;
    if (step >= end || (own->of.size % DEPTH != 0 && channel >= own->of.size))
        return encoded_zeros();
    if (!of_keys && matrix == 1)
        return FETCH(self->gradient, output_index(self, own->of, step) + channel);
    return FETCH(self->input, input_index(self, own->of, of_keys ? KEY + matrix : QUERY, step) + channel);
}

FUNCTION void stage_own(const op *self, const head_tile *own, int chunk)
{
    FOR(matrix, SCORED)
        FOR(i, PACKS_OF(OWNED))
            stage_pack(own->own_slices + (matrix * OWNED + STEP_OF(i)) * PITCH + ALONG,
                       fetch_pack(self, own, OF_KEYS, matrix, own->first + STEP_OF(i), own->of.steps, chunk));
}

typedef struct {
    encoded packs[2][PACKS_OF(32)];
    float statistic;
} prefetched;

FUNCTION void fetch_others(const op *self, const head_tile *own, prefetched *next, int first, int chunk)
{
    FOR(matrix, 2)
        FOR(i, PACKS_OF(32))
            next->packs[matrix][i] = fetch_pack(self, own, !OF_KEYS, matrix, first + STEP_OF(i),
                                                matrix < SCORED || chunk == own->chunk ? own->others.end : 0, chunk);
    const int query = first + (int)WARP_LANE;
    GLOBAL const float *statistics = WARP == 0 ? self->log_sums : self->scratch;
    next->statistic = OF_KEYS && WARP < 2 && query < own->others.end ? statistics[query_index(self, own->of, query)] : 0;
}

FUNCTION void stage_others(const head_tile *own, const prefetched *next)
{
    FOR(matrix, 2)
        FOR(i, PACKS_OF(32))
            stage_pack(own->other_slices + (matrix * 32 + STEP_OF(i)) * PITCH + ALONG, next->packs[matrix][i]);
    if (OF_KEYS)
        own->statistics[THREAD] = next->statistic * (WARP == 0 ? LOG2_E : 1);
}

/* ---- The 32 other steps from `first` on ---- */

/* Whether any of them meets any of the warp's. */
FUNCTION bool has_work(const op *self, const head_tile *own, int first)
{
    const int top = own->first + 16 * WARP;
    return top < own->of.steps && (!self->args->causal || (OF_KEYS ? first + 32 > top : first < top + 16));
}

/* The block's own chunk comes last, and so stays in the slices for the sums. */
#define CHUNK_AT(turn) ((int)((uint32_t)(own->chunk + 1 + (turn)) % CHUNKS))

/* The next slices are on their way from memory meanwhile. */
FUNCTION void find_scores(const op *self, const head_tile *own, prefetched *next, int first, slab *scores)
{
    slab sums[SCORED] = {{{0}}};
    KEEP_LOOP
    for (int turn = 0; turn < CHUNKS; turn++) {
        BARRIER();
        if (CHUNKS > 1)
            stage_own(self, own, CHUNK_AT(turn));
        stage_others(own, next);
        BARRIER();
        fetch_others(self, own, next, turn + 1 < CHUNKS ? first : first + 32, CHUNK_AT(turn + 1));
        if (has_work(self, own, first))
            FOR(matrix, SCORED)
                multiply_slab(&sums[matrix], own->own_slices + (matrix * OWNED + 16 * WARP) * PITCH, PITCH,
                              own->other_slices + matrix * 32 * PITCH, true, DEPTH);
    }
    FOR(matrix, SCORED)
        scores[matrix] = by_rows(own->warp_buffers + matrix * BUFFER_FLOATS, &sums[matrix], true);
}

/* In base 2; and minus infinity for the steps that the thread's does not meet. */
FUNCTION float scaled_score(const op *self, const head_tile *own, int other, float score, float offset)
{
    const step_range met = partners_of(self, own->of, OF_KEYS, own->step);
    return other >= met.first && other < met.end ? score * (self->args->score_scale * LOG2_E) - offset
                                                 : BITS_AS_FLOAT(0xFF800000u);
}

/* Adds the factors in a warp's buffer, times the other steps' matrix of that number. */
FUNCTION void add_products(const op *self, const head_tile *own, int first, int warp_buffer, int matrix, slab *sums)
{
    if (has_work(self, own, first))
        FOR(x, SLABS)
            multiply_factors(&sums[x], own->warp_buffers + warp_buffer * BUFFER_FLOATS,
                             own->other_slices + matrix * 32 * PITCH + 32 * x);
}

/* Of the thread's step, which begins at `index` of OUTPUT. */
FUNCTION void store_row(const op *self, const head_tile *own, int index, int x, slab row, float factor)
{
    UNROLL
    for (int i = 0; i < 16; i += VECTOR) {
        const int channel = own->chunk * DEPTH + 32 * x + OWN_COLUMN(i);
        pack values;
        EACH(j)
            values.at[j] = row.at[i + j] * factor;
        if (own->step < self->args->in.width && channel < own->of.size)
            store_output_pack(self, index + channel, values);
    }
}

#if OP_ATTENTION

/* Turns scores into probabilities, and returns what the earlier ones must be multiplied by. The two threads of
 * a row agree on its greatest score, and each keeps its own part of the sum. */
FUNCTION float take_scores(const op *self, const head_tile *own, int first, running_softmax *softmax, slab *scores)
{
    float greatest = softmax->greatest;
    EACH_OWN(i) {
        scores->at[i] = scaled_score(self, own, first + OWN_COLUMN(i), scores->at[i], 0);
        greatest = fmax(greatest, scores->at[i]);
    }
    greatest = fmax(greatest, partner(own->statistics, greatest, 1));
    const float rescale = power_of_two(softmax->greatest - greatest);
    softmax->greatest = greatest;
    softmax->sum *= rescale;
    EACH_OWN(i) {
        const float probability = power_of_two(scores->at[i] - greatest);
        softmax->sum += probability;
        scores->at[i] = probability * kept_of(self, own->of, own->step, first + OWN_COLUMN(i));
    }
    return rescale;
}

FUNCTION void pass_over_others(const op *self, const head_tile *own, prefetched *next)
{
    running_softmax softmax = {LOWEST, 0};
    slab rows[SLABS] = {{{0}}};
    KEEP_LOOP
    for (int first = own->others.first; first < own->others.end; first += 32) {
        slab probabilities, sums[SLABS] = {{{0}}};
        find_scores(self, own, next, first, &probabilities);
        const float rescale = take_scores(self, own, first, &softmax, &probabilities);
        store_factors(own->warp_buffers, probabilities);
        WARP_BARRIER();
        add_products(self, own, first, 0, 1, sums);
        FOR(x, SLABS) {
            const slab added = by_rows(own->warp_buffers, &sums[x], false);
            EACH_OWN(i)
                rows[x].at[i] = rows[x].at[i] * rescale + added.at[i];
        }
    }
    const float sum = softmax.sum + partner(own->statistics, softmax.sum, 1);
    const bool exists = own->step < own->of.steps;
    FOR(x, SLABS)
        store_row(self, own, output_index(self, own->of, own->step), x, rows[x], exists ? 1 / sum : 0);
    if (HAS(SLOT_LOG_SUMS) && own->step < self->args->in.width && own->chunk == 0 && THREAD % 2 == 0)
        self->log_sums[query_index(self, own->of, own->step)] = exists ? softmax.greatest * (1 / LOG2_E) + log(sum) : 0;
}

#else

/* As attention_means. The launch for the keys finds it in the scratch. */
FUNCTION float find_mean(const op *self, const head_tile *own)
{
    const int first = output_index(self, own->of, own->step), size = own->step < own->of.steps ? own->of.size : 0;
    float mean = 0;
    for (int i = THREAD % 2 * VECTOR; i < size; i += 2 * VECTOR) {
        const pack gradient = LOAD_PACK(self->gradient, first + i);
        const pack output = LOAD_EITHER_PACK(SLOT_OTHER, self->other, first + i);
        EACH(j)
            mean += gradient.at[j] * output.at[j];
    }
    mean += partner(own->statistics, mean, 1);
    if (size > 0 && own->chunk == 0 && THREAD % 2 == 0)
        self->scratch[query_index(self, own->of, own->step)] = mean;
    return mean;
}

/* The scores become their gradients, and the probabilities' gradients become the probabilities. */
FUNCTION void derive_scores(const op *self, const head_tile *own, int first, float log_sum, float mean, slab *scores)
{
    slab log_sums = {{0}}, means = {{0}};
    if (OF_KEYS) {
        log_sums = own_columns(own->statistics);
        means = own_columns(own->statistics + 32);
    }
    EACH_OWN(i) {
        const int other = first + OWN_COLUMN(i);
        const float probability = power_of_two(scaled_score(self, own, other, scores[0].at[i], OF_KEYS ? log_sums.at[i] : log_sum));
        const float kept = kept_of(self, own->of, OF_KEYS ? other : own->step, OF_KEYS ? own->step : other);
        scores[0].at[i] = probability * (kept * scores[1].at[i] - (OF_KEYS ? means.at[i] : mean));
        scores[1].at[i] = probability * kept;
    }
}

FUNCTION void pass_over_others(const op *self, const head_tile *own, prefetched *next)
{
    const bool is_query = !OF_KEYS && own->step < own->of.steps;
    const float log_sum = is_query ? self->log_sums[query_index(self, own->of, own->step)] * LOG2_E : 0;
    const float mean = OF_KEYS ? 0 : find_mean(self, own);
    slab sums[SUMMED][SLABS] = {{{{0}}}};
    KEEP_LOOP
    for (int first = own->others.first; first < own->others.end; first += 32) {
        slab scores[2];
        find_scores(self, own, next, first, scores);
        derive_scores(self, own, first, log_sum, mean, scores);
        FOR(matrix, SUMMED)
            store_factors(own->warp_buffers + matrix * BUFFER_FLOATS, scores[matrix]);
        WARP_BARRIER();
        FOR(matrix, SUMMED)
            add_products(self, own, first, matrix, matrix, sums[matrix]);
    }
    FOR(matrix, SUMMED)
        FOR(x, SLABS)
            store_row(self, own, input_index(self, own->of, OF_KEYS ? KEY + matrix : QUERY, own->step), x,
                      by_rows(own->warp_buffers, &sums[matrix][x], false), matrix == 0 ? self->args->score_scale : 1);
}

#endif

KERNEL(THREADS) tiled_attention(OPERANDS)
{
    BIND_OPERANDS;
    SHARED staged slices[(SCORED * OWNED + 2 * 32) * PITCH];
    SHARED float warp_buffers[WARPS * SCORED * BUFFER_FLOATS];
    SHARED float statistics[THREADS];
    head_tile tile = tile_of_block(self);
    tile.own_slices = slices;
    tile.other_slices = slices + SCORED * OWNED * PITCH;
    tile.warp_buffers = warp_buffers + WARP * SCORED * BUFFER_FLOATS;
    tile.statistics = statistics;
    const head_tile *const own = &tile;
    prefetched next;
    fetch_others(self, own, &next, own->others.first, CHUNK_AT(0));
    if (CHUNKS == 1)
        stage_own(self, own, 0);
    pass_over_others(self, own, &next);
}
