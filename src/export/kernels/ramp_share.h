#pragma once
#include "clamp.h"

/* How far ramp i has risen, from 0 to 1, as its input goes from its start to its end. If the end is
 * not beyond the start, it has risen only between the two. `table` has rows of `count`: the inputs'
 * places, the starts, the ends, the heights and the shifts. */
KERNEL float ramp_share(const float *in, const float *table, int count, int i)
{
    const float x = in[(int)table[i]], start = table[count + i], end = table[2 * count + i];
    return end > start ? clamp((x - start) / (end - start), 0, 1) : (float)(end <= x && x <= start);
}
