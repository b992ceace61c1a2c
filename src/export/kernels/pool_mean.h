#pragma once
#include "input_under.h"
#include "taps_within.h"

/* Padding counts unless `below` and `right`, its sizes on those sides, are -1. */
KERNEL void pool_mean(float *RESTRICT out, const float *in, const geometry *of, int below,
                      int right)
{
    const int channels = of->in_channels;
    for (int y = 0; y < of->y.outputs; y++)
        for (int x = 0; x < of->x.outputs; x++, out += channels) {
            const int count = taps_within(&of->y, y, below) * taps_within(&of->x, x, right);
            memset(out, 0, (size_t)channels * sizeof *out);
            for (int i = 0; i < of->y.taps; i++) {
                const int row = input_under(&of->y, y, i);
                for (int j = 0; row >= 0 && j < of->x.taps; j++) {
                    const int column = input_under(&of->x, x, j);
                    if (column < 0)
                        continue;
                    for (int c = 0; c < channels; c++)
                        out[c] += in[(row * of->x.inputs + column) * channels + c];
                }
            }
            for (int c = 0; c < channels; c++)
                out[c] /= (float)count;
        }
}
