/* Batch norm's two sums for each channel. Each thread reduces one pack's channels, and a
 * block merges its threads'. Unless that block has all the pixels, it leaves two rows in scratch,
 * which are merged in the same way. */

#ifndef FOR_BIAS
#define FOR_BIAS 0 /* a product wants only the plain sum of its gradient */
#endif

#define OF_GRADIENT (OP_NORM_WEIGHT_GRADIENT || OP_CONV_BACKWARD || OP_LINEAR_BACKWARD)

FUNCTION norm_view reduced_norm(const op *self)
{
    return OP_CONV ? norm_after(self) : OP_CONV_BACKWARD && !FOR_BIAS ? norm_before(self) : norm_own(self);
}

/* The sums of u and of u * (x - centre). For the statistics u is x - centre, and the centre is the
 * thread's first value, which keeps a large mean from cancelling the variance. For the gradients u
 * is dy, and the centre is the mean. */
typedef struct {
    float count;
    pack centre, plain, weighted;
} reduction;

FUNCTION reduction reduction_open(const op *self, int channel)
{
    const norm_view norm = reduced_norm(self);
    const bool has_mean = OF_GRADIENT && !FOR_BIAS && channel < norm.channels;
    const reduction result = {0, has_mean ? load_floats(norm.moments, channel) : ZEROS, ZEROS, ZEROS};
    return result;
}

FUNCTION void reduction_add(reduction *self, pack input, pack gradient)
{
    EACH(j) {
        if (!OF_GRADIENT && self->count == 0)
            self->centre.at[j] = input.at[j];
        const float distance = input.at[j] - self->centre.at[j];
        const float term = OF_GRADIENT ? gradient.at[j] : distance;
        self->plain.at[j] += term;
        self->weighted.at[j] += term * distance;
    }
    self->count += 1;
}

/* The norm's input that belongs to a pack of a conv's input gradient. */
FUNCTION pack input_of_norm(const op *self, int index)
{
    GLOBAL const stored *const input = norm_before(self).input;
    if (!HAS(SLOT_BEFORE_INDICES))
        return LOAD_PACK(input, index);
    const op_image pooled = self->args->in, image = {pooled.channels, 2 * pooled.height, 2 * pooled.width};
    const place at = place_of(pooled, index);
    const place_pack places = load_places(self, self->before_indices, index);
    pack greatest = ZEROS;
    UNROLL
    for (int tap = 0; tap < 4; tap++) {
        const pack values =
            LOAD_PACK(input, index_of(image, at.sample, 2 * at.y + tap / 2, 2 * at.x + tap % 2, at.channel));
        EACH(j)
            greatest.at[j] = is_at_place(places, j, tap) ? values.at[j] : greatest.at[j];
    }
    return greatest;
}

/* The mean and the variance; or the sums for the norm's scale and for its shift. */
typedef struct {
    float first, second;
} pair;

#define REDUCTION_FLOATS (2 * VECTOR + 1) /* of shared memory, for each thread */

/* All threads of the block must call this, before some call the next. */
FUNCTION void reduction_share(IN_SHARED float *shared, reduction own)
{
    IN_SHARED float *const to = shared + THREAD * REDUCTION_FLOATS;
    const float share = 1 / fmax(own.count, 1.0f);
    EACH(j) {
        const float plain = own.plain.at[j], weighted = own.weighted.at[j];
        to[j] = OF_GRADIENT ? weighted : own.centre.at[j] + plain * share;
        to[VECTOR + j] = OF_GRADIENT ? plain : weighted - plain * plain * share;
    }
    to[2 * VECTOR] = own.count;
    BARRIER();
}

