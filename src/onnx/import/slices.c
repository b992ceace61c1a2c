/* The operators that keep evenly spaced elements of an axis. */
#include "onnx/import/graph.h"

static void slice(move *moved, int axis, int64_t start, int64_t count, int64_t step)
{
    if (moved->stuck < 0 && !layout_slice(&moved->layout, axis, start, count, step))
        moved->stuck = axis;
}

/* A bound that is the batch's size is no constant, but does for the whole of the batch. */
static bool is_bounded_by_batch(const node *node)
{
    for (int i = 1; !is_constant(node->inputs[0]) && i < node->input_count; i++)
        if (is_constant(node->inputs[i]) && constant_is_of_batch(&node->inputs[i]->constant))
            return true;
    return false;
}

static int64_t clamp_bound(int64_t bound, int64_t size, int64_t least, int64_t greatest)
{
    return MAX(least, MIN(bound < 0 ? bound + size : bound, greatest));
}

static xarxa_status move_slice(importer *self, node *node, move *moved)
{
    const integer_list sizes = moved->layout.sizes;
    integer_list starts = {0}, ends = {0};
    TRY(node_list(node, &starts, "starts", 1));
    TRY(node_list(node, &ends, "ends", 2));
    integer_list axes = {starts.count, {0, 1, 2, 3, 4, 5, 6, 7}};
    integer_list steps = {starts.count, {1, 1, 1, 1, 1, 1, 1, 1}};
    TRY(node_list(node, &axes, "axes", 3));
    TRY(node_list(node, &steps, "steps", 4));
    TRY(axes_resolve(&(axis_set){0}, axes, sizes.count));
    if (ends.count != starts.count || axes.count != starts.count || steps.count != starts.count)
        return REFUSE("it should have as many starts as ends, axes and steps");
    for (int i = 0; i < starts.count; i++) {
        TRY(axis_resolve(&axes.at[i], sizes.count));
        const int64_t size = sizes.at[axes.at[i]];
        const int64_t step = MAX(-MAX_ELEMENTS, MIN(steps.at[i], MAX_ELEMENTS));
        if (step == 0)
            return REFUSE("a step should not be 0");
        const int64_t start = clamp_bound(starts.at[i], size, 0, size - (step < 0));
        const int64_t end = clamp_bound(ends.at[i], size, -(step < 0), size - (step < 0));
        const int64_t span = size == 0 ? 0 : MAX(step > 0 ? end - start : start - end, 0);
        const int64_t count = DIVIDE_UP(span, step > 0 ? step : -step);
        const bool is_of_batch = self->batch_is_free && size % self->batch == 0;
        if (is_bounded_by_batch(node) && starts.count == 1 && !is_of_batch)
            return REFUSE("its bounds are computed from the batch's size");
        slice(moved, (int)axes.at[i], start, count, step);
    }
    return XARXA_OK;
}

static xarxa_status move_split(importer *self, node *node, move *moved)
{
    int axis;
    TRY(node_axis(node, &axis, 0, moved->layout.sizes.count));
    const int64_t size = moved->layout.sizes.at[axis];
    const Onnx__AttributeProto *listed = node_attribute(node, "split", ATTRIBUTE(INTS));
    const int64_t *parts = listed ? listed->ints : NULL;
    size_t count = listed ? listed->n_ints : (size_t)node->output_count;
    if (node->inputs[1]) {
        TRY(node_integers(node, 1));
        TRY(constant_make_dense(self, &node->inputs[1]->constant));
        parts = node->inputs[1]->constant.integers;
        count = value_size(node->inputs[1]);
    }
    if (count != (size_t)node->output_count || count > MAX_LAYERS ||
        node_integer(node, "num_outputs", node->output_count) != node->output_count)
        return REFUSE("it should have a part for each output, and at most %d", MAX_LAYERS);
    int64_t start = 0;
    for (int i = 0; i < node->output_count; i++) {
        const int64_t part = parts ? parts[i] : MIN(DIVIDE_UP(size, (int64_t)count), size - start);
        if (part < 0 || part > size - start)
            return REFUSE("its parts do not fit an axis of %" PRId64, size);
        if (i == moved->output)
            slice(moved, axis, start, part, 1);
        start += part;
    }
    return XARXA_OK;
}

/* Indices that are evenly spaced, but for the axes along which they are broadcast. */
typedef struct {
    int64_t start, count, step;
    integer_list sizes;
} progression;

static bool find_progression(progression *found, const value *indices, int64_t size)
{
    if (!is_constant(indices) || !indices->constant.integers || value_size(indices) == 0)
        return false;
    layout distinct = indices->constant.layout;
    layout_collapse(&distinct, 0);
    *found = (progression){.count = (int64_t)list_size(&distinct.sizes), .sizes = distinct.sizes};
    if (layout_broadcasts(&distinct))
        return false;
    cursor next = cursor_start(&distinct);
    for (int64_t i = 0; i < found->count; i++) {
        int64_t index = indices->constant.integers[cursor_next(&next)];
        index += index < 0 ? size : 0;
        if (index < 0 || index >= size)
            return false;
        found->start = i == 0 ? index : found->start;
        found->step = i == 1 ? index - found->start : found->step;
        if (index != found->start + i * found->step)
            return false;
    }
    return true;
}

static bool is_slice(const node *gather)
{
    const value *data = gather->inputs[0];
    int axis;
    return data && !is_bounded_by_batch(gather) &&
           node_axis((node *)gather, &axis, 0, data->sizes.count) == XARXA_OK &&
           find_progression(&(progression){0}, gather->inputs[1], data->sizes.at[axis]);
}

/* The data's sizes, with the indices' in the place of the axis. */
static integer_list replace_axis(const integer_list *sizes, int axis, const integer_list *indices)
{
    integer_list result = {0};
    for (int i = 0; i < sizes->count; i++)
        for (int j = 0; j < (i == axis ? indices->count : 1); j++)
            result.at[result.count++] = i == axis ? indices->at[j] : sizes->at[i];
    return result;
}

static xarxa_status move_gather(importer *self, node *node, move *moved)
{
    (void)self;
    const integer_list sizes = moved->layout.sizes, *indices = &node->inputs[1]->sizes;
    progression picked = {0};
    int axis;
    TRY(node_axis(node, &axis, 0, sizes.count));
    if (sizes.count + indices->count - 1 > MAX_RANK)
        return REFUSE("its output has more axes than the limit of %d", MAX_RANK);
    (void)find_progression(&picked, node->inputs[1], sizes.at[axis]);
    const integer_list distinct = replace_axis(&sizes, axis, &picked.sizes);
    const integer_list all = replace_axis(&sizes, axis, indices);
    TRY(sizes_check(&all));
    slice(moved, axis, picked.start, picked.count, picked.step);
    if (moved->stuck < 0 &&
        !(layout_reshape(&moved->layout, &distinct) && layout_expand(&moved->layout, &all)))
        moved->stuck = MAX_RANK;
    return XARXA_OK;
}

const onnx_operator slice_operators[] = {
    {"Slice", 1, 5, .move = move_slice},
    {"Split", 1, 2, .move = move_split},
    {"Gather", 2, 2, .move = move_gather, .applies = is_slice},
    {0},
};
