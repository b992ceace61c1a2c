/* Group norm: each sample's runs of channels are normalised over all their pixels. */
#include "net/layer.h"

static xarxa_status configure(layer *self, layer_options *options)
{
    group_norm_setting *norm = &self->group_norm;
    norm->epsilon = 1e-5f;
    TRY(options_count_argument(options, "the number of groups", &norm->groups));
    TRY(options_real(options, "eps", 1e-30, 1, &norm->epsilon));
    if (self->input.channels % norm->groups != 0)
        return FAIL(XARXA_ERROR_INPUT, "the %d groups should divide the input's %d channels",
                    norm->groups, self->input.channels);
    if (self->input.kind == SHAPE_SEQUENCE)
        self->looks_ahead = "normalises over all steps; use 'layernorm'";
    layer_add_vector(self, "weight", INIT_ONE, false);
    layer_add_vector(self, "bias", INIT_ZERO, false);
    return XARXA_OK;
}

static op *complete(op *added, const layer *self, const layer_pass *pass)
{
    added->group_norm = self->group_norm;
    added->tensors[SLOT_INPUT] = pass->inputs[0];
    added->tensors[SLOT_WEIGHTS] = pass->weights;
    added->tensors[SLOT_MOMENTS] = pass->kept[0];
    return added;
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    pass->kept[0] = program_tensor(pass->program, TYPE_F32);
    complete(layer_forward_op(self, pass, OP_GROUP_NORM), self, pass);
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    op *backward = complete(layer_backward_op(self, pass, OP_GROUP_NORM_BACKWARD, 0), self, pass);
    backward->tensors[SLOT_WEIGHT_GRADIENT] = pass->weight_gradient;
}

const layer_kind groupnorm_layer = {
    .name = "groupnorm",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .needs_equal_lengths = true,
};
