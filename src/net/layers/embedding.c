/* Embedding: each token, a whole number, becomes a step with that row of a learned table. */
#include "net/layer.h"

/* Floats, in which tokens travel, count no further. */
enum { MOST_TOKENS = 1 << 24 };

static xarxa_status configure(layer *self, layer_options *options)
{
    int features, tokens = 0;
    TRY(options_count_argument(options, "the number of features", &features));
    TRY(options_count(options, "tokens", &tokens));
    if (tokens == 0 || tokens > MOST_TOKENS)
        return FAIL(XARXA_ERROR_INPUT,
                    "an embedding needs the number of different tokens, at most 2^24; give it as "
                    "tokens=N, or tokens=outputs for the data's");
    if (self->input.kind != SHAPE_FLAT || self->sources[0] != NETWORK_INPUT)
        return FAIL(XARXA_ERROR_INPUT,
                    "an embedding reads the network's input, a list of tokens; put it first, after "
                    "a line like 'input 64'");
    self->output = shape_sequence(self->input.channels, features);
    TRY(layer_add_table(self, options, tokens, 2));
    const char *padding = options_text(options, "padding");
    int token = -1;
    if (padding && parse_sizes(padding, &token, 1, 0, tokens - 1) == 0)
        return FAIL(XARXA_ERROR_INPUT, "padding should be a token, from 0 to %d, not '%s'",
                    tokens - 1, padding);
    self->parameters[0].padding = token + 1;
    return XARXA_OK;
}

static table_setting table_of(const layer *self)
{
    return (table_setting){layer_tokens(self), .padding = self->parameters[0].padding,
                           .by_columns = !self->parameters[0].is_table};
}

static void emit_forward(const layer *self, layer_pass *pass)
{
    op *forward = layer_forward_op(self, pass, OP_EMBEDDING);
    forward->table = table_of(self);
    forward->tensors[SLOT_WEIGHTS] = pass->weights;
    forward->tensors[SLOT_OUTPUT].type = pass->output.type = pass->precision;
}

static void emit_backward(const layer *self, layer_pass *pass)
{
    op *backward = layer_backward_op(self, pass, OP_EMBEDDING_BACKWARD, 0);
    backward->table = table_of(self);
    backward->tensors[SLOT_INPUT] = pass->inputs[0];
    backward->tensors[SLOT_WEIGHT_GRADIENT] = pass->weight_gradient;
}

const layer_kind embedding_layer = {
    .name = "embedding",
    .configure = configure,
    .forward = emit_forward,
    .backward = emit_backward,
    .can_be_shared = true,
    .makes_sequence = true,
    .reads_tokens = true,
};
