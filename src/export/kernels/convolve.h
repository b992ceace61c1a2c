#pragma once
#include "input_under.h"
#include "multiply.h"

/* Copies one group's inputs under the window of an output pixel. */
KERNEL void take_patch(float *RESTRICT patch, const float *in, const geometry *of, int y, int x)
{
    const int channels = of->in_channels / of->groups;
    const int left = input_under(&of->x, x, 0), length = of->x.taps * channels;
    const int is_one_run = of->groups * of->x.dilation * of->x.divisor == 1 && left >= 0 &&
                           left + of->x.taps <= of->x.inputs;
    for (int i = 0; i < of->y.taps; i++) {
        const int row = input_under(&of->y, y, i);
        if (is_one_run && row >= 0) {
            memcpy(patch, in + (row * of->x.inputs + left) * channels,
                   (size_t)length * sizeof *patch);
            patch += length;
            continue;
        }
        for (int j = 0; j < of->x.taps; j++, patch += channels) {
            const int column = input_under(&of->x, x, j);
            if (row < 0 || column < 0)
                memset(patch, 0, (size_t)channels * sizeof *patch);
            else
                memcpy(patch, in + (row * of->x.inputs + column) * of->in_channels,
                       (size_t)channels * sizeof *patch);
        }
    }
}

KERNEL void keep_greatest_of_four(float *RESTRICT out, const float *in, int pixels, int channels)
{
    for (int i = 0; i < pixels; i++, in += 4 * channels)
        for (int c = 0; c < channels; c++) {
            const float *at = in + c;
            const float upper = at[0] > at[channels] ? at[0] : at[channels];
            const float lower =
                at[2 * channels] > at[3 * channels] ? at[2 * channels] : at[3 * channels];
            out[i * channels + c] = upper > lower ? upper : lower;
        }
}

/* A convolution, as products of `block` patches at a time. With room for their results in
 * `unpooled`, it takes the pixels in squares of four, and keeps the greatest of each. */
KERNEL void convolve(float *out, const float *in, const float *weights, const float *bias,
                     const geometry *of, int block, float *patches, float *unpooled)
{
    const int inputs = of->in_channels / of->groups, outputs = of->out_channels / of->groups;
    const int depth = of->y.taps * of->x.taps * inputs, side = unpooled ? 2 : 1;
    const int across = of->x.outputs / side;
    const int pixels = side * side * (of->y.outputs / side) * across;
    for (int first = 0; first < pixels; first += block) {
        const int count = pixels - first < block ? pixels - first : block;
        float *results = unpooled ? unpooled : out + first * of->out_channels;
        for (int group = 0; group < of->groups; group++) {
            for (int i = 0; i < count; i++) {
                const int square = (first + i) / (side * side), corner = i % (side * side);
                take_patch(patches + i * depth, in + group * inputs, of,
                           square / across * side + corner / 2,
                           square % across * side + corner % 2);
            }
            multiply(results + group * outputs, patches, weights + group * outputs,
                     bias ? bias + group * outputs : NULL, count, depth, outputs, of->out_channels);
        }
        if (unpooled)
            keep_greatest_of_four(out + first / 4 * of->out_channels, unpooled, count / 4,
                                  of->out_channels);
    }
}
