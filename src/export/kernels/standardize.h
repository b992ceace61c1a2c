#pragma once
#include "prelude.h"

/* `table` has a row of centres, one of scales and one of shifts. A centre is taken off first, so
 * that an input which varies only in its last digits keeps them. `out` may be `in`. */
KERNEL void standardize(float *out, const float *in, const float *table, int pixels, int channels)
{
    const float *scale = table + channels, *shift = scale + channels;
    for (int i = 0; i < pixels; i++)
        for (int c = 0; c < channels; c++)
            out[i * channels + c] = (in[i * channels + c] - table[c]) * scale[c] + shift[c];
}
