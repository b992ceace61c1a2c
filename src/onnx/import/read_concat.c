/* Concat: of branches along any axis, and of learned tokens beside a sequence. */
#include "onnx/import/drafts.h"

xarxa_status measure_concat(importer *self, node *node)
{
    (void)self;
    integer_list sizes = node->inputs[0]->sizes;
    int axis;
    TRY(node_axis(node, &axis, 1, sizes.count));
    for (int i = 1; i < node->input_count; i++) {
        const integer_list *part = &node->inputs[i]->sizes;
        const int64_t before = sizes.at[axis];
        sizes.at[axis] = part->at[axis];
        if (!list_equal(&sizes, part))
            return REFUSE("%s cannot follow %s along axis %d", list_text(part).text,
                          list_text(&node->inputs[0]->sizes).text, axis);
        sizes.at[axis] += before;
    }
    node->outputs[0]->sizes = sizes;
    return XARXA_OK;
}

/* The branch whose order the others take: the longest of those that do not broadcast. */
static int choose_leader(const node *node, int first)
{
    int leader = first;
    for (int i = first + 1; i < node->input_count; i++) {
        const value *each = node->inputs[i], *best = node->inputs[leader];
        if (is_constant(each) || value_size(each) == 0)
            continue;
        const int merit =
            layout_broadcasts(&best->view.layout) - layout_broadcasts(&each->view.layout);
        leader = merit > 0 || (merit == 0 && value_size(each) > value_size(best)) ? i : leader;
    }
    return leader;
}

/* Whatever lies inside the axis is taken for a part of the channels. */
static xarxa_status join_branches(importer *self, const node *node, view *joined, int first,
                                  int axis)
{
    const int leads = choose_leader(node, first);
    view leader;
    TRY(node_view(node, leads, &leader));
    TRY(view_refuse_batch(&leader, 1u << axis));
    TRY(view_fill(self, &leader));
    int64_t rows, inner, length = 0;
    const layout order = layout_around(&leader.layout, 1u << axis,
                                       view_pivot(self, &leader, 1u << axis), &rows, &inner);
    for (int i = first; i < node->input_count; i++) {
        const int64_t size = node->inputs[i]->sizes.at[axis];
        view part = leader;
        if (size == 0 || is_constant(node->inputs[i]))
            continue;
        if (i != leads)
            TRY(node_view(node, i, &part));
        TRY(view_trim(self, &part));
        const layout target = layout_resized(&order, axis, size, inner);
        const shape own = source_shape(self, part.source);
        shape wanted = view_shape_for(self, &leader, rows, size * inner);
        if (shape_equal(own, wanted) && own.kind != SHAPE_SEQUENCE && wanted.kind != SHAPE_SEQUENCE)
            wanted = own;
        TRY(view_store(self, &part, &target, wanted));
        if (length == 0)
            *joined = part;
        else
            TRY(draft_join(self, joined, &concat_layer, part.source));
        length += size;
    }
    joined->layout = layout_resized(&order, axis, length, inner);
    return XARXA_OK;
}

static xarxa_status add_tokens(importer *self, const node *node, view *samples, int index, int axis)
{
    const value *tokens = node->inputs[index];
    const int rank = tokens->sizes.count;
    if (value_size(tokens) == 0)
        return XARXA_OK;
    TRY(node_reals(node, index));
    TRY(view_refuse_batch(samples, 1u << axis));
    TRY(view_along(self, samples,
                   axes_from(0, rank) & ~layout_batch_axes(&samples->layout) & ~(1u << axis)));
    const shape own = source_shape(self, samples->source);
    if ((int64_t)shape_pixels(own) != samples->layout.sizes.at[axis])
        return REFUSE("it would mix the samples of a batch");
    TRY(view_relabel(self, samples, shape_sequence((int)shape_pixels(own), own.channels)));
    const layout one_step = layout_resized(&samples->layout, axis, 1, own.channels);
    for (int64_t row = tokens->sizes.at[axis]; row-- > 0;) {
        constant token = tokens->constant;
        if (!layout_slice(&token.layout, axis, row, 1, 1))
            return REFUSE("its constant '%s' is cut into too many parts", tokens->name);
        TRY(constant_follow(self, &token, &one_step));
        TRY(draft_add(self, samples, &classtoken_layer, NULL, 0));
        TRY(draft_copy(self, 0, &token));
        draft_latest(self)->weights_name = draft_latest(self)->own_name = value_origin(tokens);
        samples->layout =
            layout_resized(&one_step, axis, draft_latest(self)->output.width, own.channels);
    }
    return XARXA_OK;
}

/* The tokens have all been put before the branches. */
static xarxa_status restore_order(importer *self, const node *node, view *samples, int axis)
{
    const int64_t count = node->outputs[0]->sizes.at[axis];
    int64_t *indices, next[2] = {0, 0}; /* of the branches, and of the tokens */
    TRY(indices_make(self, &indices, count));
    for (int i = 0; i < node->input_count; i++)
        next[0] += is_constant(node->inputs[i]) ? node->inputs[i]->sizes.at[axis] : 0;
    for (int64_t i = 0, place = 0; i < node->input_count; i++)
        for (int64_t left = node->inputs[i]->sizes.at[axis]; left > 0; left--)
            indices[place++] = next[is_constant(node->inputs[i])]++;
    return view_pick(self, samples, axis, indices, count);
}

static xarxa_status read_concat(importer *self, node *node)
{
    int axis, first = 0;
    TRY(node_axis(node, &axis, 1, node->outputs[0]->sizes.count));
    while (is_constant(node->inputs[first]))
        first++;
    view samples = {.source = NO_SOURCE};
    TRY(first == node->input_count - 1 ? node_view(node, first, &samples)
                                       : join_branches(self, node, &samples, first, axis));
    bool has_late_tokens = false;
    for (int i = node->input_count; i-- > 0;)
        if (is_constant(node->inputs[i])) {
            TRY(add_tokens(self, node, &samples, i, axis));
            has_late_tokens |= i > first && value_size(node->inputs[i]) > 0;
        }
    if (has_late_tokens)
        TRY(restore_order(self, node, &samples, axis));
    return node_give(node, &samples);
}

const onnx_operator concat_operators[] = {
    {"Concat", 1, 0, measure_concat, .read = read_concat},
    {0},
};
