#pragma once
#include "attend.h"

/* A step of `in` has the queries, the keys and the values of all heads in turn. `scratch` has room
 * for one head's keys and one query's shares. */
KERNEL void attention(float *out, const float *in, int steps, int room, int channels, int heads,
                      int is_causal, float *scratch)
{
    const int size = channels / heads, stride = 3 * channels;
    for (int first = 0; first < channels; first += size) {
        for (int i = 0; i < steps; i++)
            for (int c = 0; c < size; c++)
                scratch[c * room + i] = in[i * stride + channels + first + c];
        for (int i = 0; i < steps; i++)
            attend(out + i * channels + first, in + i * stride + first, scratch,
                   in + 2 * channels + first, is_causal ? i + 1 : steps, room, size, stride,
                   scratch + size * room);
    }
}
