/* Ramps: each output rises from one level to another as an input crosses a stretch of its values.
 * A linear layer after them can give each number any shape. Nothing here is trained: a new model
 * places them by the training data. */
#include "net/layer.h"

/* Floats, in which a ramp names its input, count no further. */
enum { MOST_INPUTS = 1 << 24, MOST_BINS = 1024 };

static xarxa_status configure(layer *self, layer_options *options)
{
    static const char *const suffixes[RAMP_ROWS] = {"input", "start", "end", "height", "shift"};
    int count;
    self->ramps.bins = 32;
    self->ramps.least = 1;
    self->ramps.height = 0.25f;
    TRY(options_count_argument(options, "the number of ramps", &count));
    TRY(options_count(options, "bins", &self->ramps.bins));
    TRY(options_count(options, "least", &self->ramps.least));
    TRY(options_real(options, "height", 1e-6, 1e3, &self->ramps.height));
    if (self->ramps.bins > MOST_BINS)
        return FAIL(XARXA_ERROR_INPUT, "bins is beyond the limit of 1,024; give fewer");
    if (self->input.kind != SHAPE_FLAT || self->sources[0] != NETWORK_INPUT ||
        self->input.channels > MOST_INPUTS)
        return FAIL(XARXA_ERROR_INPUT, "ramps read the network's input, a list of at most 2^24 "
                                       "features; put them first, or give from=input");
    self->output = shape_flat(count);
    for (int row = 0; row < RAMP_ROWS; row++)
        layer_add_vector(self, suffixes[row], INIT_ZERO, true);
    return XARXA_OK;
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    const int inputs = self->input.channels;
    op *forward = layer_forward_op(self, pass, OP_RAMPS);
    forward->input = self->output;
    forward->ramps = (ramps_setting){pass->field_count > 0 ? pass->field_count : inputs, inputs,
                                     self->ramps.bins};
    forward->tensors[SLOT_FIELDS] = pass->fields;
    forward->tensors[SLOT_ENCODING] = pass->encoding;
    forward->tensors[SLOT_RAMPS] = pass->statistics;
    forward->tensors[SLOT_OUTPUT].type = pass->output.type = pass->precision;
}

const layer_kind ramps_layer = {
    .name = "ramps",
    .configure = configure,
    .forward = emit_forward,
    .reads_exactly = true,
    .has_ramps = true,
};
