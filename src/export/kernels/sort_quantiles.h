#pragma once
#include "prelude.h"

/* Puts each target's quantiles, which lie `stride` apart, in rising order. */
KERNEL void sort_quantiles(float *values, int rows, int length, int stride)
{
    for (int row = 0; row < rows; row++, values += length)
        for (int next = stride; next < length; next++)
            for (int i = next; i >= stride && values[i] < values[i - stride]; i -= stride) {
                const float lower = values[i];
                values[i] = values[i - stride];
                values[i - stride] = lower;
            }
}
