/* Sequence: an image's pixels become steps, row by row; or a list is cut into so many steps. That
 * is how the values lie, so nothing moves. */
#include "net/layer.h"

static xarxa_status cut_into_steps(layer *self, int steps)
{
    const int size = (int)shape_size(self->input);
    if (shape_order_matters(self->input) || self->input.kind == SHAPE_SEQUENCE)
        return FAIL(XARXA_ERROR_INPUT,
                    "steps= cuts a list or a grey image, but the input is %s; put 'flatten' first",
                    shape_text(self->input).text);
    if (size % steps != 0)
        return FAIL(XARXA_ERROR_INPUT, "steps=%d should divide the %d values of the input", steps,
                    size);
    self->output = shape_sequence(steps, size / steps);
    self->output_lengths = (length_rule){0};
    return XARXA_OK;
}

static xarxa_status configure(layer *self, layer_options *options)
{
    int steps = 0;
    TRY(options_count(options, "steps", &steps));
    if (steps > 0)
        return cut_into_steps(self, steps);
    if (self->input.kind != SHAPE_IMAGE)
        return FAIL(XARXA_ERROR_INPUT,
                    "sequence needs an image (channels x height x width), but its input is %s",
                    shape_text(self->input).text);
    self->output = shape_sequence((int)shape_pixels(self->input), self->input.channels);
    return XARXA_OK;
}

const layer_kind sequence_layer = {
    .name = "sequence",
    .configure = configure,
    .forward = layer_emit_identity,
    .backward = layer_emit_identity_backward,
    .makes_sequence = true,
};
