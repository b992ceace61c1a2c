/* Computes the operators that make constants, or pick among their elements. */
#include "onnx/import/graph.h"

#include <math.h>

static xarxa_status fold_constant(importer *self, node *node)
{
    const Onnx__AttributeProto *found;
    value *result = node->outputs[0];
    integer_list sizes = {0};
    constant made = {0};
    if ((found = node_attribute(node, "value", ATTRIBUTE(TENSOR))) && found->t) {
        result->constant.stored = found->t;
        return tensor_load(self, result);
    }
    if ((found = node_attribute(node, "value_int", ATTRIBUTE(INT)))) {
        made.integers = (int64_t *)&found->i;
    } else if ((found = node_attribute(node, "value_float", ATTRIBUTE(FLOAT)))) {
        made.reals = (float *)&found->f;
    } else if ((found = node_attribute(node, "value_ints", ATTRIBUTE(INTS)))) {
        sizes = *LIST((int64_t)found->n_ints);
        made.integers = found->n_ints > 0 ? found->ints : (int64_t *)&found->i;
    } else if ((found = node_attribute(node, "value_floats", ATTRIBUTE(FLOATS)))) {
        sizes = *LIST((int64_t)found->n_floats);
        made.reals = found->n_floats > 0 ? found->floats : (float *)&found->f;
    } else {
        return REFUSE("it has no value that is a number or a dense tensor");
    }
    made.layout = layout_dense(&sizes);
    made.held = list_size(&sizes);
    value_set_constant(result, &made);
    return XARXA_OK;
}

/* A Python slice's bound. */
static int64_t clamp_bound(int64_t bound, int64_t size)
{
    return bound < 0 ? MAX(bound + size, 0) : MIN(bound, size);
}

static xarxa_status give_sizes(importer *self, node *node, const integer_list *sizes,
                               const int64_t *numbers)
{
    constant made;
    TRY(constant_make(self, &made, sizes, false, self->batch_is_free));
    for (size_t i = 0; i < made.held; i++) {
        made.integers[i] = numbers[i];
        if (made.of_batch)
            made.of_batch[i] = numbers[i] > 0 && numbers[i] % self->batch == 0;
    }
    value_set_constant(node->outputs[0], &made);
    return XARXA_OK;
}

static xarxa_status fold_shape(importer *self, node *node)
{
    const integer_list *sizes = &node->inputs[0]->sizes;
    const int64_t start = clamp_bound(node_integer(node, "start", 0), sizes->count);
    const int64_t end = clamp_bound(node_integer(node, "end", MAX_RANK), sizes->count);
    return give_sizes(self, node, LIST(MAX(end - start, 0)), sizes->at + start);
}

static xarxa_status fold_size(importer *self, node *node)
{
    const int64_t size = (int64_t)value_size(node->inputs[0]);
    return give_sizes(self, node, &(integer_list){0}, &size);
}

static xarxa_status fold_filled(importer *self, node *node)
{
    integer_list shape = {0}, sizes = {0};
    TRY(node_list(node, &shape, "shape", 0));
    TRY(sizes_broadcast(&sizes, &shape));
    const Onnx__AttributeProto *given = node_attribute(node, "value", ATTRIBUTE(TENSOR));
    value filler = {.name = "value", .constant.stored = given ? given->t : NULL};
    TRY(filler.constant.stored
            ? tensor_load(self, &filler)
            : constant_make(self, &filler.constant, &(integer_list){0}, true, false));
    if (filler.constant.held != 1)
        return REFUSE("its value should be a single number");
    filler.constant.layout = (layout){0};
    TRY(constant_expand(self, &filler.constant, &sizes));
    value_set_constant(node->outputs[0], &filler.constant);
    return XARXA_OK;
}

static xarxa_status fold_range(importer *self, node *node)
{
    double start, end, step;
    if (!value_is_uniform(node->inputs[0], &start) || !value_is_uniform(node->inputs[1], &end) ||
        !value_is_uniform(node->inputs[2], &step) || !(fabs((end - start) / step) < INT32_MAX) ||
        !(fabs(start) + fabs(end) < 0x1p53))
        return REFUSE("it needs a start, a limit and a step, for fewer than 2^31 values");
    constant made;
    TRY(constant_make(self, &made, LIST((int64_t)MAX(ceil((end - start) / step), 0)),
                      node->inputs[0]->constant.reals != NULL, false));
    for (size_t i = 0; i < made.held; i++)
        if (made.reals)
            made.reals[i] = (float)(start + (double)i * step);
        else
            made.integers[i] = (int64_t)(start + (double)i * step);
    value_set_constant(node->outputs[0], &made);
    return XARXA_OK;
}

