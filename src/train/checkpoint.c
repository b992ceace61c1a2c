/* A checkpoint is a model file with more in it: the optimiser's state, the best weights, and in
 * its metadata the recipe, the data's source and where the run stands. */
#include "train/run.h"

#include "base/file.h"
#include "data/reopen.h"

const field run_state_fields[] = {
    FIELD(run_state, epoch, FIELD_INT),
    FIELD(run_state, best_epoch, FIELD_INT),
    FIELD(run_state, position, FIELD_INT64),
    FIELD(run_state, step, FIELD_INT64),
    FIELD(run_state, best_step, FIELD_INT64),
    FIELD(run_state, cut.position, FIELD_INT64),
    FIELD(run_state, cut.loss_sum, FIELD_REAL),
    FIELD(run_state, loss_sum, FIELD_REAL),
    FIELD(run_state, train_loss, FIELD_REAL),
    FIELD(run_state, last.loss, FIELD_REAL),
    FIELD(run_state, last.accuracy, FIELD_REAL),
    FIELD(run_state, last.rmse, FIELD_REAL),
    FIELD(run_state, best.loss, FIELD_REAL),
    FIELD(run_state, best.accuracy, FIELD_REAL),
    FIELD(run_state, best.rmse, FIELD_REAL),
    FIELD(run_state, last.coverage, FIELD_REAL),
    FIELD(run_state, best.coverage, FIELD_REAL),
    FIELD(run_state, last.f1, FIELD_REAL),
    FIELD(run_state, best.f1, FIELD_REAL),
    FIELD(run_state, last.threshold, FIELD_REAL),
    FIELD(run_state, best.threshold, FIELD_REAL),
    FIELD(run_state, last.iou, FIELD_REAL),
    FIELD(run_state, best.iou, FIELD_REAL),
    FIELD(run_state, seconds, FIELD_REAL),
    FIELD(run_state, joules, FIELD_REAL),
    FIELD(run_state, spent, FIELD_REAL),
    FIELD(run_state, fitted_steps, FIELD_INT64),
    FIELD(run_state, averaged_step, FIELD_INT64),
    FIELD(run_state, fingerprint, FIELD_INT64),
    FIELD(run_state, digest, FIELD_INT64),
    FIELD(run_state, loss_scale.scale, FIELD_REAL),
    FIELD(run_state, loss_scale.streak, FIELD_INT64),
    FIELD(run_state, loss_scale.skipped, FIELD_INT64),
    {NULL, 0, 0},
};

static const char velocity_prefix[] = TRAINING_PREFIX "velocity.";
static const char squares_prefix[] = TRAINING_PREFIX "squares.";
static const char best_prefix[] = TRAINING_PREFIX "best.";
static const char average_prefix[] = TRAINING_PREFIX "average.";

/* The network with only the layers that have further tensors. A frozen layer has no optimiser's
 * state, and its best weights are its only ones. The caller frees `layers`, and nothing in them. */
static xarxa_status select_layers(network *stored, const run *self)
{
    const network *whole = self->model->network;
    *stored = *whole;
    stored->count = 0;
    TRY(ALLOCATE(stored->layers, (size_t)whole->count));
    for (int i = 0; i < whole->count; i++)
        if (self->stores_frozen || !whole->layers[i].frozen)
            stored->layers[stored->count++] = whole->layers[i];
    return XARXA_OK;
}

/* ---- Reading ---- */

static xarxa_status import_state(run *self, const safetensors *file, const network *stored,
                                 tensor state, const char *prefix)
{
    if (!tensor_present(state))
        return XARXA_OK;
    /* `fetched` is still all zeros where no stored parameter lies. */
    TRY(weights_import(file, stored, self->fetched, prefix, false));
    return engine_upload(&self->trainer.engine, state, self->fetched, stored->weights_size);
}

static xarxa_status import_tensors(run *self, const safetensors *file, const network *stored)
{
    const plan_state *state = &self->trainer.engine.setting.state;
    TRY(import_state(self, file, stored, state->velocity, velocity_prefix));
    TRY(import_state(self, file, stored, state->squares, squares_prefix));
    if (self->average)
        TRY(weights_import(file, stored, self->average, average_prefix, true));
    if (self->state.best_epoch == 0)
        return XARXA_OK;
    memcpy(self->best, self->model->values, stored->total_size * sizeof(float));
    return weights_import(file, stored, self->best, best_prefix, true);
}

xarxa_status checkpoint_read_tensors(run *self, const safetensors *file)
{
    network stored;
    TRY(select_layers(&stored, self));
    const xarxa_status status = import_tensors(self, file, &stored);
    free(stored.layers);
    return status;
}

/* ---- Writing ---- */

static xarxa_status export_state(safetensors *file, run *self, const network *stored, tensor state,
                                 const char *prefix)
{
    if (!tensor_present(state))
        return XARXA_OK;
    TRY(engine_download(&self->trainer.engine, self->fetched, state, stored->weights_size));
    return weights_export(file, stored, self->fetched, prefix, false);
}

static xarxa_status write_checkpoint(safetensors *file, run *self, const network *stored)
{
    const plan_state *state = &self->trainer.engine.setting.state;
    const int lone_threads = self->cluster.ranks == 1 ? self->trainer.engine.device->threads : 0;
    TRY(model_export(file, self->model, self->model->values));
    TRY(export_state(file, self, stored, state->velocity, velocity_prefix));
    TRY(export_state(file, self, stored, state->squares, squares_prefix));
    if (self->average)
        TRY(weights_export(file, stored, self->average, average_prefix, true));
    if (self->state.best_epoch > 0)
        TRY(weights_export(file, stored, self->best, best_prefix, true));
    TRY(safetensors_set_json(file, "training",
                             json_pack("{si sb so so so so}", "lone_threads", lone_threads,
                                       "omits_frozen", !self->stores_frozen, "recipe",
                                       options_record(SCOPE(train), &self->recipe.options),
                                       "device",
                                       options_record(SCOPE(device), &self->recipe.device), "data",
                                       data_source_from(self->data, self->folder.path), "state",
                                       fields_to_json(run_state_fields, &self->state))));
    json_t *choices = self->trainer.engine.device->choices;
    if (json_object_size(choices) > 0)
        TRY(safetensors_set_json(file, "kernels", json_incref(choices)));
    return safetensors_write(file, self->folder.files[RUN_CHECKPOINT]);
}

static xarxa_status write_best(run *self)
{
    xarxa_model *model = self->model;
    const int64_t steps = model->steps;
    const int64_t by_epochs = self->state.best_epoch * trainer_steps_per_epoch(&self->trainer);
    model->steps =
        self->earlier_steps + (self->state.best_step ? self->state.best_step : by_epochs);
    const double threshold = model->threshold;
    model->threshold = self->state.best.threshold;
    const xarxa_status status = model_save_values(model, self->best, self->folder.files[RUN_BEST]);
    model->threshold = threshold;
    model->steps = steps;
    self->best_is_saved = status == XARXA_OK;
    return status;
}

xarxa_status checkpoint_write(run *self)
{
    /* The checkpoint goes first: the other two can be made again from it. */
    network stored;
    TRY(select_layers(&stored, self));
    safetensors file = {0};
    const xarxa_status status = write_checkpoint(&file, self, &stored);
    safetensors_free(&file);
    free(stored.layers);
    TRY(status);
    TRY(model_save_values(self->model, run_result(self), self->folder.files[RUN_MODEL]));
    return self->state.best_epoch > 0 && !self->best_is_saved ? write_best(self) : XARXA_OK;
}
