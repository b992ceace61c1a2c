/* The ops on a table's fields, which op.h describes: k inputs, and for a lookup n outputs.
 *
 * A category's inputs are its shifts, with a scale added at one place. What the shifts give is the
 * same for all samples, so a first kernel sums that into the scratch. */

#define SCALE(k) self->encoding[k]
#define SHIFT(k) self->encoding[self->args->encoding_stride + (k)]
#define SHARE(k) self->encoding[2 * self->args->encoding_stride + (k)]

FUNCTION float field_at(const op *self, int sample, int field)
{
    return ((GLOBAL const float *)self->input)[sample * self->args->fields + field];
}

FUNCTION bool is_number(const op *self, int field)
{
    return self->fields[field + 1] - self->fields[field] == 1;
}

#if OP_EXPAND || OP_RAMPS || OP_LOOKUP_BACKWARD
FUNCTION int field_of(const op *self, int k)
{
    int low = 0, high = self->args->fields;
    while (high - low > 1) {
        const int middle = (low + high) / 2;
        if (self->fields[middle] <= k)
            low = middle;
        else
            high = middle;
    }
    return low;
}
#endif

#if OP_EXPAND || OP_RAMPS
FUNCTION float input_at(const op *self, int sample, int k)
{
    const int field = field_of(self, k);
    float value = field_at(self, sample, field);
    if (!is_number(self, field))
        value = value < 0 ? SHARE(k) : (float)(self->fields[field] + (int)value == k);
    return value * SCALE(k) + SHIFT(k);
}
#endif

#if OP_EXPAND
KERNEL(BLOCK) expand(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const int sample = i / args->k;
    store_output(self, i, input_at(self, sample, i - sample * args->k));
}
#endif

#if OP_RAMPS
/* There are n. They are written out, since a GPU's product is quicker than its lookup. */
KERNEL(BLOCK) ramps(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const int sample = i / args->n;
    GLOBAL const float *ramp = self->ramps + (i - sample * args->n);
    const float number = ramp[0], start = ramp[args->stride], end = ramp[2 * args->stride];
    const int k = number >= (float)args->k ? args->k - 1 : number > 0 ? (int)number : 0;
    const float x = HAS(SLOT_FIELDS) ? input_at(self, sample, k) : field_at(self, sample, k);
    const float risen = end <= start ? (float)(end <= x && x <= start)
                        : x <= start ? 0
                        : x >= end   ? 1
                                     : (x - start) / (end - start);
    store_output(self, i, ramp[4 * args->stride] + ramp[3 * args->stride] * risen);
}
#endif

#if OP_LOOKUP
/* Each part of each field has two rows: what its shifts give, and what its shares give. */
FUNCTION GLOBAL float *sums_of(const op *self, int field, int part)
{
    return self->scratch + (uint64_t)(field * self->args->parts + part) * 2 * self->args->stride;
}

/* A team has SIDE columns of one part, and its lines share out the categories. */
KERNEL(TEAM) lookup_sums(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const int strips = DIVIDE_UP(args->n, SIDE), field = BLOCK_X / strips;
    const int column = BLOCK_X % strips * SIDE + LANE;
    const int end = column < args->n && !is_number(self, field) ? self->fields[field + 1] : 0;
    float shifted = 0, missing = 0;
    for (int k = self->fields[field] + BLOCK_Y * SIDE + LINE; k < end; k += args->parts * SIDE) {
        const float weight = LOAD(self->matrix, k * args->stride + column);
        shifted += SHIFT(k) * weight;
        missing += SHARE(k) * SCALE(k) * weight;
    }
    shifted = sum_over_lines(shared, shifted);
    missing = sum_over_lines(shared, missing);
    if (LINE == 0 && column < args->n) {
        sums_of(self, field, BLOCK_Y)[column] = shifted;
        sums_of(self, field, BLOCK_Y)[args->stride + column] = missing;
    }
}

KERNEL(BLOCK) lookup(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const int sample = i / args->n, column = i - sample * args->n;
    float sum = args->has_bias ? LOAD(self->matrix, args->k * args->stride + column) : 0;
    for (int field = 0; field < args->fields; field++) {
        const float value = field_at(self, sample, field);
        int k = self->fields[field];
        if (is_number(self, field)) {
            sum += (value * SCALE(k) + SHIFT(k)) * LOAD(self->matrix, k * args->stride + column);
            continue;
        }
        for (int part = 0; part < args->parts; part++) {
            GLOBAL const float *sums = sums_of(self, field, part) + column;
            sum += value < 0 ? sums[0] + sums[args->stride] : sums[0];
        }
        k += (int)value;
        if (value >= 0)
            sum += SCALE(k) * LOAD(self->matrix, k * args->stride + column);
    }
    finish(self, i, sum);
}
#endif

#if OP_LOOKUP_BACKWARD
/* A row for each field: for a number its weights' whole gradient, and for a category the sum of
 * the gradients of the samples that lack it. A last row has the sum of all. */
KERNEL(TEAM) lookup_gradient_sums(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const int strips = DIVIDE_UP(args->n, SIDE), field = BLOCK_X / strips;
    const int column = BLOCK_X % strips * SIDE + LANE, k = self->fields[field];
    float sum = 0;
    for (int sample = LINE; column < args->n && sample < args->batch; sample += SIDE) {
        float factor = 1;
        if (field < args->fields) {
            const float value = field_at(self, sample, field);
            factor = is_number(self, field) ? value * SCALE(k) + SHIFT(k) : (float)(value < 0);
        }
        sum += factor * LOAD(self->gradient, sample * args->n + column);
    }
    sum = sum_over_lines(shared, sum);
    if (LINE == 0 && column < args->n)
        self->scratch[field * args->stride + column] = sum;
}

/* Each line of a team owns one row of weights. Its lanes first search the batch together for the
 * first and the last sample that have its category, and most find none. */
KERNEL(TEAM) lookup_backward(OPERANDS)
{
    BIND_OPERANDS;
    SHARED int firsts[TEAM], lasts[TEAM];
    const int k = BLOCK_X * SIDE + LINE, field = k < args->k ? field_of(self, k) : args->fields;
    const bool is_category = k < args->k && !is_number(self, field);
    const float category = (float)(k - self->fields[field]);
    int first = args->batch, last = -1;
    for (int sample = LANE; is_category && sample < args->batch; sample += SIDE)
        if (field_at(self, sample, field) == category) {
            first = min(first, sample);
            last = sample;
        }
    firsts[THREAD] = first;
    lasts[THREAD] = last;
    BARRIER();
    for (int i = LINE * SIDE; i < (LINE + 1) * SIDE; i++) {
        first = min(first, firsts[i]);
        last = lasts[i] > last ? lasts[i] : last;
    }
    const int columns = k < args->k + args->has_bias ? args->n : 0;
    for (int column = LANE; column < columns; column += SIDE) {
        float sum = self->scratch[field * args->stride + column];
        if (is_category) {
            sum *= SHARE(k);
            for (int sample = first; sample <= last; sample++)
                if (field_at(self, sample, field) == category)
                    sum += LOAD(self->gradient, sample * args->n + column);
            sum = SCALE(k) * sum + SHIFT(k) * self->scratch[args->fields * args->stride + column];
        }
        take_weight_gradient(self, k, column, sum);
    }
}
#endif
