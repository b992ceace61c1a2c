/* Chooses the layer whose values are given, and makes answers of them. */
#include "predict/outputs.h"

#include "data/quantiles.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_BATCH = 64 };

static xarxa_status choose_layer(engine *engine, const char *name)
{
    const network *original = engine->model->network;
    plan_setting *setting = &engine->setting;
    setting->result = network_find(original, name);
    if (setting->result < 0) {
        error_set("the network has no layer called '%s'", name);
        suggestion nearest = {.word = name};
        for (int i = 0; i < original->count; i++)
            suggestion_consider(&nearest, original->layers[i].name);
        if (!suggestion_offer(&nearest))
            error_append("; 'xarxa info' lists its layers");
        return XARXA_ERROR_USAGE;
    }
    /* A layer that has taken in the batch norm after it no longer gives its own values. */
    for (int i = setting->result + 1; i < original->count; i++)
        if (original->layers[i].sources[0] == setting->result &&
            original->layers[i].kind != setting->network->layers[i].kind)
            return engine_unfold(engine);
    return XARXA_OK;
}

xarxa_status engine_open_to_predict(engine *self, const xarxa_model *model,
                                    xarxa_predictor_options *options,
                                    const xarxa_predictor_options *given)
{
    TRY(options_adopt(options, sizeof *options, given));
    /* Options that were set by name may hold the full batch of training. */
    if (options->batch < 0 && options->batch != XARXA_FULL_BATCH)
        return FAIL(XARXA_ERROR_USAGE, "`batch` must be at least 1 for prediction");
    options->batch = options->batch > 0 ? options->batch : DEFAULT_BATCH;
    options->raw = options->raw || options->layer;
    if (options->reconstruction && (options->raw || !model_reconstructs(model)))
        return FAIL(
            XARXA_ERROR_USAGE,
            "`reconstruction` is for a model of `task=reconstruct`, without `raw` or `layer`");
    TRY(engine_open(self, model, options->device, false));
    if (options->raw)
        self->setting.result = model->network->count - 1;
    if (options->layer && model->output_name && strcmp(options->layer, model->output_name) == 0)
        return XARXA_OK;
    return options->layer ? choose_layer(self, options->layer) : XARXA_OK;
}

static void softmax(float *values, size_t count)
{
    float greatest = values[0];
    double sum = 0;
    for (size_t i = 1; i < count; i++)
        greatest = MAX(greatest, values[i]);
    for (size_t i = 0; i < count; i++) {
        values[i] = expf(values[i] - greatest);
        sum += values[i];
    }
    for (size_t i = 0; i < count; i++)
        values[i] = (float)(values[i] / sum);
}

/* Classes that were fitted as numbers, to one-hot targets, are already estimates of probabilities,
 * though they may stray past 0 and 1. */
void outputs_interpret(const xarxa_model *model, float *values, size_t count, const double *offsets)
{
    for (size_t i = 0; model_reconstructs(model) && i < count; i++)
        values[i] = (float)autoencoder_unscale(model, i, autoencoder_estimate(model, values[i]));
    if (model_reconstructs(model))
        return;
    if (model->loss == LOSS_CE)
        softmax(values, count);
    for (size_t i = 0; model->loss != LOSS_CE && i < count; i++)
        values[i] =
            model->loss == LOSS_BCE
                ? 1 / (1 + expf(-values[i]))
                : (float)(scaling_undo(&model->targets, i, values[i]) - offset_at(offsets, i));
    if (model->loss == LOSS_PINBALL) {
        const quantile_list quantiles = quantiles_of(&model->schema);
        quantiles_sort(&quantiles, values, count);
    }
}

/* Plane by plane, so that each pass runs along memory. */
static void softmax_planes(float *values, size_t planes, size_t pixels)
{
    enum { RUN = 256 };
    for (size_t first = 0; first < pixels; first += RUN) {
        const size_t count = MIN(RUN, pixels - first);
        float greatest[RUN], sums[RUN] = {0}, *run = values + first;
        memcpy(greatest, run, count * sizeof *run);
        for (size_t plane = 1; plane < planes; plane++)
            for (size_t i = 0; i < count; i++)
                greatest[i] = MAX(greatest[i], run[plane * pixels + i]);
        for (size_t plane = 0; plane < planes; plane++)
            for (size_t i = 0; i < count; i++) {
                float *value = &run[plane * pixels + i];
                *value = *value == greatest[i] ? 1 : expf(*value - greatest[i]);
                sums[i] += *value;
            }
        for (size_t plane = 0; plane < planes; plane++)
            for (size_t i = 0; i < count; i++)
                run[plane * pixels + i] /= sums[i];
    }
}

void outputs_interpret_pixels(const xarxa_model *model, float *values, size_t count)
{
    const shape output = network_output(model->network);
    for (size_t i = 0; model->loss == LOSS_CE && i < count; i++)
        softmax_planes(values + i * shape_size(output), (size_t)output.channels,
                       shape_pixels(output));
    for (size_t i = 0; model->loss == LOSS_BCE && i < count * shape_size(output); i++)
        values[i] = 1 / (1 + expf(-values[i]));
}