/* Along an axis that all its parts broadcast, the result does too. */
static xarxa_status fold_concat(importer *self, node *node)
{
    int axis;
    TRY(measure_concat(self, node));
    const integer_list whole = node->outputs[0]->sizes;
    TRY(node_axis(node, &axis, 1, whole.count));
    axis_set varying = 1u << axis;
    bool is_of_batch = false;
    for (int i = 0; i < node->input_count; i++) {
        const constant *part = &node->inputs[i]->constant;
        if (!part->reals != !node->inputs[0]->constant.reals)
            return REFUSE("its inputs are not of one type");
        varying |= layout_varying_axes(&part->layout);
        is_of_batch |= part->of_batch != NULL;
    }
    integer_list sizes = whole;
    for (int i = 0; i < sizes.count; i++)
        sizes.at[i] = varying >> i & 1 ? sizes.at[i] : MIN(sizes.at[i], 1);
    constant made;
    TRY(constant_make(self, &made, &sizes, node->inputs[0]->constant.reals != NULL, is_of_batch));
    for (int64_t i = 0, start = 0; made.held > 0 && i < node->input_count; i++) {
        constant part = node->inputs[i]->constant;
        layout room = made.layout;
        layout_collapse(&part.layout, varying);
        (void)layout_slice(&room, axis, start, part.layout.sizes.at[axis], 1);
        start += part.layout.sizes.at[axis];
        cursor to = cursor_start(&room), from = cursor_start(&part.layout);
        for (size_t left = list_size(&room.sizes); left > 0; left--)
            constant_set(&made, cursor_next(&to), &part, cursor_next(&from));
    }
    TRY(constant_expand(self, &made, &whole));
    value_set_constant(node->outputs[0], &made);
    return XARXA_OK;
}

static xarxa_status resolve_index(int64_t *index, int64_t size)
{
    if (*index < -size || *index >= size)
        return REFUSE("the index %" PRId64 " is beyond an axis of %" PRId64, *index, size);
    *index += *index < 0 ? size : 0;
    return XARXA_OK;
}

/* Each `depth` indices pick along as many of the data's axes, from `axis` on. */
static xarxa_status gather(importer *self, node *node, int axis, int depth, int index_rank)
{
    constant data = node->inputs[0]->constant, indices = node->inputs[1]->constant, made;
    const integer_list *all = &node->inputs[0]->sizes;
    integer_list sizes = {0};
    if (axis + depth > all->count || all->count - depth + index_rank > MAX_RANK)
        return REFUSE("its indices do not suit data of %s", list_text(all).text);
    for (int i = 0; i < all->count - depth + index_rank; i++)
        sizes.at[sizes.count++] = i < axis                ? all->at[i]
                                  : i < axis + index_rank ? indices.layout.sizes.at[i - axis]
                                                          : all->at[i - index_rank + depth];
    TRY(constant_make_dense(self, &data));
    TRY(constant_make_dense(self, &indices));
    TRY(constant_make(self, &made, &sizes, data.reals != NULL, data.of_batch != NULL));
    const size_t picks = list_product(&sizes, axis, axis + index_rank);
    const size_t inner = list_product(all, axis + depth, all->count);
    for (size_t i = 0; i < made.held; i += inner) {
        size_t row = i / inner / picks;
        for (int j = 0; j < depth; j++) {
            int64_t index = indices.integers[i / inner % picks * (size_t)depth + (size_t)j];
            TRY(resolve_index(&index, all->at[axis + j]));
            row = row * (size_t)all->at[axis + j] + (size_t)index;
        }
        for (size_t j = 0; j < inner; j++)
            constant_set(&made, i + j, &data, row * inner + j);
    }
    value_set_constant(node->outputs[0], &made);
    return XARXA_OK;
}

static xarxa_status fold_gather(importer *self, node *node)
{
    int axis;
    TRY(node_integers(node, 1));
    TRY(node_axis(node, &axis, 0, node->inputs[0]->sizes.count));
    return gather(self, node, axis, 1, node->inputs[1]->sizes.count);
}

static xarxa_status fold_gather_nd(importer *self, node *node)
{
    TRY(node_integers(node, 1));
    const integer_list *sizes = &node->inputs[1]->sizes;
    if (node_integer(node, "batch_dims", 0) != 0 || sizes->count == 0)
        return REFUSE("xarxa has it only with batch_dims=0, and a list of indices");
    return gather(self, node, 0, (int)MIN(sizes->at[sizes->count - 1], MAX_RANK + 1),
                  sizes->count - 1);
}

