/* Opens a run again from its checkpoint, and takes it to its end. */
#include "train/budget.h"

#include "base/file.h"
#include "base/traps.h"
#include "data/reopen.h"
#include "data/review/review.h"

typedef struct {
    run run;
    file_contents contents;
    safetensors file;
    json_t *record; /* the recipe's strings point into it */
    xarxa_model *model;
    xarxa_data *data; /* when it had to be opened again */
} resumption;

/* The saved recipe, with the caller's say in what does not change the result's meaning. */
static xarxa_status read_recipe(resumption *self, const xarxa_train_options *given)
{
    xarxa_train_options options;
    xarxa_device_options wanted, device = {XARXA_DEVICE_DEFAULTS};
    TRY(options_adopt(&options, sizeof options, given));
    TRY(options_adopt(&wanted, sizeof wanted, options.device));
    const xarxa_train_options asked = options;
    TRY(options_restore(SCOPE(train), &options, json_object_get(self->record, "recipe")));
    if (asked.epochs != 0 || asked.steps != 0 || asked.time != 0) { /* a new total, in any unit */
        options.time = asked.time;
        options.epochs = asked.epochs;
        options.steps = asked.steps;
    }
    TRY(options_restore(SCOPE(device), &device, json_object_get(self->record, "device")));
    const bool same_device =
        !wanted.name || strcmp(wanted.name, device.name ? device.name : "cpu") == 0;
    /* The bits depend on the threads, which by default depend on the CPUs. Ranks divide theirs
     * anew. */
    if (same_device && device.threads == 0 && self->run.cluster.ranks == 1)
        device.threads = (int)json_integer_value(json_object_get(self->record, "lone_threads"));
    if (same_device) {
        wanted.gpu_libs = wanted.gpu_libs ? wanted.gpu_libs : device.gpu_libs;
        wanted.block_size = wanted.block_size ? wanted.block_size : device.block_size;
        wanted.tf32 |= device.tf32;
    }
    wanted.name = wanted.name ? wanted.name : device.name;
    wanted.precision = wanted.precision ? wanted.precision : device.precision;
    wanted.threads = wanted.threads ? wanted.threads : device.threads;
    options.device = &wanted;
    if (options.momentum == 0) /* the record is complete, so this is not left open */
        options.momentum = XARXA_ZERO;
    const xarxa_status status = recipe_read(&self->run.recipe, &options);
    self->run.recipe.options.device = NULL;
    return status;
}

static bool is_between_steps(const run *self)
{
    const run_state *state = &self->state;
    if (state->epoch < 0 || state->position < 0 || state->step < 0 || state->step >= MAX_STEPS)
        return false;
    if (state->cut.position != 0 &&
        (state->cut.position < 0 || state->position > 0 || state->epoch == 0))
        return false;
    const run_place reached = run_reached(self);
    /* Where the weights were averaged, the steps so far depend on how many ranks took them. */
    if (self->recipe.sync == SYNC_WEIGHTS)
        return (size_t)reached.position < run_samples(self);
    const int64_t batch = (int64_t)self->trainer.batch;
    const int64_t steps = trainer_steps_per_epoch(&self->trainer);
    return reached.position % batch == 0 && reached.position / batch < steps &&
           state->step == reached.epoch * steps + reached.position / batch;
}

/* An epoch that is under way can be the best: a total of steps had ended it, and was then raised.
 */
static bool has_possible_best(const run *self, long long begun)
{
    const run_state *state = &self->state;
    if (state->averaged_step < 0 || state->averaged_step > state->step || state->best_step < 0 ||
        state->best_step > state->step)
        return false;
    if (state->best_epoch == 0)
        return !self->best || state->epoch == 0;
    return self->best && state->best_epoch > 0 &&
           state->best_epoch <= (state->best_step > 0 ? begun : state->epoch);
}

static xarxa_status check_state(const run *self)
{
    const run_state *state = &self->state;
    const long long begun = (long long)state->epoch + (state->position > 0);
    if (!is_between_steps(self) || !has_possible_best(self, begun))
        return FAIL(XARXA_ERROR_INPUT, "the run's position does not agree with its recipe");
    if (!loss_scale_is_valid(state->loss_scale, state->step))
        return FAIL(XARXA_ERROR_INPUT, "the run's loss scale is not one that it could have had");
    if (run_steps_left(self) < 0 || (run_steps_left(self) == 0 && state->position > 0))
        return FAIL(XARXA_ERROR_USAGE,
                    "`steps` is the run's new total, and it has reached %lld; give more",
                    (long long)state->step);
    if (self->recipe.options.epochs > 0 && self->recipe.options.epochs < begun)
        return FAIL(XARXA_ERROR_USAGE, "`epochs` is the run's new total, and it has reached %lld",
                    begun);
    return XARXA_OK;
}

