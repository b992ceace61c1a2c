/* A model as an ONNX file: what its metadata says of the data, or what must be guessed. */
#include "data/offsets.h"
#include "model/model.h"
#include "onnx/onnx.h"

#include <math.h>

/* Where the graph's floats are the metadata's doubles rounded, those have more digits. */
static void refine_scaling(scaling *self, const scaling *exact)
{
    for (size_t i = 0; exact->count == self->count && i < (size_t)self->count; i++)
        if (scaling_scale(self, i) == scaling_scale(exact, i) &&
            scaling_shift(self, i, 0) == scaling_shift(exact, i, 0)) {
            self->mean[i] = exact->mean[i];
            self->deviation[i] = exact->deviation[i];
        }
}

/* The graph, not the metadata's copy, says how the inputs are scaled. */
static xarxa_status adopt_facts(xarxa_model *model, const safetensors *facts)
{
    scaling of_graph = model->inputs;
    model->inputs = (scaling){0};
    const xarxa_status status = model_import_facts(model, facts);
    if (status == XARXA_OK)
        refine_scaling(&of_graph, &model->inputs);
    scaling_free(&model->inputs);
    model->inputs = of_graph;
    if (status != XARXA_OK)
        error_prefix("its metadata");
    return status;
}

/* A known scaling goes by its name, since pictures for "imagenet" are cropped in their own way. */
static xarxa_status recognise_scaling(xarxa_model *model)
{
    const scaling *own = &model->inputs;
    model->normalize = own->count > 0 ? NORMALIZE_STANDARD : NORMALIZE_NONE;
    if (own->count != 3)
        return XARXA_OK;
    scaling known = {0};
    const xarxa_status status =
        scaling_for_inputs(&known, NORMALIZE_IMAGENET, model->network->input, NULL);
    bool same = status == XARXA_OK;
    for (int i = 0; same && i < own->count; i++)
        same = fabs(own->mean[i] - known.mean[i]) < 0.01 &&
               fabs(own->deviation[i] - known.deviation[i]) < 0.01;
    model->normalize = same ? NORMALIZE_IMAGENET : model->normalize;
    scaling_free(&known);
    return status;
}

/* Another's graph is taken for a classifier, unless it ends in a single plain number, or in
 * probabilities that no loss includes: a classifier's softmax would come on top of those. */
static xarxa_status guess_facts(xarxa_model *model)
{
    const network *network = model->network;
    const layer *last = &network->layers[network->count - 1];
    const bool is_probability = layer_is_logistic(last) && last->activation.parameter == 1;
    const size_t outputs = model_outputs(model);
    const bool is_final =
        layer_is_logistic(last) || (last->kind->gives_shares && last->input.kind == SHAPE_IMAGE &&
                                    shape_pixels(last->input) > 1);
    const bool classifies = is_probability || (outputs > 1 && !is_final);
    model->task_is_guess = true;
    model_set_task(model, classifies ? TASK_CLASSIFY : TASK_REGRESS);
    model->loss = is_probability ? LOSS_BCE : model->loss;
    TRY(recognise_scaling(model));
    /* Only pictures have customary scalings, and ImageNet's is of three colours. */
    const shape input = network->input;
    if (model->inputs.count > 0 || model->module || input.height == 1 ||
        (input.channels != 1 && input.channels != 3))
        return XARXA_OK;
    return note_add(&model->notes,
                    "the ONNX graph does not scale its input; if it expects scaled "
                    "pixels, not 0 to 255, give `normalize=unit`%s\n",
                    input.channels == 3 ? " or imagenet" : "");
}

static xarxa_status measure_samples(const void *context, shape *sample)
{
    const graph_hints *hints = context;
    if (hints->data)
        *sample = hints->data->schema.input;
    return hints->data || !hints->measure ? XARXA_OK : hints->measure(hints, sample);
}

