/* The network for data that comes without one. */
#include "model/model.h"
#include "net/builder.h"

enum { HIDDEN = 128, RECURRENT = 64, LEAST_SIDE = 8, LARGE_SIDE = 64 };

static const layer_kind *const rectifier = &activation_layers[ACTIVATION_RELU];

static xarxa_status add_hidden_layer(network_builder *self)
{
    TRY(builder_append(self, &linear_layer, WORDS(word_count(NULL, HIDDEN))));
    return builder_append(self, rectifier, NULL, 0);
}

static xarxa_status add_halving_block(network_builder *self, int channels)
{
    TRY(builder_append(self, &conv_layer,
                       WORDS(word_count(NULL, channels), word_count("kernel", 3),
                             word_count("pad", 1), word_text("bias", "no"))));
    TRY(builder_append(self, &batchnorm_layer, NULL, 0));
    TRY(builder_append(self, rectifier, NULL, 0));
    return builder_append(self, &maxpool_layer, WORDS(word_count(NULL, 2)));
}

/* Blocks of convolutions that halve an image down to a few pixels, or two hidden layers. */
static xarxa_status add_body(network_builder *self, shape input)
{
    int side = MIN(input.height, input.width);
    if (side < LEAST_SIDE) {
        TRY(add_hidden_layer(self));
        return add_hidden_layer(self);
    }
    const bool large = side > LARGE_SIDE;
    for (int channels = large ? 16 : 32; side >= LEAST_SIDE;
         side /= 2, channels = MIN(2 * channels, HIDDEN))
        TRY(add_halving_block(self, channels));
    if (large)
        TRY(builder_append(self, &avgpool_layer, WORDS(word_text(NULL, "global"))));
    TRY(builder_append(self, &flatten_layer, NULL, 0));
    return large ? XARXA_OK : add_hidden_layer(self);
}

/* A recurrent layer takes any length. With a target at each step it must not look ahead, since the
 * target may be the next input. */
static xarxa_status add_recurrent_body(network_builder *self, const xarxa_data *data)
{
    const bool keeps_steps = data->samples.target_steps > 0;
    if (data->schema.tokens > 0)
        TRY(builder_append(
            self, &embedding_layer,
            WORDS(word_count(NULL, RECURRENT), word_count("tokens", data->schema.tokens))));
    if (keeps_steps)
        return builder_append(self, &gru_layer, WORDS(word_count(NULL, RECURRENT)));
    TRY(builder_append(self, &gru_layer,
                       WORDS(word_count(NULL, RECURRENT), word_text("bidirectional", "yes"))));
    return builder_append(self, &avgpool_layer, WORDS(word_text(NULL, "global")));
}

static xarxa_status build(network_builder *self, network **result, const xarxa_data *data)
{
    const shape input = data->schema.input;
    const int outputs = data->schema.outputs;
    if (outputs == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "its outputs need data with targets; give that, or a network");
    TRY(builder_start(self, input));
    TRY(input.kind == SHAPE_SEQUENCE || data->schema.tokens > 0 ? add_recurrent_body(self, data)
                                                                : add_body(self, input));
    TRY(builder_append(self, &linear_layer, WORDS(word_count(NULL, outputs))));
    return builder_finish(self, result);
}

xarxa_status model_choose_recipe(xarxa_model *self, const char *options)
{
    free(self->recipe);
    return text_copy(&self->recipe, options);
}

/* nanoGPT's network and recipe for a CPU. */
static const char text_network[] =
    "embedding 128 tokens=outputs name=wte; positions name=wpe; "
    "repeat 4 name=h; "
    "layernorm bias=no name=ln_1; linear 384 bias=no init=normal name=attn.c_attn; "
    "attention 4 causal=yes; linear 128 bias=no init=normal name=attn.c_proj; "
    "add start name=attended; "
    "layernorm bias=no name=ln_2; linear 512 bias=no init=normal name=mlp.c_fc; gelu; "
    "linear 128 bias=no init=normal name=mlp.c_proj; add attended; "
    "end; "
    "layernorm bias=no name=ln_f; linear outputs bias=no tie=wte";

static const char text_recipe[] = "steps=2000 batch=12 lr=0.001 warmup=100 final_lr=0.0001 "
                                  "betas=0.9,0.99 weight_decay=0.1 decay=matrices clip=1";

static xarxa_status choose_for_text(xarxa_model *self, int context, int characters)
{
    TRY(network_parse(&self->network, text_network, "the default network",
                      (network_fit){shape_flat(context), characters, .tokens = characters}));
    TRY(text_append(&self->notes, "chose the network: %s\n", text_network));
    return model_choose_recipe(self, text_recipe);
}

xarxa_status model_choose_network(xarxa_model *self, const xarxa_data *data)
{
    if (data->samples.is_text)
        return choose_for_text(self, data->schema.input.channels, data->schema.outputs);
    network_builder builder = {0};
    const xarxa_status status = build(&builder, &self->network, data);
    builder_free(&builder);
    if (status != XARXA_OK) {
        error_prefix("the default network");
        return status;
    }
    TRY(text_append(&self->notes, "chose the network: "));
    TRY(network_print_layers(&self->notes, self->network, self->network->count - 1, "; "));
    return text_append(&self->notes, "linear outputs\n");
}
