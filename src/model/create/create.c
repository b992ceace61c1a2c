/* Makes a model from a description, data, and perhaps weights to start from. */
#include "model/model.h"

#include "base/traps.h"
#include "model/create/ramps.h"

typedef struct {
    xarxa_model *model;
    const xarxa_data *data;
    xarxa_model_options options;
    model_source weights; /* its `model` is the donor: NULL where the weights are bare */
    bool head_is_new;     /* the last layer with a matrix starts anew */
    char *reset;          /* the option with that layer added, if the data asks for that */
} creation;

static xarxa_status open_network(creation *self, const char *source)
{
    xarxa_model *model = self->model;
    const xarxa_model *donor = self->weights.model;
    network_fit fit = {.overrides = !self->options.weights};
    if (self->data) {
        TRY(model_fit_to_data(&fit, self->data, source));
    } else if (donor) {
        fit.input = donor->network->input;
        fit.outputs = (int)model_outputs(donor);
    }
    if (donor && donor->network->tokens > 0) /* the weights have a row for each of its own */
        fit.tokens = donor->network->tokens;
    if (source)
        return network_open(&model->network, source, fit, &model->notes);
    if (donor)
        return network_parse(&model->network, donor->network->description, self->weights.path,
                             (network_fit){0});
    if (self->options.weights)
        return FAIL(XARXA_ERROR_USAGE,
                    "there is no network, and %s has not the tensors of resnet18, resnet50 or "
                    "mobilenetv2; give one with `network`",
                    self->weights.path);
    if (!self->data)
        return FAIL(XARXA_ERROR_USAGE, "there is no network; give one with `network`");
    return model_choose_network(model, self->data, self->options.augment);
}

static xarxa_status refit(creation *self, network_fit fit)
{
    network *fitted;
    TRY(network_parse(&fitted, self->model->network->description, "the network", fit));
    network_free(self->model->network);
    self->model->network = fitted;
    return XARXA_OK;
}

/* Pictures that were asked for at another size. Weights that depend on it then fail to load. */
static xarxa_status fit_input(creation *self)
{
    const shape own = self->model->network->input, given = self->data->schema.input;
    const bool asked = json_integer_value(json_object_get(self->data->source, "image_size")) > 0;
    if (!asked || own.kind == SHAPE_FLAT || own.channels != given.channels ||
        shape_equal(own, given))
        return XARXA_OK;
    TRY(refit(self, (network_fit){.input = given, .overrides = true}));
    return note_add(&self->model->notes, "fitted the network's input to `image_size`: %s\n",
                    shape_text(given).text);
}

/* Trained outputs that are not the data's classes would answer with others. But labels without
 * names say which outputs they are, and data that has most of them only lacks the last. */
static xarxa_status renew_head(creation *self, const layer *head)
{
    const xarxa_data *data = self->data;
    const int size = head->output.channels, classes = data->schema.outputs;
    if (!self->options.weights ||
        (data->schema.task != TASK_CLASSIFY && !data->schema.is_multilabel) ||
        data->is_only_measured || data->samples.borrowed)
        return XARXA_OK;
    if (pattern_matches(self->options.freeze, head->name))
        return note_add(&self->model->notes,
                        WARNING "layer %s has %d outputs for %d classes, but it is frozen; "
                                "`reset=%s` makes it anew\n",
                        head->name, size, classes, head->name);
    if (!data->schema.names && !data->schema.is_multilabel && classes < size && 2 * classes > size)
        return note_add(&self->model->notes,
                        "layer %s keeps its %d outputs, of which the labels use the first %d; "
                        "`reset=%s` makes it anew\n",
                        head->name, size, classes, head->name);
    const char *given = self->options.reset;
    TRY(text_format(&self->reset, "%s%s%s", given ? given : "", given ? "," : "", head->name));
    self->options.reset = self->reset;
    self->head_is_new = true;
    return XARXA_OK;
}

