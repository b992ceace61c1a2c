#pragma once
#include "prelude.h"

KERNEL void mirror(value *RESTRICT out, const value *in, int height, int width, int channels)
{
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++)
            memcpy(out + (y * width + x) * channels, in + (y * width + width - 1 - x) * channels,
                   (size_t)channels * sizeof *out);
}
