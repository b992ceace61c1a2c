#pragma once
#include "prelude.h"

/* One row times a matrix, whose rows are `stride` apart and are read in their order. */
KERNEL void multiply_vector(float *RESTRICT out, const float *in, const float *weights,
                            const float *bias, int depth, int columns, int stride)
{
    const int whole = depth - depth % 4;
    for (int j = 0; j < columns; j++)
        out[j] = bias ? bias[j] : 0;
    for (int k = 0; k < whole; k += 4) {
        const float *row = weights + k * stride;
        const float a = in[k], b = in[k + 1], c = in[k + 2], d = in[k + 3];
        for (int j = 0; j < columns; j++)
            out[j] += (a * row[j] + b * row[stride + j]) +
                      (c * row[2 * stride + j] + d * row[3 * stride + j]);
    }
    for (int k = whole; k < depth; k++)
        for (int j = 0; j < columns; j++)
            out[j] += in[k] * weights[k * stride + j];
}
