#pragma once
#include "clamp.h"

/* Each output rises by its height as its input goes from its start to its end. If the end is not
 * beyond the start, it has risen only between the two. `table` has a row for each of these. */
KERNEL void quantize_ramps(short *out, const float *in, const float *table, int count)
{
    const float *start = table + count, *end = start + count;
    const float *height = end + count, *shift = height + count;
    for (int i = 0; i < count; i++) {
        const float x = in[(int)table[i]];
        const float risen = end[i] > start[i] ? clamp((x - start[i]) / (end[i] - start[i]), 0, 1)
                                              : (float)(end[i] <= x && x <= start[i]);
        out[i] = (short)(lrintf(shift[i]) + lrintf(height[i] * risen));
    }
}
