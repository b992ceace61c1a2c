/* What can be asked of a model, and whether data fits it. */
#include "model/model.h"

#include "data/targets.h"

void model_set_task(xarxa_model *self, task_kind task)
{
    const size_t outputs = xarxa_model_output_size(self);
    self->schema.task = task;
    self->schema.input = self->network->input;
    self->schema.output = network_output(self->network);
    self->schema.outputs = (int)MAX(outputs, xarxa_model_class_count(self));
    self->loss = task == TASK_REGRESS ? LOSS_MSE : outputs > 1 ? LOSS_CE : LOSS_BCE;
}

void model_meet_data(xarxa_model *self, const xarxa_data *data)
{
    if (!self->task_is_guess || data->schema.task == TASK_NONE)
        return;
    const task_kind guess = self->schema.task;
    const loss_kind loss = self->loss;
    schema_free(&self->schema);
    self->schema = schema_copy(&data->schema);
    model_set_task(self, data->schema.task);
    self->loss = guess == data->schema.task ? loss : self->loss;
    self->task_is_guess = false;
}

static xarxa_status check_labels(const xarxa_model *self, const sample_set *samples)
{
    const size_t outputs = xarxa_model_output_size(self), classes = MAX(outputs, 2);
    const int32_t *labels = samples->targets;
    for (size_t i = 0; i < samples->count; i++)
        if ((size_t)labels[i] >= classes)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: sample %zu (from 0) has the label %d, but the network has %zu "
                        "output%s; end it with 'linear %d', or renumber the classes from 0",
                        samples->origin, i, labels[i], outputs, outputs == 1 ? "" : "s",
                        samples->outputs);
    return XARXA_OK;
}

xarxa_status model_check_samples(const xarxa_model *self, const sample_set *samples,
                                 bool with_targets)
{
    static const char *const kinds[] = {"nothing", "classes", "numbers"};
    bool planar;
    TRY(sample_set_view(samples, self->network->input, &planar));
    if (!with_targets)
        return XARXA_OK;
    if (samples->task != self->schema.task)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the model predicts %s, but the targets are %s; leave `task` out",
                    samples->origin, kinds[self->schema.task], kinds[samples->task]);
    if (sample_set_targets_need_ordering(samples, self->network->input, self->schema.output))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the targets have their channels last, but the network's outputs are %s; "
                    "open the data with xarxa_data_open_for(), or save them as NxCxHxW",
                    samples->origin, shape_text(self->schema.output).text);
    if (samples->task == TASK_CLASSIFY)
        return check_labels(self, samples);
    if ((size_t)samples->outputs == xarxa_model_output_size(self))
        return XARXA_OK;
    error_set("%s: a sample has %d targets, but the network has %zu outputs; end it with "
              "'linear %d'",
              samples->origin, samples->outputs, xarxa_model_output_size(self), samples->outputs);
    if (self->schema.task == TASK_REGRESS && samples->outputs == 1 && !samples->horizon &&
        !samples->borrowed && targets_traits(samples).are_whole)
        error_append(", or give `task=classify` if they are classes");
    return XARXA_ERROR_INPUT;
}

int model_loss_layer(const xarxa_model *self)
{
    const int index = self->network->count - 1;
    const layer *last = &self->network->layers[index];
    const bool included =
        (self->loss == LOSS_CE && last->kind->gives_shares &&
         (shape_pixels(last->input) == 1 || last->input.kind == SHAPE_SEQUENCE)) ||
        (self->loss == LOSS_BCE && layer_is_logistic(last));
    return included ? last->sources[0] : index;
}

const scaling *model_target_scaling(const xarxa_model *self)
{
    static const scaling none = {0};
    return self->loss == LOSS_BCE ? &none : &self->targets;
}

size_t xarxa_model_input_size(const xarxa_model *model)
{
    return shape_size(model->network->input);
}

size_t xarxa_model_output_size(const xarxa_model *model)
{
    return shape_size(network_output(model->network));
}

size_t xarxa_model_class_count(const xarxa_model *model)
{
    return model->schema.task == TASK_CLASSIFY ? MAX(xarxa_model_output_size(model), 2) : 0;
}

const char *xarxa_model_output_name(const xarxa_model *model, size_t index)
{
    return json_string_value(json_array_get(model->schema.names, index));
}

const char *xarxa_model_description(const xarxa_model *model)
{
    return model->network->description;
}

const char *xarxa_model_notes(const xarxa_model *model)
{
    return model->notes.text ? model->notes.text : "";
}

void xarxa_model_free(xarxa_model *model)
{
    if (!model)
        return;
    model_forget_fold(model);
    network_free(model->network);
    free(model->values);
    schema_free(&model->schema);
    scaling_free(&model->inputs);
    scaling_free(&model->targets);
    free(model->recipe);
    free(model->notes.text);
    free(model);
}
