/* A model that reconstructs its inputs. Its network gives them as they are after the scaling. */
#include "model/model.h"

#include <math.h>

xarxa_status autoencoder_check_network(const network *self)
{
    const shape output = network_output(self);
    if (self->tokens > 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "`task=reconstruct` is for numbers, and the network's embedding reads tokens");
    if (shape_size(output) == shape_size(self->input))
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT,
                "`task=reconstruct` needs an output for each input, but the network takes %s and "
                "gives %s; end it with 'linear outputs', or with layers that restore the shape",
                shape_text(self->input).text, shape_text(output).text);
}

/* What is wrong with `source` is reported when it is opened. */
void autoencoder_fit_outputs(network_fit *fit, const char *source)
{
    const int candidates[] = {fit->input.channels, fit->sequence.channels};
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        if (candidates[i] == 0 || candidates[i] == fit->outputs)
            continue;
        network_fit tried = *fit;
        tried.outputs = candidates[i];
        network *opened;
        const bool fits = network_open(&opened, source, tried, NULL) == XARXA_OK &&
                          shape_size(network_output(opened)) == shape_size(opened->input);
        network_free(opened);
        if (fits) {
            *fit = tried;
            return;
        }
    }
}

void autoencoder_heed_all_inputs(xarxa_model *self)
{
    for (size_t i = 0; i < (size_t)self->inputs.count; i++)
        if (scaling_ignores(&self->inputs, i))
            self->inputs.deviation[i] = 1;
}

double autoencoder_estimate(const xarxa_model *self, float result)
{
    return self->loss == LOSS_BCE ? 1 / (1 + exp(-(double)result)) : result;
}

float autoencoder_error(const xarxa_model *self, const float *results, const float *inputs,
                        size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        const double difference = autoencoder_estimate(self, results[i]) - inputs[i];
        sum += difference * difference;
    }
    return (float)(sum / (double)count);
}

double autoencoder_unscale(const xarxa_model *self, size_t index, double scaled)
{
    const shape input = self->network->input;
    const size_t run = input.kind == SHAPE_IMAGE ? shape_pixels(input) : 1;
    return scaling_undo(&self->inputs, index / run % (size_t)input.channels, scaled);
}

double xarxa_model_threshold(const xarxa_model *model)
{
    return model_reconstructs(model) && model->threshold > 0 ? model->threshold : NAN;
}
