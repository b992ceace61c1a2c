/* Gives a new model its scalings: measured on the data, or those of its base model. */
#include "model/create/creation.h"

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

xarxa_status creation_scale_inputs(creation *self, const data_part *training)
{
    xarxa_model *model = self->model;
    const char *name = self->options.normalize;
    if (model->network->tokens > 0)
        return leave_tokens(self, training);
    const xarxa_model *base = self->weights.model;
    if (base && base->network->input.channels != model->network->input.channels)
        base = NULL;
    if (!name && base) {
        model->normalize = base->normalize;
        return scaling_copy(&model->inputs, &base->inputs);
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
    return base && base->is_foreign ? append_scaling(&model->inputs, &base->inputs) : XARXA_OK;
}

/* A head that is kept goes on predicting in the units that it was trained in. */
xarxa_status creation_scale_targets(creation *self, const data_part *training)
{
    xarxa_model *model = self->model;
    const xarxa_model *base = self->weights.model;
    if (model->schema.task != TASK_REGRESS || model->schema.is_multilabel)
        return XARXA_OK;
    if (base && !self->head_is_new && (!self->options.normalize || base->is_foreign) &&
        model_outputs(base) == model_outputs(model))
        return scaling_copy(&model->targets, &base->targets);
    if (model->normalize != NORMALIZE_STANDARD || !training ||
        training->samples->task != TASK_REGRESS)
        return XARXA_OK;
    return scaling_for_targets(&model->targets, training);
}
