#pragma once
#include "between.h"
#include "int32.h"

/* Bilinear, with shares in 256ths. */
KERNEL void resize_integers(value *RESTRICT out, const value *in, const geometry *of)
{
    const int channels = of->in_channels;
    for (int y = 0; y < of->y.outputs; y++) {
        const neighbours rows = between(&of->y, y);
        const value *upper = in + rows.before * of->x.inputs * channels;
        const value *lower = in + rows.after * of->x.inputs * channels;
        const int32 down = (int32)rows.share * 256 / of->y.divisor;
        for (int x = 0; x < of->x.outputs; x++, out += channels) {
            const neighbours columns = between(&of->x, x);
            const int left = columns.before * channels, right = columns.after * channels;
            const int32 along = (int32)columns.share * 256 / of->x.divisor;
            for (int c = 0; c < channels; c++) {
                const int32 top = (256 - along) * upper[left + c] + along * upper[right + c];
                const int32 bottom = (256 - along) * lower[left + c] + along * lower[right + c];
                out[c] = (value)(((256 - down) * top + down * bottom + 32768) >> 16);
            }
        }
    }
}
