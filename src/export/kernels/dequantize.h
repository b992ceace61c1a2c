#pragma once
#include "prelude.h"

/* From levels to floats, and from pixels to planes if it `is_planar`. */
KERNEL void dequantize(float *out, const short *in, float step, int pixels, int channels,
                       int is_planar)
{
    for (int i = 0; i < pixels; i++)
        for (int c = 0; c < channels; c++)
            out[is_planar ? c * pixels + i : i * channels + c] = (float)in[i * channels + c] * step;
}