static xarxa_status fold_gather_elements(importer *self, node *node)
{
    constant data = node->inputs[0]->constant, indices = node->inputs[1]->constant, made;
    const integer_list *all = &node->inputs[0]->sizes, *sizes = &node->inputs[1]->sizes;
    int axis;
    TRY(node_integers(node, 1));
    TRY(node_axis(node, &axis, 0, all->count));
    for (int i = 0; i < MAX(all->count, sizes->count); i++)
        if (all->count != sizes->count || (i != axis && sizes->at[i] > all->at[i]))
            return REFUSE("its indices do not suit data of %s", list_text(all).text);
    TRY(constant_make_dense(self, &data));
    TRY(constant_make(self, &made, sizes, data.reals != NULL, data.of_batch != NULL));
    layout starts = data.layout;
    for (int i = 0; made.held > 0 && data.held > 0 && i < all->count; i++)
        (void)layout_slice(&starts, i, 0, sizes->at[i], i != axis);
    const size_t stride = list_product(all, axis + 1, all->count);
    cursor start = cursor_start(&starts), next = cursor_start(&indices.layout);
    for (size_t i = 0; i < made.held; i++) {
        int64_t index = indices.integers[cursor_next(&next)];
        TRY(resolve_index(&index, all->at[axis]));
        constant_set(&made, i, &data, cursor_next(&start) + (size_t)index * stride);
    }
    value_set_constant(node->outputs[0], &made);
    return XARXA_OK;
}

/* An assignment to a slice, as when sines and cosines are interleaved. */
static xarxa_status fold_scatter_nd(importer *self, node *node)
{
    constant data = node->inputs[0]->constant, indices = node->inputs[1]->constant, made;
    const constant *updates = &node->inputs[2]->constant;
    const integer_list *all = &node->inputs[0]->sizes, *sizes = &node->inputs[1]->sizes;
    TRY(node_integers(node, 1));
    const int64_t depth = sizes->count > 0 ? sizes->at[sizes->count - 1] : 0;
    if (!node_has_text(node, "reduction", "none", true) || depth < 1 || depth > all->count ||
        !data.reals != !updates->reals)
        return REFUSE("xarxa has it only with reduction=none, and indices that suit the data");
    const size_t inner = list_product(all, (int)depth, all->count);
    const size_t picks = list_product(sizes, 0, sizes->count - 1);
    if (value_size(node->inputs[2]) != size_multiply(picks, inner))
        return REFUSE("its updates do not suit its indices");
    TRY(constant_make_dense(self, &indices));
    TRY(constant_make(self, &made, all, data.reals != NULL, data.of_batch || updates->of_batch));
    cursor next = cursor_start(&data.layout);
    for (size_t i = 0; i < made.held; i++)
        constant_set(&made, i, &data, cursor_next(&next));
    if (value_size(node->inputs[2]) > made.held)
        return REFUSE("it has more updates than elements");
    next = cursor_start(&updates->layout);
    for (size_t i = 0; i < picks; i++) {
        size_t row = 0;
        for (int j = 0; j < depth; j++) {
            int64_t index = indices.integers[i * (size_t)depth + (size_t)j];
            TRY(resolve_index(&index, all->at[j]));
            row = row * (size_t)all->at[j] + (size_t)index;
        }
        for (size_t j = 0; j < inner; j++)
            constant_set(&made, row * inner + j, updates, cursor_next(&next));
    }
    value_set_constant(node->outputs[0], &made);
    return XARXA_OK;
}

static xarxa_status fold_triangle(importer *self, node *node)
{
    constant data = node->inputs[0]->constant, made;
    const integer_list *sizes = &node->inputs[0]->sizes;
    integer_list diagonal = {0};
    TRY(node_list(node, &diagonal, "k", 1));
    const bool is_upper = node_integer(node, "upper", 1) != 0;
    if (sizes->count < 2)
        return REFUSE("its input should be a matrix");
    layout_collapse(&data.layout, axes_from(sizes->count - 2, sizes->count));
    TRY(constant_make(self, &made, &data.layout.sizes, data.reals != NULL, data.of_batch != NULL));
    const int64_t rows = sizes->at[sizes->count - 2], columns = sizes->at[sizes->count - 1];
    cursor next = cursor_start(&data.layout);
    for (int64_t i = 0; i < (int64_t)made.held; i++) {
        const int64_t above = i % columns - i / columns % rows;
        const size_t place = cursor_next(&next);
        if (is_upper ? above >= diagonal.at[0] : above <= diagonal.at[0])
            constant_set(&made, (size_t)i, &data, place);
    }
    TRY(constant_expand(self, &made, sizes));
    value_set_constant(node->outputs[0], &made);
    return XARXA_OK;
}

const folder list_folders[] = {
    {"Constant", 0, 1, fold_constant},
    {"Shape", 1, 1, fold_shape},
    {"Size", 1, 1, fold_size},
    {"ConstantOfShape", 1, 1, fold_filled},
    {"Range", 3, 3, fold_range},
    {"Concat", 1, 0, fold_concat},
    {"Gather", 2, 2, fold_gather},
    {"GatherND", 2, 2, fold_gather_nd},
    {"GatherElements", 2, 2, fold_gather_elements},
    {"ScatterND", 3, 3, fold_scatter_nd},
    {"Trilu", 1, 2, fold_triangle},
    {0},
};
