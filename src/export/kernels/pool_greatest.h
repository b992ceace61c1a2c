#pragma once
#include "input_under.h"

KERNEL void pool_greatest(value *RESTRICT out, const value *in, const geometry *of)
{
    const int channels = of->in_channels;
    for (int y = 0; y < of->y.outputs; y++)
        for (int x = 0; x < of->x.outputs; x++, out += channels)
            for (int tap = 0, seen = 0; tap < of->y.taps * of->x.taps; tap++) {
                const int row = input_under(&of->y, y, tap / of->x.taps);
                const int column = input_under(&of->x, x, tap % of->x.taps);
                if (row < 0 || column < 0)
                    continue;
                const value *pixel = in + (row * of->x.inputs + column) * channels;
                if (seen++ == 0)
                    memcpy(out, pixel, (size_t)channels * sizeof *out);
                for (int c = 0; c < channels; c++)
                    out[c] = pixel[c] > out[c] ? pixel[c] : out[c];
            }
}
