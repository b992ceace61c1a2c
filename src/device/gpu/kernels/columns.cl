/* A weight gradient of `m` padded rows that is a sum over the batch: a table's, or a row norm's. If
 * its `k` terms are cut into parts, each leaves such rows in the scratch. A row norm's plain kernel
 * has left each pixel's mean and inverse deviation after those. */

FUNCTION float column_term(const op *self, int row, int term, int channel)
{
    const op_arguments *args = self->args;
    const bool is_of_a_step = OP_SUM_ROWS && !args->broadcast;
    if (is_of_a_step ? row >= args->out.width : row > 0 && !args->has_bias)
        return 0;
    const int index = (is_of_a_step ? term * args->out.width + row : term) * args->out.channels + channel;
    const float gradient = LOAD(self->gradient, index);
    if (OP_SUM_ROWS || row > 0)
        return gradient;
    GLOBAL const float *moments = self->scratch + args->parts * args->m * args->stride + 2 * (uint64_t)term;
    return gradient * (LOAD(self->input, index) - moments[0]) * moments[1];
}

/* A team for each SIDE values and each part. */
KERNEL(TEAM) column_sums(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const int i = BLOCK_X * SIDE + LANE, row = i / args->stride, channel = i - row * args->stride;
    const int first = BLOCK_Y * args->part_size, end = min(first + args->part_size, args->k);
    float sum = 0;
    for (int term = first + LINE; channel < args->out.channels && term < end; term += SIDE)
        sum += column_term(self, row, term, channel);
    sum = sum_over_lines(shared, sum);
    GLOBAL float *const sums = args->parts > 1 ? self->scratch : self->weight_gradient;
    if (LINE == 0)
        sums[BLOCK_Y * args->m * args->stride + i] = sum;
}

KERNEL(TEAM) merge_columns(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const int i = BLOCK_X * SIDE + LANE;
    float sum = 0;
    for (int part = LINE; part < args->parts; part += SIDE)
        sum += self->scratch[part * args->m * args->stride + i];
    sum = sum_over_lines(shared, sum);
    if (LINE == 0)
        self->weight_gradient[i] = sum;
}
