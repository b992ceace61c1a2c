/* A sample as a small picture, for a report page. */
#ifndef XARXA_REPORT_THUMBNAIL_H
#define XARXA_REPORT_THUMBNAIL_H

#include "base/json.h"
#include "base/shape.h"

typedef struct {
    shape shape;
    bool planar;
    element_type type; /* U8 or F32 */
    void *values;
} sample_picture;

/* {"height", "width", "channels", "pixels"}: grey or RGB bytes, in base 64. */
json_t *thumbnail(const sample_picture *self);

/* The same with one pixel for each square of `side`. */
json_t *thumbnail_by(const sample_picture *self, int side);

/* Bytes in base 64; NULL when memory runs out. */
json_t *thumbnail_bytes(const unsigned char *bytes, size_t size);

#endif
