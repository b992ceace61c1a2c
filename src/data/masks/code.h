/* What the pixels of a mask's file hold, and which class each value stands for. */
#ifndef XARXA_DATA_MASKS_CODE_H
#define XARXA_DATA_MASKS_CODE_H

#include "base/json.h"
#include "data/data.h"
#include "data/image/picture.h"

/* A class is a byte, and its last value is for pixels that do not count. */
enum { MAX_MASK_CLASSES = 255, MASK_IGNORE = 255, MAX_IGNORED_VALUES = 64 };

enum { MASK_NONE = -1, MASK_CLEAR = 1 << 24, MASK_GREY = 0x010101 };

typedef struct {
    int32_t number; /* a grey level, or a palette's index; else MASK_NONE */
    int32_t colour; /* 0xRRGGBB or MASK_CLEAR; MASK_NONE for a level that 8 bits do not have */
} mask_value;

static inline bool mask_values_equal(mask_value a, mask_value b)
{
    return a.number == b.number && a.colour == b.colour;
}

static inline mask_value mask_value_of_colour(int32_t colour)
{
    return (mask_value){colour == (colour & 255) * MASK_GREY ? colour & 255 : MASK_NONE, colour};
}

static inline mask_value mask_value_of_level(int32_t level)
{
    return (mask_value){level, level <= UINT8_MAX ? level * MASK_GREY
                               : level % 257 == 0 ? level / 257 * MASK_GREY
                                                  : MASK_NONE};
}

static inline bool mask_value_is_grey(mask_value value)
{
    return value.colour == MASK_NONE || mask_value_of_colour(value.colour).number != MASK_NONE;
}

/* Below this, levels are class numbers: nobody paints in greys so dark. */
enum { SMALL_NUMBER = 64 };

/* ---- values.c ---- */

/* It starts zeroed, may be read into again and again, and its owner frees `values`. */
typedef struct {
    int width, height, orientation; /* as in image_reader */
    bool is_indexed, is_deep, is_lossy;
    mask_value *values;
    size_t capacity;
} mask_picture;

xarxa_status mask_read(mask_picture *self, const char *path);

/* "255", "#ff0000" or "transparent". */
short_text mask_value_text(mask_value value);

/* As 8-bit RGB. */
void mask_value_channels(mask_value value, int channels[3]);

/* The most that two values differ in a channel. */
int mask_distance(mask_value a, mask_value b);

/* ---- histogram.c ---- */

typedef struct {
    mask_value value;
    bool is_indexed;
    size_t pixels, flat; /* and those of them whose four neighbours are about the same */
    size_t even;         /* or just the same */
} value_count;

bool value_has_areas(const value_count *self);

/* It starts zeroed, and its owner frees `counts`. The order of the masks does not matter. */
typedef struct {
    value_count *counts; /* a hash table, until it is sorted */
    size_t count, slots;
    size_t pixels, uncounted; /* the latter are of the rare values in masks with very many */
    size_t masks, lossy, deep;
    size_t with_1_and_255;
    size_t numbered; /* masks that hold every number up to their greatest, and more than two */
    int32_t least_greatest; /* of those */
} mask_histogram;

/* `self` is empty. */
xarxa_status histogram_count(mask_histogram *self, const mask_picture *mask);
xarxa_status histogram_merge(mask_histogram *self, const mask_histogram *other);

/* Leaves `count` values at the start of `counts`, the commonest first. */
void histogram_sort(mask_histogram *self);

/* Whether all of a sorted one's values are small numbers. */
bool histogram_is_dark(const mask_histogram *self);

/* ---- code.c ---- */

typedef enum { MASKS_GREY, MASKS_DEEP, MASKS_PALETTE, MASKS_COLOUR } mask_kind;

typedef struct {
    mask_kind kind;
    bool takes_nearest; /* a value that is no class's is a blend, and goes to the nearest */
    int classes, ignored_count;
    mask_value values[MAX_MASK_CLASSES], ignored[MAX_IGNORED_VALUES];
} mask_code;

/* The class of exactly this value, MASK_IGNORE, or MASK_NONE. */
int mask_code_find(const mask_code *self, mask_value value);
int mask_code_nearest(const mask_code *self, mask_value value);

/* Adds the values of `missing`, which may be NULL, to those that are ignored. */
xarxa_status mask_code_ignore(mask_code *self, const char *missing);

/* Classes that are their own numbers. */
void mask_code_number(mask_code *self, int classes);

/* Gives each pixel its class, turned upright by `orientation`. */
xarxa_status mask_code_apply(picture *classes, const mask_code *self, const mask_picture *mask,
                             int orientation, const char *path);

/* The record is the member "masks" of a schema's `reader`. Saving it names the classes too. */
xarxa_status mask_code_save(const mask_code *self, data_schema *schema);
xarxa_status mask_code_restore(mask_code *self, const json_t *reader, int classes);

/* ---- blurred.c ---- */

/* Of a sorted histogram. It sets `takes_nearest`, or leaves no classes if the masks are exact. */
xarxa_status mask_code_choose_blurred(mask_code *self, const mask_histogram *histogram,
                                      const char *origin, text_builder *notes);

/* ---- classes.c ---- */

#define MASK_VOID_NOTE \
    "%s: pixels of %s are left out, as in Pascal VOC; `missing=none` makes them a class\n"

/* Chooses the classes, beside the values that `self` ignores already. With `may_ignore` those may
 * become more. */
xarxa_status mask_code_choose(mask_code *self, mask_histogram *histogram, bool may_ignore,
                              const char *origin, text_builder *notes);

#endif
