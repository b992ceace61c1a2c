/* Means, sums and extremes along any axes but the batch's, as pools. */
#include "onnx/import/drafts.h"

xarxa_status reduction_axes(node *self, axis_set *axes)
{
    const int rank = self->inputs[0]->sizes.count;
    integer_list given = {0};
    if (strncmp(self->proto->op_type, "Global", strlen("Global")) == 0) {
        *axes = axes_from(MIN(2, rank), rank);
        return XARXA_OK;
    }
    TRY(node_list(self, &given, "axes", 1));
    const bool takes_none = node_integer(self, "noop_with_empty_axes", 0) != 0;
    *axes = takes_none ? 0 : axes_from(0, rank);
    return given.count > 0 ? axes_resolve(axes, given, rank) : XARXA_OK;
}

xarxa_status measure_reduction(importer *self, node *node)
{
    (void)self;
    const integer_list *before = &node->inputs[0]->sizes;
    const bool keeps_axes = node_integer(node, "keepdims", 1) != 0;
    integer_list sizes = {0};
    axis_set axes;
    TRY(reduction_axes(node, &axes));
    for (int axis = 0; axis < before->count; axis++)
        if (keeps_axes || !(axes >> axis & 1))
            sizes.at[sizes.count++] = axes >> axis & 1 ? 1 : before->at[axis];
    node->outputs[0]->sizes = sizes;
    return XARXA_OK;
}

/* Makes the axes the last, as one, in the order in which they lie. */
static void gather_axes(layout *self, axis_set axes)
{
    layout_merge_last(self, axes);
    const int last = self->sizes.count - 1;
    const layout stored = layout_stored_part(self, 1u << last);
    while (self->count > 0 && self->at[self->count - 1].axis == last)
        self->count--;
    for (int i = 0; i < stored.count; i++)
        self->at[self->count++] = (factor){stored.at[i].size, stored.at[i].stride, last};
}

xarxa_status view_reduce(importer *self, view *samples, axis_set axes, bool is_maximum,
                         const integer_list *sizes)
{
    TRY(view_refuse_batch(samples, axes));
    TRY(view_fill(self, samples));
    gather_axes(&samples->layout, axes);
    const int last = samples->layout.sizes.count - 1;
    const int count = (int)samples->layout.sizes.at[last];
    int64_t rows, inner;
    const layout target = layout_around(&samples->layout, 1u << last,
                                        view_pivot(self, samples, 1u << last), &rows, &inner);
    shape wanted = view_shape_for(self, samples, count, inner);
    if (rows > 1 || wanted.kind == SHAPE_FLAT)
        wanted = (shape){(int)inner, (int)rows, count, SHAPE_IMAGE};
    TRY(view_store(self, samples, &target, wanted));
    const int64_t window[] = {rows > 1 ? 1 : wanted.height, wanted.width};
    TRY(draft_add(self, samples, is_maximum ? &maxpool_layer : &avgpool_layer,
                  WORDS(is_maximum || rows > 1 ? word_extent(NULL, wanted, window, NULL)
                                               : word_text(NULL, "global"))));
    samples->layout = layout_resized(&target, last, 1, inner);
    TRY(view_reshape(self, samples, sizes));
    return draft_latest(self)->output.kind == SHAPE_FLAT
               ? XARXA_OK
               : view_offer_flatten(self, samples, NO_SOURCE);
}

static xarxa_status read_reduction(importer *self, node *node)
{
    const bool is_least = node_is(node, "ReduceMin");
    const bool is_maximum =
        is_least || node_is(node, "ReduceMax") || node_is(node, "GlobalMaxPool");
    view samples;
    axis_set axes;
    TRY(node_view(node, 0, &samples));
    TRY(reduction_axes(node, &axes));
    if (axes == 0)
        return node_give(node, &samples);
    if (is_least)
        TRY(view_apply(self, &samples, '*', -1));
    TRY(view_reduce(self, &samples, axes, is_maximum, &node->outputs[0]->sizes));
    const size_t count = value_size(node->inputs[0]) / value_size(node->outputs[0]);
    if (is_least || node_is(node, "ReduceSum"))
        TRY(view_apply(self, &samples, '*', is_least ? -1 : (double)count));
    return node_give(node, &samples);
}

const onnx_operator reduction_operators[] = {
    {"GlobalAveragePool", 1, 1, measure_reduction, .read = read_reduction},
    {"GlobalMaxPool", 1, 1, measure_reduction, .read = read_reduction},
    {"ReduceMean", 1, 2, measure_reduction, .read = read_reduction},
    {"ReduceSum", 1, 2, measure_reduction, .read = read_reduction},
    {"ReduceMax", 1, 2, measure_reduction, .read = read_reduction},
    {"ReduceMin", 1, 2, measure_reduction, .read = read_reduction},
    {0},
};
