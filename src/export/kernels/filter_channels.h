#pragma once
#include "input_under.h"
#include "tile.h"

KERNEL void filter_tile(float *RESTRICT out, const float *in, const float *weights,
                        const float *bias, const geometry *of, int y, int x, int count)
{
    const int channels = of->in_channels;
    float sums[TILE];
    for (int c = 0; c < count; c++)
        sums[c] = bias ? bias[c] : 0;
    for (int i = 0; i < of->y.taps; i++) {
        const int row = input_under(&of->y, y, i);
        for (int j = 0; row >= 0 && j < of->x.taps; j++) {
            const int column = input_under(&of->x, x, j);
            if (column < 0)
                continue;
            const float *pixel = in + (row * of->x.inputs + column) * channels;
            const float *tap = weights + (i * of->x.taps + j) * channels;
            for (int c = 0; c < count; c++)
                sums[c] += pixel[c] * tap[c];
        }
    }
    for (int c = 0; c < count; c++)
        out[c] = sums[c];
}

/* A depthwise convolution: each channel has its own filter. */
KERNEL void filter_channels(float *RESTRICT out, const float *in, const float *weights,
                            const float *bias, const geometry *of)
{
    const int channels = of->in_channels, tiled = channels - channels % TILE;
    for (int y = 0; y < of->y.outputs; y++)
        for (int x = 0; x < of->x.outputs; x++, out += channels) {
            for (int c = 0; c < tiled; c += TILE)
                filter_tile(out + c, in + c, weights + c, bias ? bias + c : NULL, of, y, x, TILE);
            if (tiled < channels)
                filter_tile(out + tiled, in + tiled, weights + tiled, bias ? bias + tiled : NULL,
                            of, y, x, channels % TILE);
        }
}