/* Value `j` of the reductions of `members` threads, `step` apart from `thread` on. */
FUNCTION pair reduction_merge(IN_SHARED const float *shared, int thread, int step, int members, int j)
{
    pair total = {0, 0};
    float count = 0;
    KEEP_LOOP
    for (int i = 0; i < members; i++) {
        IN_SHARED const float *const from = shared + (thread + i * step) * REDUCTION_FLOATS;
        count += from[2 * VECTOR];
        total.first += OF_GRADIENT ? from[j] : from[2 * VECTOR] * (from[j] - shared[thread * REDUCTION_FLOATS + j]);
        total.second += from[VECTOR + j];
    }
    if (OF_GRADIENT)
        return total;
    total.first = shared[thread * REDUCTION_FLOATS + j] + total.first / count;
    KEEP_LOOP
    for (int i = 0; i < members; i++) {
        IN_SHARED const float *const from = shared + (thread + i * step) * REDUCTION_FLOATS;
        total.second += from[2 * VECTOR] * (from[j] - total.first) * (from[j] - total.first);
    }
    total.second = (total.second < 0 ? 0 : total.second) / count;
    return total;
}

FUNCTION GLOBAL float *partial_sums(const op *self, int part)
{
    return self->scratch + 2 * part * reduced_norm(self).stride;
}

FUNCTION void store_partial_sums(const op *self, int part, int channel, pair sums)
{
    partial_sums(self, part)[channel] = sums.first;
    partial_sums(self, part)[reduced_norm(self).stride + channel] = sums.second;
}

/* The sums over all pixels go to their operand, and the last channel's thread pads its rows. */
FUNCTION void store_sums(const op *self, int channel, pair sums)
{
    const norm_view norm = reduced_norm(self);
    if (FOR_BIAS) {
        store_padded(self, self->weight_gradient, self->args->k, channel, sums.second);
        return;
    }
    GLOBAL float *const rows = OF_GRADIENT ? norm.sums : norm.moments;
    if (OF_GRADIENT)
        sums.first *= rsqrt(norm.moments[norm.stride + channel] + norm.epsilon);
    rows[channel] = sums.first;
    rows[norm.stride + channel] = sums.second;
    for (int i = channel + 1; channel == norm.channels - 1 && i < norm.stride; i++)
        rows[i] = rows[norm.stride + i] = 0;
}

/* Neighbouring channels that a block takes: `across` packs, as far as they come before `end`. */
typedef struct {
    int origin, across, end;
} strip;

/* Merges the reductions of a block's `threads`, into `part`, or for good if that is negative. */
FUNCTION void conclude_strip(const op *self, IN_SHARED float *shared, strip own, int threads, reduction sums, int part)
{
    reduction_share(shared, sums);
    for (int i = THREAD; i < own.across * VECTOR && own.origin + i < own.end; i += threads) {
        const pair total = reduction_merge(shared, i / VECTOR, own.across, threads / own.across, i % VECTOR);
        if (part < 0)
            store_sums(self, own.origin + i, total);
        else
            store_partial_sums(self, part, own.origin + i, total);
    }
}

/* The partial sums that wait in scratch. Each is of `length` pixels, but for the last. */
typedef struct {
    int count, length, pixels;
} sum_parts;

FUNCTION void merge_sums(const op *self, IN_SHARED float *shared, strip own, int threads, sum_parts parts)
{
    const int channel = own.origin + THREAD % own.across * VECTOR;
    reduction sums = {0, ZEROS, ZEROS, ZEROS};
    _Pragma("unroll 4") /* so that several loads are in flight */
    for (int part = THREAD / own.across; channel < own.end && part < parts.count; part += threads / own.across) {
        const pack first = load_floats(partial_sums(self, part), channel);
        const pack second = load_floats(partial_sums(self, part), reduced_norm(self).stride + channel);
        const float length = OF_GRADIENT ? 1 : (float)min(parts.length, parts.pixels - part * parts.length);
        EACH(j) {
            if (!OF_GRADIENT && sums.count == 0)
                sums.centre.at[j] = first.at[j];
            const float distance = first.at[j] - sums.centre.at[j];
            sums.plain.at[j] += OF_GRADIENT ? second.at[j] : length * distance;
            sums.weighted.at[j] += OF_GRADIENT ? first.at[j] : length * (second.at[j] + distance * distance);
        }
        sums.count += length;
    }
    conclude_strip(self, shared, own, threads, sums, -1);
}
