/* Bands of a convolution: their layout, and moving their values in and out. */
#include "device/cpu/kernels/conv.h"

bands bands_cut(const op *self, size_t pixels, size_t unit)
{
    const size_t width = (size_t)self->output.width, height = (size_t)self->output.height;
    const bool in_pairs = self->pooled && self->kind == OP_CONV;
    bands layout = {.images = even_block((size_t)self->batch, pixels / (width * height), 1),
                    .rows = even_block(height, DIVIDE_UP(pixels, width), in_pairs ? 2 : unit)};
    layout.rows = MIN(layout.rows, height);
    layout.per_image = DIVIDE_UP(height, layout.rows);
    layout.count = DIVIDE_UP((size_t)self->batch, layout.images) * layout.per_image;
    return layout;
}

void bands_lay_out(bands *layout, const op *self, size_t pixel)
{
    const window *w = &self->window;
    layout->copied = pixel > 0 || w->pad_top + w->pad_left + w->pad_bottom + w->pad_right > 0 ||
                     conv_changes_input(self);
    layout->pixel = pixel > 0 ? pixel : (size_t)self->input.channels;
    layout->line = (size_t)(w->pad_left + self->input.width + w->pad_right) * layout->pixel;
    /* An image's last rows may be under no window, but their gradient needs a place. */
    const size_t rows = MAX(rows_under(self, layout->rows),
                            layout->images > 1 ? (size_t)w->pad_top + self->input.height : 0);
    layout->image = layout->copied ? rows * layout->line : shape_size(self->input);
    layout->input_floats = layout->copied ? layout->images * layout->image : 0;
}

offsets offsets_of_pixels(job *self, const bands *layout)
{
    const extent stride = self->op->window.stride;
    const size_t width = (size_t)self->op->output.width, count = band_pixels(self->op, layout);
    ptrdiff_t *at = job_allocate(self, count, sizeof *at);
    for (size_t i = 0; at && i < count; i++)
        at[i] = (ptrdiff_t)(i / width / layout->rows * layout->image +
                            i / width % layout->rows * stride.height * layout->line +
                            i % width * stride.width * layout->pixel);
    const bool is_matrix = at && count > 1 && stride.width == 1 &&
                           at[count - 1] == (ptrdiff_t)((count - 1) * layout->pixel);
    return (offsets){at, is_matrix ? layout->pixel : 0};
}

offsets offsets_of_window(job *self, const bands *layout, size_t channels)
{
    const window *w = &self->op->window;
    const size_t taps = (size_t)w->kernel.height * w->kernel.width;
    ptrdiff_t *at = job_allocate(self, taps * channels, sizeof *at);
    for (size_t i = 0; at && i < taps * channels; i++)
        at[i] = (ptrdiff_t)(i / channels / w->kernel.width * w->dilation.height * layout->line +
                            i / channels % w->kernel.width * w->dilation.width * layout->pixel +
                            i % channels);
    return (offsets){at, taps == 1};
}

band band_at(const op *self, const bands *layout, size_t index)
{
    const size_t width = (size_t)self->output.width, height = (size_t)self->output.height;
    band part = {.sample = index / layout->per_image * layout->images,
                 .row = index % layout->per_image * layout->rows};
    part.images = MIN(layout->images, (size_t)self->batch - part.sample);
    part.rows = MIN(layout->rows, height - part.row);
    part.first_pixel = (part.sample * height + part.row) * width;
    part.pixels = part.images * part.rows * width;
    return part;
}

patch band_under(const op *self, band part, channel_range channels)
{
    const ptrdiff_t top = (ptrdiff_t)part.row * self->window.stride.height - self->window.pad_top;
    const size_t height = (size_t)self->input.height, width = (size_t)self->input.width;
    const size_t first = MIN((size_t)MAX(top, 0), height);
    const size_t end = MIN((size_t)MAX(top + (ptrdiff_t)rows_under(self, part.rows), 0), height);
    return (patch){(part.sample * height + first) * width,
                   ((part.images - 1) * height + end - first) * width, channels};
}

