/* A model's task, and what can be asked of it. */
#include "model/model.h"

#include "data/quantiles.h"

void model_set_task(xarxa_model *self, task_kind task)
{
    self->schema.has_pixels &=
        task == TASK_CLASSIFY && shape_is_picture(network_output(self->network));
    const size_t outputs = model_outputs(self);
    self->schema.tokens = self->network->tokens;
    self->schema.task = task;
    self->schema.input = self->network->input;
    self->schema.output = network_output(self->network);
    self->schema.outputs = (int)MAX(outputs, xarxa_model_class_count(self));
    self->loss = task != TASK_CLASSIFY ? LOSS_MSE : outputs > 1 ? LOSS_CE : LOSS_BCE;
    if (self->schema.is_multilabel)
        self->loss = LOSS_BCE;
    if (quantiles_of(&self->schema).count > 0)
        self->loss = LOSS_PINBALL;
}

void model_meet_data(xarxa_model *self, const xarxa_data *data)
{
    if (!self->task_is_guess || data->schema.task == TASK_NONE)
        return;
    if (data->schema.has_pixels && model_may_segment(self))
        model_take_pixels(self);
    const task_kind guess = self->schema.task;
    const loss_kind loss = self->loss;
    schema_free(&self->schema);
    self->schema = schema_copy(&data->schema);
    model_set_task(self, data->schema.task);
    self->loss = guess == data->schema.task && !data->schema.is_multilabel ? loss : self->loss;
    self->task_is_guess = false;
}

int model_loss_layer(const xarxa_model *self)
{
    const int index = self->network->count - 1;
    const layer *last = &self->network->layers[index];
    const bool included = (self->loss == LOSS_CE && last->kind->gives_shares &&
                           (shape_pixels(last->input) == 1 || last->input.kind == SHAPE_SEQUENCE ||
                            self->schema.has_pixels)) ||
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
    return model->schema.task == TASK_CLASSIFY ? MAX(model_outputs(model), 2) : 0;
}

const char *xarxa_model_task(const xarxa_model *model)
{
    return schema_task_name(&model->schema);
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

const char *xarxa_model_module(const xarxa_model *model)
{
    return model->module;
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
    free(model->module);
    free(model->recipe);
    free(model->output_name);
    free(model->notes.text);
    free(model);
}
