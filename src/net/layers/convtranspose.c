/* Transposed convolution: the input gradient of the convolution that leads from its output back to
 * its input. So that convolution's ops do all of its work, and their weights lie as PyTorch's do.
 */
#include "net/layer.h"

static xarxa_status configure(layer *self, layer_options *options)
{
    TRY(layer_read_filters(self, options));
    TRY(layer_configure_transposed_window(self, options));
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

/* The bias is a table of one row, for pixels taken as steps. */
static op *add_bias_op(const layer *self, const layer_pass *pass, op_kind kind)
{
    op *bias = layer_op(self, pass, kind);
    bias->input = bias->output =
        shape_sequence((int)shape_pixels(self->output), self->output.channels);
    bias->table = (table_setting){.rows = 1, .broadcast = true};
    return bias;
}

static tensor bias_in(const layer *self, tensor weights)
{
    return tensor_from(weights, self->weights_size - parameter_stride(self->output.channels));
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    const element_type type = pass->inputs[0].type;
    const tensor spread = pass->output = program_tensor(pass->program, type);
    op *product = add_conv_op(self, pass, OP_CONV_BACKWARD);
    product->tensors[SLOT_GRADIENT] = pass->inputs[0];
    product->tensors[SLOT_OUTPUT] = spread;
    if (!self->has_bias)
        return;
    pass->output = program_tensor(pass->program, type);
    op *sum = add_bias_op(self, pass, OP_ADD_ROWS);
    sum->tensors[SLOT_INPUT] = spread;
    sum->tensors[SLOT_WEIGHTS] = bias_in(self, pass->weights);
    sum->tensors[SLOT_OUTPUT] = pass->output;
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    if (tensor_present(pass->weight_gradient)) {
        op *filters = add_conv_op(self, pass, OP_CONV_BACKWARD);
        filters->tensors[SLOT_INPUT] = pass->gradient;
        filters->tensors[SLOT_GRADIENT] = pass->inputs[0];
        filters->tensors[SLOT_WEIGHT_GRADIENT] = pass->weight_gradient;
    }
    if (tensor_present(pass->weight_gradient) && self->has_bias) {
        op *sum = add_bias_op(self, pass, OP_SUM_ROWS);
        sum->tensors[SLOT_GRADIENT] = pass->gradient;
        sum->tensors[SLOT_WEIGHT_GRADIENT] = bias_in(self, pass->weight_gradient);
    }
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
