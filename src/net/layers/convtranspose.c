/* Transposed convolution: the input gradient of the convolution that leads from its output back to
 * its input. So that convolution's ops do all of its work, and their weights lie as PyTorch's do.
 */
#include "net/window.h"

static xarxa_status read_outpad(const layer *self, const char *text, int added[2])
{
    const bool has_steps = self->input.kind == SHAPE_SEQUENCE;
    const int count = parse_sizes(text, added, 2 - has_steps, 0, MAX_WINDOW);
    if (count == 1)
        added[1] = added[0];
    if (has_steps)
        added[0] = 0;
    if (count == 0 || added[0] >= self->window.stride.height ||
        added[1] >= self->window.stride.width)
        return FAIL(XARXA_ERROR_INPUT, "outpad=%s should be like %s, and less than the stride",
                    text, has_steps ? "1" : "1 or 0x1");
    return XARXA_OK;
}

/* Its pads are those of the convolution that leads back from the output. */
static xarxa_status configure_window(layer *self, layer_options *options)
{
    window_axis axes[2];
    TRY(window_read_axes(self, options, axes));
    const char *pad = options_text(options, "pad"), *outpad = options_text(options, "outpad");
    const bool is_same = pad && text_same_word(pad, "same");
    int added[2] = {0, 0};
    if (outpad && is_same)
        return FAIL(XARXA_ERROR_INPUT, "pad=same sets the output's size; leave out outpad");
    if (outpad)
        TRY(read_outpad(self, outpad, added));
    if (!is_same)
        TRY(window_read_pads(self, options, axes, &(bool){false}));
    int64_t sizes[2];
    for (int i = 0; i < 2; i++) {
        const window_axis axis = axes[i];
        const int64_t overlap = axis.span - axis.stride;
        if (is_same) {
            *axis.before = (int)(MIN(MAX(overlap, 0), SHAPE_MAX_SIZE) / 2);
            *axis.after = (int)MIN(MAX(overlap, 0), SHAPE_MAX_SIZE) - *axis.before;
            added[i] = (int)MAX(-overlap, 0);
        }
        sizes[i] =
            (int64_t)axis.input * axis.stride + overlap + added[i] - *axis.before - *axis.after;
        if (sizes[i] < 1)
            return FAIL(XARXA_ERROR_INPUT, "pad=%s leaves nothing of this %s's output; pad less",
                        pad, self->kind->name);
    }
    TRY(layer_enlarge(self, sizes[0], sizes[1]));
    return window_check_padded(&self->window, self->output);
}

static xarxa_status configure(layer *self, layer_options *options)
{
    TRY(layer_read_filters(self, options));
    TRY(configure_window(self, options));
    return layer_add_matrix(self, options,
                            layer_filters(self, self->output.channels, self->input.channels));
}

static op *add_conv_op(const layer *self, const layer_pass *pass, op_kind kind)
{
    op *conv = layer_op(self, pass, kind);
    conv->input = self->output;
    conv->output = self->input;
    conv->groups = self->groups;
    conv->has_bias = false;
    conv->constant_weights = false;
    conv->tensors[SLOT_WEIGHTS] = pass->matrix;
    return conv;
}

static tensor bias_in(const layer *self, tensor weights)
{
    return tensor_from(weights, self->weights_size - parameter_stride(self->output.channels));
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    pass->output = program_tensor(pass->program, pass->inputs[0].type);
    op *product = add_conv_op(self, pass, OP_CONV_BACKWARD);
    product->tensors[SLOT_GRADIENT] = pass->inputs[0];
    product->tensors[SLOT_OUTPUT] = pass->output;
    if (self->has_bias)
        layer_emit_bias(self, pass, bias_in(self, pass->weights));
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    if (tensor_present(pass->weight_gradient)) {
        op *filters = add_conv_op(self, pass, OP_CONV_BACKWARD);
        filters->tensors[SLOT_INPUT] = pass->gradient;
        filters->tensors[SLOT_GRADIENT] = pass->inputs[0];
        filters->tensors[SLOT_WEIGHT_GRADIENT] = pass->weight_gradient;
    }
    if (tensor_present(pass->weight_gradient) && self->has_bias)
        layer_emit_bias_backward(self, pass, bias_in(self, pass->weight_gradient));
    if (pass->wanted[0]) {
        pass->gradients[0] = program_tensor(pass->program, pass->gradient.type);
        op *back = add_conv_op(self, pass, OP_CONV);
        back->tensors[SLOT_INPUT] = pass->gradient;
        back->tensors[SLOT_OUTPUT] = pass->gradients[0];
    }
}

const layer_kind convtranspose_layer = {
    .name = "convtranspose",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .has_matrix = true,
    .is_transposed = true,
    .needs_equal_lengths = true,
};
