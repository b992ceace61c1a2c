#pragma once
#include "input_under.h"
#include "lanes.h"

/* One output pixel's channels from `first` on: so many vectors, or without any a single channel. */
KERNEL void filter_tile(float *RESTRICT out, const float *in, const float *weights,
                        const float *bias, const geometry *of, int y, int x, int first, int vectors)
{
    float single = bias ? bias[first] : 0;
    lanes sums[WIDE];
    UNROLLED_FOR (v, vectors)
        sums[v] = lanes_or_zeros(bias, first + v * LANES);
    UNROLLED_FOR (i, of->y.taps) {
        const int row = input_under(&of->y, y, i);
        UNROLLED_FOR (j, of->x.taps) {
            const int column = input_under(&of->x, x, j);
            if (row < 0 || column < 0)
                continue;
            const float *pixel = in + (row * of->x.inputs + column) * of->in_channels + first;
            const float *tap = weights + (i * of->x.taps + j) * of->in_channels + first;
            single += *pixel * *tap;
            UNROLLED_FOR (v, vectors)
                sums[v] += ((const placed_lanes *)pixel)[v] * ((const placed_lanes *)tap)[v];
        }
    }
    UNROLLED_FOR (v, vectors)
        ((placed_lanes *)(out + first))[v] = sums[v];
    if (vectors == 0)
        out[first] = single;
}

/* A depthwise convolution: each channel has its own filter. */
KERNEL void filter_channels(float *RESTRICT out, const float *in, const float *weights,
                            const float *bias, const geometry *of)
{
    const int channels = of->in_channels, vectors = channels / LANES,
              whole = vectors - vectors % WIDE;
    for (int y = 0; y < of->y.outputs; y++)
        for (int x = 0; x < of->x.outputs; x++, out += channels) {
            for (int c = 0; vectors == 0 && c < channels; c++)
                filter_tile(out, in, weights, bias, of, y, x, c, 0);
            for (int v = 0; v < whole; v += WIDE)
                filter_tile(out, in, weights, bias, of, y, x, v * LANES, WIDE);
            if (whole < vectors)
                filter_tile(out, in, weights, bias, of, y, x, whole * LANES, vectors % WIDE);
            if (vectors > 0 && vectors * LANES < channels)
                filter_tile(out, in, weights, bias, of, y, x, channels - LANES, 1);
        }
}
