/* Group norm. A sample's pixels are cut into `parts`, and each leaves two rows of sums in the scratch,
 * with a column a channel. Those become each group's totals, and a last kernel applies them.
 *
 * Forward, the rows are a part's mean and its squared distances from that, and the totals are MOMENTS.
 * Backward, they are its share of the weights' gradient, and the totals follow them in the scratch. */

FUNCTION int rows_of(const op *self, int sample, int part)
{
    return 2 * (sample * self->args->parts + part) * self->args->stride;
}

FUNCTION GLOBAL float *moments_of(const op *self, int sample)
{
    return self->moments + 2 * sample * self->args->stride;
}

FUNCTION GLOBAL float *totals_of(const op *self, int sample)
{
    return OP_GROUP_NORM ? moments_of(self, sample)
                         : self->scratch + rows_of(self, self->args->batch, 0) + 2 * sample * self->args->stride;
}

FUNCTION int pixels_of(const op *self, int part)
{
    const op_arguments *args = self->args;
    return min(args->part_size, args->in.height * args->in.width - part * args->part_size);
}

#if WANTS(group_sums)
/* A team for each SIDE columns of each sample, and each part. */
KERNEL(TEAM) group_sums(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const int strips = args->stride / SIDE, sample = BLOCK_X / strips;
    const int channel = (BLOCK_X - sample * strips) * SIDE + LANE, channels = args->in.channels;
    const int count = channel < channels ? pixels_of(self, BLOCK_Y) : 0;
    const int first = index_of(args->in, sample, 0, BLOCK_Y * args->part_size, channel);
    float plain = 0, weighted = 0;
    for (int i = LINE; i < count; i += SIDE)
        plain += LOAD(OP_GROUP_NORM ? self->input : self->gradient, first + i * channels);
    plain = sum_over_lines(shared, plain);
    const float mean = OP_GROUP_NORM ? plain / max(count, 1) : moments_of(self, sample)[channel];
    for (int i = LINE; i < count; i += SIDE) {
        const float distance = LOAD(self->input, first + i * channels) - mean;
        weighted += distance * (OP_GROUP_NORM ? distance : LOAD(self->gradient, first + i * channels));
    }
    weighted = sum_over_lines(shared, weighted);
    GLOBAL float *const sums = self->scratch + rows_of(self, sample, BLOCK_Y) + channel;
    if (LINE == 0) {
        sums[0] = OP_GROUP_NORM ? mean
                                : weighted * rsqrt(moments_of(self, sample)[args->stride + channel] + args->epsilon);
        sums[args->stride] = OP_GROUP_NORM ? weighted : plain;
    }
}
#endif

#if WANTS(group_totals)
/* A team for each group of each sample. */
KERNEL(TEAM) group_totals(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const int sample = BLOCK_X / args->groups, size = args->in.channels / args->groups;
    const int first = (BLOCK_X - sample * args->groups) * size, terms = size * args->parts;
    const float count = (float)size * args->in.height * args->in.width;
    const float origin = self->scratch[rows_of(self, sample, 0) + first];
    float one = 0, other = 0;
    for (int i = THREAD; i < terms; i += TEAM) {
        const float sum = self->scratch[rows_of(self, sample, i / size) + first + i % size];
        one += OP_GROUP_NORM ? (sum - origin) * pixels_of(self, i / size) : sum * self->weights[first + i % size];
    }
    one = sum_over_team(shared, one) / count + (OP_GROUP_NORM ? origin : 0);
    for (int i = THREAD; i < terms; i += TEAM) {
        GLOBAL const float *sums = self->scratch + rows_of(self, sample, i / size) + first + i % size;
        other += OP_GROUP_NORM ? sums[args->stride] + (sums[0] - one) * (sums[0] - one) * pixels_of(self, i / size)
                               : sums[args->stride] * self->weights[first + i % size];
    }
    other = sum_over_team(shared, other) / count;
    GLOBAL float *const totals = totals_of(self, sample);
    const int end = first + size < args->in.channels ? first + size : args->stride;
    for (int i = first + THREAD; i < end; i += TEAM) {
        totals[i] = i < args->in.channels ? one : 0;
        totals[args->stride + i] = i < args->in.channels ? other : 0;
    }
}
#endif

#if WANTS(group_norm)
KERNEL(BLOCK) group_norm(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    const place at = place_of(args->in, i * VECTOR);
    const int second = args->stride + at.channel;
    const pack mean = load_floats(moments_of(self, at.sample), at.channel);
    const pack variance = load_floats(moments_of(self, at.sample), second);
    const pack scale = load_floats(self->weights, at.channel);
    pack values = LOAD_PACK(self->input, i * VECTOR);
#if OP_GROUP_NORM
    const pack shift = load_floats(self->weights, second);
    EACH(j)
        values.at[j] = (values.at[j] - mean.at[j]) * (rsqrt(variance.at[j] + args->epsilon) * scale.at[j]) + shift.at[j];
#else
    const pack gradient = LOAD_PACK(self->gradient, i * VECTOR);
    const pack alignment = load_floats(totals_of(self, at.sample), at.channel);
    const pack drift = load_floats(totals_of(self, at.sample), second);
    EACH(j) {
        const float inverse = rsqrt(variance.at[j] + args->epsilon);
        values.at[j] = inverse * (gradient.at[j] * scale.at[j] - drift.at[j] -
                                  (values.at[j] - mean.at[j]) * inverse * alignment.at[j]);
    }
#endif
    finish_pack(self, i * VECTOR, values);
}
#endif
