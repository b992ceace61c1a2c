/* Flatten: an image becomes a list in C,H,W order. Mostly nothing has to move: network.c leaves
 * the output `stored` as an image where no reader can tell. A sequence's steps already follow one
 * another, with zeros beyond its length. */
#include "net/layer.h"

static xarxa_status configure(layer *self, layer_options *options)
{
    (void)options;
    self->output = shape_flat((int)shape_size(self->input));
    if (self->input.kind == SHAPE_SEQUENCE)
        self->looks_ahead = "lists all steps; use 'pick last'";
    return XARXA_OK;
}

static bool moves_values(const layer *self)
{
    return self->stored.kind == SHAPE_FLAT && shape_order_matters(self->input);
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    if (moves_values(self))
        layer_forward_op(self, pass, OP_TRANSPOSE);
    else
        pass->output = layer_mask(self, pass, pass->inputs[0], false);
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    if (!moves_values(self)) {
        pass->gradients[0] = layer_mask(self, pass, pass->gradient, false);
        return;
    }
    /* The way back is the same op, with pixels and channels in each other's roles. */
    op *transpose = layer_gradient_op(self, pass, OP_TRANSPOSE, 0);
    transpose->input =
        (shape){(int)shape_pixels(self->input), self->input.channels, 1, SHAPE_IMAGE};
}

const layer_kind flatten_layer = {
    .name = "flatten",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .flattens = true,
};
