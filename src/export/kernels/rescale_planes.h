#pragma once
#include "prelude.h"

/* In place: each plane times its scale, plus its shift. The planes repeat after `channels`. */
KERNEL void rescale_planes(float *values, const float *scale, const float *shift, int planes,
                           int pixels, int channels)
{
    for (int i = 0; i < planes; i++)
        for (int j = 0; j < pixels; j++)
            values[i * pixels + j] =
                values[i * pixels + j] * scale[i % channels] + shift[i % channels];
}
