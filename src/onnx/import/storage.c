/* Layouts as the order in which a layer's output is stored, or is wanted by the next. */
#include "onnx/import/layout.h"

/* The factors' numbers, by falling key. */
static void sort_by_keys(int *order, const int64_t *keys, int count)
{
    for (int i = 0; i < count; i++) {
        int place = i;
        for (; place > 0 && keys[order[place - 1]] < keys[i]; place--)
            order[place] = order[place - 1];
        order[place] = i;
    }
}

layout layout_restride(const layout *self, const int64_t *keys)
{
    layout result = *self;
    int order[MAX_FACTORS];
    sort_by_keys(order, keys, self->count);
    int64_t stride = 1;
    for (int i = self->count; i-- > 0;) {
        factor *each = &result.at[order[i]];
        if (each->stride != BATCH_STRIDE) {
            each->stride = stride;
            stride *= each->size;
        }
    }
    result.offset = 0;
    layout_simplify(&result);
    return result;
}

/* With the others' keys twice their strides, an odd key lies between two of them. */
layout layout_around(const layout *self, axis_set axes, int64_t pivot, int64_t *outer,
                     int64_t *inner)
{
    int64_t keys[MAX_FACTORS] = {0};
    *outer = *inner = 1;
    for (int i = 0; i < self->count; i++) {
        const factor *each = &self->at[i];
        const int64_t stride = each->stride > 0 ? each->stride : MAX_ELEMENTS;
        keys[i] = axes >> each->axis & 1 ? 2 * pivot - 1 : 2 * stride;
        if (!(axes >> each->axis & 1) && stride != BATCH_STRIDE)
            *(stride < pivot ? inner : outer) *= each->size;
    }
    return layout_restride(self, keys);
}

layout layout_resized(const layout *self, int axis, int64_t size, int64_t inner)
{
    layout result = {.sizes = self->sizes};
    int64_t keys[MAX_FACTORS] = {0};
    result.sizes.at[axis] = size;
    for (int i = 0; i <= self->count; i++) {
        const bool is_past = i == self->count || self->at[i].axis > axis;
        if (is_past && (i == 0 || self->at[i - 1].axis <= axis)) {
            keys[result.count] = 2 * inner - 1;
            result.at[result.count++] = (factor){size, 1, axis};
        }
        if (i < self->count && self->at[i].axis != axis) {
            keys[result.count] = 2 * self->at[i].stride;
            result.at[result.count++] = self->at[i];
        }
    }
    return layout_restride(&result, keys);
}

static layout as_one_axis(const factor *factors, const int64_t *keys, int count, int64_t offset)
{
    layout result = {.sizes = {1, {1}}, .count = count, .offset = offset};
    int order[MAX_FACTORS];
    sort_by_keys(order, keys, count);
    for (int i = 0; i < count; i++) {
        result.at[i] = (factor){factors[order[i]].size, factors[order[i]].stride, 0};
        result.sizes.at[0] *= result.at[i].size;
    }
    layout_simplify(&result);
    return result;
}

layout layout_stored_part(const layout *self, axis_set axes)
{
    factor factors[MAX_FACTORS];
    int64_t keys[MAX_FACTORS];
    int count = 0;
    for (const factor *each = self->at; each < self->at + self->count; each++)
        if (axes >> each->axis & 1 && each->stride != 0 && each->stride != BATCH_STRIDE) {
            keys[count] = each->stride;
            factors[count++] = *each;
        }
    return as_one_axis(factors, keys, count, self->offset);
}

bool layout_follow(layout *result, int64_t *batch_stride, const layout *from, const layout *to)
{
    layout both[2] = {*from, *to};
    factor *next[2] = {both[0].at, both[1].at}, pieces[MAX_FACTORS];
    int64_t keys[MAX_FACTORS];
    int count = 0;
    *batch_stride = BATCH_STRIDE;
    while (next[0] < both[0].at + from->count) {
        const int64_t size = MIN(next[0]->size, next[1]->size);
        const bool is_batch = next[1]->stride == BATCH_STRIDE;
        int64_t strides[2];
        for (int i = 0; i < 2; i++) {
            if (next[i]->size % size != 0 || count == MAX_FACTORS ||
                (next[i]->stride == BATCH_STRIDE && (next[i]->size != size || !is_batch)))
                return false;
            next[i]->size /= size;
            strides[i] = next[i]->stride * next[i]->size;
            next[i] += next[i]->size == 1;
        }
        if (is_batch) {
            *batch_stride = strides[0];
            continue;
        }
        keys[count] = strides[1];
        pieces[count++] = (factor){size, strides[0], 0};
    }
    *result = as_one_axis(pieces, keys, count, from->offset);
    return true;
}
