/* Tells the kinds of data apart, and has what their defaults share. */
#include "model/defaults/defaults.h"

/* A smaller picture is taken for a list of features. */
enum { LEAST_SIDE = 8 };

xarxa_status default_describe(xarxa_model *self, const xarxa_data *data, const char *description)
{
    network_fit fit = {0};
    TRY(model_fit_to_data(&fit, data, description));
    TRY(network_open(&self->network, description, fit, &self->notes));
    return text_append(&self->notes, "chose the network: %s\n", description);
}

xarxa_status model_choose_recipe(xarxa_model *self, const char *options)
{
    free(self->recipe);
    return text_copy(&self->recipe, options);
}

xarxa_status default_add_options(xarxa_model *self, const char *format, ...)
{
    text_builder options = {0};
    xarxa_status status = text_append(&options, "%s ", self->recipe ? self->recipe : "");
    va_list arguments;
    va_start(arguments, format);
    if (status == XARXA_OK)
        status = text_append_list(&options, format, arguments);
    va_end(arguments);
    if (status == XARXA_OK)
        status = model_choose_recipe(self, options.text);
    free(options.text);
    return status;
}

size_t default_epochs_for(size_t steps, size_t samples, size_t batch, size_t least, size_t most)
{
    return MAX(least, MIN(steps / DIVIDE_UP(samples, batch), most));
}

static xarxa_status choose(xarxa_model *self, const xarxa_data *data, const char *augment)
{
    const shape input = data->schema.input;
    if (data->schema.outputs == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "its outputs need data with targets; give that, or a network");
    if (data->schema.task == TASK_RECONSTRUCT)
        return default_autoencoder(self, data);
    if (data->schema.has_pixels)
        return default_for_masks(self, data);
    if (data->samples.is_text)
        return default_for_text(self, data);
    if (input.kind == SHAPE_SEQUENCE || data->schema.tokens > 0 ||
        (!augment && default_sees_steps(data)))
        return default_for_sequences(self, data);
    if (MIN(input.height, input.width) >= LEAST_SIDE)
        return default_for_pictures(self, data, augment);
    return data->samples.horizon > 0 ? default_for_series(self, data)
                                     : default_for_table(self, data);
}

xarxa_status model_choose_network(xarxa_model *self, const xarxa_data *data, const char *augment)
{
    xarxa_status status = choose(self, data, augment);
    if (status == XARXA_OK && data->has_flags) /* which a given network does not get */
        status = default_add_options(self, "loss=bce");
    if (status != XARXA_OK)
        error_prefix("the default network");
    return status;
}
