#pragma once
#include "between.h"

KERNEL void resize_nearest(value *RESTRICT out, const value *in, const geometry *of)
{
    const int channels = of->in_channels;
    for (int y = 0; y < of->y.outputs; y++) {
        const value *row = in + between(&of->y, y).before * of->x.inputs * channels;
        for (int x = 0; x < of->x.outputs; x++, out += channels)
            memcpy(out, row + between(&of->x, x).before * channels, (size_t)channels * sizeof *out);
    }
}
