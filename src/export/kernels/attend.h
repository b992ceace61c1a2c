#pragma once
#include "multiply_vector.h"
#include "softmax.h"

/* One head of one query. The keys lie as [size][room] and the values `stride` apart, so that both
 * products run along memory. */
KERNEL void attend(float *out, const float *query, const float *keys, const float *values, int seen,
                   int room, int size, int stride, float *shares)
{
    const float factor = 1 / sqrtf((float)size);
    multiply_vector(shares, query, keys, NULL, size, seen, room);
    for (int i = 0; i < seen; i++)
        shares[i] *= factor;
    softmax(shares, 1, seen, 0);
    multiply_vector(out, shares, values, NULL, seen, size, stride);
}
