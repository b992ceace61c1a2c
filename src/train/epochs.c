/* The outer loop: epochs, validation, progress, and the reasons to stop. */
#include "train/loop.h"

#include "base/precision.h"
#include "base/system.h"

#include <math.h>

xarxa_progress loop_describe(const loop *self, enum xarxa_event event)
{
    const run *run = self->run;
    const run_state *state = &run->state;
    const device *device = run->trainer.engine.device;
    const size_t samples = run_samples(run);
    const run_place reached = run_reached(run);
    const double trained = (double)reached.epoch * (double)samples + (double)reached.position;
    xarxa_progress progress = {
        .event = event,
        .epoch = state->epoch,
        .position = (size_t)state->position,
        .samples = samples,
        .learning_rate = self->rate,
        .train_loss = state->position > 0 ? run_mean_loss(run) : state->train_loss,
        .val_loss = state->last.loss,
        .val_accuracy = state->last.accuracy,
        .val_rmse = state->last.rmse,
        .val_f1 = state->last.f1,
        .threshold = state->last.threshold,
        .val_iou = state->last.iou,
        .best_epoch = state->best_epoch,
        .validated_on_test = run->data->validation_is_test && run->data->held == PART_TEST,
        .train_seconds = state->seconds,
        .samples_per_second = state->seconds > 0 ? trained / state->seconds : NAN,
        .device = device->name,
        .isa = device->isa,
        .precision = precision_name(device->precision),
        .loss_scale = state->loss_scale.scale,
        .skipped_steps = state->loss_scale.skipped,
        .threads = device->threads,
        .ranks = run->cluster.ranks,
        .val_baseline_rmse =
            run->data->validation.count > 0 ? run->validator.result.baseline_rmse : NAN,
    };
    const xarxa_evaluation *latest = &run->validator.result;
    const bool is_validated = run->data->validation.count > 0 && !isnan(state->last.loss);
    progress.season = latest->season;
    progress.val_season_rmse = latest->season > 0 ? latest->season_rmse : NAN;
    progress.val_coverage = is_validated && !isnan(latest->coverage) ? state->last.coverage : NAN;
    run_describe_length(run, &progress);
    run_energy_describe(&self->energy, &progress);
    return progress;
}

void loop_notify(const loop *self, xarxa_progress progress)
{
    const xarxa_train_options *options = &self->run->recipe.options;
    if (options->on_progress)
        options->on_progress(&progress, options->context);
}

static xarxa_status save_checkpoint(loop *self)
{
    TRY(run_energy_pause(&self->energy, true, &self->run->state.joules));
    TRY(run_fetch_weights(self->run)); /* on every rank, so that all see a divergence */
    run_folder *folder = &self->run->folder;
    if (!folder->path)
        return XARXA_OK;
    TRY(folder_prepare_save(folder));
    /* The folds' plan is among the facts, and a checkpoint without it would resume with none. */
    if (self->run->fold_plan && !file_exists(folder->files[RUN_FACTS])) {
        const xarxa_progress progress = loop_describe(self, XARXA_EVENT_STEPS);
        TRY(facts_write(&self->facts, &progress));
    }
    TRY(folder_advise(folder, checkpoint_write(self->run)));
    return replacement_commit(folder);
}

xarxa_status loop_save(loop *self)
{
    TRY(save_checkpoint(self));
    const xarxa_progress progress = loop_describe(self, XARXA_EVENT_STEPS);
    (void)facts_write(&self->facts, &progress); /* no reason to stop training */
    self->saved = system_seconds();
    return XARXA_OK;
}

static xarxa_status validate(run *self)
{
    run_state *state = &self->state;
    const xarxa_evaluation *result = &self->validator.result;
    TRY(run_use_average(self, true));
    TRY(evaluator_run(&self->validator, &self->cluster));
    if (!isfinite(result->loss))
        return run_diverged(self, "the validation loss");
    TRY(run_use_average(self, false));
    state->last = (validation_figures){
        result->loss, result->accuracy,          result->rmse, result->coverage,
        result->f1,   self->validator.threshold, result->iou};
    self->model->threshold = state->last.threshold;
    if (state->best_epoch > 0 && state->last.loss >= state->best.loss)
        return XARXA_OK;
    TRY(run_fetch_weights(self));
    memcpy(self->best, run_result(self), self->model->network->total_size * sizeof(float));
    state->best = state->last;
    state->best_epoch = state->epoch + 1;
    state->best_step = state->step;
    self->best_is_saved = false;
    return XARXA_OK;
}

