/* What can be asked of a model, and whether data fits it. */
#include "model/model.h"

#include "data/quantiles.h"
#include "data/sequences.h"
#include "data/targets.h"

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

static xarxa_status check_labels(const xarxa_model *self, const sample_set *samples)
{
    const size_t outputs = model_outputs(self), classes = MAX(outputs, 2);
    if (samples->target_steps > 0)
        return sequences_count_classes(samples, (int)classes, &(int){0});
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

static xarxa_status check_places(shape output, const sample_set *samples)
{
    const int steps = output.kind == SHAPE_SEQUENCE ? output.width : 0;
    if (steps == samples->target_steps || (steps == 1 && samples->target_steps == 0))
        return XARXA_OK;
    if (samples->target_steps == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the targets are those of whole samples, but the network gives a result at "
                    "each of %d steps; put 'pick last' or 'avgpool global' before its last layer",
                    samples->origin, steps);
    if (steps == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: each of %d steps has its own target, but the network gives one result for "
                    "a whole sample; use one that keeps the steps, like 'gru 64; linear outputs'",
                    samples->origin, samples->target_steps);
    return FAIL(XARXA_ERROR_INPUT,
                "%s: a sample has targets for %d steps, but the network gives %d; pad its "
                "convolutions, or give a target for each step of its output",
                samples->origin, samples->target_steps, steps);
}

xarxa_status model_check_targets(const xarxa_model *self, const sample_set *samples)
{
    static const char *const kinds[] = {"nothing", "classes", "numbers", "the inputs"};
    if (samples->task != self->schema.task)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the model predicts %s, but the targets are %s; leave `task` out",
                    samples->origin, kinds[self->schema.task], kinds[samples->task]);
    if (model_reconstructs(self))
        return autoencoder_check_network(self->network);
    if (sample_set_targets_need_ordering(samples, self->network->input, self->schema.output))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the targets have their channels last, but the network's outputs are %s; "
                    "open the data with xarxa_data_open_for(), or save them as NxCxHxW",
                    samples->origin, shape_text(self->schema.output).text);
    if (samples->task == TASK_CLASSIFY)
        return check_labels(self, samples);
    if ((size_t)samples->outputs == model_outputs(self))
        return XARXA_OK;
    error_set("%s: a %s has %d targets, but the network has %zu outputs; end it with "
              "'linear %d'",
              samples->origin, samples->target_steps > 0 ? "step" : "sample", samples->outputs,
              model_outputs(self), samples->outputs);
    if (self->schema.task == TASK_REGRESS && samples->outputs == 1 && !samples->horizon &&
        !samples->borrowed && !samples->target_steps && targets_traits(samples).are_whole)
        error_append(", or give `task=classify` if they are classes");
    return XARXA_ERROR_INPUT;
}

xarxa_status model_check_samples(const xarxa_model *self, const sample_set *samples,
                                 bool with_targets)
{
    if (with_targets && samples->mask.channels > 0 && model_output_steps(self) == 0)
        return model_check_masks(self, samples);
    if (with_targets && self->schema.has_pixels)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the model gives each pixel a class, but the targets are no masks; give "
                    "NxHxW whole numbers, or a folder with images/ and masks/",
                    samples->origin);
    network *resized;
    TRY(model_view_samples(self, samples, &resized, &(bool){false}));
    const shape output = network_output(resized ? resized : self->network);
    const xarxa_status status =
        resized && model_reconstructs(self) ? autoencoder_check_network(resized) : XARXA_OK;
    network_free(resized);
    TRY(status);
    if (self->network->tokens > 0)
        TRY(sequences_count_tokens(samples, self->network->tokens, &(int){0}));
    if (!with_targets)
        return XARXA_OK;
    if (samples->task != TASK_NONE && samples->task != TASK_RECONSTRUCT)
        TRY(check_places(output, samples));
    return model_check_targets(self, samples);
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
