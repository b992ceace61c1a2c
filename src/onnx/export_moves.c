/* The layers that move values about, and those that give each channel a factor. */
#include "onnx/export.h"

/* A vector as it broadcasts along the features. */
static const char *channel_tensor(const export_step *self, int which)
{
    const char *vector = export_tensor(self, which);
    return self->layer->input.kind == SHAPE_IMAGE
               ? node_reshape(self->writer, vector, SIZES(-1, 1, 1))
               : vector;
}

const char *write_scale(const export_step *self)
{
    const char *product = NODE(self->writer, "Mul", self->input, channel_tensor(self, 0));
    return self->layer->has_bias ? NODE(self->writer, "Add", product, channel_tensor(self, 1))
                                 : product;
}

const char *write_prelu(const export_step *self)
{
    return NODE(self->writer, "PRelu", self->input, channel_tensor(self, 0));
}

const char *write_logsoftmax(const export_step *self)
{
    return ALONG(self->writer, "LogSoftmax", feature_axis(self->layer->input), self->input);
}

const char *write_pad(const export_step *self)
{
    const window *sides = &self->layer->window;
    const char *pads =
        self->layer->input.kind == SHAPE_SEQUENCE
            ? writer_list(self->writer, SIZES(0, sides->pad_left, 0, 0, sides->pad_right, 0))
            : writer_list(self->writer, SIZES(0, 0, sides->pad_top, sides->pad_left, 0, 0,
                                              sides->pad_bottom, sides->pad_right));
    return NODE(self->writer, "Pad", self->input, pads);
}

const char *write_crop(const export_step *self)
{
    const layer *crop = self->layer;
    const int skipped = crop->input.kind == SHAPE_SEQUENCE; /* it has no height */
    const int64_t starts[] = {-crop->window.pad_top, -crop->window.pad_left};
    const int64_t ends[] = {starts[0] + crop->output.height, starts[1] + crop->output.width};
    const int64_t axes[] = {2, skipped ? 1 : 3}, *const lists[] = {starts, ends, axes};
    const char *inputs[COUNT_OF(lists) + 2] = {self->input};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        inputs[i + 1] = writer_list(self->writer, lists[i] + skipped, 2 - skipped);
    return writer_node(self->writer, "Slice", inputs);
}

static const char *write_permutation(const export_step *self, const axis_order *axes)
{
    writer *writer = self->writer;
    const shape input = self->layer->input, output = self->layer->output;
    const char *values = self->input;
    if (input.kind == SHAPE_IMAGE)
        values = node_transpose(writer, values, SIZES(0, 2, 3, 1));
    int64_t sizes[MAX_AXES + 1] = {0}, order[MAX_AXES + 1] = {0};
    for (int i = 0; i < axes->count; i++) {
        sizes[i + 1] = axes->sizes[i];
        order[i + 1] = axes->order[i] + 1;
    }
    const size_t rank = (size_t)axes->count + 1;
    if (rank > 1)
        values = node_transpose(writer, node_reshape(writer, values, sizes, rank), order, rank);
    if (output.kind != SHAPE_IMAGE)
        return node_reshape(writer, values, sizes, 1 + (size_t)shape_axes(output, sizes + 1));
    values = node_reshape(writer, values, SIZES(0, output.height, output.width, output.channels));
    return node_transpose(writer, values, SIZES(0, 3, 1, 2));
}

const char *write_shuffle(const export_step *self)
{
    const axis_order axes = layer_shuffled_axes(self->layer);
    return write_permutation(self, &axes);
}

const char *write_rearrange(const export_step *self)
{
    return write_permutation(self, &self->layer->axes);
}
