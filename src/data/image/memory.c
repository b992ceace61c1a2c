/* Pictures in the caller's memory: the bytes of a file, or a frame of pixels. A frame is read by a
 * codec like any other, so that all that follows is what a file of it would meet. */
#include "data/image/codec.h"

#include "base/text.h"

#include <string.h>

static const char *const format_names[] = {"rgb",  "bgr",    "rgba",   "bgra", "grey",
                                           "gray", "grey16", "gray16", NULL};

static const struct pixel_format {
    int channels;
    bool is_reversed, is_deep;
} formats[] = {{3, false, false}, {3, true, false},  {4, false, false}, {4, true, false},
               {1, false, false}, {1, false, false}, {1, false, true},  {1, false, true}};

typedef struct {
    const uint8_t *pixels;
    size_t stride;
    struct pixel_format format;
} frame;

static void convert_row(const image_reader *self, uint8_t *to, const uint8_t *from)
{
    const struct pixel_format format = ((const frame *)self->state)->format;
    if (format.channels == self->channels && format.is_deep == self->is_deep &&
        !format.is_reversed) {
        memcpy(to, from, image_row_size(self));
        return;
    }
    for (size_t x = 0; format.is_deep && x < self->width; x++) {
        uint16_t value;
        memcpy(&value, from + x * sizeof value, sizeof value);
        to[x] = (uint8_t)(value >> 8);
    }
    const int red = format.is_reversed ? 2 : 0;
    for (size_t x = 0; !format.is_deep && x < self->width; x++, from += format.channels) {
        *to++ = from[red];
        *to++ = from[1];
        *to++ = from[2 - red];
        if (image_has_alpha(self))
            *to++ = from[3];
    }
}

static xarxa_status read_frame(image_reader *self, uint8_t *rows, size_t stride, size_t count)
{
    const frame *source = self->state;
    for (size_t y = 0; y < count; y++)
        convert_row(self, rows + y * stride,
                    source->pixels + (self->next_row + y) * source->stride);
    return XARXA_OK;
}

static xarxa_status open_frame(image_reader *self, const xarxa_picture *given)
{
    static const image_codec codec = {.name = "frame", .read = read_frame};
    int index;
    TRY(text_choose(&index, given->format, format_names, "format of pixels"));
    const struct pixel_format format = formats[index];
    self->width = given->width;
    self->height = given->height;
    TRY(image_check_size(self));
    const size_t row_size = given->width * (size_t)format.channels << format.is_deep;
    if (given->stride != 0 &&
        (given->stride < row_size || size_multiply(given->stride, given->height) > PTRDIFF_MAX))
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: the stride is %zu, but a row of %zu pixels of %s takes %zu bytes",
                    self->path, given->stride, given->width, format_names[index], row_size);
    self->channels = format.channels - (format.channels == 4 && !self->options.keep_alpha);
    self->is_deep = format.is_deep && self->options.keep_depth;
    self->codec = &codec;
    frame *source = self->state = memory_allocate(1, sizeof *source);
    if (!source)
        return XARXA_ERROR_MEMORY;
    *source = (frame){given->pixels, given->stride ? given->stride : row_size, format};
    return XARXA_OK;
}

xarxa_status image_reader_open_memory(image_reader *self, const char *name,
                                      const xarxa_picture *given, const image_options *options)
{
    *self = (image_reader){.orientation = 1, .path = name, .options = *options};
    if (!given->pixels == !given->file)
        return FAIL(XARXA_ERROR_USAGE, "%s: give its pixels, or else the bytes of its file", name);
    if (given->pixels)
        return open_frame(self, given);
    if (given->file_size == 0)
        return FAIL(XARXA_ERROR_INPUT, "%s: the file is empty", name);
    self->file_size = given->file_size;
    self->file = fmemopen((void *)given->file, given->file_size, "rb");
    return self->file ? image_start(self) : FAIL(XARXA_ERROR_MEMORY, "%s: out of memory", name);
}
