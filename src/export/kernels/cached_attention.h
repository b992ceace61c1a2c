#pragma once
#include "attend.h"

/* The step at `position`. `cache` keeps the keys so far, and then the values. */
KERNEL void cached_attention(float *out, const float *in, float *cache, int position, int room,
                             int channels, int heads, float *shares)
{
    const int size = channels / heads;
    float *values = cache + channels * room;
    for (int c = 0; c < channels; c++) {
        cache[c * room + position] = in[channels + c];
        values[position * channels + c] = in[2 * channels + c];
    }
    for (int first = 0; first < channels; first += size)
        attend(out + first, in + first, cache + first * room, values + first, position + 1, room,
               size, channels, shares);
}
