/* Makes a model from a description, data, and perhaps weights to start from. */
#include "model/create/creation.h"

#include "base/traps.h"
#include "model/create/ramps.h"

static void adopt_schema(creation *self)
{
    xarxa_model *model = self->model;
    const xarxa_model *base = self->weights.model;
    model->schema.has_pixels = self->data && self->data->schema.task != TASK_NONE
                                   ? self->data->schema.has_pixels
                                   : base && base->schema.has_pixels;
    const size_t outputs = model_outputs(model);
    if (self->data && self->data->schema.task != TASK_NONE) {
        model->schema = schema_copy(&self->data->schema);
    } else if (base && model_outputs(base) == outputs) {
        model->schema = schema_copy(&base->schema);
        model->task_is_guess = base->task_is_guess;
    } else {
        model->schema.task = outputs > 1 ? TASK_CLASSIFY : TASK_REGRESS;
        model->task_is_guess = true;
    }
    model_set_task(model, model->schema.task);
    const bool loses_probabilities =
        base && base->loss == LOSS_BCE && self->head_is_new && model->schema.task == TASK_REGRESS;
    if (base && model_reconstructs(model) && !self->options.reset && !self->options.normalize)
        model->threshold = base->threshold;
    if (base && base->schema.task == model->schema.task && !model->schema.is_multilabel &&
        !loses_probabilities && (model_outputs(base) == 1) == (outputs == 1))
        model->loss = base->loss;
}

/* Squared errors would let the answers to questions of yes or no stray beyond 0 and 1. */
static xarxa_status choose_loss(creation *self)
{
    if (!self->data || !self->data->has_flags || self->data->is_only_measured)
        return XARXA_OK;
    self->model->loss = LOSS_BCE;
    return note_add(&self->model->notes,
                    "the targets are all 0 or 1, so `loss` is bce by default, and "
                    "each output a probability; for quantities, give `loss=mse`\n");
}

static bool starts_anew(const creation *self, const layer *each)
{
    return !self->options.weights || pattern_matches(self->options.reset, each->name);
}

static xarxa_status fill_values(creation *self)
{
    xarxa_model *model = self->model;
    const xarxa_model_options *options = &self->options;
    TRY(network_allocate_values(model->network, &model->values));
    for (int i = 0; i < model->network->count; i++)
        if (starts_anew(self, &model->network->layers[i]))
            network_initialize_layer(model->network, i, model->values, (uint64_t)options->seed);
    if (!options->weights)
        return XARXA_OK;
    const xarxa_status status =
        weights_adopt(&self->weights.tensors, model->network, model->values, options->reset);
    if (status != XARXA_OK)
        error_prefix("%s", self->weights.path);
    return status;
}

static xarxa_status recognize(creation *self, const char **source)
{
    TRY(pretrained_recognize(source, &self->weights));
    return *source ? pretrained_choose(self->model, &self->options, *source, self->data) : XARXA_OK;
}

/* The first values that are taken from the scaled inputs. */
static xarxa_status initialize_from_data(creation *self, const data_part *training)
{
    const network *network = self->model->network;
    for (const layer *each = network->layers; each < network->layers + network->count; each++) {
        if (training && each->parameters[0].init == INIT_WHITEN && starts_anew(self, each))
            TRY(model_whiten(self->model, each, training));
        if (each->kind->has_ramps && starts_anew(self, each))
            TRY(ramps_place(self->model, each, training));
    }
    return XARXA_OK;
}

static xarxa_status build(creation *self, const char *source)
{
    const xarxa_model_options *options = &self->options;
    const xarxa_data *data = self->data;
    if (options->reset && !options->weights)
        return FAIL(XARXA_ERROR_USAGE, "`reset` goes with `weights`; without, all layers are new");
    TRY(ALLOCATE(self->model, 1));
    xarxa_model *model = self->model;
    if (options->weights)
        TRY(model_source_read(&self->weights, options->weights));
    if (self->weights.model && !options->normalize)
        TRY(text_append(&model->notes, "%s", xarxa_model_notes(self->weights.model)));
    if (self->weights.model && self->weights.model->output_name)
        TRY(text_copy(&model->output_name, self->weights.model->output_name));
    if (self->weights.model && self->weights.model->module && !source)
        TRY(text_copy(&model->module, self->weights.model->module));
    model->has_free_size = self->weights.model && self->weights.model->has_free_size;

    if (!source)
        TRY(recognize(self, &source));
    TRY(creation_open_network(self, source));
    if (data && data->samples.is_text)
        TRY(model_check_text_network(model, &data->schema, !options->weights));
    TRY(pattern_check(options->reset, model->network, message_spell("`reset`").text));
    if (data &&
        (options->weights || (data->schema.has_pixels && source && !network_is_builtin(source))))
        TRY(creation_fit_input(self));
    TRY(creation_fit_head(self));
    TRY(model_freeze(model, options->freeze, options->reset));
    adopt_schema(self);
    if (!source && !options->weights) /* the defaults for a given network never change */
        TRY(choose_loss(self));
    if (data)
        TRY(model_check_samples(model, data->training.samples, data->schema.task != TASK_NONE));
    TRY(fill_values(self));
    const data_part *training = data ? &data->training : NULL;
    TRY(creation_scale_inputs(self, training));
    if (model_reconstructs(model))
        autoencoder_heed_all_inputs(model);
    TRY(initialize_from_data(self, training));
    network_copy_reused(model->network, model->values);
    TRY(creation_scale_targets(self, training));
    const bool has_new_scaling = data && (!self->weights.model || options->normalize);
    return has_new_scaling || (data && self->head_is_new)
               ? model_share_scaling(model, training, has_new_scaling)
               : XARXA_OK;
}

xarxa_status model_create_for(xarxa_model **model, const char *network, const xarxa_data *data,
                              const xarxa_model_options *options, graph_hints hints)
{
    HOLD_TRAPS();
    *model = NULL;
    creation state = {.data = data, .weights.hints = hints};
    state.weights.hints.data = data;
    state.weights.hints.has_targets |= data && data->schema.task != TASK_NONE;
    TRY(options_adopt(&state.options, sizeof state.options, options));
    const xarxa_status status = build(&state, network);
    if (status == XARXA_OK)
        *model = state.model;
    else
        xarxa_model_free(state.model);
    model_source_free(&state.weights);
    free(state.reset);
    return status;
}

xarxa_status xarxa_model_create_with(xarxa_model **model, const char *network,
                                     const xarxa_data *data, const xarxa_model_options *options)
{
    return model_create_for(model, network, data, options, (graph_hints){0});
}

xarxa_status xarxa_model_create(xarxa_model **model, const char *network, const xarxa_data *data)
{
    return xarxa_model_create_with(model, network, data, NULL);
}