/* A few calls for all the rows of an image, since a row of a first layer is only a few vectors. */
static void copy_whole_rows(const op *self, const bands *layout, band part, float *to)
{
    const size_t row = (size_t)self->input.width * layout->pixel, line = layout->line;
    const size_t left = (size_t)self->window.pad_left * layout->pixel,
                 rows = rows_under(self, part.rows);
    const size_t start = part.row * self->window.stride.height, pad = (size_t)self->window.pad_top;
    const size_t above = MIN(pad - MIN(start, pad), rows);
    const patch inside = band_under(
        self, (band){.sample = part.sample, .images = 1, .row = part.row, .rows = part.rows},
        all_channels(self->input));
    const size_t count = inside.pixels / (size_t)self->input.width;
    for (size_t image = 0; image < part.images; image++, to += layout->image) {
        clear_block(to, 0, 1, above * line);
        clear_block(to + above * line, line, count, left);
        copy_block(to + above * line + left, line,
                   array_at(self, SLOT_INPUT,
                            inside.pixel * layout->pixel + image * shape_size(self->input)),
                   row, count, row, line - left);
        clear_block(to + (above + count) * line, 0, 1, (rows - above - count) * line);
    }
}

const float *band_input(const conv_io *io, const bands *layout, band part, channel_range channels,
                        float *scratch)
{
    const op *self = io->op;
    const window *w = &self->window;
    const size_t width = (size_t)self->input.width, height = (size_t)self->input.height;
    const ptrdiff_t top = (ptrdiff_t)part.row * w->stride.height - w->pad_top;
    if (!layout->copied)
        return floats_of(self, SLOT_INPUT) + (part.sample * height + (size_t)top) * layout->line +
               channels.first;
    if (op_is_pointwise(self)) {
        conv_read_input(io, scratch, layout->pixel,
                        (patch){part.first_pixel, part.pixels, channels});
        return scratch;
    }
    const size_t left = (size_t)w->pad_left * layout->pixel, right = left + width * layout->pixel;
    const size_t step = w->kernel.height == 1 ? (size_t)w->stride.height : 1; /* past unread rows */
    if (step == 1 && !op_has(self, SLOT_BEFORE_WEIGHTS) && channels.count == layout->pixel &&
        channels.count == (size_t)self->input.channels) {
        copy_whole_rows(self, layout, part, scratch);
        return scratch;
    }
    for (size_t image = 0; image < part.images; image++)
        for (size_t row = 0; row < rows_under(self, part.rows); row += step) {
            float *to = scratch + image * layout->image + row * layout->line;
            const size_t y = (size_t)top + row; /* wraps above the image */
            clear_block(to, 0, 1, y < height ? left : right);
            clear_block(to + right, 0, 1, layout->line - right);
            if (y < height)
                conv_read_input(
                    io, to + left, layout->pixel,
                    (patch){((part.sample + image) * height + y) * width, width, channels});
        }
    return scratch;
}

/* The element of a pooled tensor at which the windows of one of a band's rows start. */
static size_t pooled_row(const op *self, band part, size_t image, size_t row)
{
    const shape pooled = shape_pooled(self->output);
    return ((part.sample + image) * pooled.height + (part.row + row) / 2) * pooled.width *
           pooled.channels;
}

void band_finish(const op *self, band part, size_t channel, size_t count, float *from,
                 size_t stride)
{
    const size_t channels = (size_t)self->output.channels, width = (size_t)self->output.width;
    const bounds clamp = epilogue_bounds(self);
    uint8_t *indices = host_address(self, SLOT_INDICES);
    for (size_t image = 0; image < part.images; image++)
        for (size_t row = 0; row + 1 < part.rows; row += 2) {
            float *pixel = from + (image * part.rows + row) * width * stride;
            const size_t first = pooled_row(self, part, image, row) + channel;
            const accumulator result = accumulator_at(self, first, channels, pixel, stride);
            float *to = result.values;
            for (size_t x = 0, at = first; x + 1 < width;
                 x += 2, at += channels, pixel += 2 * stride, to += result.stride)
                FOR_VECTORS(i, n, count, {
                    const float *above = pixel + i;
                    const float *below = above + width * stride;
                    const vec values[4] = {vec_load(above), vec_load(above + stride),
                                           vec_load(below), vec_load(below + stride)};
                    ivec places;
                    vec_store_n(to + i, vec_clamp(clamp, pool_four(values, &places)), n);
                    if (indices)
                        ivec_store_bytes(indices + at + i, places, n);
                });
            if (!epilogue_only_clamps(self))
                accumulator_finish(self, result, width / 2, count);
        }
}
