/* Where a tensor's elements lie in an array. Reshaping, transposing, slicing and broadcasting only
 * change that, for constants and for samples alike, and so move nothing. */
#ifndef XARXA_ONNX_IMPORT_LAYOUT_H
#define XARXA_ONNX_IMPORT_LAYOUT_H

#include "base/shape.h"

enum { MAX_RANK = 8, MAX_FACTORS = 24 };

/* A tensor's sizes, or any other short list of integers. */
typedef struct {
    int count;
    int64_t at[MAX_RANK];
} integer_list;

#define LIST(...) \
    (&(integer_list){sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), {__VA_ARGS__}})

size_t list_product(const integer_list *self, int first, int end);
bool list_equal(const integer_list *a, const integer_list *b);
short_text list_text(const integer_list *self);

static inline size_t list_size(const integer_list *self)
{
    return list_product(self, 0, self->count);
}

/* A set of axes has a bit for each. */
typedef unsigned axis_set;

static inline axis_set axes_from(int first, int rank)
{
    return (1u << rank) - (1u << first);
}

/* No tensor has more elements, so sums of strides cannot overflow. */
#define MAX_ELEMENTS (INT64_C(1) << 50)

/* The stride of the factor that counts the batch's samples. It is never split, merged or sliced, so
 * what is done to one sample is done to all. A batch of one has no factor. */
#define BATCH_STRIDE (INT64_C(1) << 60)

/* An axis's index is a number with one digit for each of its factors. A stride of 0 broadcasts. */
typedef struct {
    int64_t size, stride;
    int axis;
} factor;

/* The factors are in the order of their axes, each axis's outermost first. None has a size of 1,
 * and no two neighbours of an axis could be one. */
typedef struct {
    integer_list sizes;
    int count;
    factor at[MAX_FACTORS];
    int64_t offset;
} layout;

/* ---- layout.c: what operators do. Those that can fail then leave the layout spoiled ---- */

layout layout_dense(const integer_list *sizes);

/* Dense, with the axes in `order` from the outermost, after the batch's. */
layout layout_ordered(const integer_list *sizes, int batch_axis, const integer_list *order);

/* With a batch first, `channel_axis` innermost, and the others in their order. */
layout layout_planar(const integer_list *sizes, int channel_axis);

bool layout_reshape(layout *self, const integer_list *sizes);
void layout_transpose(layout *self, const integer_list *order);
bool layout_slice(layout *self, int axis, int64_t start, int64_t count, int64_t step);

/* Broadcasts to `sizes`, which it must fit. */
bool layout_expand(layout *self, const integer_list *sizes);

/* Moves these axes to the end, as one. */
void layout_merge_last(layout *self, axis_set axes);

/* Merges the neighbours that can be one factor, and drops those of size 1. */
void layout_simplify(layout *self);

bool layout_equal(const layout *a, const layout *b);

/* The axes that have the batch, and those along which the place changes. */
axis_set layout_batch_axes(const layout *self);
axis_set layout_varying_axes(const layout *self);
bool layout_broadcasts(const layout *self);

/* Makes 1 of each axis that only broadcasts, but for those to `keep`. */
void layout_collapse(layout *self, axis_set keep);

/* ---- storage.c: layouts as the order in which a layer's output is stored ---- */

/* The same factors stored densely, the greatest key outermost; equal keys keep their order. */
layout layout_restride(const layout *self, const int64_t *keys);

/* Stored as [outer][the axes, in their order][inner], and otherwise as it is. `inner` has the
 * factors with a stride below `pivot`. */
layout layout_around(const layout *self, axis_set axes, int64_t pivot, int64_t *outer,
                     int64_t *inner);

/* A dense layout with another size for an axis that lies just outside `inner` values. */
layout layout_resized(const layout *self, int axis, int64_t size, int64_t inner);

/* The factors that hold distinct values of a sample, as one axis, the greatest stride first. */
layout layout_stored_part(const layout *self, axis_set axes);

/* Reads `from` in the order in which `to` stores a sample, as one axis. `batch_stride` gets its
 * stride from one sample to the next; BATCH_STRIDE for a batch of one. False if the two cut an axis
 * in ways that do not nest. */
bool layout_follow(layout *result, int64_t *batch_stride, const layout *from, const layout *to);

/* Visits the places of a layout's elements, in their order. */
typedef struct {
    const layout *layout;
    int64_t place, digits[MAX_FACTORS];
} cursor;

static inline cursor cursor_start(const layout *of)
{
    return (cursor){.layout = of, .place = of->offset};
}

static inline size_t cursor_next(cursor *self)
{
    const int64_t place = self->place;
    for (int i = self->layout->count; i-- > 0;) {
        const factor *each = &self->layout->at[i];
        self->place += each->stride;
        if (++self->digits[i] < each->size)
            break;
        self->place -= each->size * each->stride;
        self->digits[i] = 0;
    }
    return (size_t)place;
}

#endif
