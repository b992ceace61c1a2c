/* Reading pictures row by row: in any format of image.c's table, recognised by content. Whatever a
 * file holds comes out as grey or RGB, with the channels interleaved. */
#ifndef XARXA_DATA_IMAGE_IMAGE_H
#define XARXA_DATA_IMAGE_IMAGE_H

#include "base/memory.h"

#include <stdio.h>

#define IMAGE_FORMATS "JPEG, PNG, PNM, BMP, GIF, TIFF or WebP"

typedef struct {
    bool keep_alpha;       /* as a last channel; otherwise it is dropped */
    int max_pixels_log2;   /* a picture of more pixels than 2 to this power is refused */
    bool keep_depth;       /* values of more than 8 bits come as 16; otherwise as 8 */
    bool as_first_release; /* only PNM, PNG and JPEG are read */
    bool keep_indices;     /* of a PNG's or a GIF's palette; and a PGM's or a TIFF's own numbers */
} image_options;

typedef struct {
    int left, top, width, height;
} rectangle;

typedef struct image_codec image_codec;

/* Memory follows the width, in PNM, in PNG that is not interlaced and JPEG that is not progressive.
 */
typedef struct {
    size_t width, height; /* as stored, before `orientation` */
    int channels;         /* 1 or 3; with alpha, 2 or 4 */
    int orientation;      /* EXIF's, from 1 (upright) to 8; the rows do not have it applied */
    bool is_deep;         /* a value is a uint16_t */
    bool has_more_frames; /* or pages, which are not read */
    bool is_lossy;        /* its compression changes values, as JPEG's does */
    bool is_indexed;
    int32_t palette[UINT8_MAX + 1]; /* if it is: each index's 0xRRGGBB */
    size_t next_row;

    const char *path;
    image_options options;
    FILE *file;       /* NULL for the caller's pixels */
    size_t file_size; /* of one in memory, which has no descriptor; else 0 */
    const image_codec *codec;
    void *state;    /* the codec's */
    uint8_t *whole; /* of a codec that decodes all at once */
} image_reader;

static inline bool image_has_alpha(const image_reader *self)
{
    return self->channels % 2 == 0;
}

static inline size_t image_row_size(const image_reader *self)
{
    return self->width * (size_t)self->channels << self->is_deep;
}

static inline unsigned image_value(const image_reader *self, const void *row, size_t index)
{
    return self->is_deep ? ((const uint16_t *)row)[index] : ((const uint8_t *)row)[index];
}

static inline void image_set_value(const image_reader *self, void *row, size_t index,
                                   unsigned value)
{
    if (self->is_deep)
        ((uint16_t *)row)[index] = (uint16_t)value;
    else
        ((uint8_t *)row)[index] = (uint8_t)value;
}

/* A reader is closed whether or not opening it worked. It must not move, and `path` must outlive
 * it. */
xarxa_status image_reader_open(image_reader *self, const char *path, const image_options *options);
xarxa_status image_reader_open_memory(image_reader *self, const char *name,
                                      const xarxa_picture *given, const image_options *options);
void image_reader_close(image_reader *self);

/* The next `count` rows, `stride` bytes apart. A truncated or damaged file is an error. */
xarxa_status image_reader_read(image_reader *self, uint8_t *rows, size_t stride, size_t count);

/* In the place of all other reading: fills at least `part` of the whole picture's `pixels`, and
 * spares what work the format allows. What lies below `part` is not checked. */
xarxa_status image_reader_read_part(image_reader *self, uint8_t *pixels, rectangle part);

/* Whether a file that starts with these bytes is a picture, even of a kind that is not read. */
enum { IMAGE_SIGNATURE_SIZE = 16 };
bool image_has_signature(const unsigned char *bytes, size_t size);

#endif
