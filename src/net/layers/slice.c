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

/* Puts at least `zeros` zeros beside each pixel's `*size` values. The gradient of a pick does that,
 * where those values are the first or the last of several steps. */
static tensor pad(const layer *self, layer_pass *pass, tensor values, int *size, int zeros,
                  pick_kind place)
{
    if (zeros == 0)
        return values;
    const int steps = 1 + DIVIDE_UP(zeros, *size);
    op *spread = layer_op(self, pass, OP_PICK_BACKWARD);
    spread->batch *= (int)shape_pixels(self->input);
    spread->input = shape_sequence(steps, *size);
    spread->output = shape_flat(*size);
    spread->pick = place;
    spread->tensors[SLOT_GRADIENT] = values;
    spread->tensors[SLOT_OUTPUT] = program_tensor(pass->program, values.type);
    *size *= steps;
    return spread->tensors[SLOT_OUTPUT];
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    int size = self->output.channels;
    const int after = self->input.channels - self->first_feature - size;
    tensor padded = pad(self, pass, pass->gradient, &size, after, PICK_FIRST);
    const int without_front = size;
    padded = pad(self, pass, padded, &size, self->first_feature, PICK_LAST);
    op *trim = layer_gradient_op(self, pass, OP_SLICE, 0);
    trim->input.channels = size;
    trim->output = self->input;
    trim->first_channel = size - without_front - self->first_feature;
    trim->tensors[SLOT_INPUT] = padded;
}

const layer_kind slice_layer = {
    .name = "slice",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
};
