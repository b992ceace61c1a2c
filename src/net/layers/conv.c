/* Convolution over an image or along a sequence, with stride, padding, dilation and groups. */
#include "net/window.h"

/* The earlier steps that a causal one reads. */
static int history_of(const layer *self)
{
    return self->window.pad_left;
}

static xarxa_status configure(layer *self, layer_options *options)
{
    TRY(layer_read_filters(self, options));
    TRY(layer_configure_window(self, options, false));
    if (self->input.kind == SHAPE_SEQUENCE)
        self->state_size = (size_t)history_of(self) * (size_t)self->input.channels;
    return layer_add_matrix(self, options,
                            layer_filters(self, self->input.channels, self->output.channels));
}

/* Puts a stream's earlier steps before its new ones, and keeps the latest for next time. */
static tensor recall(const layer *self, layer_pass *pass)
{
    const int kept = (int)self->state_size, added = pass->batch * self->input.channels;
    const tensor joined = program_tensor(pass->program, pass->inputs[0].type);
    tensor state = pass->state;
    state.type = joined.type;
    op *concat = layer_op(self, pass, OP_CONCAT);
    concat->batch = 1;
    concat->input = shape_flat(kept);
    concat->output = shape_flat(kept + added);
    concat->tensors[SLOT_INPUT] = state;
    concat->tensors[SLOT_OTHER] = pass->inputs[0];
    concat->tensors[SLOT_OUTPUT] = joined;
    op *slice = layer_op(self, pass, OP_SLICE);
    slice->batch = 1;
    slice->input = shape_flat(kept + added);
    slice->output = shape_flat(kept);
    slice->first_channel = added;
    slice->tensors[SLOT_INPUT] = joined;
    slice->tensors[SLOT_OUTPUT] = state;
    return joined;
}

static bool crosses_steps(const layer *self)
{
    return self->window.kernel.width > 1 || self->window.pad_right > 0;
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    tensor *input = &pass->kept[0];
    *input = pass->inputs[0];
    if (crosses_steps(self))
        *input = pass->streams ? recall(self, pass) : layer_mask(self, pass, *input, false);
    op *forward = layer_across_steps(self, pass, layer_forward_op(self, pass, OP_CONV));
    if (pass->streams) {
        forward->input.width += history_of(self);
        forward->window.pad_left = 0;
    }
    forward->groups = self->groups;
    forward->tensors[SLOT_INPUT] = *input;
    forward->tensors[SLOT_WEIGHTS] = pass->matrix;
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    op *backward = layer_backward_op(self, pass, OP_CONV_BACKWARD, 0);
    backward->groups = self->groups;
    backward->tensors[SLOT_INPUT] = pass->kept[0];
    backward->tensors[SLOT_WEIGHTS] = pass->matrix;
    backward->tensors[SLOT_WEIGHT_GRADIENT] = pass->weight_gradient;
    if (crosses_steps(self))
        pass->gradients[0] = layer_mask(self, pass, pass->gradients[0], false);
}

const layer_kind conv_layer = {
    .name = "conv",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .has_matrix = true,
};
