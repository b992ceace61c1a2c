/* The default for plain text. */
#include "model/defaults/defaults.h"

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

xarxa_status default_for_text(xarxa_model *self, const xarxa_data *data)
{
    const int context = data->schema.input.channels, characters = data->schema.outputs;
    TRY(network_parse(&self->network, text_network, "the default network",
                      (network_fit){shape_flat(context), characters, .tokens = characters}));
    TRY(text_append(&self->notes, "chose the network: %s\n", text_network));
    return model_choose_recipe(self, text_recipe);
}
