#pragma once
#include "input_under.h"
#include "level_of.h"
#include "times.h"

enum { FILTERED_AT_ONCE = 32 };

KERNEL void filter_some(value *RESTRICT out, const value *in, const signed char *weights,
                        const channel *channels, const levels *with, const geometry *of, int y,
                        int x, int count)
{
    int32 sums[FILTERED_AT_ONCE] = {0};
    for (int i = 0; i < of->y.taps; i++) {
        const int row = input_under(&of->y, y, i);
        for (int j = 0; row >= 0 && j < of->x.taps; j++) {
            const int column = input_under(&of->x, x, j);
            if (column < 0)
                continue;
            const value *pixel = in + (row * of->x.inputs + column) * of->in_channels;
            const signed char *tap = weights + (i * of->x.taps + j) * of->in_channels;
            for (int c = 0; c < count; c++)
                sums[c] += (short)((pixel[c] - with->input_zero) * tap[c]);
        }
    }
    for (int c = 0; c < count; c++)
        out[c] = (value)level_of(times(sums[c] + channels[c].bias, channels[c].scale), with);
}

/* A depthwise convolution: each channel has its own filter. */
KERNEL void filter_integers(value *out, const value *in, const signed char *weights,
                            const channel *channels, const levels *with, const geometry *of)
{
    const int count = of->in_channels, whole = count - count % FILTERED_AT_ONCE;
    for (int y = 0; y < of->y.outputs; y++)
        for (int x = 0; x < of->x.outputs; x++, out += count) {
            for (int c = 0; c < whole; c += FILTERED_AT_ONCE)
                filter_some(out + c, in + c, weights + c, channels + c, with, of, y, x,
                            FILTERED_AT_ONCE);
            if (whole < count)
                filter_some(out + whole, in + whole, weights + whole, channels + whole, with, of, y,
                            x, count % FILTERED_AT_ONCE);
        }
}
