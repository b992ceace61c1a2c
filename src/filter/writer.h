/* Writing an image to a stream, a few rows at a time. Each format is a file and a row of the table
 * in writer.c. */
#ifndef XARXA_FILTER_WRITER_H
#define XARXA_FILTER_WRITER_H

#include "base/error.h"

#include <stdio.h>

typedef struct image_format image_format;

typedef struct {
    const image_format *format;
    const char *path; /* for messages */
    FILE *stream;
    size_t width, height;
    int channels;
    int orientation; /* EXIF's, for viewers to apply */
    bool is_deep;    /* of PNG alone: a value is two bytes, the high one first */
    const uint8_t
        *palette;        /* likewise: the RGB of 256 indices, which are the one channel; or NULL */
    const char *comment; /* likewise: a text near the start of the file; or NULL */
    void *encoder;       /* the format's own */
} image_writer;

struct image_format {
    const char *name;
    bool holds_alpha;
    size_t max_side;
    const char *library; /* that this build lacks, in which case there are no functions */

    xarxa_status (*start)(image_writer *self);
    /* The rows follow each other without a gap. */
    xarxa_status (*write)(image_writer *self, const uint8_t *rows, size_t count);
    /* Optional, both. `release` is called after a failure too. */
    xarxa_status (*finish)(image_writer *self);
    void (*release)(image_writer *self);
};

extern const image_format pnm_format, pam_format, png_format, jpeg_format;

/* The format that the extension of `path` names; PNM where it has none, as a pipe has. */
xarxa_status image_format_for(const image_format **format, const char *path);

/* Refuses an image that the writer's format cannot hold. */
xarxa_status image_writer_check(const image_writer *self);

/* An EXIF block that holds the orientation alone. False where none is needed. */
enum { EXIF_BYTES = 26 };
bool image_writer_exif(const image_writer *self, uint8_t exif[EXIF_BYTES]);

#endif
