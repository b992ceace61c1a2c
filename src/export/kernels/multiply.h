#pragma once
#include "multiply_vector.h"
#include "tile.h"

/* Four rows at once, so that each weight is loaded once for four products. */
KERNEL void multiply_tile(float *RESTRICT out, const float *in, const float *weights,
                          const float *bias, int depth, int columns, int stride)
{
    float a[TILE], b[TILE], c[TILE], d[TILE];
    for (int j = 0; j < columns; j++)
        a[j] = b[j] = c[j] = d[j] = bias ? bias[j] : 0;
    for (int k = 0; k < depth; k++) {
        const float *row = weights + k * stride;
        for (int j = 0; j < columns; j++) {
            a[j] += in[k] * row[j];
            b[j] += in[depth + k] * row[j];
            c[j] += in[2 * depth + k] * row[j];
            d[j] += in[3 * depth + k] * row[j];
        }
    }
    for (int j = 0; j < columns; j++) {
        out[j] = a[j];
        out[stride + j] = b[j];
        out[2 * stride + j] = c[j];
        out[3 * stride + j] = d[j];
    }
}

/* [rows][depth] times [depth][columns]. The rows of `weights` and of `out` are `stride` apart. */
KERNEL void multiply(float *RESTRICT out, const float *in, const float *weights, const float *bias,
                     int rows, int depth, int columns, int stride)
{
    const int tiled_rows = rows - rows % 4, tiled_columns = columns - columns % TILE;
    for (int j = 0; j < tiled_columns; j += TILE)
        for (int i = 0; i < tiled_rows; i += 4)
            multiply_tile(out + i * stride + j, in + i * depth, weights + j, bias ? bias + j : NULL,
                          depth, TILE, stride);
    for (int i = 0; tiled_columns < columns && i < tiled_rows; i += 4)
        multiply_tile(out + i * stride + tiled_columns, in + i * depth, weights + tiled_columns,
                      bias ? bias + tiled_columns : NULL, depth, columns % TILE, stride);
    for (int i = tiled_rows; i < rows; i++)
        multiply_vector(out + i * stride, in + i * depth, weights, bias, depth, columns, stride);
}
