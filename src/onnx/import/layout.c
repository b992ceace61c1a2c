/* Reshapes, transposes, slices and broadcasts a layout. */
#include "onnx/import/layout.h"

#include <string.h>

/* What is left is for the factors that an axis gets when it is stored anew. */
enum { MOST_MADE = MAX_FACTORS - MAX_RANK };

size_t list_product(const integer_list *self, int first, int end)
{
    size_t product = 1;
    for (int i = first; i < end; i++)
        product = size_multiply(product, (size_t)self->at[i]);
    return product;
}

bool list_equal(const integer_list *a, const integer_list *b)
{
    return a->count == b->count && memcmp(a->at, b->at, (size_t)a->count * sizeof *a->at) == 0;
}

short_text list_text(const integer_list *self)
{
    return text_sizes(self->count, self->at);
}

static bool can_merge(factor outer, factor inner)
{
    return outer.axis == inner.axis && outer.stride != BATCH_STRIDE &&
           inner.stride != BATCH_STRIDE && outer.stride == inner.size * inner.stride;
}

void layout_simplify(layout *self)
{
    int kept = 0;
    for (int i = 0; i < self->count; i++) {
        factor each = self->at[i];
        if (each.size == 1)
            continue;
        if (kept > 0 && can_merge(self->at[kept - 1], each))
            each.size *= self->at[--kept].size;
        self->at[kept++] = each;
    }
    self->count = kept;
}

layout layout_ordered(const integer_list *sizes, int batch_axis, const integer_list *order)
{
    layout result = {.sizes = *sizes};
    if (list_size(sizes) == 0)
        return result;
    result.count = sizes->count;
    if (batch_axis >= 0)
        result.at[batch_axis] = (factor){sizes->at[batch_axis], BATCH_STRIDE, batch_axis};
    int64_t stride = 1;
    for (int i = order->count; i-- > 0;) {
        const int axis = (int)order->at[i];
        result.at[axis] = (factor){sizes->at[axis], stride, axis};
        stride *= sizes->at[axis];
    }
    layout_simplify(&result);
    return result;
}

layout layout_dense(const integer_list *sizes)
{
    return layout_ordered(sizes, -1, &(integer_list){sizes->count, {0, 1, 2, 3, 4, 5, 6, 7}});
}

layout layout_planar(const integer_list *sizes, int channel_axis)
{
    integer_list order = {0};
    for (int axis = 1; axis < sizes->count; axis++)
        if (axis != channel_axis)
            order.at[order.count++] = axis;
    order.at[order.count++] = channel_axis;
    return layout_ordered(sizes, 0, &order);
}

bool layout_reshape(layout *self, const integer_list *sizes)
{
    layout all = *self;
    for (int i = 0; i < all.count; i++)
        all.at[i].axis = 0;
    layout_simplify(&all);
    self->sizes = *sizes;
    self->count = 0;
    factor *next = all.at;
    for (int axis = 0; list_size(sizes) > 0 && axis < sizes->count; axis++)
        for (int64_t needed = sizes->at[axis]; needed > 1;) {
            const bool is_whole = needed % next->size == 0;
            if (self->count == MOST_MADE ||
                (!is_whole && (next->size % needed != 0 || next->stride == BATCH_STRIDE)))
                return false;
            const int64_t size = is_whole ? next->size : needed;
            next->size /= size;
            self->at[self->count++] = (factor){size, next->stride * next->size, axis};
            needed /= size;
            next += is_whole;
        }
    return true;
}

void layout_transpose(layout *self, const integer_list *order)
{
    const layout before = *self;
    self->count = 0;
    for (int axis = 0; axis < order->count; axis++) {
        self->sizes.at[axis] = before.sizes.at[order->at[axis]];
        for (const factor *each = before.at; each < before.at + before.count; each++)
            if (each->axis == order->at[axis])
                self->at[self->count++] = (factor){each->size, each->stride, axis};
    }
}

void layout_merge_last(layout *self, axis_set axes)
{
    integer_list order = {0};
    int kept = 0;
    for (unsigned is_merged = 0; is_merged < 2; is_merged++) {
        kept = order.count;
        for (int axis = 0; axis < self->sizes.count; axis++)
            if ((axes >> axis & 1) == is_merged)
                order.at[order.count++] = axis;
    }
    layout_transpose(self, &order);
    self->sizes.at[kept] = (int64_t)list_product(&self->sizes, kept, order.count);
    self->sizes.count = kept + 1;
    for (int i = 0; i < self->count; i++)
        self->at[i].axis = MIN(self->at[i].axis, kept);
    layout_simplify(self);
}

bool layout_slice(layout *self, int axis, int64_t start, int64_t count, int64_t step)
{
    const int64_t size = self->sizes.at[axis];
    if (count == size && (step == 1 || size == 1))
        return true;
    self->sizes.at[axis] = count;
    if (list_size(&self->sizes) == 0) {
        self->count = 0;
        return true;
    }
    if (size == 1) { /* its one element, again and again */
        const integer_list sizes = self->sizes;
        self->sizes.at[axis] = 1;
        return layout_expand(self, &sizes);
    }
    factor *found = self->at;
    while (found->axis != axis)
        found++;
    if (found->size != size || found->stride == BATCH_STRIDE)
        return false;
    self->offset += start * found->stride;
    *found = (factor){count, count > 1 ? step * found->stride : 0, axis};
    layout_simplify(self);
    return true;
}

bool layout_expand(layout *self, const integer_list *sizes)
{
    const layout before = *self;
    const int added = sizes->count - before.sizes.count;
    self->sizes = *sizes;
    self->count = 0;
    if (before.count > MOST_MADE)
        return false;
    const factor *next = before.at;
    for (int axis = 0; list_size(sizes) > 0 && axis < sizes->count; axis++) {
        if (sizes->at[axis] > 1 && (axis < added || before.sizes.at[axis - added] == 1))
            self->at[self->count++] = (factor){sizes->at[axis], 0, axis};
        for (; next < before.at + before.count && next->axis == axis - added; next++)
            self->at[self->count++] = (factor){next->size, next->stride, axis};
    }
    return self->count <= MOST_MADE;
}

bool layout_equal(const layout *a, const layout *b)
{
    bool same = list_equal(&a->sizes, &b->sizes) && a->count == b->count && a->offset == b->offset;
    for (int i = 0; same && i < a->count; i++)
        same = a->at[i].size == b->at[i].size && a->at[i].stride == b->at[i].stride;
    return same;
}

axis_set layout_batch_axes(const layout *self)
{
    axis_set axes = 0;
    for (const factor *each = self->at; each < self->at + self->count; each++)
        axes |= (axis_set)(each->stride == BATCH_STRIDE) << each->axis;
    return axes;
}

axis_set layout_varying_axes(const layout *self)
{
    axis_set axes = 0;
    for (const factor *each = self->at; each < self->at + self->count; each++)
        axes |= (axis_set)(each->stride != 0) << each->axis;
    return axes;
}

bool layout_broadcasts(const layout *self)
{
    for (int i = 0; i < self->count; i++)
        if (self->at[i].stride == 0)
            return true;
    return false;
}

void layout_collapse(layout *self, axis_set keep)
{
    keep |= layout_varying_axes(self);
    for (factor *each = self->at; each < self->at + self->count; each++)
        if (!(keep >> each->axis & 1))
            each->size = self->sizes.at[each->axis] = 1;
    layout_simplify(self);
}
