/* Linear: every output is a weighted sum of all the inputs, whatever their shape; or on a sequence,
 * of each step's features. */
#include "net/layer.h"

static xarxa_status configure(layer *self, layer_options *options)
{
    int outputs;
    TRY(options_count_argument(options, "the number of outputs", &outputs));
    const bool has_steps = self->input.kind == SHAPE_SEQUENCE;
    self->output = has_steps ? shape_sequence(self->input.width, outputs) : shape_flat(outputs);
    const int inputs = has_steps ? self->input.channels : (int)shape_size(self->input);
    return layer_add_matrix(self, options,
                            (parameter){.columns = outputs,
                                        .channels = inputs,
                                        .taps = 1,
                                        .rank = 2,
                                        .dimensions = {outputs, inputs}});
}

static layer_product product_of(const layer *self, const layer_pass *pass)
{
    return (layer_product){pass->matrix, pass->matrix_gradient, self->output,
                           self->has_bias && !self->is_tied};
}

/* A tied layer's bias does not lie after its matrix. */
static void emit_forward(const layer *self, layer_pass *pass)
{
    pass->output = layer_multiply(self, pass, product_of(self, pass));
    if (self->is_tied && self->has_bias)
        layer_emit_bias(self, pass, pass->weights);
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    if (self->is_tied && tensor_present(pass->weight_gradient))
        layer_emit_bias_backward(self, pass, pass->weight_gradient);
    pass->gradients[0] =
        layer_multiply_backward(self, pass, product_of(self, pass), pass->gradient);
}

const layer_kind linear_layer = {
    .name = "linear",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .has_matrix = true,
    .is_dense = true,
    .can_tie = true,
    .can_be_shared = true,
};
