#pragma once
#include "between.h"

KERNEL void resize_linear(float *RESTRICT out, const float *in, const geometry *of)
{
    const int channels = of->in_channels;
    for (int y = 0; y < of->y.outputs; y++) {
        const neighbours rows = between(&of->y, y);
        const float *upper = in + rows.before * of->x.inputs * channels;
        const float *lower = in + rows.after * of->x.inputs * channels;
        const float down = (float)rows.share / (float)of->y.divisor;
        for (int x = 0; x < of->x.outputs; x++, out += channels) {
            const neighbours columns = between(&of->x, x);
            const int left = columns.before * channels, right = columns.after * channels;
            const float along = (float)columns.share / (float)of->x.divisor;
            for (int c = 0; c < channels; c++)
                out[c] = (1 - down) * ((1 - along) * upper[left + c] + along * upper[right + c]) +
                         down * ((1 - along) * lower[left + c] + along * lower[right + c]);
        }
    }
}
