/* The plain kernels of a row norm. As in rows.cl, each line of a team takes one of the `count` rows. */

typedef struct {
    int first, length;
    float mean, inverse; /* of the deviation */
} norm_row;

FUNCTION norm_row measure_row(const op *self, IN_SHARED float *shared)
{
    const int channels = self->args->in.channels, length = row_length(self, channels);
    norm_row own = {ROW * length, length, 0, 0};
    float sum = 0, squares = 0;
    for (int i = LANE; self->args->centers && i < length; i += SIDE)
        sum += LOAD(self->input, own.first + i);
    own.mean = sum_over_lanes(shared, sum) / channels;
    for (int i = LANE; i < length; i += SIDE) {
        const float centered = LOAD(self->input, own.first + i) - own.mean;
        squares += centered * centered;
    }
    own.inverse = rsqrt(sum_over_lanes(shared, squares) / channels + self->args->epsilon);
    return own;
}

FUNCTION float standardized(const op *self, norm_row own, int i)
{
    return (LOAD(self->input, own.first + i) - own.mean) * own.inverse;
}

#if OP_ROW_NORM
KERNEL(TEAM) row_norm(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const norm_row own = measure_row(self, shared);
    for (int i = LANE; i < own.length; i += SIDE)
        finish(self, own.first + i,
               standardized(self, own, i) * self->weights[i] + (args->has_bias ? self->weights[args->stride + i] : 0));
}
#endif

#if OP_ROW_NORM_BACKWARD
/* The input's gradient, and the moments that columns.cl needs for the weights'. */
KERNEL(TEAM) row_norm_backward(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const norm_row own = measure_row(self, shared);
    if (HAS(SLOT_WEIGHT_GRADIENT) && LANE == 0 && own.length > 0) {
        GLOBAL float *moments = self->scratch + args->parts * args->m * args->stride + 2 * (uint64_t)ROW;
        moments[0] = own.mean;
        moments[1] = own.inverse;
    }
    const int length = HAS(SLOT_OUTPUT) ? own.length : 0;
    float mean = 0, alignment = 0;
    for (int i = LANE; i < length; i += SIDE) {
        const float scaled = LOAD(self->gradient, own.first + i) * self->weights[i];
        mean += args->centers ? scaled : 0;
        alignment += scaled * standardized(self, own, i);
    }
    mean = sum_over_lanes(shared, mean) / args->in.channels;
    alignment = sum_over_lanes(shared, alignment) / args->in.channels;
    for (int i = LANE; i < length; i += SIDE) {
        const float scaled = LOAD(self->gradient, own.first + i) * self->weights[i];
        finish(self, own.first + i, (scaled - mean - alignment * standardized(self, own, i)) * own.inverse);
    }
}
#endif
