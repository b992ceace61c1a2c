/* What the convolution algorithms share. */
#ifndef XARXA_DEVICE_CPU_KERNELS_CONV_H
#define XARXA_DEVICE_CPU_KERNELS_CONV_H

#include "device/cpu/kernels/conv_io.h"
#include "device/cpu/kernels/product.h"

/* The output is worked through in bands: some whole rows of an image, or some whole images. The
 * input under a band is copied with its padding, so that no kernel has to know of borders. */
typedef struct {
    size_t images, rows; /* in a full band */
    size_t per_image;    /* bands down an image */
    size_t count;        /* bands in the batch */
    bool copied;
    size_t pixel, line, image; /* floats from one to the next in the input, as it is read */
    size_t input_floats;       /* of the copy */
} bands;

typedef struct {
    size_t sample, images;
    size_t row, rows;
    size_t first_pixel, pixels; /* within the whole output */
} band;

/* Bands of about `pixels` output pixels. All but an image's last have a multiple of `unit` rows. */
bands bands_cut(const op *self, size_t pixels, size_t unit) ISA_SYMBOL(bands_cut);

/* Their input is copied, with pixels that lie `pixel` apart. With 0, it has all channels and is
 * read in place if it can be. */
void bands_lay_out(bands *layout, const op *self, size_t pixel) ISA_SYMBOL(bands_lay_out);

band band_at(const op *self, const bands *layout, size_t index) ISA_SYMBOL(band_at);

INLINE size_t band_pixels(const op *self, const bands *layout)
{
    return layout->images * layout->rows * (size_t)self->output.width;
}

/* The padded input's rows under so many of the output's. */
INLINE size_t rows_under(const op *self, size_t rows)
{
    const window *w = &self->window;
    return (rows - 1) * w->stride.height + (size_t)(w->kernel.height - 1) * w->dilation.height + 1;
}

/* The offset of each output pixel's window. */
offsets offsets_of_pixels(job *self, const bands *layout) ISA_SYMBOL(offsets_of_pixels);

/* The offset of each (kernel y, kernel x, channel) within a window, for so many channels. */
offsets offsets_of_window(job *self, const bands *layout, size_t channels)
    ISA_SYMBOL(offsets_of_window);

/* The input's rows that a band's windows reach. */
patch band_under(const op *self, band part, channel_range channels) ISA_SYMBOL(band_under);

/* Those channels of the input under a band, from its first window's corner on: in place, or copied
 * to `scratch`. */
const float *band_input(const conv_io *io, const bands *layout, band part, channel_range channels,
                        float *scratch) ISA_SYMBOL(band_input);

/* What a vector from beyond a core's own cache costs, in operations on vectors, when it is fetched
 * ahead. */
#define FETCH_CYCLES 8.0

/* The shares to cut `units` of pixels into, for `threads` to divide. A few threads get several
 * each, so that one can take over from another; many would only have more sums to add up. */
INLINE size_t shares_for(const job *self, size_t threads, size_t units, size_t most_each)
{
    const size_t each =
        self->threads == 1 ? 1 : MIN(MIN(16 / (size_t)self->threads, most_each), units / threads);
    return MIN(units, threads * MAX(each, 1));
}

/* Takes those channels of a band's result through the fused pool, from rows that lie `stride`
 * apart, into OUTPUT; then through the epilogue. Those rows are used up. */
void band_finish(const op *self, band part, size_t channel, size_t count, float *from,
                 size_t stride) ISA_SYMBOL(band_finish);

/* The weights as floats, for the algorithms that have only a few. Reserving returns their place in
 * a thread's own workspace. */
INLINE size_t weights_reserve(job *self)
{
    return job_reserve_own(
        self, op_is_narrow(self->op, SLOT_WEIGHTS) ? op_elements(self->op, SLOT_WEIGHTS) : 0);
}

INLINE const float *weights_as_floats(const op *self, float *scratch)
{
    return as_floats(array_at(self, SLOT_WEIGHTS, 0), op_elements(self, SLOT_WEIGHTS), scratch);
}

#endif
