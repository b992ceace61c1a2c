/* The operators that move no value: they give a constant or the samples other sizes, or a type. */
#include "onnx/importer.h"

#include <inttypes.h>

/* A flat input that the graph starts by shaping into an image simply is that image. */
static bool reshapes_the_input(const importer *self, const value *input)
{
    return input->source == NETWORK_INPUT && input->exclusive && input->readers == 1 &&
           input->pending.count <= 1 && !input->part && self->input.kind == SHAPE_FLAT &&
           self->content->inputs.count == 0;
}

static xarxa_status reshape_samples(importer *self, const integer_list *sizes)
{
    const value *input = self->inputs[0];
    shape from, to;
    if (sizes->count == 0 || sizes->at[0] != self->batch)
        return REFUSE("its output does not keep the batch as its first axis, as xarxa needs");
    TRY(sample_shape(&from, &input->sizes));
    TRY(sample_shape(&to, sizes));
    if (to.kind != SHAPE_FLAT && reshapes_the_input(self, input))
        self->input = from = to;
    else
        TRY(node_samples(self, 0));
    if (to.kind == SHAPE_FLAT &&
        (from.kind != SHAPE_FLAT || strcmp(self->node->op_type, "Flatten") == 0))
        return draft_add(self, &flatten_layer, input, NULL, 0);
    if (!shape_equal(from, to))
        return REFUSE("reshaping %s to %s is not supported: xarxa flattens, and adds axes of 1",
                      shape_text(from).text, shape_text(to).text);
    draft_view(self, input);
    value *result = self->result;
    result->sizes = *sizes;
    /* Back from C to Cx1x1 is back to the image that was flattened. */
    const draft *source =
        draft_at(self, input->source)->kind->flattens ? &self->drafts[input->source] : NULL;
    if (to.kind != SHAPE_FLAT && source && source->sources[0] != NETWORK_INPUT &&
        shape_equal(self->drafts[source->sources[0]].output, to)) {
        result->source = source->sources[0];
        result->exclusive &= source->sole_reader;
    }
    return XARXA_OK;
}

static xarxa_status reshape(importer *self, const integer_list *sizes)
{
    const value *input = self->inputs[0];
    if (list_product(sizes, 0, sizes->count) != value_size(input))
        return input->kind == VALUE_CONSTANT
                   ? REFUSE("%s cannot become %s", list_text(&input->sizes).text,
                            list_text(sizes).text)
                   : REFUSE("the new shape does not hold the same values for every batch size");
    if (input->kind != VALUE_CONSTANT)
        return reshape_samples(self, sizes);
    /* With an axis of 0, the others are not held in by the number of values. */
    for (int i = 0; i < sizes->count; i++)
        if ((uint64_t)sizes->at[i] > INT32_MAX)
            return REFUSE("an axis is beyond the limit of 2^31");
    *self->result = *input;
    self->result->sizes = *sizes;
    return XARXA_OK;
}

static xarxa_status read_reshape(importer *self)
{
    const value *input = self->inputs[0];
    integer_list sizes = {0};
    TRY(node_list(self, &sizes, "shape", 1));
    const bool zero_copies = node_integer(self, "allowzero", 0) == 0;
    int open = -1;
    for (int i = 0; i < sizes.count; i++) {
        if (sizes.at[i] == 0 && zero_copies && i < input->sizes.count)
            sizes.at[i] = input->sizes.at[i];
        if (sizes.at[i] < -1 || sizes.at[i] > INT32_MAX || (sizes.at[i] == -1 && open >= 0))
            return REFUSE("the new shape, %s, is malformed", list_text(&sizes).text);
        open = sizes.at[i] == -1 ? i : open;
    }
    if (open >= 0) {
        sizes.at[open] = 1;
        sizes.at[open] =
            (int64_t)(value_size(input) / MAX(list_product(&sizes, 0, sizes.count), 1));
    }
    return reshape(self, &sizes);
}

static xarxa_status read_flatten(importer *self)
{
    const integer_list *sizes = &self->inputs[0]->sizes;
    int64_t axis = node_integer(self, "axis", 1);
    if (axis != sizes->count)
        TRY(axis_resolve(&axis, sizes->count));
    return reshape(self, &(integer_list){2,
                                         {(int64_t)list_product(sizes, 0, (int)axis),
                                          (int64_t)list_product(sizes, (int)axis, sizes->count)}});
}

/* A bit for each of the node's `axes`, in a tensor of `rank` axes. */
static xarxa_status axes_as_bits(unsigned *bits, integer_list axes, int rank)
{
    *bits = 0;
    for (int i = 0; i < axes.count; i++) {
        TRY(axis_resolve(&axes.at[i], rank));
        if (*bits >> axes.at[i] & 1)
            return REFUSE("axis %" PRId64 " is given twice", axes.at[i]);
        *bits |= 1u << axes.at[i];
    }
    return XARXA_OK;
}

static xarxa_status read_squeeze(importer *self)
{
    const integer_list *before = &self->inputs[0]->sizes;
    integer_list axes = {0}, sizes = {0};
    unsigned removed;
    TRY(node_list(self, &axes, "axes", 1));
    TRY(axes_as_bits(&removed, axes, before->count));
    for (int i = 0; i < before->count; i++)
        if (axes.count > 0 ? !(removed >> i & 1) : before->at[i] != 1)
            sizes.at[sizes.count++] = before->at[i];
    return reshape(self, &sizes);
}

static xarxa_status read_unsqueeze(importer *self)
{
    const integer_list *before = &self->inputs[0]->sizes;
    integer_list axes = {0};
    TRY(node_list(self, &axes, "axes", 1));
    integer_list sizes = {.count = before->count + axes.count};
    if (sizes.count > MAX_RANK)
        return REFUSE("its output has more axes than the limit of %d", MAX_RANK);
    unsigned added;
    TRY(axes_as_bits(&added, axes, sizes.count));
    for (int i = 0, kept = 0; i < sizes.count; i++)
        sizes.at[i] = added >> i & 1 ? 1 : before->at[kept++];
    return reshape(self, &sizes);
}

static xarxa_status read_identity(importer *self)
{
    draft_view(self, self->inputs[0]);
    return XARXA_OK;
}

static xarxa_status read_cast(importer *self)
{
    const int64_t type = node_integer(self, "to", 0);
    node_integer(self, "saturate", 1); /* of 8-bit floats */
    if (self->inputs[0]->kind == VALUE_CONSTANT)
        return constant_cast(self, type);
    if (type != ONNX__TENSOR_PROTO__DATA_TYPE__FLOAT)
        return REFUSE("to=%" PRId64 " is not supported: xarxa casts samples to float only", type);
    draft_view(self, self->inputs[0]);
    self->result->is_integer = false;
    return XARXA_OK;
}

const onnx_operator shape_operators[] = {
    {"Reshape", 1, 2, read_reshape},
    {"Flatten", 1, 1, read_flatten},
    {"Squeeze", 1, 2, read_squeeze},
    {"Unsqueeze", 1, 2, read_unsqueeze},
    {"Identity", 1, 1, read_identity},
    {"Cast", 1, 1, read_cast},
    {0},
};
