/* Augmentation: random changes to a picture, which depend on a key and on nothing else. The
 * distributions are those of torchvision, and of DeVries and Taylor's cutout. */
#ifndef XARXA_BASE_AUGMENT_H
#define XARXA_BASE_AUGMENT_H

#include "base/random.h"
#include "base/shape.h"

typedef struct {
    bool flip, crop, shift, cutout; /* never both `crop` and `shift` */
    bool alternates; /* with `flip`: a picture is mirrored in every other epoch, not by chance */
    bool planar;     /* a picture is stored as [channels][pixels] */
    shape shape;
} augmentation;

/* Sets the flags from a list such as "flip,crop", which may be NULL. */
xarxa_status augmentation_parse(augmentation *self, const char *list);

static inline bool augmentation_is_on(const augmentation *self)
{
    return self->flip || self->crop || self->shift || self->cutout;
}

/* The key of a row of the data, in the epoch whose step_state has `epoch_key`. */
static inline uint64_t augment_key(uint64_t epoch_key, size_t row)
{
    return random_at(random_key(~epoch_key, STREAM_AUGMENT), row);
}

/* Each decision has its own place in a key's sequence, so that one option never moves another. */
enum { DRAW_FLIP, DRAW_LEFT, DRAW_TOP, DRAW_CUTOUT_X, DRAW_CUTOUT_Y, DRAW_PHOTO_CROP };

/* `crop` moves a picture by up to an eighth of its sides, with zeros coming in; `shift` by up to a
 * sixteenth, with its edge repeated. */
enum { CROP_DIVISOR = 8, SHIFT_DIVISOR = 16 };

/* What becomes of one picture, in this order. */
typedef struct {
    int right, down;
    bool mirrored;
    struct {
        int left, right, top, bottom; /* the latter of each pair is beyond it */
    } hole;
} picture_changes;

/* Where flips alternate, the lowest bit of `epoch_key` is that of the epoch's number. */
picture_changes augment_draw(const augmentation *self, uint64_t epoch_key, size_t row);

/* Either layout is rows of cells: a cell is one value, or a whole pixel. The planes' rows follow
 * on.
 */
static inline size_t augment_row_size(const augmentation *self)
{
    return (size_t)self->shape.width * (self->planar ? 1 : (size_t)self->shape.channels);
}

typedef struct {
    const augmentation *augmentation;
    picture_changes changes;
    element_type type;
    const void *values; /* as they are stored */
    const void *fill;   /* a pixel of that type, for the hole */
} changed_picture;

/* Writes `count` of its rows, from `first` on. */
void augment_rows(void *result, const changed_picture *picture, size_t first, size_t count);

#endif
