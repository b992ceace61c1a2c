/* Sums, differences and products: of two branches, or of one and a constant. */
#include "onnx/import/drafts.h"

/* Makes a list of a branch that has one value for all of the leader's pixels. */
static xarxa_status try_as_list(importer *self, view *branch, const view *leader, bool *is_list)
{
    const shape whole = source_shape(self, leader->source);
    layout read;
    int64_t batch_stride;
    *is_list = layout_follow(&read, &batch_stride, &branch->layout, &leader->layout) &&
               batch_stride == BATCH_STRIDE && read.count > 0 && read.at[0].stride == 0 &&
               (size_t)read.at[0].size == shape_pixels(whole);
    if (!*is_list)
        return XARXA_OK;
    read.sizes = *LIST(self->batch, whole.channels);
    for (int i = 1; i < read.count; i++)
        read.at[i].axis = 1;
    read.at[0] = (factor){self->batch, BATCH_STRIDE, 0};
    layout_simplify(&read);
    branch->layout = read;
    const layout target = layout_planar(&read.sizes, 1);
    const shape wanted = view_shape_for(self, branch, 1, whole.channels);
    const bool suits = wanted.kind == SHAPE_IMAGE && whole.kind == SHAPE_IMAGE;
    return view_store(self, branch, &target, suits ? wanted : shape_flat(whole.channels));
}

static xarxa_status store_like(importer *self, view *branch, const view *leader)
{
    const shape own = source_shape(self, branch->source),
                wanted = source_shape(self, leader->source);
    const bool suits =
        shape_equal(own, wanted) && own.kind != SHAPE_SEQUENCE && wanted.kind != SHAPE_SEQUENCE;
    return view_store(self, branch, &leader->layout, suits ? own : wanted);
}

/* The branch that leads keeps its order, and the other is stored alike. */
xarxa_status view_combine(importer *self, view *samples, view other, char sign)
{
    view *const both[] = {samples, &other};
    integer_list sizes = samples->layout.sizes;
    TRY(sizes_broadcast(&sizes, &other.layout.sizes));
    int merits[2];
    for (int i = 0; i < 2; i++) {
        TRY(view_trim(self, both[i]));
        TRY(view_expand(self, both[i], &sizes));
        merits[i] = (source_shape(self, both[i]->source).kind == SHAPE_SEQUENCE) +
                    2 * !layout_broadcasts(&both[i]->layout);
    }
    const int leads = merits[1] > merits[0];
    TRY(view_fill(self, both[leads]));
    const view leader = *both[leads];
    const bool has_level = source_shape(self, leader.source).kind == SHAPE_SEQUENCE && leads == 0 &&
                           (sign == '-' || self->is_own);
    bool is_list = false;
    if (sign == '*' || has_level)
        TRY(try_as_list(self, both[!leads], &leader, &is_list));
    if (!is_list)
        TRY(store_like(self, both[!leads], &leader));
    const layer_kind *kind = sign == '*'   ? &mul_layer
                             : sign == '-' ? &sub_layer
                             : is_list     ? &relevel_layer
                                           : &add_layer;
    /* Where the order is free, the layer before goes first, and the description needs no `from`. */
    const int first = (kind == &add_layer || kind == &mul_layer) && other.source > samples->source;
    const int second = both[!first]->source;
    *samples = view_of_source(both[first]->source, &leader.layout);
    return draft_join(self, samples, kind, second);
}

static xarxa_status combine_with(importer *self, const node *node, view *samples, int index,
                                 char sign)
{
    const value *operand = node->inputs[index];
    view other;
    if (!is_constant(operand)) {
        TRY(node_view(node, index, &other));
        return view_combine(self, samples, other, sign);
    }
    TRY(node_reals(node, index));
    integer_list sizes = samples->layout.sizes;
    TRY(sizes_broadcast(&sizes, &operand->sizes));
    if (list_size(&sizes) == 0)
        return REFUSE("its input '%s' is empty", operand->name);
    TRY(view_expand(self, samples, &sizes));
    return view_apply_constant(self, samples, sign, operand, 1);
}

static xarxa_status read_binary(importer *self, node *node)
{
    const char sign = node_is(node, "Add")   ? '+'
                      : node_is(node, "Sub") ? '-'
                      : node_is(node, "Mul") ? '*'
                                             : '/';
    const int own = is_constant(node->inputs[0]);
    if (self->opset < 7)
        node_integer(node, "broadcast", 0);
    if (sign == '/' && !is_constant(node->inputs[1]))
        return REFUSE("xarxa divides by samples only as a part of a norm");
    view samples;
    TRY(node_view(node, own, &samples));
    TRY(combine_with(self, node, &samples, !own, own == 1 && sign == '-' ? 'r' : sign));
    return node_give(node, &samples);
}

static xarxa_status read_sum(importer *self, node *node)
{
    int own = 0;
    while (is_constant(node->inputs[own]))
        own++;
    view samples;
    TRY(node_view(node, own, &samples));
    for (int i = 0; i < node->input_count; i++)
        if (i != own)
            TRY(combine_with(self, node, &samples, i, '+'));
    if (node_is(node, "Mean"))
        TRY(view_apply(self, &samples, '/', node->input_count));
    return node_give(node, &samples);
}

static xarxa_status read_negation(importer *self, node *node)
{
    view samples;
    TRY(node_view(node, 0, &samples));
    TRY(view_apply(self, &samples, '*', -1));
    return node_give(node, &samples);
}

static xarxa_status read_power(importer *self, node *node)
{
    double exponent;
    if (!value_is_scalar(node->inputs[1], &exponent) ||
        !(exponent == 1 || exponent == 2 || exponent == 3))
        return REFUSE("xarxa has it only as a square, a cube, or a part of a norm");
    view base;
    TRY(node_view(node, 0, &base));
    TRY(view_trim(self, &base));
    base.exclusive = false;
    view samples = base;
    for (int i = 1; i < (int)exponent; i++)
        TRY(view_combine(self, &samples, base, '*'));
    TRY(view_expand(self, &samples, &node->outputs[0]->sizes));
    return node_give(node, &samples);
}

static xarxa_status refuse_outside_norm(importer *self, node *node)
{
    (void)self;
    (void)node;
    return REFUSE("xarxa has it only for constants, and as a part of a norm");
}

const onnx_operator arithmetic_operators[] = {
    {"Add", 2, 2, measure_broadcast, .read = read_binary},
    {"Sub", 2, 2, measure_broadcast, .read = read_binary},
    {"Mul", 2, 2, measure_broadcast, .read = read_binary},
    {"Div", 2, 2, measure_broadcast, .read = read_binary},
    {"Sum", 1, 0, measure_broadcast, .read = read_sum},
    {"Mean", 1, 0, measure_broadcast, .read = read_sum},
    {"Neg", 1, 1, measure_same, .read = read_negation},
    {"Pow", 2, 2, measure_broadcast, .read = read_power},
    {"Sqrt", 1, 1, measure_same, .read = refuse_outside_norm},
    {"Reciprocal", 1, 1, measure_same, .read = refuse_outside_norm},
    {0},
};
