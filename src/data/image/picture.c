/* Reads a whole picture, converts it to the bytes that are wanted, and turns it upright. */
#include "data/image/picture.h"

image_options picture_options(const pixel_conversion *how)
{
    return (image_options){.keep_alpha = how->blends,
                           .keep_depth = how->white > 0,
                           .as_first_release = how->as_first_release,
                           .max_pixels_log2 = 28};
}

xarxa_status picture_open(image_reader *reader, const char *path, const pixel_conversion *how)
{
    const image_options options = picture_options(how);
    return image_reader_open(reader, path, &options);
}

/* Orientations 5 to 8 swap the axes. */
shape picture_upright_shape(const image_reader *reader)
{
    const int width = (int)reader->width, height = (int)reader->height;
    const int channels = reader->channels - image_has_alpha(reader);
    return reader->orientation >= 5 ? (shape){channels, width, height, SHAPE_IMAGE}
                                    : (shape){channels, height, width, SHAPE_IMAGE};
}

/* To bytes without alpha: in place, since a row only shrinks. */
static void convert_row(uint8_t *row, const image_reader *reader, const pixel_conversion *how)
{
    const bool has_alpha = image_has_alpha(reader);
    const size_t colours = (size_t)reader->channels - has_alpha;
    uint8_t *result = row;
    for (size_t x = 0; (has_alpha || reader->is_deep) && x < reader->width; x++) {
        const size_t first = x * (size_t)reader->channels;
        const int alpha =
            has_alpha ? (int)image_value(reader, row, first + colours) >> 8 * reader->is_deep
                      : UINT8_MAX;
        for (size_t i = first; i < first + colours; i++) {
            int value = (int)image_value(reader, row, i);
            if (reader->is_deep)
                value = (MAX(how->black, MIN(value, how->white)) - how->black) * (UINT8_MAX + 1) /
                        (how->white - how->black + 1);
            *result++ = (uint8_t)((value * alpha + how->background * (UINT8_MAX - alpha) + 127) /
                                  UINT8_MAX);
        }
    }
}

/* ITU-R 601, rounded as Pillow does. */
static uint8_t luma(const uint8_t *rgb)
{
    return (uint8_t)((rgb[0] * 19595 + rgb[1] * 38470 + rgb[2] * 7471 + 0x8000) >> 16);
}

static void place_row(picture *self, const image_reader *reader, const uint8_t *row, ptrdiff_t y)
{
    static const struct {
        bool mirrors_x, mirrors_y;
    } turns[] = {{0, 0}, {1, 0}, {1, 1}, {0, 1}, {0, 0}, {0, 1}, {1, 1}, {1, 0}};
    const bool swaps = reader->orientation >= 5;
    const ptrdiff_t width = (ptrdiff_t)reader->width, height = (ptrdiff_t)reader->height;
    const ptrdiff_t channels = self->shape.channels;
    const ptrdiff_t colours = reader->channels - image_has_alpha(reader);
    const ptrdiff_t x_step = (swaps ? height : 1) * channels,
                    y_step = (swaps ? 1 : width) * channels;
    const bool mirrors_x = turns[reader->orientation - 1].mirrors_x;
    uint8_t *line =
        self->pixels + y_step * (turns[reader->orientation - 1].mirrors_y ? height - 1 - y : y);
    for (ptrdiff_t x = 0; x < width; x++, row += colours) {
        uint8_t *pixel = line + x_step * (mirrors_x ? width - 1 - x : x);
        for (int channel = 0; channel < channels; channel++)
            pixel[channel] = colours == 1 ? *row : channels == 1 ? luma(row) : row[channel];
    }
}

void picture_take_row(picture *self, const image_reader *reader, const pixel_conversion *how,
                      uint8_t *row, size_t y)
{
    convert_row(row, reader, how);
    place_row(self, reader, row, (ptrdiff_t)y);
}

xarxa_status picture_decode(picture *self, image_reader *reader, const pixel_conversion *how,
                            part_chooser *choose, const void *context)
{
    self->shape = picture_upright_shape(reader);
    self->shape.channels = how->channels;
    TRY(RESERVE(self->pixels, self->capacity, shape_size(self->shape)));
    const size_t row_size = image_row_size(reader);
    if (reader->orientation == 1 && reader->channels == how->channels && !reader->is_deep)
        return choose ? image_reader_read_part(reader, self->pixels, choose(self->shape, context))
                      : image_reader_read(reader, self->pixels, row_size, reader->height);
    uint8_t *row;
    xarxa_status status = ALLOCATE(row, row_size);
    for (size_t y = 0; status == XARXA_OK && y < reader->height; y++) {
        status = image_reader_read(reader, row, row_size, 1);
        picture_take_row(self, reader, how, row, y);
    }
    free(row);
    return status;
}

xarxa_status picture_read(picture *self, const char *path, const pixel_conversion *how)
{
    return picture_read_part(self, path, how, NULL, NULL);
}

xarxa_status picture_read_part(picture *self, const char *path, const pixel_conversion *how,
                               part_chooser *choose, const void *context)
{
    image_reader reader;
    xarxa_status status = picture_open(&reader, path, how);
    if (status == XARXA_OK)
        status = picture_decode(self, &reader, how, choose, context);
    image_reader_close(&reader);
    return status;
}
