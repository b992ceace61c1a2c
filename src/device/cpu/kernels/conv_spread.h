/* Builds a convolution's input gradient from the rows of dY W', each of which belongs to one output
 * pixel's window. They are added up in scratch that is laid out like a band's padded input, so no
 * stride or padding multiplies a zero, and no border is tested for. */
#ifndef XARXA_DEVICE_CPU_KERNELS_CONV_SPREAD_H
#define XARXA_DEVICE_CPU_KERNELS_CONV_SPREAD_H

#include "device/cpu/kernels/conv.h"

typedef struct {
    const op *op;
    const bands *layout;
    channel_range channels;
    float *values;
    size_t rows_before; /* of the output, in the band that was last added; 0 if there is none */
} spread;

/* A stride may leave rows that are under no window, and those get zeros too. */
INLINE size_t spread_rows(const op *self, size_t rows)
{
    return rows_under(self, rows) + (size_t)self->window.stride.height - 1;
}

INLINE size_t spread_floats(const op *self, const bands *layout)
{
    return (layout->images - 1) * layout->image + spread_rows(self, layout->rows) * layout->line;
}

/* The output rows above a band whose windows reach into its first. */
INLINE size_t spread_halo(const op *self)
{
    return (rows_under(self, 1) - 1) / (size_t)self->window.stride.height;
}

/* Keeps what the band above has added to this one's rows, and clears the rest. */
INLINE void spread_begin(spread *self, band part)
{
    const size_t line = self->layout->line, step = (size_t)self->op->window.stride.height;
    const size_t reach = rows_under(self->op, 1);
    const size_t kept =
        part.row > 0 && self->rows_before > 0 && reach > step ? (reach - step) * line : 0;
    const size_t size =
        (part.images - 1) * self->layout->image + spread_rows(self->op, part.rows) * line;
    memmove(self->values, self->values + (kept > 0 ? self->rows_before * step * line : 0),
            kept * sizeof(float));
    clear_block(self->values + kept, 0, 1, size - kept);
    self->rows_before = part.rows;
}

/* Adds a row of (tap, channel) into the window at offset `window`. `taps` has the offset of each.
 */
INLINE void spread_add(const spread *self, ptrdiff_t window, const ptrdiff_t *taps,
                       const float *from)
{
    const extent kernel = self->op->window.kernel;
    const size_t count = self->channels.count, size = (size_t)kernel.height * kernel.width * count;
    for (size_t tap = 0; tap < size; tap += count) {
        float *to = self->values + window + taps[tap];
        FOR_VECTORS(i, n, count, {
            vec_store_n(to + i, vec_load_n(to + i, n) + vec_load_n(from + tap + i, n), n);
        });
    }
}

/* Finishes the input rows that no later band reaches. */
INLINE void spread_finish(const spread *self, const conv_io *io, band part)
{
    const op *op = self->op;
    const bands *layout = self->layout;
    const size_t height = (size_t)op->input.height, width = (size_t)op->input.width,
                 channels = (size_t)op->input.channels;
    const size_t step = (size_t)op->window.stride.height, pad = (size_t)op->window.pad_top,
                 top = part.row * step;
    const bool is_last = part.row + part.rows == (size_t)op->output.height;
    const size_t end = is_last ? pad + height : MIN(top + part.rows * step, pad + height);
    for (size_t image = 0; image < part.images; image++)
        for (size_t y = MAX(top, pad); y < end; y++) {
            const size_t pixel = ((part.sample + image) * height + y - pad) * width;
            float *values = self->values + image * layout->image + (y - top) * layout->line +
                            op->window.pad_left * layout->pixel;
            conv_finish(io,
                        (accumulator){values, layout->pixel,
                                      pixel * channels + self->channels.first, channels},
                        width, self->channels.count);
        }
}

#endif
