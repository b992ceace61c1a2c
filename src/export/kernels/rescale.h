#pragma once
#include "prelude.h"

/* Each channel times its scale, plus its shift. `out` may be `in`. */
KERNEL void rescale(float *out, const float *in, const float *scale, const float *shift, int pixels,
                    int channels)
{
    for (int i = 0; i < pixels; i++)
        for (int c = 0; c < channels; c++)
            out[i * channels + c] = in[i * channels + c] * scale[c] + shift[c];
}
