/* Each layer as the operators of opset 17, with every attribute written out. */
#include "onnx/export.h"

const char *export_tensor(const export_step *self, int which)
{
    if (which >= self->layer->parameter_count)
        return NULL;
    return writer_parameter(self->writer, &self->layer->parameters[which], self->values);
}

const char *export_matrix(const export_step *self)
{
    if (self->layer->is_tied)
        return self->matrices[self->layer->owner];
    return self->matrices[self->index] = export_tensor(self, 0);
}

static bool has_steps(const export_step *self)
{
    return self->layer->input.kind == SHAPE_SEQUENCE;
}

static const char *write_flatten(const export_step *self)
{
    return node_flatten(self->writer, self->input);
}

static const char *write_linear(const export_step *self)
{
    if (has_steps(self))
        return write_step_linear(self);
    const char *input = self->layer->input.kind == SHAPE_FLAT ? self->input : write_flatten(self);
    const char *weight = export_matrix(self), *bias = export_tensor(self, !self->layer->is_tied);
    const char *output = NODE(self->writer, "Gemm", input, weight, bias);
    writer_real(self->writer, "alpha", 1);
    writer_real(self->writer, "beta", 1);
    writer_integer(self->writer, "transA", 0);
    writer_integer(self->writer, "transB", 1);
    return output;
}

/* A sequence has only the width. */
static void write_extent(const export_step *self, const char *name, extent size)
{
    const int64_t sizes[] = {size.height, size.width};
    writer_integers(self->writer, name, 2 - has_steps(self), sizes + has_steps(self));
}

/* Those before each axis, and then those after. Returns their number. */
static size_t list_pads(int64_t *pads, const export_step *self, const window *window, bool all_axes)
{
    size_t count = 0;
    for (int side = 0; side < 2; side++) {
        for (int axis = 0; all_axes && axis < 2; axis++)
            pads[count++] = 0;
        if (!has_steps(self))
            pads[count++] = side == 0 ? window->pad_top : window->pad_bottom;
        pads[count++] = side == 0 ? window->pad_left : window->pad_right;
    }
    return count;
}

static void write_window(const export_step *self, const window *window)
{
    int64_t pads[4];
    write_extent(self, "kernel_shape", window->kernel);
    write_extent(self, "strides", window->stride);
    writer_integers(self->writer, "pads", list_pads(pads, self, window, false), pads);
}

/* What a transposed convolution's output has beyond the last window. */
static extent output_padding(const layer *self)
{
    const window *w = &self->window;
    const int rows = (self->input.height - 1) * w->stride.height +
                     (w->kernel.height - 1) * w->dilation.height + 1;
    const int columns =
        (self->input.width - 1) * w->stride.width + (w->kernel.width - 1) * w->dilation.width + 1;
    return (extent){self->output.height + w->pad_top + w->pad_bottom - rows,
                    self->output.width + w->pad_left + w->pad_right - columns};
}

static const char *write_conv(const export_step *self)
{
    const bool is_transposed = self->layer->kind->is_transposed;
    const char *weight = export_tensor(self, 0), *bias = export_tensor(self, 1);
    const char *output =
        NODE(self->writer, is_transposed ? "ConvTranspose" : "Conv", self->input, weight, bias);
    if (is_transposed)
        write_extent(self, "output_padding", output_padding(self->layer));
    write_window(self, &self->layer->window);
    write_extent(self, "dilations", self->layer->window.dilation);
    writer_integer(self->writer, "group", self->layer->groups);
    return output;
}

/* How far the last window reaches past the padding, where the size was rounded up. */
static extent overhang(const layer *pool)
{
    const window *window = &pool->window;
    const int bottom = (pool->output.height - 1) * window->stride.height + window->kernel.height;
    const int right = (pool->output.width - 1) * window->stride.width + window->kernel.width;
    return (extent){MAX(bottom - window->pad_top - pool->input.height - window->pad_bottom, 0),
                    MAX(right - window->pad_left - pool->input.width - window->pad_right, 0)};
}

/* Before opset 22, runtimes disagree on what ceil_mode does at the edge. Padding that is not
 * counted says the same, and they all agree on that; what is counted then needs its own Pad. */
static const char *write_pool(const export_step *self)
{
    const layer *pool = self->layer;
    window window = pool->window;
    const bool padded = window.pad_top || window.pad_left || window.pad_bottom || window.pad_right;
    if (pool->pool != POOL_MAX && !padded && window.kernel.height == pool->input.height &&
        window.kernel.width == pool->input.width)
        return NODE(self->writer, "GlobalAveragePool", self->input);

    const extent beyond = overhang(pool);
    const char *input = self->input;
    bool counts = pool->pool == POOL_AVERAGE_PADDED;
    if (counts && (beyond.height > 0 || beyond.width > 0)) {
        int64_t pads[8];
        const size_t count = list_pads(pads, self, &window, true);
        if (padded)
            input =
                NODE(self->writer, "Pad", input, writer_list(self->writer, pads, (int64_t)count));
        window.pad_top = window.pad_left = window.pad_bottom = window.pad_right = 0;
        counts = false;
    }
    window.pad_bottom += beyond.height;
    window.pad_right += beyond.width;
    const char *output =
        NODE(self->writer, pool->pool == POOL_MAX ? "MaxPool" : "AveragePool", input);
    write_window(self, &window);
    writer_integer(self->writer, "ceil_mode", 0);
    if (pool->pool == POOL_MAX)
        write_extent(self, "dilations", window.dilation);
    else
        writer_integer(self->writer, "count_include_pad", counts);
    return output;
}