static json_t *metrics_record(const xarxa_progress *progress)
{
    return json_pack(
        "{si sI so so so so so so so so sI so so}", "epoch", progress->epoch, "steps",
        (json_int_t)progress->step, "train_loss", json_figure(progress->train_loss), "val_loss",
        json_figure(progress->val_loss), "val_accuracy", json_figure(progress->val_accuracy),
        "val_rmse", json_figure(progress->val_rmse), "learning_rate",
        json_figure(progress->learning_rate), "train_seconds", json_figure(progress->train_seconds),
        "samples_per_second", json_figure(progress->samples_per_second), "loss_scale",
        json_figure(progress->loss_scale), "skipped_steps", (json_int_t)progress->skipped_steps,
        "val_f1", json_figure(progress->val_f1), "val_iou", json_figure(progress->val_iou));
}

static xarxa_status finish_epoch(loop *self)
{
    run *run = self->run;
    run_state *state = &run->state;
    if (run->data->validation.count > 0)
        TRY(validate(run));
    if (state->best_step == state->step)
        facts_forget_epoch(&self->facts, state->best_epoch);
    const size_t samples = (size_t)state->position;
    run_close_epoch(run);
    self->own_loss = 0;
    self->summed = 0;
    const xarxa_progress progress = loop_describe(self, XARXA_EVENT_EPOCH);
    if (run->folder.path)
        TRY(folder_add_metrics(
            &run->folder, run_energy_end_epoch(&self->energy, metrics_record(&progress), samples)));
    loop_notify(self, progress);
    const volatile int *cancel = run->recipe.options.cancel;
    self->cancelled |= cancel && *cancel && run->cluster.ranks == 1; /* several must vote */
    if (self->save_is_due)
        return loop_save(self);
    facts_refresh(&self->facts, &progress);
    return XARXA_OK;
}

/* All but cancellation follow from the saved state, so a resumed run stops where the whole would.
 */
static enum xarxa_stop reason_to_stop(const loop *self)
{
    const run_state *state = &self->run->state;
    const xarxa_train_options *options = &self->run->recipe.options;
    if (options->target_loss > 0 && state->train_loss <= options->target_loss)
        return XARXA_STOP_TARGET_LOSS;
    if (options->patience > 0 && state->epoch - state->best_epoch >= options->patience)
        return XARXA_STOP_PATIENCE;
    if (run_steps_left(self->run) <= 0)
        return run_is_short_of_time(self->run) ? XARXA_STOP_TIME : XARXA_STOP_STEPS;
    if (options->epochs > 0 && run_reached(self->run).epoch >= options->epochs)
        return XARXA_STOP_EPOCHS;
    return self->cancelled ? XARXA_STOP_CANCELLED : XARXA_STOP_NONE;
}

static xarxa_status keep_best(run *self)
{
    memcpy(self->model->values, self->best, self->model->network->total_size * sizeof(float));
    self->state.last = self->state.best;
    self->model->threshold = self->state.best.threshold;
    return self->folder.path ? xarxa_model_save(self->model, self->folder.files[RUN_MODEL])
                             : XARXA_OK;
}

static xarxa_status save_profile(const run *self, char **text)
{
    if (self->recipe.options.trace && self->cluster.rank == 0)
        TRY(profile_write_trace(self->profile, self->recipe.options.trace));
    if (!self->recipe.options.profile)
        return XARXA_OK;
    json_t *rows = profile_rows(self->profile);
    const xarxa_status status = json_serialize(text, rows);
    json_decref(rows);
    if (status != XARXA_OK || !self->folder.path)
        return status;
    return file_replace_bytes(self->folder.files[RUN_PROFILE], *text, strlen(*text));
}

