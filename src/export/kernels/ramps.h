#pragma once
#include "ramp_share.h"

KERNEL void ramps(float *RESTRICT out, const float *in, const float *table, int count)
{
    const float *height = table + 3 * count, *shift = height + count;
    for (int i = 0; i < count; i++)
        out[i] = shift[i] + height[i] * ramp_share(in, table, count, i);
}
