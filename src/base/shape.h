/* The shape of one sample, and the types that a tensor's elements can have. */
#ifndef XARXA_BASE_SHAPE_H
#define XARXA_BASE_SHAPE_H

#include "base/memory.h"
#include "base/text.h"

#include <stdio.h>

/* Keeps every index within a sample in an int. */
enum { SHAPE_MAX_SIZE = 1 << 30 };

typedef enum {
    SHAPE_IMAGE,
    SHAPE_FLAT,     /* a list of `channels` features, whose height and width are 1 */
    SHAPE_SEQUENCE, /* `width` steps of `channels` features, with a height of 1 */
} shape_kind;

typedef struct {
    int channels, height, width;
    shape_kind kind;
} shape;

typedef enum { TYPE_NONE, TYPE_F32, TYPE_U8, TYPE_I32, TYPE_F16, TYPE_BF16 } element_type;

static inline bool type_is_half(element_type type)
{
    return type == TYPE_F16 || type == TYPE_BF16;
}

static inline size_t type_size(element_type type)
{
    return type == TYPE_NONE ? 0 : type == TYPE_U8 ? 1 : type_is_half(type) ? 2 : 4;
}

static inline shape shape_flat(int features)
{
    return (shape){features, 1, 1, SHAPE_FLAT};
}

static inline shape shape_sequence(int steps, int features)
{
    return (shape){features, 1, steps, SHAPE_SEQUENCE};
}

static inline size_t shape_pixels(shape self)
{
    return size_multiply((size_t)self.height, (size_t)self.width);
}

static inline size_t shape_size(shape self)
{
    return size_multiply(shape_pixels(self), (size_t)self.channels);
}

static inline bool shape_equal(shape a, shape b)
{
    return a.channels == b.channels && a.height == b.height && a.width == b.width;
}

/* Whether channels-last storage differs from PyTorch's order: C,H,W, but T,F for a sequence. */
static inline bool shape_order_matters(shape self)
{
    return self.kind == SHAPE_IMAGE && self.channels > 1 && shape_pixels(self) > 1;
}

/* Writes the sizes of the axes as PyTorch has them, and returns how many there are: at most 3. */
static inline int shape_axes(shape self, int64_t *sizes)
{
    if (self.kind == SHAPE_SEQUENCE) {
        sizes[0] = self.width;
        sizes[1] = self.channels;
        return 2;
    }
    sizes[0] = self.channels;
    if (self.kind == SHAPE_FLAT)
        return 1;
    sizes[1] = self.height;
    sizes[2] = self.width;
    return 3;
}

/* As a description writes it: "784", "96x7" or "3x32x32". */
static inline short_text shape_text(shape self)
{
    int64_t sizes[3];
    const int rank = shape_axes(self, sizes);
    return text_sizes(rank, sizes);
}

#endif
