#pragma once
#include "lanes.h"
#include "multiply_vector.h"

/* Each weight is loaded once for all `rows`, of which there are at most eight. Without `volatile`,
 * GCC loads a constant again for each. */
KERNEL void multiply_tile(float *RESTRICT out, const float *in, const float *weights,
                          const float *bias, int rows, int depth, int vectors, int stride)
{
    lanes sums[8][WIDE], row[WIDE];
    UNROLLED_FOR (i, rows)
        UNROLLED_FOR (j, vectors)
            sums[i][j] = lanes_or_zeros(bias, j * LANES);
    for (int k = 0; k < depth; k++) {
        UNROLLED_FOR (j, vectors)
            row[j] = ((const volatile placed_lanes *)(weights + k * stride))[j];
        UNROLLED_FOR (i, rows)
            UNROLLED_FOR (j, vectors)
                sums[i][j] += in[i * depth + k] * row[j];
    }
    UNROLLED_FOR (i, rows)
        UNROLLED_FOR (j, vectors)
            ((placed_lanes *)(out + i * stride))[j] = sums[i][j];
}

/* Some columns of all rows. A narrow tile is taller, since eight sums hide an addition's delay. */
KERNEL void multiply_strip(float *RESTRICT out, const float *in, const float *weights,
                           const float *bias, int rows, int depth, int first, int vectors,
                           int stride)
{
    const int tall = 2 * vectors <= WIDE ? 8 : 4, whole = rows - rows % tall;
    bias = bias ? bias + first : NULL;
    for (int i = 0; i < whole; i += tall)
        multiply_tile(out + i * stride + first, in + i * depth, weights + first, bias, tall, depth,
                      vectors, stride);
    if (tall == 8 && rows % 8 >= 4)
        multiply_tile(out + whole * stride + first, in + whole * depth, weights + first, bias, 4,
                      depth, vectors, stride);
    for (int i = rows - rows % 4; i < rows; i++)
        multiply_tile(out + i * stride + first, in + i * depth, weights + first, bias, 1, depth,
                      vectors, stride);
}

/* [rows][depth] times [depth][columns]. The rows of `weights` and of `out` are `stride` apart. A
 * last vector that the columns do not fill overlaps the one before. */
KERNEL void multiply(float *RESTRICT out, const float *in, const float *weights, const float *bias,
                     int rows, int depth, int columns, int stride)
{
    const int vectors = columns / LANES, whole = vectors - vectors % WIDE;
    for (int i = 0; vectors == 0 && i < rows; i++)
        multiply_vector(out + i * stride, in + i * depth, weights, bias, depth, columns, stride);
    for (int j = 0; j < whole; j += WIDE)
        multiply_strip(out, in, weights, bias, rows, depth, j * LANES, WIDE, stride);
    if (whole < vectors)
        multiply_strip(out, in, weights, bias, rows, depth, whole * LANES, vectors % WIDE, stride);
    if (vectors > 0 && vectors * LANES < columns)
        multiply_strip(out, in, weights, bias, rows, depth, columns - LANES, 1, stride);
}
