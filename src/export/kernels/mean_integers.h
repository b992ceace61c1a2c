#pragma once
#include "input_under.h"
#include "level_of.h"
#include "taps_within.h"
#include "times.h"

/* Padding counts unless `below` and `right`, its sizes on those sides, are -1. A mean is taken in
 * 256ths of a step. */
KERNEL void mean_integers(value *out, const value *in, const levels *with, const geometry *of,
                          int below, int right)
{
    const int channels = of->in_channels;
    for (int y = 0; y < of->y.outputs; y++)
        for (int x = 0; x < of->x.outputs; x++, out += channels)
            for (int c = 0; c < channels; c++) {
                const int32 count = taps_within(&of->y, y, below) * taps_within(&of->x, x, right);
                int32 sum = 0;
                for (int i = 0; i < of->y.taps; i++) {
                    const int row = input_under(&of->y, y, i);
                    for (int j = 0; row >= 0 && j < of->x.taps; j++) {
                        const int column = input_under(&of->x, x, j);
                        if (column >= 0)
                            sum +=
                                in[(row * of->x.inputs + column) * channels + c] - with->input_zero;
                    }
                }
                const int32 mean = sum / count * 256 + sum % count * 256 / count;
                out[c] = (value)level_of(times(mean, with->input), with);
            }
}
