/* The operators that many layers are written with. */
#include "onnx/writer.h"

const char *node_along(writer *self, const char *type, int64_t axis, const char *const *inputs)
{
    const char *output = writer_node(self, type, inputs);
    writer_integer(self, "axis", axis);
    return output;
}

const char *node_reshape(writer *self, const char *input, const int64_t *sizes, size_t count)
{
    const char *output = NODE(self, "Reshape", input, writer_list(self, sizes, (int64_t)count));
    writer_integer(self, "allowzero", 0);
    return output;
}

const char *node_transpose(writer *self, const char *input, const int64_t *order, size_t count)
{
    const char *output = NODE(self, "Transpose", input);
    writer_integers(self, "perm", count, order);
    return output;
}

const char *node_flatten(writer *self, const char *input)
{
    return ALONG(self, "Flatten", 1, input);
}

const char *node_cast(writer *self, const char *input, int type)
{
    const char *output = NODE(self, "Cast", input);
    writer_integer(self, "to", type);
    return output;
}

const char *node_slice(writer *self, const char *input, int64_t axis, int64_t start, int64_t end)
{
    const char *starts = writer_list(self, &start, 1), *ends = writer_list(self, &end, 1);
    return NODE(self, "Slice", input, starts, ends, writer_list(self, &axis, 1));
}

const char *node_mean(writer *self, const char *input, int64_t axis, bool keeps_axis)
{
    const char *output = NODE(self, "ReduceMean", input);
    writer_integers(self, "axes", 1, &axis);
    writer_integer(self, "keepdims", keeps_axis);
    return output;
}
