/* Mul: the product of two outputs. Either may be Cx1x1, and then scales the other's channels. */
#include "net/layer.h"

static xarxa_status configure(layer *self, layer_options *options)
{
    (void)options;
    const bool broadcasts = self->input.channels == self->other.channels &&
                            (shape_pixels(self->input) == 1 || shape_pixels(self->other) == 1);
    if (!broadcasts && !shape_equal(self->input, self->other))
        return FAIL(XARXA_ERROR_INPUT,
                    "cannot multiply %s by %s; give them one shape, or make one of them Cx1x1",
                    shape_text(self->input).text, shape_text(self->other).text);
    if (shape_pixels(self->other) > 1 ||
        (self->other.kind == SHAPE_SEQUENCE && self->input.kind == SHAPE_FLAT))
        self->output = self->other;
    if (self->input.kind != self->other.kind)
        self->looks_ahead = "scales all steps by one value of them all";
    return XARXA_OK;
}

static bool is_broadcast(const layer *self, int which)
{
    return !shape_equal(which == 0 ? self->input : self->other, self->output);
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    const int factor = is_broadcast(self, 0) ? 0 : 1;
    op *product = layer_forward_op(self, pass, OP_MULTIPLY);
    product->input = self->output;
    product->broadcast = is_broadcast(self, factor);
    product->tensors[SLOT_INPUT] = pass->inputs[1 - factor];
    product->tensors[SLOT_OTHER] = pass->inputs[factor];
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    for (int which = 0; which < 2; which++) {
        if (!pass->wanted[which])
            continue;
        const bool sums = is_broadcast(self, which);
        op *product = layer_gradient_op(self, pass, sums ? OP_MULTIPLY_SUM : OP_MULTIPLY, which);
        product->output = which == 0 ? self->input : self->other;
        product->broadcast = is_broadcast(self, 1 - which);
        product->tensors[SLOT_OTHER] = pass->inputs[1 - which];
    }
}

const layer_kind mul_layer = {
    .name = "mul",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .joins = true,
};
