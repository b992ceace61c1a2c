#pragma once
#include "ramp_share.h"

KERNEL void quantize_ramps(short *out, const float *in, const float *table, int count)
{
    const float *height = table + 3 * count, *shift = height + count;
    for (int i = 0; i < count; i++)
        out[i] = (short)(lrintf(shift[i]) + lrintf(height[i] * ramp_share(in, table, count, i)));
}
