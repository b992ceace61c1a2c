/* `upsample` and `groupnorm` as the operators of opset 17. A sequence comes as N,F,T. */
#include "onnx/export.h"

/* Whole factors keep the graph free of the batch's size. */
static const char *add_resize(const export_step *self)
{
    writer *writer = self->writer;
    const shape from = self->layer->input, to = self->layer->output;
    const int axes = from.kind == SHAPE_SEQUENCE ? 1 : 2;
    if (to.height % from.height == 0 && to.width % from.width == 0) {
        const int down = to.height / from.height, across = to.width / from.width;
        const float scales[] = {1, 1, (float)down, (float)across};
        return NODE(writer, "Resize", self->input, "",
                    writer_reals(writer, scales + 2 - axes, 1, &(int64_t){2 + axes}));
    }
    const char *leading = NODE(writer, "Shape", self->input);
    writer_integer(writer, "end", 2);
    const int64_t sides[] = {to.height, to.width};
    const char *sizes =
        ALONG(writer, "Concat", 0, leading, writer_list(writer, sides + 2 - axes, axes));
    return NODE(writer, "Resize", self->input, "", "", sizes);
}

const char *write_upsample(const export_step *self)
{
    static const char *const coordinates[] = {[RESIZE_NEAREST] = "asymmetric",
                                              [RESIZE_LINEAR] = "half_pixel",
                                              [RESIZE_LINEAR_CORNERS] = "align_corners"};
    const resize_kind kind = self->layer->resize;
    const char *output = add_resize(self);
    writer_text(self->writer, "mode", kind == RESIZE_NEAREST ? "nearest" : "linear");
    writer_text(self->writer, "coordinate_transformation_mode", coordinates[kind]);
    writer_text(self->writer, "nearest_mode", "floor");
    return output;
}

static const char *write_filled(writer *writer, int64_t count, float value)
{
    float *values = writer_room(writer, (size_t)count, sizeof *values);
    for (int64_t i = 0; values && i < count; i++)
        values[i] = value;
    return values ? writer_reals(writer, values, 1, &count) : NULL;
}

/* As PyTorch spells it: each group is an instance, and the channels' weights follow. */
const char *write_groupnorm(const export_step *self)
{
    writer *writer = self->writer;
    const group_norm_setting norm = self->layer->group_norm;
    const shape image = self->layer->input;
    const size_t axes = image.kind == SHAPE_FLAT ? 0 : image.kind == SHAPE_SEQUENCE ? 1 : 2;
    const char *groups = node_reshape(writer, self->input, SIZES(0, norm.groups, -1));
    const char *ones = write_filled(writer, norm.groups, 1);
    const char *output =
        NODE(writer, "InstanceNormalization", groups, ones, write_filled(writer, norm.groups, 0));
    writer_real(writer, "epsilon", norm.epsilon);
    const int64_t sizes[] = {0, image.channels, axes == 2 ? image.height : image.width,
                             image.width};
    output = node_reshape(writer, output, sizes, 2 + axes);
    for (int which = 0; which < 2; which++) {
        const int64_t column[] = {image.channels, 1, 1};
        output = NODE(writer, which == 0 ? "Mul" : "Add", output,
                      node_reshape(writer, export_tensor(self, which), column, 1 + axes));
    }
    return output;
}
