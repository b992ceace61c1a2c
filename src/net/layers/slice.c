/* Slice: a run of the features, or of an image's channels. */
#include "net/layer.h"

static xarxa_status read_bound(layer_options *options, const char *what, int *bound)
{
    const char *text;
    TRY(options_argument(options, what, &text));
    if (parse_sizes(text, bound, 1, 0, SHAPE_MAX_SIZE) == 0)
        return FAIL(XARXA_ERROR_INPUT, "%s should be a whole number from 0, not '%s'", what, text);
    return XARXA_OK;
}

static xarxa_status configure(layer *self, layer_options *options)
{
    int end;
    TRY(read_bound(options, "the first feature", &self->first_feature));
    TRY(read_bound(options, "the feature after the last", &end));
    if (self->first_feature >= end || end > self->input.channels)
        return FAIL(XARXA_ERROR_INPUT,
                    "%d to %d is no run of the input's %d features; 'slice 0 %d' takes them all",
                    self->first_feature, end, self->input.channels, self->input.channels);
    self->output.channels = end - self->first_feature;
    return XARXA_OK;
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    layer_forward_op(self, pass, OP_SLICE)->first_channel = self->first_feature;
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    op *padded = layer_gradient_op(self, pass, OP_SLICE, 0);
    padded->output = self->input;
    padded->first_channel = -self->first_feature;
}

const layer_kind slice_layer = {
    .name = "slice",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
};
