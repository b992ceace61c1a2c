/* Copies a model, and changes what is to be trained in one. */
#include "model/model.h"

#include "base/traps.h"

#include <string.h>

static xarxa_status fill(xarxa_model *self, const xarxa_model *from)
{
    self->schema = schema_copy(&from->schema);
    self->normalize = from->normalize;
    self->loss = from->loss;
    self->threshold = from->threshold;
    self->steps = from->steps;
    self->is_foreign = from->is_foreign;
    self->task_is_guess = from->task_is_guess;
    self->has_free_size = from->has_free_size;
    TRY(text_copy(&self->output_name, from->output_name));
    TRY(text_copy(&self->module, from->module));
    TRY(text_copy(&self->recipe, from->steps == 0 ? from->recipe : NULL));
    TRY(scaling_copy(&self->inputs, &from->inputs));
    TRY(scaling_copy(&self->targets, &from->targets));
    TRY(network_parse(&self->network, from->network->description, "description", (network_fit){0}));
    for (int i = 0; i < self->network->count; i++)
        self->network->layers[i].frozen = from->network->layers[i].frozen;
    TRY(network_allocate_values(self->network, &self->values));
    memcpy(self->values, from->values, self->network->total_size * sizeof(float));
    return XARXA_OK;
}

xarxa_status xarxa_model_copy(xarxa_model **copy, const xarxa_model *model)
{
    HOLD_TRAPS();
    TRY(ALLOCATE(*copy, 1));
    const xarxa_status status = fill(*copy, model);
    if (status != XARXA_OK) {
        xarxa_model_free(*copy);
        *copy = NULL;
    }
    return status;
}

xarxa_status xarxa_model_freeze(xarxa_model *model, const char *pattern)
{
    return model_freeze(model, pattern, NULL);
}

xarxa_status xarxa_model_set_task(xarxa_model *model, const char *task)
{
    if (!task) {
        model->task_is_guess = true;
        return XARXA_OK;
    }
    data_schema wanted = {0};
    TRY(schema_choose_task(&wanted, task));
    const bool is_same =
        wanted.task == model->schema.task && wanted.is_multilabel == model->schema.is_multilabel;
    if (!model->task_is_guess)
        return is_same ? XARXA_OK
                       : FAIL(XARXA_ERROR_USAGE, "the model was made to %s; leave `task` out",
                              xarxa_model_task(model));
    if (wanted.task == TASK_RECONSTRUCT)
        TRY(autoencoder_check_network(model->network));
    model_forget_fold(model);
    model->schema.is_multilabel = wanted.is_multilabel;
    if (wanted.task == TASK_CLASSIFY && model_may_segment(model))
        model_take_pixels(model);
    else if (!is_same)
        model_set_task(model, wanted.task);
    model->task_is_guess = false;
    return XARXA_OK;
}
