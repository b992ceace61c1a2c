/* LSTM and GRU. Each direction is one product for all steps' inputs, and then the time loop. */
#include "net/layer.h"

#include <math.h>

/* A direction's tensors, in the order in which they lie: each bias after its matrix. */
enum { INPUT_MATRIX, INPUT_BIAS, HIDDEN_MATRIX, HIDDEN_BIAS, TENSORS };

static const char *const suffixes[2][TENSORS] = {
    {"weight_ih_l0", "bias_ih_l0", "weight_hh_l0", "bias_hh_l0"},
    {"weight_ih_l0_reverse", "bias_ih_l0_reverse", "weight_hh_l0_reverse", "bias_hh_l0_reverse"}};

static shape hidden_of(const layer *self)
{
    return shape_sequence(self->input.width, self->output.channels / self->recurrent.directions);
}

static shape gates_of(const layer *self)
{
    return shape_sequence(self->input.width,
                          cell_gates(self->recurrent.cell) * hidden_of(self).channels);
}

static xarxa_status add_direction(layer *self, int direction)
{
    const int units = hidden_of(self).channels, columns = gates_of(self).channels;
    const int rows[TENSORS] = {self->input.channels, 1, units, 1};
    for (int i = 0; i < TENSORS; i++) {
        const int rank = i == INPUT_MATRIX || i == HIDDEN_MATRIX ? 2 : 1;
        TRY(layer_add_parameter(self, (parameter){suffixes[direction][i],
                                                  columns,
                                                  rows[i],
                                                  1,
                                                  rank,
                                                  {columns, rows[i]},
                                                  INIT_UNIFORM,
                                                  .spread = 1 / sqrtf((float)units)}));
    }
    return XARXA_OK;
}

static xarxa_status configure(layer *self, layer_options *options, cell_kind cell)
{
    int units;
    bool is_bidirectional = false;
    TRY(options_count_argument(options, "the size of its hidden state", &units));
    TRY(options_flag(options, "bidirectional", &is_bidirectional));
    TRY(layer_need_sequence(self));
    /* A step keeps at most five values a unit for the backward pass. */
    if (size_multiply(5 * (size_t)units, (size_t)self->input.width) > SHAPE_MAX_SIZE)
        return FAIL(XARXA_ERROR_INPUT, "the gates are beyond the limit of 2^30 values a sample");
    self->recurrent.cell = cell;
    self->recurrent.directions = 1 + is_bidirectional;
    self->output.channels = self->recurrent.directions * units;
    self->has_bias = true;
    self->looks_ahead = is_bidirectional ? "is bidirectional" : NULL;
    self->state_size = op_state_size(&(op){.kind = OP_RECURRENT, .output = self->output});
    for (int direction = 0; direction < self->recurrent.directions; direction++)
        TRY(add_direction(self, direction));
    return XARXA_OK;
}

static xarxa_status configure_lstm(layer *self, layer_options *options)
{
    return configure(self, options, CELL_LSTM);
}

static xarxa_status configure_gru(layer *self, layer_options *options)
{
    return configure(self, options, CELL_GRU);
}

/* One of a direction's tensors, in an array that begins with the layer's. */
static tensor part_of(const layer *self, tensor array, int direction, int which)
{
    return tensor_from(array,
                       self->parameters[direction * TENSORS + which].offset - self->weights_offset);
}

static layer_product product_of(const layer *self, const layer_pass *pass, int direction)
{
    return (layer_product){part_of(self, pass->matrix, direction, INPUT_MATRIX),
                           part_of(self, pass->weight_gradient, direction, INPUT_MATRIX),
                           gates_of(self), true};
}

/* `kept` has each direction's hidden states, and then each one's gates. */
static op *add_loop(const layer *self, layer_pass *pass, op_kind kind, int direction)
{
    op *loop = layer_op(self, pass, kind);
    loop->input = gates_of(self);
    loop->output = hidden_of(self);
    loop->recurrent = (recurrent_setting){self->recurrent.cell, direction == 1};
    loop->tensors[SLOT_WEIGHTS] = part_of(self, pass->matrix, direction, HIDDEN_MATRIX);
    loop->tensors[SLOT_GATES] = pass->kept[2 + direction];
    return layer_across_steps(self, pass, loop);
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    for (int direction = 0; direction < self->recurrent.directions; direction++) {
        const tensor gates = layer_multiply(self, pass, product_of(self, pass, direction));
        pass->kept[direction] = program_tensor(pass->program, gates.type);
        if (pass->wanted[0] || tensor_present(pass->weight_gradient))
            pass->kept[2 + direction] = program_tensor(pass->program, TYPE_F32);
        op *loop = add_loop(self, pass, OP_RECURRENT, direction);
        loop->tensors[SLOT_INPUT] = gates;
        loop->tensors[SLOT_STATE] = pass->state;
        loop->tensors[SLOT_OUTPUT] = pass->kept[direction];
    }
    pass->output = pass->kept[0];
    if (self->recurrent.directions == 1)
        return;
    op *concat = layer_forward_op(self, pass, OP_CONCAT);
    concat->input = hidden_of(self);
    concat->tensors[SLOT_INPUT] = pass->kept[0];
    concat->tensors[SLOT_OTHER] = pass->kept[1];
}

static tensor gradient_of(const layer *self, layer_pass *pass, int direction)
{
    tensor gradient = pass->gradient;
    if (self->recurrent.directions == 1)
        return gradient;
    op *slice = layer_apply(self, pass, OP_SLICE, &gradient);
    slice->input = self->output;
    slice->output = hidden_of(self);
    slice->first_channel = direction * slice->output.channels;
    return gradient;
}

/* From the last tensor to the first, which is how ranks know what is ready to be summed. */
static void emit_backward(const layer *self, layer_pass *pass)
{
    for (int direction = self->recurrent.directions; direction-- > 0;) {
        const tensor gradient = gradient_of(self, pass, direction);
        const tensor of_gates = program_tensor(pass->program, gradient.type);
        op *loop = add_loop(self, pass, OP_RECURRENT_BACKWARD, direction);
        loop->tensors[SLOT_GRADIENT] = gradient;
        loop->tensors[SLOT_OTHER] = pass->kept[direction];
        loop->tensors[SLOT_OUTPUT] = of_gates;
        loop->tensors[SLOT_WEIGHT_GRADIENT] =
            part_of(self, pass->weight_gradient, direction, HIDDEN_MATRIX);
        const tensor of_input =
            layer_multiply_backward(self, pass, product_of(self, pass, direction), of_gates);
        pass->gradients[0] = layer_sum(self, pass, self->input, pass->gradients[0], of_input);
    }
}

const layer_kind lstm_layer = {
    .name = "lstm",
    .configure = configure_lstm,
    .forward = emit_forward,
    .backward = emit_backward,
    .needs_sequence = true,
};

const layer_kind gru_layer = {
    .name = "gru",
    .configure = configure_gru,
    .forward = emit_forward,
    .backward = emit_backward,
    .needs_sequence = true,
};
