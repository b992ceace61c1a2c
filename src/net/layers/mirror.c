/* Mirror: at inference, the mean of its input for a picture and for the picture's mirror image. In
 * training it passes its input on. */
#include "net/layer.h"

static xarxa_status configure(layer *self, layer_options *options)
{
    (void)options;
    if (shape_pixels(self->input) > 1 || self->input.kind == SHAPE_SEQUENCE)
        return FAIL(XARXA_ERROR_INPUT,
                    "mirror averages features, and its input is %s; put it after a flatten, a "
                    "linear or a global pool",
                    shape_text(self->input).text);
    return XARXA_OK;
}

/* Side by side, the two are an image of two pixels, which a pool averages. */
static void emit_forward(const layer *self, layer_pass *pass)
{
    if (pass->training) {
        pass->output = pass->inputs[0];
        return;
    }
    const int channels = self->input.channels;
    op *concat = layer_forward_op(self, pass, OP_CONCAT);
    concat->output.channels = 2 * channels;
    concat->tensors[SLOT_OTHER] = pass->inputs[1];
    const tensor both = pass->output;
    op *mean = layer_forward_op(self, pass, OP_POOL);
    mean->input = (shape){channels, 1, 2, SHAPE_IMAGE};
    mean->output = (shape){channels, 1, 1, SHAPE_IMAGE};
    mean->window = (window){.kernel = {1, 2}, .stride = {1, 2}, .dilation = {1, 1}};
    mean->pool = POOL_AVERAGE;
    mean->tensors[SLOT_INPUT] = both;
}

const layer_kind mirror_layer = {
    .name = "mirror",
    .configure = configure,
    .forward = emit_forward,
    .backward = layer_emit_identity_backward,
    .mirrors = true,
};
