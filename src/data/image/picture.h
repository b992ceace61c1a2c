/* Whole pictures in memory: reading them upright, and resizing them. */
#ifndef XARXA_DATA_IMAGE_PICTURE_H
#define XARXA_DATA_IMAGE_PICTURE_H

#include "base/shape.h"
#include "data/image/image.h"

/* It starts zeroed, may be read into again and again, and its owner frees `pixels`. */
typedef struct picture {
    shape shape;
    uint8_t *pixels; /* [height][width][channels] */
    size_t capacity;
} picture;

/* How a file's values become bytes. With zeros after `channels` it is as in release 0.1.0: alpha is
 * dropped, and so are the low 8 of 16 bits. */
typedef struct {
    int channels;          /* 1 or 3 */
    bool blends;           /* what is transparent shows the background */
    int background;        /* a grey, from 0 to 255 */
    int black, white;      /* the 16-bit values that become 0 and 255 */
    bool as_first_release; /* as in image_options */
} pixel_conversion;

/* A reader's options, with the limits of training; and image_reader_open() with those. */
image_options picture_options(const pixel_conversion *how);
xarxa_status picture_open(image_reader *reader, const char *path, const pixel_conversion *how);

/* Its channels do not count alpha. */
shape picture_upright_shape(const image_reader *reader);

/* Reads a picture upright. */
xarxa_status picture_read(picture *self, const char *path, const pixel_conversion *how);

/* Converts row `y` of a reader's, which it overwrites, and puts it where it belongs. */
void picture_take_row(picture *self, const image_reader *reader, const pixel_conversion *how,
                      uint8_t *row, size_t y);

/* Says which part of a picture of this size will be looked at. */
typedef rectangle part_chooser(shape whole, const void *context);

/* The same, but the pixels outside that part may be left unset. */
xarxa_status picture_read_part(picture *self, const char *path, const pixel_conversion *how,
                               part_chooser *choose, const void *context);

/* The same from a reader that is open. `choose` may be NULL. */
xarxa_status picture_decode(picture *self, image_reader *reader, const pixel_conversion *how,
                            part_chooser *choose, const void *context);

/* The part `from` of a picture is scaled to `width` by `height`, and `kept` is the part of that
 * which is computed. */
typedef struct {
    rectangle from;
    int width, height;
    rectangle kept;
    bool planar; /* the result is [channels][pixels] */
} resizing;

/* Bilinear, with antialiasing: Pillow's filter, to within one level. */
xarxa_status picture_resize(uint8_t *result, const picture *source, const resizing *how);

#endif
