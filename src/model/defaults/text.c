/* The default for plain text. */
#include "model/defaults/defaults.h"

/* nanoGPT's network and recipe for a CPU, but with our usual first weights. Its own deviation of
 * 0.02 is small for a width of 128, and ended 0.12 higher in validation loss. */
static const char text_network[] = "gpt-small";

static const char text_recipe[] = "steps=2000 batch=12 lr=0.001 warmup=100 final_lr=0.0001 "
                                  "betas=0.9,0.99 weight_decay=0.1 decay=matrices clip=1";

xarxa_status default_for_text(xarxa_model *self, const xarxa_data *data)
{
    const int context = data->schema.input.channels, characters = data->schema.outputs;
    const network_fit fit = {shape_flat(context), characters, .overrides = true,
                             .tokens = characters};
    TRY(network_open(&self->network, text_network, fit, &self->notes));
    TRY(text_append(&self->notes, "chose the network: %s\n", text_network));
    return model_choose_recipe(self, text_recipe);
}
