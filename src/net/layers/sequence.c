/* Sequence: an image's pixels become steps, row by row. That is how they lie, so nothing moves. */
#include "net/layer.h"

static xarxa_status configure(layer *self, layer_options *options)
{
    (void)options;
    if (self->input.kind != SHAPE_IMAGE)
        return FAIL(XARXA_ERROR_INPUT,
                    "sequence needs an image (channels x height x width), but its input is %s",
                    shape_text(self->input).text);
    self->output = shape_sequence((int)shape_pixels(self->input), self->input.channels);
    return XARXA_OK;
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    (void)self;
    pass->output = pass->inputs[0];
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    (void)self;
    pass->gradients[0] = pass->gradient;
}

const layer_kind sequence_layer = {
    .name = "sequence",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .makes_sequence = true,
};
