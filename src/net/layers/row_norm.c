/* Layer norm and RMS norm: of a list, of each step's features, or of each pixel's channels. */
#include "net/layer.h"

static xarxa_status configure(layer *self, layer_options *options, bool centers)
{
    self->row_norm = (row_norm_setting){1e-5f, centers};
    self->has_bias = centers;
    TRY(options_real(options, "eps", 1e-30, 1, &self->row_norm.epsilon));
    if (centers)
        TRY(options_flag(options, "bias", &self->has_bias));
    layer_add_vector(self, "weight", INIT_ONE, false);
    if (self->has_bias)
        layer_add_vector(self, "bias", INIT_ZERO, false);
    else
        self->weights_size += parameter_stride(self->output.channels);
    return XARXA_OK;
}

static xarxa_status configure_layer_norm(layer *self, layer_options *options)
{
    return configure(self, options, true);
}

static xarxa_status configure_rms_norm(layer *self, layer_options *options)
{
    return configure(self, options, false);
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    op *forward = layer_forward_op(self, pass, OP_ROW_NORM);
    forward->row_norm = self->row_norm;
    forward->tensors[SLOT_WEIGHTS] = pass->weights;
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    op *backward = layer_backward_op(self, pass, OP_ROW_NORM_BACKWARD, 0);
    backward->row_norm = self->row_norm;
    backward->tensors[SLOT_INPUT] = pass->inputs[0];
    backward->tensors[SLOT_WEIGHTS] = pass->weights;
    backward->tensors[SLOT_WEIGHT_GRADIENT] = pass->weight_gradient;
}

const layer_kind layernorm_layer = {
    .name = "layernorm",
    .configure = configure_layer_norm,
    .forward = emit_forward,
    .backward = emit_backward,
};

const layer_kind rmsnorm_layer = {
    .name = "rmsnorm",
    .configure = configure_rms_norm,
    .forward = emit_forward,
    .backward = emit_backward,
};
