#pragma once
#include "prelude.h"

/* Multiplies each of `count` runs by the same factors. */
KERNEL void multiply_runs(float *RESTRICT products, const float *factors, int count, int length)
{
    for (int i = 0; i < count; i++)
        for (int j = 0; j < length; j++)
            products[i * length + j] *= factors[j];
}
