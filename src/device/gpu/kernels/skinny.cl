/* A linear layer of k inputs and n outputs, for a batch of at most SKINNY_BATCH. Such a product is
 * bound by its weights' traffic and by launches, so each direction is one kernel. */

#if OP_LINEAR
/* A team has SIDE columns for SKINNY_ROWS samples, and its lines share out the inputs. */
KERNEL(TEAM) skinny_forward(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[SKINNY_ROWS][TEAM];
    const int column = BLOCK_X * SIDE + LANE, first = BLOCK_Y * SKINNY_ROWS;
    const int rows = column < args->n ? min(SKINNY_ROWS, args->batch - first) : 0;
    float sums[SKINNY_ROWS] = {0};
    for (int k = LINE; rows > 0 && k < args->k; k += SIDE) {
        const float weight = LOAD(self->matrix, k * args->stride + column);
        UNROLL
        for (int row = 0; row < SKINNY_ROWS; row++)
            if (row < rows)
                sums[row] += LOAD(self->input, (first + row) * args->k + k) * weight;
    }
    UNROLL
    for (int row = 0; row < SKINNY_ROWS; row++)
        shared[row][THREAD] = sums[row];
    BARRIER();
    for (int row = LINE; row < rows; row += SIDE) {
        float sum = args->has_bias ? LOAD(self->matrix, args->k * args->stride + column) : 0;
        for (int line = 0; line < SIDE; line++)
            sum += shared[row][line * SIDE + LANE];
        finish(self, (first + row) * args->n + column, sum);
    }
}
#endif

#if OP_LINEAR_BACKWARD
/* Each line of a team owns one row of weights, which is all that its input's gradient needs. So a
 * weight can be updated as soon as it has been read, and is touched once. */
KERNEL(TEAM) skinny_backward(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[SKINNY_BATCH][TEAM + 1];
    const int k = BLOCK_X * SIDE + LINE, columns = k < args->k + args->has_bias ? args->n : 0;
    const bool learns = args->updates || HAS(SLOT_WEIGHT_GRADIENT);
    float inputs[SKINNY_BATCH], sums[SKINNY_BATCH];
    UNROLL
    for (int m = 0; m < SKINNY_BATCH; m++) {
        inputs[m] = k < args->k && m < args->batch ? LOAD(self->input, m * args->k + k) : 1;
        sums[m] = 0;
    }
    for (int column = LANE; column < columns; column += SIDE) {
        const float weight = LOAD(self->matrix, k * args->stride + column);
        float weight_gradient = 0;
        UNROLL
        for (int m = 0; m < SKINNY_BATCH; m++)
            if (m < args->batch) {
                const float gradient = LOAD(self->gradient, m * args->n + column);
                sums[m] += gradient * weight;
                weight_gradient += gradient * inputs[m];
            }
        if (learns)
            take_weight_gradient(self, k, column, weight_gradient);
    }
    UNROLL
    for (int m = 0; m < SKINNY_BATCH; m++)
        shared[m][THREAD] = sums[m];
    BARRIER();
    /* Lanes now stand for inputs and lines for samples, so that the stores are adjacent. */
    const int input = BLOCK_X * SIDE + LANE;
    for (int m = LINE; HAS(SLOT_OUTPUT) && input < args->k && m < args->batch; m += SIDE) {
        float sum = 0;
        for (int lane = 0; lane < SIDE; lane++)
            sum += shared[m][LANE * SIDE + lane];
        finish(self, m * args->k + input, sum);
    }
}
#endif
