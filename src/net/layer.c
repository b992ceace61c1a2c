/* The table of layers, and the ways in which they add ops. */
#include "net/layer.h"

#define ACTIVATION_ROW(symbol, ...) &activation_layers[ACTIVATION_##symbol],

const layer_kind *const layer_kinds[] = {
    &linear_layer,        &conv_layer,
    &convtranspose_layer, &upsample_layer,
    &maxpool_layer,       &avgpool_layer,
    &batchnorm_layer,     &groupnorm_layer,
    &dropout_layer,       &softmax_layer,
    &flatten_layer,       &add_layer,
    &mul_layer,           &concat_layer,
    &embedding_layer,     &positions_layer,
    &classtoken_layer,    &sequence_layer,
    &pick_layer,          &transpose_layer,
    &slice_layer,         &sub_layer,
    &relevel_layer,       &layernorm_layer,
    &rmsnorm_layer,       &attention_layer,
    &lstm_layer,          &gru_layer,
    &mirror_layer,        &ramps_layer,
    &scale_layer,         &prelu_layer,
    &logsoftmax_layer,    &pad_layer,
    &crop_layer,          &shuffle_layer,
    &rearrange_layer,     ACTIVATION_LAYERS(ACTIVATION_ROW) NULL,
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

op *layer_forward_op(const layer *self, layer_pass *pass, op_kind kind)
{
    op *added = layer_op(self, pass, kind);
    pass->output = program_tensor(pass->program, pass->inputs[0].type);
    added->tensors[SLOT_INPUT] = pass->inputs[0];
    added->tensors[SLOT_OUTPUT] = pass->output;
    return added;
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
    op *map = layer_op(self, pass, OP_MAP);
    map->backward = true;
    map->input = map->output = sample;
    map->tensors[SLOT_INPUT] = added;
    map->tensors[SLOT_RESIDUAL] = sum;
    map->tensors[SLOT_OUTPUT] = program_tensor(pass->program, added.type);
    return map->tensors[SLOT_OUTPUT];
}