static const char *write_batchnorm(const export_step *self)
{
    const char *inputs[MAX_PARAMETERS + 2] = {self->input};
    for (int i = 0; i < MAX_PARAMETERS; i++)
        inputs[i + 1] = export_tensor(self, i);
    const char *output = writer_node(self->writer, "BatchNormalization", inputs);
    writer_real(self->writer, "epsilon", self->layer->norm.epsilon);
    writer_real(self->writer, "momentum", 1 - self->layer->norm.momentum);
    writer_integer(self->writer, "training_mode", 0);
    return output;
}

static const char *write_dropout(const export_step *self)
{
    return NODE(self->writer, "Dropout", self->input,
                writer_scalar(self->writer, self->layer->dropout));
}

static const char *write_softmax(const export_step *self)
{
    return ALONG(self->writer, "Softmax", feature_axis(self->layer->output), self->input);
}

/* To us a list of C is an image of Cx1x1, but ONNX would broadcast it along the width. */
static const char *match_rank(const export_step *self, const char *name, shape own)
{
    const shape_kind wanted = self->layer->output.kind;
    if (own.kind == wanted)
        return name;
    if (wanted == SHAPE_FLAT)
        return node_flatten(self->writer, name);
    if (wanted == SHAPE_SEQUENCE)
        return node_reshape(self->writer, name, SIZES(0, 1, own.channels));
    return node_reshape(self->writer, name, SIZES(0, own.channels, 1, 1));
}

static const char *join(const export_step *self, const char *type)
{
    const char *input = match_rank(self, self->input, self->layer->input);
    return NODE(self->writer, type, input, match_rank(self, self->other, self->layer->other));
}

static const char *write_add(const export_step *self)
{
    return join(self, "Add");
}

static const char *write_sub(const export_step *self)
{
    return join(self, "Sub");
}

static const char *write_mul(const export_step *self)
{
    return join(self, "Mul");
}

static const char *write_concat(const export_step *self)
{
    const char *output = join(self, "Concat");
    writer_integer(self->writer, "axis", feature_axis(self->layer->output));
    return output;
}

/* A `planar` operator takes a sequence's features before its steps. */
static const struct {
    const layer_kind *kind;
    layer_exporter *write;
    bool planar;
} exporters[] = {
    {&linear_layer, write_linear, false},
    {&conv_layer, write_conv, true},
    {&convtranspose_layer, write_conv, true},
    {&upsample_layer, write_upsample, true},
    {&groupnorm_layer, write_groupnorm, true},
    {&maxpool_layer, write_pool, true},
    {&avgpool_layer, write_pool, true},
    {&batchnorm_layer, write_batchnorm, true},
    {&dropout_layer, write_dropout, false},
    {&softmax_layer, write_softmax, false},
    {&flatten_layer, write_flatten, false},
    {&add_layer, write_add, false},
    {&sub_layer, write_sub, false},
    {&relevel_layer, write_add, false},
    {&slice_layer, write_slice, false},
    {&transpose_layer, write_transpose, false},
    {&mul_layer, write_mul, false},
    {&concat_layer, write_concat, false},
    {&mirror_layer, write_mirror, false},
    {&ramps_layer, write_ramps, false},
    {&scale_layer, write_scale, false},
    {&prelu_layer, write_prelu, false},
    {&logsoftmax_layer, write_logsoftmax, false},
    {&pad_layer, write_pad, false},
    {&crop_layer, write_crop, false},
    {&shuffle_layer, write_shuffle, false},
    {&rearrange_layer, write_rearrange, false},
    {&embedding_layer, write_embedding, false},
    {&positions_layer, write_positions, false},
    {&classtoken_layer, write_classtoken, false},
    {&sequence_layer, write_sequence, false},
    {&pick_layer, write_pick, false},
    {&layernorm_layer, write_row_norm, false},
    {&rmsnorm_layer, write_row_norm, false},
    {&attention_layer, write_attention, false},
    {&lstm_layer, write_recurrent, false},
    {&gru_layer, write_recurrent, false},
};

static const char *write_planar(export_step step, layer_exporter *write)
{
    if (step.layer->output.kind == SHAPE_FLAT)
        return node_mean(step.writer, step.input, 1, false);
    step.input = node_transpose(step.writer, step.input, SIZES(0, 2, 1));
    return node_transpose(step.writer, write(&step), SIZES(0, 2, 1));
}

xarxa_status write_layer(const export_step *step, const char **output)
{
    writer_enter(step->writer, step->layer->name);
    if (step->layer->activation.kind != ACTIVATION_NONE) {
        *output = activation_write(step->writer, step->layer->activation, step->input);
        return step->writer->status;
    }
    for (size_t i = 0; i < COUNT_OF(exporters); i++)
        if (exporters[i].kind == step->layer->kind) {
            *output = exporters[i].planar && has_steps(step)
                          ? write_planar(*step, exporters[i].write)
                          : exporters[i].write(step);
            return step->writer->status;
        }
    return FAIL(XARXA_ERROR_INPUT, "layer %s, a %s, has no form in ONNX", step->layer->name,
                step->layer->kind->name);
}
