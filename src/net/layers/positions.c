/* Learned steps. Positions are added to a sequence's own, and a class token goes before them. */
#include "net/layer.h"

/* Where the steps are the data's, the description keeps their number. The model then fits shorter
 * sequences too, and refuses longer ones. */
static xarxa_status configure_positions(layer *self, layer_options *options)
{
    TRY(layer_need_sequence(self));
    int steps = self->input.width;
    if (self->input_lengths.divisor > 0)
        TRY(options_default(options, word_count("steps", steps)));
    TRY(options_count(options, "steps", &steps));
    if (steps < self->input.width)
        return FAIL(XARXA_ERROR_INPUT,
                    "the sequence has %d steps, but positions has learned only %d; cut it to that "
                    "length, or train with 'positions steps=%d'",
                    self->input.width, steps, self->input.width);
    return layer_add_table(self, options, steps, 2);
}

static xarxa_status configure_token(layer *self, layer_options *options)
{
    TRY(layer_need_sequence(self));
    self->output.width++;
    layer_change_length(self, 1, 1);
    self->looks_ahead = "adds a step";
    return layer_add_table(self, options, 1, 1);
}

static table_setting table_of(const layer *self)
{
    return (table_setting){.rows = self->parameters[0].channels};
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    op *forward = layer_across_steps(self, pass, layer_forward_op(self, pass, OP_ADD_ROWS));
    forward->table = table_of(self);
    forward->tensors[SLOT_WEIGHTS] = pass->weights;
    if (pass->streams)
        forward->tensors[SLOT_STEP] = pass->step;
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    if (tensor_present(pass->weight_gradient)) {
        op *sums = layer_op(self, pass, OP_SUM_ROWS);
        sums->table = table_of(self);
        sums->tensors[SLOT_GRADIENT] = pass->gradient;
        sums->tensors[SLOT_WEIGHT_GRADIENT] = pass->weight_gradient;
    }
    pass->gradients[0] = pass->gradient;
    if (self->output.width == self->input.width || !pass->wanted[0])
        return;
    op *slice = layer_gradient_op(self, pass, OP_SLICE, 0);
    slice->input = shape_flat((int)shape_size(self->output));
    slice->output = shape_flat((int)shape_size(self->input));
    slice->first_channel = self->input.channels;
}

const layer_kind positions_layer = {
    .name = "positions",
    .configure = configure_positions,
    .forward = emit_forward,
    .backward = emit_backward,
    .needs_sequence = true,
    .counts_steps = true,
};

const layer_kind classtoken_layer = {
    .name = "classtoken",
    .configure = configure_token,
    .forward = emit_forward,
    .backward = emit_backward,
    .needs_sequence = true,
};
