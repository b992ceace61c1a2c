/* The fast kernels of a row norm. They exist only specialised. ACROSS neighbouring threads have a row,
 * and each holds PACKS packs of it in registers, so every value is read once. */

#define ROWS (TEAM / ACROSS) /* that a team has at a time */
#define OWN_ROW ((int)((uint32_t)THREAD / ACROSS))
#define CHANNEL(i) (((i) * ACROSS + (int)((uint32_t)THREAD % ACROSS)) * VECTOR)
#define EACH_PACK(i) FOR(i, PACKS) if (CHANNEL(i) < self->args->in.channels)

FUNCTION float mean_across(const op *self, IN_SHARED float *shared, float sum)
{
    UNROLL
    for (int distance = 1; distance < ACROSS; distance *= 2)
        sum += partner(shared, sum, distance);
    return sum * (1.0f / self->args->in.channels);
}

/* Reads the row that begins at `first`, takes its mean off, and returns the inverse of its deviation. */
FUNCTION float center_row(const op *self, IN_SHARED float *shared, int first, pack *values)
{
    float sum = 0, squares = 0;
    EACH_PACK(i) {
        values[i] = LOAD_PACK(self->input, first + CHANNEL(i));
        EACH(j)
            sum += values[i].at[j];
    }
    const float mean = CENTERS ? mean_across(self, shared, sum) : 0;
    EACH_PACK(i)
        EACH(j) {
            values[i].at[j] -= mean;
            squares += values[i].at[j] * values[i].at[j];
        }
    return rsqrt(mean_across(self, shared, squares) + self->args->epsilon);
}

#if OP_ROW_NORM
KERNEL(TEAM) held_row_norm(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    const int row = BLOCK_X * ROWS + OWN_ROW, first = min(row, args->count - 1) * args->in.channels;
    pack values[PACKS];
    const float inverse = center_row(self, shared, first, values);
    EACH_PACK(i) {
        const pack scales = load_floats(self->weights, CHANNEL(i));
        const pack shifts = args->has_bias ? load_floats(self->weights, args->stride + CHANNEL(i)) : ZEROS;
        EACH(j)
            values[i].at[j] = values[i].at[j] * inverse * scales.at[j] + shifts.at[j];
        if (row < args->count)
            finish_pack(self, first + CHANNEL(i), values[i]);
    }
}
#endif

#if OP_ROW_NORM_BACKWARD
#define WIDTH (ACROSS * PACKS * VECTOR)

/* Adds to the thread's `sums` for the scales and the shifts. A row past the `end` has no gradient. */
FUNCTION void row_backward(const op *self, IN_SHARED float *shared, int row, int end, const pack *scales, pack sums[2][PACKS])
{
    const int first = min(row, end - 1) * self->args->in.channels;
    pack values[PACKS], gradients[PACKS];
    EACH_PACK(i)
        gradients[i] = decode(row < end ? FETCH(self->gradient, first + CHANNEL(i)) : encoded_zeros());
    const float inverse = center_row(self, shared, first, values);
    float mean = 0, alignment = 0;
    EACH_PACK(i)
        EACH(j) {
            values[i].at[j] *= inverse;
            sums[0][i].at[j] += gradients[i].at[j] * values[i].at[j];
            sums[1][i].at[j] += gradients[i].at[j];
            gradients[i].at[j] *= scales[i].at[j];
            mean += gradients[i].at[j];
            alignment += gradients[i].at[j] * values[i].at[j];
        }
    mean = CENTERS ? mean_across(self, shared, mean) : 0;
    alignment = mean_across(self, shared, alignment);
    EACH_PACK(i) {
        EACH(j)
            gradients[i].at[j] = (gradients[i].at[j] - mean - alignment * values[i].at[j]) * inverse;
        if (HAS(SLOT_OUTPUT) && row < end)
            finish_pack(self, first + CHANNEL(i), gradients[i]);
    }
}

/* Adds the team's rows, into one padded row at `to`. */
FUNCTION void leave_sums(const op *self, IN_SHARED float *shared, const pack *sums, bool exists, GLOBAL float *to)
{
    EACH_PACK(i)
        EACH(j)
            if (exists)
                shared[OWN_ROW * WIDTH + CHANNEL(i) + j] = sums[i].at[j];
    BARRIER();
    for (int channel = THREAD; channel < self->args->stride; channel += TEAM) {
        float sum = 0;
        for (int row = 0; exists && channel < self->args->in.channels && row < ROWS; row++)
            sum += shared[row * WIDTH + channel];
        to[channel] = sum;
    }
    BARRIER();
}

/* A team for each part of the rows. The parts of the weights' gradient lie as columns.cl has them. */
KERNEL(TEAM) held_row_norm_backward(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[ROWS * WIDTH];
    const int start = BLOCK_X * args->part_size, end = min(start + args->part_size, args->count);
    pack scales[PACKS], sums[2][PACKS] = {{{{0}}}};
    EACH_PACK(i)
        scales[i] = load_floats(self->weights, CHANNEL(i));
    KEEP_LOOP
    for (int row = start; row < end; row += ROWS)
        row_backward(self, shared, row + OWN_ROW, end, scales, sums);
#if LEARNS
    GLOBAL float *const part = args->parts > 1 ? self->scratch + BLOCK_X * 2 * args->stride : self->weight_gradient;
    leave_sums(self, shared, sums[0], true, part);
    leave_sums(self, shared, sums[1], args->has_bias, part + args->stride);
    if (!arrives_last(shared, self->counters, args->parts))
        return;
    for (int i = THREAD; i < 2 * args->stride; i += TEAM) {
        float sum = 0;
        _Pragma("unroll 16") /* so that many loads are in flight */
        for (int each = 0; each < args->parts; each++)
            sum += self->scratch[each * 2 * args->stride + i];
        self->weight_gradient[i] = sum;
    }
#endif
}
#endif
