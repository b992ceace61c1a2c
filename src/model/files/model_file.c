/* The model file: the weights as safetensors, and everything else in its metadata. */
#include "model/model.h"

#include "base/traps.h"

#include <string.h>

enum { FORMAT_VERSION = 1 };

/* PyTorch's strict loading wants this counter, though nothing uses it. */
static xarxa_status export_batch_counter(safetensors *file, const network *network, int index,
                                         int64_t steps)
{
    const layer *norm = &network->layers[index];
    uint64_t batches = (uint64_t)steps;
    for (const layer *use = norm + 1; use < network->layers + network->count; use++)
        batches += use->reuses && use->owner == index ? (uint64_t)steps : 0;
    char *name;
    TRY(text_format(&name, "%s.num_batches_tracked", norm->name));
    void *bytes;
    const xarxa_status status = safetensors_add(file, name, "I64", 0, NULL, &bytes);
    if (status == XARXA_OK)
        memcpy(bytes, &batches, sizeof batches);
    free(name);
    return status;
}

xarxa_status model_export_facts(safetensors *file, const xarxa_model *self)
{
    TRY(safetensors_set_json(file, "format_version", json_integer(FORMAT_VERSION)));
    TRY(safetensors_set(file, "task", schema_task_name(&self->schema)));
    if (self->threshold > 0)
        TRY(safetensors_set_json(file, "threshold", json_real(self->threshold)));
    if (self->schema.has_pixels)
        TRY(safetensors_set(file, "places", "pixels"));
    TRY(safetensors_set(file, "loss", loss_names[self->loss]));
    TRY(safetensors_set_json(file, "steps", json_integer(self->steps)));
    if (self->schema.names)
        TRY(safetensors_set_json(file, self->schema.task == TASK_CLASSIFY ? "classes" : "targets",
                                 json_incref(self->schema.names)));
    return safetensors_set_json(
        file, "preprocessing",
        json_pack("{ss so so sO?}", "normalize", normalization_names[self->normalize], "inputs",
                  scaling_to_json(&self->inputs), "targets", scaling_to_json(&self->targets),
                  "reader", self->schema.reader));
}

/* Their positions, with spaces between: a resumed run needs them. */
static xarxa_status export_frozen(safetensors *file, const network *network)
{
    text_builder list = {0};
    xarxa_status status = XARXA_OK;
    for (int i = 0; status == XARXA_OK && i < network->count; i++)
        if (network->layers[i].frozen)
            status = text_append(&list, "%s%d", list.length > 0 ? " " : "", i);
    if (status == XARXA_OK && list.length > 0)
        status = safetensors_set(file, "frozen", list.text);
    free(list.text);
    return status;
}

xarxa_status model_export(safetensors *file, const xarxa_model *self, const float *values)
{
    const network *network = self->network;
    TRY(weights_export(file, network, values, "", true));
    for (int i = 0; i < network->count; i++)
        if (network->layers[i].kind->normalizes_batch && !network->layers[i].reuses)
            TRY(export_batch_counter(file, network, i, self->steps));
    TRY(safetensors_set(file, "format", "pt")); /* the layouts, as other loaders ask */
    TRY(safetensors_set(file, "description", network->description));
    TRY(export_frozen(file, network));
    if (self->module)
        TRY(safetensors_set(file, "module", self->module));
    if (self->module && self->task_is_guess)
        TRY(safetensors_set(file, "task_is_guess", "yes"));
    return model_export_facts(file, self);
}

xarxa_status model_save_values(const xarxa_model *self, const float *values, const char *path)
{
    safetensors file = {0};
    xarxa_status status = model_export(&file, self, values);
    if (status == XARXA_OK)
        status = safetensors_write(&file, path);
    safetensors_free(&file);
    return status;
}

xarxa_status xarxa_model_save(const xarxa_model *model, const char *path)
{
    HOLD_TRAPS();
    return model_save_values(model, model->values, path);
}

xarxa_status xarxa_model_save_memory(const xarxa_model *model, void **bytes, size_t *size)
{
    HOLD_TRAPS();
    safetensors file = {0};
    file_contents written = {0};
    xarxa_status status = model_export(&file, model, model->values);
    if (status == XARXA_OK)
        status = safetensors_write_memory(&file, &written);
    safetensors_free(&file);
    *bytes = written.bytes;
    *size = written.size;
    return status;
}

void xarxa_bytes_free(void *bytes)
{
    free(bytes);
}

static xarxa_status read_choice(int *index, const char *word, const char *const *choices,
                                const char *what)
{
    return text_choose(index, word ? word : "", choices, what) == XARXA_OK ? XARXA_OK
                                                                           : XARXA_ERROR_INPUT;
}

