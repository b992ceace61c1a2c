/* Dropout: zeroes a random share of its input while training, and scales up the rest. */
#include "net/layer.h"

static xarxa_status configure(layer *self, layer_options *options)
{
    const char *text;
    TRY(options_argument(options, "the probability", &text));
    return parse_probability(text, "the probability", &self->dropout);
}

/* No mask is stored: both passes draw the same one. */
static void add_mask(op *map, const layer *self, const layer_pass *pass)
{
    map->epilogue.dropout = self->dropout;
    map->epilogue.dropout_layer = pass->index;
    map->tensors[SLOT_STEP] = pass->step;
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    if (pass->training && self->dropout > 0)
        add_mask(layer_forward_op(self, pass, OP_MAP), self, pass);
    else
        pass->output = pass->inputs[0];
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    if (self->dropout > 0)
        add_mask(layer_gradient_op(self, pass, OP_MAP, 0), self, pass);
    else
        pass->gradients[0] = pass->gradient;
}

const layer_kind dropout_layer = {
    .name = "dropout",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .elementwise = true,
    .only_trains = true,
};
