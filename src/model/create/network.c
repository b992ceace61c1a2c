/* Opens a new model's network, and fits its input and its last layer to the data. */
#include "model/create/creation.h"

xarxa_status creation_open_network(creation *self, const char *source)
{
    xarxa_model *model = self->model;
    const xarxa_model *base = self->weights.model;
    network_fit fit = {.overrides = !self->options.weights};
    if (self->data) {
        TRY(model_fit_to_data(&fit, self->data, source));
    } else if (base) {
        fit.input = base->network->input;
        fit.outputs = (int)model_outputs(base);
    }
    if (base && base->network->tokens > 0) /* the weights have a row for each of its own */
        fit.tokens = base->network->tokens;
    if (source)
        return network_open(&model->network, source, fit, &model->notes);
    if (base)
        return network_parse(&model->network, base->network->description, self->weights.path,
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
xarxa_status creation_fit_input(creation *self)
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
xarxa_status creation_fit_head(creation *self)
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