static xarxa_status read_preprocessing(xarxa_model *self, json_t *record)
{
    int method;
    TRY(read_choice(&method, json_string_value(json_object_get(record, "normalize")),
                    normalization_names, "normalisation"));
    self->normalize = (normalization)method;
    json_t *reader = json_object_get(record, "reader");
    self->schema.reader = json_is_object(reader) ? json_incref(reader) : NULL;
    if (self->network->tokens > 0 && !json_is_null(json_object_get(record, "inputs")))
        return FAIL(XARXA_ERROR_INPUT, "the preprocessing scales the inputs, but they are tokens");
    TRY(scaling_from_json(&self->inputs, json_object_get(record, "inputs"),
                          self->network->input.channels));
    return scaling_from_json(&self->targets, json_object_get(record, "targets"),
                             (int)model_outputs(self));
}

/* NULL where the file has no such key. */
static xarxa_status read_json(json_t **value, const safetensors *file, const char *key)
{
    const char *text = safetensors_metadata(file, key);
    json_error_t error = {0};
    *value = text ? json_loads(text, 0, &error) : NULL;
    return text && !*value ? FAIL(XARXA_ERROR_INPUT, "'%s' is not JSON: %s", key, error.text)
                           : XARXA_OK;
}

static xarxa_status check_version(const safetensors *file)
{
    const char *version = safetensors_metadata(file, "format_version");
    long long number;
    if (!version || !text_parse_integer(version, &number) || number != FORMAT_VERSION)
        return FAIL(XARXA_ERROR_INPUT,
                    "the format's version is %s, and this xarxa reads up to %d; upgrade xarxa",
                    version ? version : "missing", FORMAT_VERSION);
    return XARXA_OK;
}

static xarxa_status read_particulars(xarxa_model *self, const safetensors *file)
{
    if (self->schema.is_multilabel && self->loss != LOSS_BCE)
        return FAIL(XARXA_ERROR_INPUT, "the loss of several labels is not bce");
    if (!model_reconstructs(self))
        return XARXA_OK;
    const char *threshold = safetensors_metadata(file, "threshold");
    if (threshold && !text_parse_real(threshold, &self->threshold))
        return FAIL(XARXA_ERROR_INPUT, "'threshold' is not a number");
    return autoencoder_check_network(self->network);
}

xarxa_status model_import_facts(xarxa_model *self, const safetensors *file)
{
    int task, loss;
    TRY(check_version(file));
    TRY(read_choice(&task, safetensors_metadata(file, "task"), task_names, "task"));
    TRY(read_choice(&loss, safetensors_metadata(file, "loss"), loss_names, "loss"));
    const char *steps = safetensors_metadata(file, "steps");
    long long number;
    self->steps = steps && text_parse_integer(steps, &number) ? number : 0;
    if (self->steps < 0 || self->steps >= MAX_STEPS)
        return FAIL(XARXA_ERROR_INPUT, "'steps' is not a number that a run could have taken");
    const char *places = safetensors_metadata(file, "places");
    self->schema.has_pixels = places && strcmp(places, "pixels") == 0;
    TRY(schema_choose_task(&self->schema, task_names[task]));
    model_set_task(self, self->schema.task);
    self->loss = (loss_kind)loss;
    TRY(read_particulars(self, file));
    TRY(read_json(&self->schema.names, file, task == 0 ? "classes" : "targets"));
    if (self->schema.names && !json_is_array(self->schema.names))
        return FAIL(XARXA_ERROR_INPUT, "the names of the outputs are not a JSON array");

    json_t *record;
    TRY(read_json(&record, file, "preprocessing"));
    const xarxa_status status = record ? read_preprocessing(self, record)
                                       : FAIL(XARXA_ERROR_INPUT, "the preprocessing is missing");
    json_decref(record);
    return status;
}

static xarxa_status import_frozen(network *network, const char *list)
{
    for (char *end; list && *list; list = end) {
        const long index = strtol(list, &end, 10);
        if (end == list || index < 0 || index >= network->count)
            return FAIL(XARXA_ERROR_INPUT, "'frozen' is not a list of the network's layers");
        network->layers[index].frozen = true;
    }
    return XARXA_OK;
}

static xarxa_status read_model(xarxa_model *self, const safetensors *file)
{
    if (!safetensors_is_ours(file))
        return FAIL(XARXA_ERROR_INPUT, "this holds weights but no network; use it with "
                                       "`network=NET` `weights=FILE` `normalize=METHOD`");
    TRY(check_version(file));
    const char *description = safetensors_metadata(file, "description");
    if (!description)
        return FAIL(XARXA_ERROR_INPUT, "the description is missing");
    TRY(network_parse(&self->network, description, "description", (network_fit){0}));
    TRY(import_frozen(self->network, safetensors_metadata(file, "frozen")));
    TRY(model_import_facts(self, file));
    if (safetensors_metadata(file, "module"))
        TRY(text_copy(&self->module, safetensors_metadata(file, "module")));
    self->task_is_guess = safetensors_metadata(file, "task_is_guess") != NULL;
    TRY(network_allocate_values(self->network, &self->values));
    return weights_import(file, self->network, self->values, "", true);
}

xarxa_status model_import(xarxa_model **self, const safetensors *file)
{
    TRY(ALLOCATE(*self, 1));
    const xarxa_status status = read_model(*self, file);
    if (status != XARXA_OK) {
        xarxa_model_free(*self);
        *self = NULL;
    }
    return status;
}
