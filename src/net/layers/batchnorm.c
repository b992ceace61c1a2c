/* Batch normalisation: by the batch's own statistics while it is trained, else by their running
 * averages. */
#include "net/layer.h"

static xarxa_status configure(layer *self, layer_options *options)
{
    self->norm.epsilon = 1e-5f;
    self->norm.momentum = 0.1f;
    TRY(options_real(options, "eps", 1e-30, 1, &self->norm.epsilon));
    TRY(options_real(options, "momentum", 0, 1, &self->norm.momentum));
    layer_add_vector(self, "weight", INIT_ONE, false);
    layer_add_vector(self, "bias", INIT_ZERO, false);
    layer_add_vector(self, "running_mean", INIT_ZERO, true);
    layer_add_vector(self, "running_var", INIT_ONE, true);
    return XARXA_OK;
}

static bool uses_batch_statistics(const layer *self, const layer_pass *pass)
{
    return pass->training && !self->frozen;
}

/* What all four ops have in common. `kept` holds the moments in use. */
static op *complete(op *added, const layer *self, const layer_pass *pass)
{
    added->norm.epsilon = self->norm.epsilon;
    added->norm.momentum = self->norm.momentum;
    added->norm.population = (size_t)pass->batch * shape_pixels(self->input);
    added->tensors[SLOT_INPUT] = pass->inputs[0];
    added->tensors[SLOT_MOMENTS] = pass->kept[0];
    return added;
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    pass->kept[0] = pass->statistics;
    if (uses_batch_statistics(self, pass)) {
        pass->kept[0] = program_tensor(pass->program, TYPE_F32);
        complete(layer_op(self, pass, OP_NORM_STATISTICS), self, pass);
    }
    op *forward = complete(layer_forward_op(self, pass, OP_NORM), self, pass);
    forward->tensors[SLOT_WEIGHTS] = pass->weights;
    if (uses_batch_statistics(self, pass))
        forward->tensors[SLOT_RUNNING] = pass->statistics;
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    if (uses_batch_statistics(self, pass)) {
        op *sums = complete(layer_op(self, pass, OP_NORM_WEIGHT_GRADIENT), self, pass);
        sums->tensors[SLOT_GRADIENT] = pass->gradient;
        sums->tensors[SLOT_WEIGHT_GRADIENT] = pass->weight_gradient;
    }
    if (pass->wanted[0]) {
        op *backward = complete(layer_backward_op(self, pass, OP_NORM_BACKWARD, 0), self, pass);
        backward->tensors[SLOT_WEIGHTS] = pass->weights;
        backward->tensors[SLOT_WEIGHT_GRADIENT] = pass->weight_gradient;
    }
}

const layer_kind batchnorm_layer = {
    .name = "batchnorm",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .normalizes_batch = true,
};