static xarxa_status save_results(loop *self, enum xarxa_stop stop, char **profile_text)
{
    run *run = self->run;
    TRY(save_checkpoint(self));
    if (run->recipe.keeps_best && stop != XARXA_STOP_CANCELLED)
        TRY(keep_best(run));
    else if (run->average)
        memcpy(run->model->values, run->average, run->model->network->total_size * sizeof(float));
    TRY(save_profile(run, profile_text));
    if (stop != XARXA_STOP_CANCELLED && run->data->validation.count > 0)
        evaluation_judge_forecast(&run->validator.result, run->state.last.rmse);
    if (stop != XARXA_STOP_CANCELLED) /* whoever stops a run wants it to end now */
        facts_add_sample(&self->facts);
    if (stop != XARXA_STOP_CANCELLED)
        facts_add_importance(&self->facts);
    xarxa_progress progress = loop_describe(self, XARXA_EVENT_FINISH);
    progress.stop = stop;
    return facts_write(&self->facts, &progress);
}

static xarxa_status finish_run(loop *self, enum xarxa_stop stop)
{
    char *profile_text = NULL, *facts_text = NULL;
    xarxa_status status = save_results(self, stop, &profile_text);
    if (status == XARXA_OK && self->facts.facts && self->run->recipe.options.gives_facts)
        status = json_serialize(&facts_text, self->facts.facts);
    status = cluster_agree(&self->run->cluster, status);
    xarxa_progress progress = loop_describe(self, XARXA_EVENT_FINISH);
    progress.stop = stop;
    progress.profile = profile_text;
    progress.facts = facts_text;
    if (status == XARXA_OK)
        loop_notify(self, progress);
    free(profile_text);
    free(facts_text);
    TRY(status);
    return stop == XARXA_STOP_CANCELLED ? FAIL(XARXA_CANCELLED, "the run was cancelled") : XARXA_OK;
}

static xarxa_status run_epochs(loop *self)
{
    run *run = self->run;
    if (run->recipe.options.energy)
        TRY(run_energy_open(&self->energy, &run->cluster, run->trainer.engine.device,
                            run->state.joules, run->state.position > 0));
    TRY(facts_open(&self->facts, run, self->energy.meter));
    loop_notify(self, loop_describe(self, XARXA_EVENT_START));
    /* No rank's clock starts while another is still getting ready. */
    TRY(cluster_barrier(&run->cluster));
    self->budget = budget_start(run);
    while (reason_to_stop(self) == XARXA_STOP_NONE) {
        run->trainer.engine.profile = run->profile;
        TRY(loop_run_steps(self));
        run->trainer.engine.profile = NULL; /* validation is no part of a step */
        if (run_epoch_is_over(run))
            TRY(finish_epoch(self));
    }
    return XARXA_OK;
}

xarxa_status run_to_end(run *self)
{
    loop state = {.run = self, .saved = system_seconds(), .rate = NAN};
    if (reason_to_stop(&state) == XARXA_STOP_NONE)
        run_reopen_epoch(self);
    state.own_loss = self->cluster.rank == 0 ? self->state.loss_sum : 0;
    state.summed = (size_t)self->state.position;
    xarxa_status status = XARXA_OK;
    if (self->folder.path)
        status = folder_start_metrics(&self->folder, self->state.epoch);
    TRY(cluster_agree(&self->cluster, status));
    status = run_epochs(&state);
    /* Divergence is found in figures that all ranks have. Any other error is this rank's alone. */
    if (status != XARXA_OK && status != XARXA_ERROR_DIVERGED)
        cluster_abandon(&self->cluster);
    if (status == XARXA_OK) {
        status = finish_run(&state, reason_to_stop(&state));
    } else {
        const xarxa_progress progress = loop_describe(&state, XARXA_EVENT_FINISH);
        facts_write_failure(&state.facts, &progress);
    }
    facts_close(&state.facts);
    run_energy_close(&state.energy);
    return status;
}
