/* Transpose: a sequence's steps and features change places. A `linear` after it is then one map
 * along time, which all features share. */
#include "net/layer.h"

static xarxa_status configure(layer *self, layer_options *options)
{
    (void)options;
    TRY(layer_need_sequence(self));
    self->output = shape_sequence(self->input.channels, self->input.width);
    self->output_lengths = (length_rule){0};
    self->looks_ahead = "makes features of all steps";
    return XARXA_OK;
}

static bool moves_values(const layer *self)
{
    return self->input.width > 1 && self->input.channels > 1;
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    const tensor input = pass->output = layer_mask(self, pass, pass->inputs[0], false);
    if (moves_values(self))
        layer_forward_op(self, pass, OP_TRANSPOSE)->tensors[SLOT_INPUT] = input;
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    pass->gradients[0] = pass->gradient;
    if (moves_values(self))
        layer_gradient_op(self, pass, OP_TRANSPOSE, 0)->output = self->input;
    pass->gradients[0] = layer_mask(self, pass, pass->gradients[0], false);
}

const layer_kind transpose_layer = {
    .name = "transpose",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .needs_sequence = true,
};
