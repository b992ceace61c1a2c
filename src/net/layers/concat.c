/* Concat: the channels of the input, followed by those of another output. */
#include "net/layer.h"

static xarxa_status configure(layer *self, layer_options *options)
{
    (void)options;
    if (self->input.height != self->other.height || self->input.width != self->other.width)
        return FAIL(XARXA_ERROR_INPUT, "cannot append %s to %s; give them one %s",
                    shape_text(self->other).text, shape_text(self->input).text,
                    self->input.kind == SHAPE_SEQUENCE ? "number of steps" : "height and width");
    if (self->other.channels > SHAPE_MAX_SIZE - self->input.channels)
        return FAIL(XARXA_ERROR_INPUT, "the output is beyond the limit of 2^30 values a sample");
    self->output.channels += self->other.channels;
    return XARXA_OK;
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    layer_forward_op(self, pass, OP_CONCAT)->tensors[SLOT_OTHER] = pass->inputs[1];
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    for (int which = 0; which < 2; which++) {
        if (!pass->wanted[which])
            continue;
        op *slice = layer_gradient_op(self, pass, OP_SLICE, which);
        slice->output = which == 0 ? self->input : self->other;
        slice->first_channel = which == 0 ? 0 : self->input.channels;
    }
}

const layer_kind concat_layer = {
    .name = "concat",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .joins = true,
};
