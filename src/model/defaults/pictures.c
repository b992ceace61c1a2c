/* The default for pictures. */
#include "model/defaults/defaults.h"

enum { HIDDEN = 128, LEAST_SIDE = 8, LARGE_SIDE = 64 };

static const layer_kind *const rectifier = &activation_layers[ACTIVATION_RELU];

static xarxa_status add_halving_block(network_builder *self, int channels)
{
    TRY(builder_append(self, &conv_layer,
                       WORDS(word_count(NULL, channels), word_count("kernel", 3),
                             word_count("pad", 1), word_text("bias", "no"))));
    TRY(builder_append(self, &batchnorm_layer, NULL, 0));
    TRY(builder_append(self, rectifier, NULL, 0));
    return builder_append(self, &maxpool_layer, WORDS(word_count(NULL, 2)));
}

/* Blocks of convolutions that halve an image down to a few pixels. */
static xarxa_status add_body(network_builder *self, const xarxa_data *data)
{
    int side = MIN(data->schema.input.height, data->schema.input.width);
    const bool large = side > LARGE_SIDE;
    for (int channels = large ? 16 : 32; side >= LEAST_SIDE;
         side /= 2, channels = MIN(2 * channels, HIDDEN))
        TRY(add_halving_block(self, channels));
    if (large)
        TRY(builder_append(self, &avgpool_layer, WORDS(word_text(NULL, "global"))));
    TRY(builder_append(self, &flatten_layer, NULL, 0));
    if (large)
        return XARXA_OK;
    TRY(builder_append(self, &linear_layer, WORDS(word_count(NULL, HIDDEN))));
    return builder_append(self, rectifier, NULL, 0);
}

xarxa_status default_for_pictures(xarxa_model *self, const xarxa_data *data)
{
    return default_build(self, data, add_body);
}
