/* Codecs. A picture format is one file and one row of the table in image.c. */
#ifndef XARXA_DATA_IMAGE_CODEC_H
#define XARXA_DATA_IMAGE_CODEC_H

#include "base/file.h"
#include "data/image/image.h"

/* The functions are NULL where the build lacks the library. */
struct image_codec {
    const char *name, *remedy;
    size_t state_size; /* a reader's `state` starts as so many zeros */
    /* Reads the header from the file's start, and sets the size and the channels. It calls
     * image_check_size() before it allocates by the size. */
    xarxa_status (*open)(image_reader *self);
    xarxa_status (*read)(image_reader *self, uint8_t *rows, size_t stride, size_t count);
    /* In the place of `read`, where rows do not come one by one: all of them, into zeros. */
    xarxa_status (*decode)(image_reader *self, uint8_t *pixels);
    /* Optional, and only before any row is read. */
    xarxa_status (*read_part)(image_reader *self, uint8_t *pixels, rectangle part);
    /* Releases what `state` holds, but not `state` itself. May be NULL. */
    void (*close)(image_reader *self);
};

extern const image_codec pnm_codec, png_codec, jpeg_codec, bmp_codec, gif_codec, tiff_codec,
    webp_codec;

/* Finds the codec of `file`, and has it read the header. */
xarxa_status image_start(image_reader *self);

xarxa_status image_check_size(const image_reader *self);

/* Refuses a file of fewer than the `least` bytes that its pixels need. */
xarxa_status image_check_length(const image_reader *self, size_t least);

/* Says how the file is damaged; without a `detail`, that it is truncated. */
xarxa_status image_refuse(const image_reader *self, const char *detail);

/* Says why a file that may be sound is not read. */
xarxa_status image_refuse_kind(const image_reader *self, const char *reason);

/* The orientation in an EXIF block that starts with its TIFF header; 1 if there is none. */
int exif_orientation(const uint8_t *bytes, size_t size);

#endif
