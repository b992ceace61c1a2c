/* xarxa_evaluate(): runs an evaluator once, and gives the caller all that it found. */
#include "base/traps.h"
#include "evaluate/evaluator.h"
#include "evaluate/ranking.h"

static xarxa_status list_targets(xarxa_evaluation *result, const evaluator *self)
{
    if (!self->errors || self->feed.engine->model->schema.is_multilabel)
        return XARXA_OK;
    result->targets = evaluator_target_count(self);
    TRY(ALLOCATE(result->per_target, result->targets));
    for (size_t i = 0; i < result->targets; i++) {
        const struct target_errors *errors = &self->errors[i];
        result->per_target[i] = (xarxa_target_errors){
            sqrt(errors->squared / errors->count), errors->absolute / errors->count,
            errors->spread > 0 ? 1 - errors->squared / errors->spread : NAN};
    }
    return XARXA_OK;
}

static xarxa_status evaluate(xarxa_evaluation **evaluation, const xarxa_model *model,
                             const xarxa_data *data, const xarxa_device_options *device)
{
    *evaluation = NULL;
    call_notes_start();
    const data_part *part = data_measured_part(data);
    engine engine = {0};
    evaluator evaluator = {.ranks = RANK_ALL};
    xarxa_status status = engine_open(&engine, model, device, false);
    if (status == XARXA_OK)
        status = evaluator_open(&evaluator, &engine, part, 8);
    if (status == XARXA_OK)
        status = evaluator_run(&evaluator, &(cluster){.ranks = 1});
    if (status == XARXA_OK)
        status = list_targets(&evaluator.result, &evaluator);
    if (status == XARXA_OK)
        status = ranking_measure(&evaluator.result, &evaluator);
    if (status == XARXA_OK)
        status = ALLOCATE(*evaluation, 1);
    if (status == XARXA_OK) {
        evaluation_judge_forecast(&evaluator.result, evaluator.result.rmse);
        **evaluation = evaluator.result;
        (*evaluation)->samples = part->count; /* and not their tiles */
        evaluator.result = (xarxa_evaluation){0};
    }
    evaluator_close(&evaluator);
    engine_close(&engine);
    return status;
}

xarxa_status xarxa_evaluate(xarxa_evaluation **evaluation, const xarxa_model *model,
                            const xarxa_data *data, const xarxa_device_options *device)
{
    HOLD_TRAPS();
    if (!data->schema.has_pixels || !model_may_segment(model))
        return evaluate(evaluation, model, data, device);
    xarxa_model view = model_view_with_pixels(model);
    const xarxa_status status = evaluate(evaluation, &view, data, device);
    model_forget_fold(&view);
    return status;
}

void xarxa_evaluation_free(xarxa_evaluation *evaluation)
{
    if (!evaluation)
        return;
    evaluation_free_arrays(evaluation);
    free(evaluation);
}