static xarxa_status adopt_content(xarxa_model *model, const onnx_content *content,
                                  const char *output)
{
    if (content->has_chosen_output)
        TRY(text_copy(&model->output_name, output));
    model->has_free_size = content->has_free_size;
    if (!model->is_foreign)
        return adopt_facts(model, &(safetensors){.metadata = content->metadata});
    const char *module = json_string_value(json_object_get(content->metadata, ONNX_MODULE));
    if (module)
        TRY(text_copy(&model->module, module));
    TRY(guess_facts(model));
    if (model->schema.task == TASK_CLASSIFY &&
        json_array_size(content->classes) == model_outputs(model)) {
        model->schema.names = json_incref(content->classes);
        model->schema.outputs = (int)model_outputs(model);
    }
    return XARXA_OK;
}

xarxa_status model_import_onnx(xarxa_model **self, const void *bytes, size_t size, const char *path,
                               const graph_hints *hints)
{
    xarxa_data_options reading;
    TRY(options_adopt(&reading, sizeof reading, hints->options));
    const onnx_request request = {.path = path,
                                  .output = hints->output,
                                  .keeps_images = hints->has_targets,
                                  .side = MAX(reading.image_size, 0),
                                  .measure = measure_samples,
                                  .context = hints};
    TRY(ALLOCATE(*self, 1));
    onnx_content content = {0};
    xarxa_status status = onnx_import(&content, bytes, size, &request);
    xarxa_model *model = *self;
    model->network = content.network;
    model->values = content.values;
    model->inputs = content.inputs;
    model->notes = content.notes;
    model->is_foreign = !json_object_get(content.metadata, ONNX_MARK);
    if (status == XARXA_OK)
        status = adopt_content(model, &content, hints->output);
    json_decref(content.classes);
    json_decref(content.metadata);
    if (status != XARXA_OK) {
        xarxa_model_free(model);
        *self = NULL;
    }
    return status;
}

/* A complete graph has done the preprocessing, which nobody must be led to do again. */
static xarxa_status write_graph(const xarxa_model *self, network *network,
                                const onnx_surroundings *around, const char *path,
                                element_type format)
{
    safetensors facts = {0};
    xarxa_status status = safetensors_set(&facts, ONNX_MARK, XARXA_VERSION);
    if (status == XARXA_OK)
        status = model_export_facts(&facts, self);
    if (status == XARXA_OK && around) {
        json_object_del(facts.metadata, "preprocessing");
        status = safetensors_set(&facts, ONNX_COMPLETE_MARK, "yes");
    }
    const onnx_content content = {network, self->values, self->inputs, .metadata = facts.metadata};
    if (status == XARXA_OK)
        status = onnx_export(&content, around, path, format);
    safetensors_free(&facts);
    return status;
}

static xarxa_status write_complete_graph(const xarxa_model *self, const char *path,
                                         element_type format)
{
    onnx_surroundings around = {.schema = &self->schema,
                                .result = model_loss_layer(self),
                                .loss = self->loss,
                                .targets = model_target_scaling(self),
                                .threshold = xarxa_model_threshold(self)};
    network *resized = NULL;
    xarxa_status status = row_encoding_make(&around.rows, &self->schema);
    if (status == XARXA_OK)
        status = model_view_rows(self, &around.rows, &resized);
    if (status == XARXA_OK)
        status = write_graph(self, resized ? resized : self->network, &around, path, format);
    network_free(resized);
    row_encoding_free(&around.rows);
    return status;
}

xarxa_status model_export_onnx(const xarxa_model *self, const char *path, element_type format,
                               bool is_complete)
{
    const bool has_table = json_object_get(self->schema.reader, "table") != NULL;
    if (!is_complete && model_target_scaling(self)->count > 0)
        call_note("the graph's outputs are standardised, as with predict `raw`; its metadata "
                  "'preprocessing' has the targets' means and deviations, and with `complete` it "
                  "applies them\n");
    if (!(is_complete && has_table) && offsets_are_recorded(&self->schema, OFFSETS_OF_INPUTS))
        call_note(WARNING "the graph takes floats, which lose digits that vary in some of this "
                          "model's inputs; for other runtimes, subtract a constant from such "
                          "columns before training, or export a table's model with `complete`\n");
    return is_complete ? write_complete_graph(self, path, format)
                       : write_graph(self, self->network, NULL, path, format);
}