/* A head that starts anew has an output for each of the data's classes or targets. */
static xarxa_status fit_head(creation *self)
{
    const network *network = self->model->network;
    int head = network->count - 1;
    while (head >= 0 && !network->layers[head].kind->has_matrix)
        head--;
    self->head_is_new =
        head >= 0 && pattern_matches(self->options.reset, network->layers[head].name);
    if (head < 0 || !self->data || self->data->schema.task == TASK_NONE ||
        self->data->schema.task == TASK_RECONSTRUCT)
        return XARXA_OK;
    const data_schema *schema = &self->data->schema;
    const int size = network->layers[head].output.channels;
    const bool is_binary = size == 1 && schema->task == TASK_CLASSIFY && schema->outputs <= 2;
    const size_t results = schema->has_pixels ? (size_t)network_output(network).channels
                                              : network_result_size(network);
    if (size == schema->outputs || is_binary || (size_t)size != results ||
        network->layers[head].is_tied)
        return XARXA_OK;
    if (!self->head_is_new)
        TRY(renew_head(self, &network->layers[head]));
    if (!self->head_is_new)
        return XARXA_OK;
    TRY(text_append(&self->model->notes, "layer %s starts anew, with %d outputs instead of %d\n",
                    network->layers[head].name, schema->outputs, size));
    return refit(self, (network_fit){.outputs = schema->outputs, .head = head + 1});
}

static void adopt_schema(creation *self)
{
    xarxa_model *model = self->model;
    const xarxa_model *donor = self->weights.model;
    model->schema.has_pixels = self->data && self->data->schema.task != TASK_NONE
                                   ? self->data->schema.has_pixels
                                   : donor && donor->schema.has_pixels;
    const size_t outputs = model_outputs(model);
    if (self->data && self->data->schema.task != TASK_NONE) {
        model->schema = schema_copy(&self->data->schema);
    } else if (donor && model_outputs(donor) == outputs) {
        model->schema = schema_copy(&donor->schema);
        model->task_is_guess = donor->task_is_guess;
    } else {
        model->schema.task = outputs > 1 ? TASK_CLASSIFY : TASK_REGRESS;
        model->task_is_guess = true;
    }
    model_set_task(model, model->schema.task);
    const bool loses_probabilities =
        donor && donor->loss == LOSS_BCE && self->head_is_new && model->schema.task == TASK_REGRESS;
    if (donor && model_reconstructs(model) && !self->options.reset && !self->options.normalize)
        model->threshold = donor->threshold;
    if (donor && donor->schema.task == model->schema.task && !model->schema.is_multilabel &&
        !loses_probabilities && (model_outputs(donor) == 1) == (outputs == 1))
        model->loss = donor->loss;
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

/* A foreign graph's own scaling is a part of its network, and so comes after ours. */
static xarxa_status append_scaling(scaling *self, const scaling *next)
{
    if (self->count == 0)
        return scaling_copy(self, next);
    for (int i = 0; next->count == self->count && i < self->count; i++) {
        self->mean[i] += self->deviation[i] * next->mean[i];
        self->deviation[i] *= next->deviation[i];
    }
    return XARXA_OK;
}

/* Tokens are never scaled, so `normalize` speaks only of targets that are numbers. Bare weights are
 * taken to give those as they are. */
static xarxa_status leave_tokens(creation *self, const data_part *training)
{
    const char *name = self->options.normalize;
    int method;
    TRY(text_choose(&method, name, normalization_names, "normalisation"));
    const bool is_bare = self->options.weights && !self->weights.model;
    const bool scales = method == NORMALIZE_STANDARD && (name || !is_bare) && training &&
                        training->samples->task == TASK_REGRESS;
    self->model->normalize = scales ? NORMALIZE_STANDARD : NORMALIZE_NONE;
    if (!name || scales || method == NORMALIZE_NONE)
        return XARXA_OK;
    return note_add(&self->model->notes, NO_EFFECT("normalize", "tokens are never scaled"));
}

static xarxa_status scale_inputs(creation *self, const data_part *training)
{
    xarxa_model *model = self->model;
    const char *name = self->options.normalize;
    if (model->network->tokens > 0)
        return leave_tokens(self, training);
    const xarxa_model *donor = self->weights.model;
    if (donor && donor->network->input.channels != model->network->input.channels)
        donor = NULL;
    if (!name && donor) {
        model->normalize = donor->normalize;
        return scaling_copy(&model->inputs, &donor->inputs);
    }
    if (!name && self->options.weights)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s does not say how this network's inputs were scaled; give "
                    "`normalize=standard`, unit, imagenet or none",
                    self->weights.path);
    int method;
    TRY(text_choose(&method, name, normalization_names, "normalisation"));
    model->normalize = !name && !training ? NORMALIZE_NONE : (normalization)method;
    TRY(scaling_for_inputs(&model->inputs, model->normalize, model->network->input, training));
    return donor && donor->is_foreign ? append_scaling(&model->inputs, &donor->inputs) : XARXA_OK;
}

