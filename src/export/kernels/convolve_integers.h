#pragma once
#include "dense_integers.h"
#include "input_under.h"

/* Copies one group's inputs under the window of an output pixel, less their zero. */
KERNEL void widen_patch(short *RESTRICT patch, const value *in, const geometry *of, int y, int x,
                        int zero)
{
    const int channels = of->in_channels / of->groups;
    for (int i = 0; i < of->y.taps; i++) {
        const int row = input_under(&of->y, y, i);
        for (int j = 0; j < of->x.taps; j++, patch += channels) {
            const int column = input_under(&of->x, x, j);
            if (row < 0 || column < 0) {
                memset(patch, 0, (size_t)channels * sizeof *patch);
                continue;
            }
            const value *pixel = in + (row * of->x.inputs + column) * of->in_channels;
            for (int c = 0; c < channels; c++)
                patch[c] = (short)(pixel[c] - zero);
        }
    }
}

/* A convolution, which keeps the greatest of each square of `side` by `side` results. */
KERNEL void convolve_integers(value *out, short *wide, const value *in, const signed char *weights,
                              const channel *channels, const levels *with, const geometry *of,
                              int side, short *patch)
{
    const int inputs = of->in_channels / of->groups, outputs = of->out_channels / of->groups;
    const int depth = of->y.taps * of->x.taps * inputs, across = of->x.outputs / side;
    for (int y = 0; y < of->y.outputs / side * side; y++)
        for (int x = 0; x < across * side; x++)
            for (int group = 0; group < of->groups; group++) {
                const int first = group * outputs;
                const int at = (y / side * across + x / side) * of->out_channels + first;
                widen_patch(patch, in + group * inputs, of, y, x, with->input_zero);
                dense_integers(out ? out + at : NULL, wide ? wide + at : NULL, patch,
                               weights + first * depth, channels + first, with, depth, outputs,
                               y % side + x % side > 0);
            }
}
