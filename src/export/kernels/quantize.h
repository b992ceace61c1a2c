#pragma once
#include "level_of.h"

/* From the data's units to levels, and from planes to pixels if it `is_planar`. No product here is
 * followed by a sum, which some compilers would fuse: so all processors get the same integers.
 * `rest` has what a float cannot hold of each mean, if that matters. */
KERNEL void quantize(value *out, short *wide, const float *in, const float *mean, const float *rest,
                     const float *scale, const levels *with, int pixels, int channels,
                     int is_planar)
{
    for (int i = 0; i < pixels; i++)
        for (int c = 0; c < channels; c++) {
            const float centred = in[is_planar ? c * pixels + i : i * channels + c] - mean[c];
            const float steps = (rest ? centred - rest[c] : centred) * scale[c];
            const float held = steps > 32767 ? 32767 : steps > -32767 ? steps : -32767;
            const short level = level_of((int32)lrintf(held), with);
            if (wide)
                wide[i * channels + c] = level;
            if (out)
                out[i * channels + c] = (value)level;
        }
}
