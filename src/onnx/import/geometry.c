/* Reads a window, and works out the size of its output. */
#include "onnx/import/geometry.h"

/* Reads `groups` runs of a value for each spatial axis, into pairs. */
static xarxa_status read_pairs(node *node, int64_t *pairs, const char *name, int groups,
                               int64_t least)
{
    const int axes = node->inputs[0]->sizes.count - 2;
    integer_list list = {0};
    TRY(node_list(node, &list, name, -1));
    if (list.count != 0 && list.count != groups * axes)
        return REFUSE("'%s' should have %d values", name, groups * axes);
    for (int i = 0; i < list.count; i++) {
        if (list.at[i] < least || list.at[i] > MAX_WINDOW)
            return REFUSE("'%s' should be from %" PRId64 " to %d", name, least, MAX_WINDOW);
        pairs[axes == 1 ? 2 * i + 1 : i] = list.at[i];
    }
    return XARXA_OK;
}

static xarxa_status read_filters(geometry *self, node *node)
{
    const integer_list *input = &node->inputs[0]->sizes, *sizes = &node->inputs[1]->sizes;
    const bool is_transposed = node_is(node, "ConvTranspose");
    self->groups = node_integer(node, "group", 1);
    if (sizes->count != input->count || self->groups < 1 || self->groups > SHAPE_MAX_SIZE ||
        list_size(sizes) == 0 || list_size(sizes) > INT32_MAX ||
        (is_transposed ? sizes->at[0] : sizes->at[1] * self->groups) != input->at[1])
        return REFUSE("the weights, %s, do not suit %" PRId64 " channels with group=%" PRId64,
                      list_text(sizes).text, input->at[1], self->groups);
    self->channels = is_transposed ? sizes->at[1] * self->groups : sizes->at[0];
    const int64_t kernel[] = {sizes->count == 4 ? sizes->at[2] : 1, sizes->at[sizes->count - 1]};
    memcpy(self->kernel, kernel, sizeof kernel);
    TRY(read_pairs(node, self->kernel, "kernel_shape", 1, 1));
    return memcmp(self->kernel, kernel, sizeof kernel) == 0
               ? XARXA_OK
               : REFUSE("kernel_shape is not that of the weights");
}

static int64_t span_of(const geometry *self, int axis)
{
    return (self->kernel[axis] - 1) * self->dilation[axis] + 1;
}

static void share_pads(geometry *self, int axis, int64_t total, bool odd_goes_first)
{
    self->pads[axis] = (total + odd_goes_first) / 2;
    self->pads[axis + 2] = total - self->pads[axis];
}

/* Rounding up adds no window that would start beyond the image. */
static void slide(geometry *self, int axis, bool is_same, bool is_lower)
{
    const int64_t size = self->input[axis], stride = self->stride[axis];
    const int64_t needed = (DIVIDE_UP(size, stride) - 1) * stride + span_of(self, axis);
    if (self->is_automatic)
        share_pads(self, axis, is_same ? MAX(needed - size, 0) : 0, is_lower);
    const int64_t slack = size + self->pads[axis] + self->pads[axis + 2] - span_of(self, axis) +
                          (self->rounds_up ? stride - 1 : 0);
    self->output[axis] = slack < 0 ? 0 : slack / stride + 1;
    self->output[axis] -=
        self->rounds_up && (self->output[axis] - 1) * stride >= size + self->pads[axis];
}

static xarxa_status spread(geometry *self, node *node, bool is_same, bool is_lower)
{
    int64_t asked[2] = {0, 0};
    TRY(read_pairs(node, self->added, "output_padding", 1, 0));
    TRY(read_pairs(node, asked, "output_shape", 1, 1));
    for (int axis = 0; axis < 2; axis++) {
        const int64_t size = self->input[axis], stride = self->stride[axis];
        const int64_t whole = (size - 1) * stride + span_of(self, axis) + self->added[axis];
        const int64_t wanted = asked[axis] ? asked[axis] : is_same ? size * stride : whole;
        if (wanted > whole && !asked[axis])
            return REFUSE("auto_pad is not supported with strides beyond the kernel, where "
                          "runtimes disagree");
        if (asked[axis] || self->is_automatic)
            share_pads(self, axis, MAX(whole - wanted, 0), is_lower || !is_same);
        self->added[axis] += MAX(wanted - whole, 0);
        self->output[axis] = MAX(whole, wanted) - self->pads[axis] - self->pads[axis + 2];
    }
    return XARXA_OK;
}

xarxa_status geometry_read(geometry *self, node *node)
{
    const integer_list *sizes = &node->inputs[0]->sizes;
    if (sizes->count != 3 && sizes->count != 4)
        return REFUSE(
            "its input has %d axes with the batch's, and xarxa has 3 (rows) or 4 (images)",
            sizes->count);
    *self = (geometry){.input = {sizes->count == 4 ? sizes->at[2] : 1, sizes->at[sizes->count - 1]},
                       .kernel = {1, 0},
                       .stride = {1, 1},
                       .dilation = {1, 1},
                       .channels = sizes->at[1]};
    if (MAX(self->input[0], self->input[1]) > SHAPE_MAX_SIZE)
        return REFUSE("its input is beyond the limit of 2^30 values a sample");
    TRY(node->inputs[1] ? read_filters(self, node)
                        : read_pairs(node, self->kernel, "kernel_shape", 1, 1));
    if (self->kernel[1] == 0)
        return REFUSE("kernel_shape is missing");
    TRY(read_pairs(node, self->stride, "strides", 1, 1));
    TRY(read_pairs(node, self->dilation, "dilations", 1, 1));
    TRY(read_pairs(node, self->pads, "pads", 2, 0));
    self->rounds_up = !node->inputs[1] && node_integer(node, "ceil_mode", 0) != 0;
    const bool is_lower = node_has_text(node, "auto_pad", "SAME_LOWER", false);
    const bool is_same = is_lower || node_has_text(node, "auto_pad", "SAME_UPPER", false);
    self->is_automatic = !node_has_text(node, "auto_pad", "NOTSET", true);
    if (self->is_automatic && !is_same && !node_has_text(node, "auto_pad", "VALID", false))
        return REFUSE("auto_pad=%s is not known", node_text(node, "auto_pad", "").text);
    if (node_is(node, "ConvTranspose"))
        TRY(spread(self, node, is_same, is_lower));
    else
        for (int axis = 0; axis < 2; axis++)
            slide(self, axis, is_same, is_lower);
    return self->output[0] > 0 && self->output[1] > 0
               ? XARXA_OK
               : REFUSE("its window leaves nothing of an input of %s",
                        text_sizes(sizes->count - 1, sizes->at + 1).text);
}

xarxa_status measure_window(importer *self, node *node)
{
    geometry window;
    TRY(geometry_read(&window, node));
    TRY(measure_same(self, node));
    integer_list *sizes = &node->outputs[0]->sizes;
    sizes->at[1] = window.channels;
    sizes->at[2] = window.output[0];
    sizes->at[sizes->count - 1] = window.output[1];
    return XARXA_OK;
}