/* A head that is kept goes on predicting in the units that it was trained in. */
static xarxa_status scale_targets(creation *self, const data_part *training)
{
    xarxa_model *model = self->model;
    const xarxa_model *donor = self->weights.model;
    if (model->schema.task != TASK_REGRESS || model->schema.is_multilabel)
        return XARXA_OK;
    if (donor && !self->head_is_new && (!self->options.normalize || donor->is_foreign) &&
        model_outputs(donor) == model_outputs(model))
        return scaling_copy(&model->targets, &donor->targets);
    if (model->normalize != NORMALIZE_STANDARD || !training ||
        training->samples->task != TASK_REGRESS)
        return XARXA_OK;
    return scaling_for_targets(&model->targets, training);
}

static xarxa_status fill_values(creation *self)
{
    xarxa_model *model = self->model;
    const xarxa_model_options *options = &self->options;
    TRY(network_allocate_values(model->network, &model->values));
    for (int i = 0; i < model->network->count; i++)
        if (!options->weights || pattern_matches(options->reset, model->network->layers[i].name))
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

static xarxa_status whiten(creation *self)
{
    const network *network = self->model->network;
    for (const layer *each = network->layers; each < network->layers + network->count; each++)
        if (self->data && each->parameters[0].init == INIT_WHITEN &&
            (!self->options.weights || pattern_matches(self->options.reset, each->name)))
            TRY(model_whiten(self->model, each, &self->data->training));
    return XARXA_OK;
}

/* Like other first values, but in the units of the scaled inputs. */
static xarxa_status place_ramps(creation *self, const data_part *training)
{
    const xarxa_model_options *options = &self->options;
    const network *network = self->model->network;
    for (const layer *each = network->layers; each < network->layers + network->count; each++)
        if (each->kind->has_ramps &&
            (!options->weights || pattern_matches(options->reset, each->name)))
            TRY(ramps_place(self->model, each, training));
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
    TRY(open_network(self, source));
    if (data && data->samples.is_text)
        TRY(model_check_text_network(model, &data->schema, !options->weights));
    TRY(pattern_check(options->reset, model->network, message_spell("`reset`").text));
    if (data &&
        (options->weights || (data->schema.has_pixels && source && !network_is_builtin(source))))
        TRY(fit_input(self));
    TRY(fit_head(self));
    TRY(model_freeze(model, options->freeze, options->reset));
    adopt_schema(self);
    if (!source && !options->weights) /* the defaults for a given network never change */
        TRY(choose_loss(self));
    if (data)
        TRY(model_check_samples(model, data->training.samples, data->schema.task != TASK_NONE));
    TRY(fill_values(self));
    TRY(scale_inputs(self, data ? &data->training : NULL));
    if (model_reconstructs(model))
        autoencoder_heed_all_inputs(model);
    TRY(whiten(self));
    network_copy_reused(model->network, model->values);
    TRY(place_ramps(self, data ? &data->training : NULL));
    TRY(scale_targets(self, data ? &data->training : NULL));
    const bool has_new_scaling = data && (!self->weights.model || options->normalize);
    return has_new_scaling || (data && self->head_is_new)
               ? model_share_scaling(model, &data->training, has_new_scaling)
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
