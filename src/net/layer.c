/* The table of layers, and the ways in which they add ops. */
#include "net/layer.h"

#define LAYER_ROW(name) &name##_layer,
#define ACTIVATION_ROW(symbol, ...) &activation_layers[ACTIVATION_##symbol],

const layer_kind *const layer_kinds[] = {
    LAYER_KINDS(LAYER_ROW) ACTIVATION_LAYERS(ACTIVATION_ROW) NULL,
};

const layer_kind *layer_kind_named(const char *name)
{
    const layer_kind *const *kind = layer_kinds;
    while (*kind && !text_same_word(name, (*kind)->name))
        kind++;
    return *kind;
}

op *layer_op(const layer *self, const layer_pass *pass, op_kind kind)
{
    return program_add(pass->program, (op){.kind = kind,
                                           .layer = self->name,
                                           .backward = pass->in_backward,
                                           .batch = pass->batch,
                                           .input = self->input,
                                           .output = self->output,
                                           .window = self->window,
                                           .has_bias = self->has_bias,
                                           .constant_weights = pass->constant_weights});
}

op *layer_apply(const layer *self, const layer_pass *pass, op_kind kind, tensor *values)
{
    op *added = layer_op(self, pass, kind);
    added->tensors[SLOT_INPUT] = *values;
    added->tensors[SLOT_OUTPUT] = *values = program_tensor(pass->program, values->type);
    return added;
}

op *layer_forward_op(const layer *self, layer_pass *pass, op_kind kind)
{
    pass->output = pass->inputs[0];
    return layer_apply(self, pass, kind, &pass->output);
}

op *layer_backward_op(const layer *self, layer_pass *pass, op_kind kind, int which)
{
    op *added = layer_op(self, pass, kind);
    if (pass->wanted[which])
        pass->gradients[which] = program_tensor(pass->program, pass->gradient.type);
    added->tensors[SLOT_GRADIENT] = pass->gradient;
    added->tensors[SLOT_OUTPUT] = pass->gradients[which];
    return added;
}

op *layer_gradient_op(const layer *self, layer_pass *pass, op_kind kind, int which)
{
    op *added = layer_backward_op(self, pass, kind, which);
    added->tensors[SLOT_INPUT] = pass->gradient;
    added->tensors[SLOT_GRADIENT] = (tensor){0};
    added->input = self->output;
    return added;
}

tensor layer_sum(const layer *self, const layer_pass *pass, shape sample, tensor sum, tensor added)
{
    if (!tensor_present(sum))
        return added;
    op *map = layer_apply(self, pass, OP_MAP, &added);
    map->backward = true;
    map->input = map->output = sample;
    map->tensors[SLOT_RESIDUAL] = sum;
    return added;
}

/* A bias is a table of one row, for which pixels are steps. */
static op *complete_bias_op(op *added, shape output)
{
    added->input = added->output = output.kind == SHAPE_IMAGE
                                       ? shape_sequence((int)shape_pixels(output), output.channels)
                                       : output;
    added->table = (table_setting){.rows = 1, .broadcast = true};
    return added;
}

void layer_emit_bias(const layer *self, layer_pass *pass, tensor bias)
{
    op *sum = complete_bias_op(layer_apply(self, pass, OP_ADD_ROWS, &pass->output), self->output);
    sum->tensors[SLOT_WEIGHTS] = bias;
}

void layer_emit_bias_backward(const layer *self, layer_pass *pass, tensor bias_gradient)
{
    op *sum = complete_bias_op(layer_op(self, pass, OP_SUM_ROWS), self->output);
    sum->tensors[SLOT_GRADIENT] = pass->gradient;
    sum->tensors[SLOT_WEIGHT_GRADIENT] = bias_gradient;
}

void layer_emit_identity(const layer *self, layer_pass *pass)
{
    (void)self;
    pass->output = pass->inputs[0];
}

void layer_emit_identity_backward(const layer *self, layer_pass *pass)
{
    (void)self;
    pass->gradients[0] = pass->gradient;
}