/* run_open() has put the checksums of the data that it was given into the state. */
static xarxa_status read_state(resumption *self)
{
    run_state *state = &self->run.state;
    const run_state opened = *state;
    state->digest = 0;
    TRY(fields_from_json(run_state_fields, state, json_object_get(self->record, "state")));
    if (state->digest ? state->digest != opened.digest : state->fingerprint != opened.fingerprint)
        return data_refuse_change(self->run.data, json_object_get(self->record, "data"));
    state->digest = opened.digest;
    const json_t *earlier = json_object_get(json_object_get(self->record, "recipe"), "time");
    TRY(budget_resume(&self->run, json_number_value(earlier)));
    return check_state(&self->run);
}

static xarxa_status open_run(resumption *self, const char *folder, const xarxa_data *data)
{
    const xarxa_train_options *options = &self->run.recipe.options;
    const char *const given[DATA_PLACE_COUNT] = {options->data, options->validation};
    if (data && (options->data || options->validation))
        return FAIL(XARXA_ERROR_USAGE, "give the data, or its paths in the options, not both");
    if (!data) {
        const json_t *source = json_object_get(self->record, "data");
        TRY(data_reopen(&self->data, source, folder, given, &self->model->schema));
        if (!options->data)
            data_note_moves(self->data, source);
        data_repeat_summary(self->data);
    }
    return run_open(&self->run, self->model, data ? data : self->data);
}

static xarxa_status restore(resumption *self, const char *folder, const xarxa_data *data,
                            const xarxa_train_options *options)
{
    run *run = &self->run;
    TRY(safetensors_parse(&self->file, self->contents.bytes, self->contents.size));
    TRY(model_import(&self->model, &self->file));
    const char *text = safetensors_metadata(&self->file, "training");
    self->record = text ? json_loads(text, 0, NULL) : NULL;
    if (!self->record)
        return FAIL(XARXA_ERROR_INPUT, "this is a model, not a checkpoint; use it as `weights`");
    run->is_resumed = true;
    run->stores_frozen = !json_is_true(json_object_get(self->record, "omits_frozen"));
    TRY(read_recipe(self, options));
    TRY(recipe_note_unused(&run->recipe, options, run->cluster.ranks));
    const char *kernels = safetensors_metadata(&self->file, "kernels");
    run->recipe.kernel_choices = kernels ? json_loads(kernels, 0, NULL) : NULL;
    const xarxa_status opened = open_run(self, folder, data);
    json_decref(run->recipe.kernel_choices);
    run->recipe.kernel_choices = NULL;
    TRY(opened);
    TRY(read_state(self));
    run->earlier_steps = MAX(self->model->steps, run->state.step) - run->state.step;
    TRY(loss_scale_write(&run->trainer, run->state.loss_scale, run->state.step));
    TRY(loss_scale_read(&run->trainer, &run->state.loss_scale));
    return checkpoint_read_tensors(run, &self->file);
}

static xarxa_status read_checkpoint(resumption *self, const char *folder)
{
    TRY(folder_open(&self->run.folder, folder));
    const char *path = self->run.folder.files[RUN_CHECKPOINT];
    if (!file_exists(path))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: there is no checkpoint here; start the run again, with `force`", folder);
    return safetensors_read_bytes(&self->contents, path);
}

/* Only rank 0 needs to see the folder. */
static xarxa_status resume(resumption *self, const char *folder, const xarxa_data *data,
                           const xarxa_train_options *options)
{
    cluster *cluster = &self->run.cluster;
    call_notes_start();
    TRY(cluster_open(cluster));
    TRY(cluster_agree(cluster, cluster->rank == 0 ? read_checkpoint(self, folder) : XARXA_OK));
    TRY(cluster_share(cluster, &self->contents));
    const xarxa_status status = restore(self, folder, data, options);
    if (status != XARXA_OK)
        error_prefix("%s/%s", folder, run_file_names[RUN_CHECKPOINT]);
    TRY(run_join(&self->run, status));
    safetensors_free(&self->file);
    free(self->contents.bytes);
    self->contents.bytes = NULL;
    return run_to_end(&self->run);
}

xarxa_status xarxa_resume(const char *folder, const xarxa_data *data,
                          const xarxa_train_options *options)
{
    HOLD_TRAPS();
    resumption state = {0};
    const xarxa_status status = resume(&state, folder, data, options);
    run_close(&state.run);
    xarxa_data_free(state.data);
    xarxa_model_free(state.model);
    json_decref(state.record);
    safetensors_free(&state.file);
    free(state.contents.bytes);
    return status;
}
