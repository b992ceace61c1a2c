/* Opens and closes a run, and starts a new one. */
#include "train/run.h"

#include "base/traps.h"
#include "data/reopen.h"
#include "data/review/review.h"

#include <math.h>

xarxa_status run_open(run *self, xarxa_model *model, const xarxa_data *data)
{
    self->model = model;
    self->data = data;
    self->earlier_steps = model->steps;
    const validation_figures unknown = {NAN, NAN, NAN, NAN, NAN, NAN, NAN};
    self->state = (run_state){.train_loss = NAN, .last = unknown, .best = unknown};
    model_meet_data(model, data);
    TRY(model_check_samples(model, data->training.samples, true));
    TRY(recipe_fit(&self->recipe, model, data));
    TRY(model_note_ignored_inputs(model, &data->training));
    /* Only a checkpoint or another rank has a use for them, and every picture's file is read. */
    if (self->is_resumed || self->recipe.options.folder || self->cluster.ranks > 1) {
        self->state.fingerprint = data_fingerprint(data);
        self->state.digest = data_digest(data);
    }
    model->loss = self->recipe.loss;
    model->threshold = self->is_resumed ? model->threshold : 0;
    model_forget_fold(model);

    TRY(trainer_open(&self->trainer, &self->cluster, &self->recipe, model, &data->training));
    chosen_fit_length(&self->recipe, run_total_steps(self));
    TRY(schedule_check_length(&self->recipe, run_total_steps(self)));
    TRY(feed_check_range(&self->trainer.feed, run_samples(self)));
    TRY(loss_scale_read(&self->trainer, &self->state.loss_scale));
    TRY(ALLOCATE_ALIGNED(self->fetched, model->network->total_size));
    if (data->validation.count > 0) {
        self->validator.ranks = RANK_SOME;
        TRY(evaluator_open(&self->validator, &self->trainer.engine, &data->validation,
                           self->trainer.block));
        TRY(ALLOCATE_ALIGNED(self->best, model->network->total_size));
    }
    const xarxa_train_options *options = &self->recipe.options;
    if (options->average > 0) {
        TRY(ALLOCATE_ALIGNED(self->average, model->network->total_size));
        memcpy(self->average, model->values, model->network->total_size * sizeof(float));
    }
    if (options->profile || options->trace)
        TRY(profile_create(&self->profile, options->trace != NULL));
    if (options->trace && self->cluster.rank == 0)
        TRY(profile_check_trace_path(options->trace));
    /* Last, since a plan that is made later may have this one bound anew. */
    return self->profile ? XARXA_OK : trainer_start_series(&self->trainer);
}

xarxa_status run_join(run *self, xarxa_status opening)
{
    TRY(cluster_agree(&self->cluster, opening));
    TRY(run_compare_ranks(self));
    const xarxa_status status = exchange_connect(&self->trainer.exchange);
    if (status != XARXA_OK)
        cluster_abandon(&self->cluster);
    return status;
}

void run_close(run *self)
{
    evaluator_close(&self->validator);
    trainer_close(&self->trainer);
    folder_close(&self->folder);
    profile_free(self->profile);
    free(self->fetched);
    free(self->best);
    free(self->average);
    free(self->choice.text);
    cluster_close(&self->cluster);
}

static xarxa_status note_mirror(const run *self)
{
    const network *network = self->model->network;
    const int mirror = network_mirror(network);
    augmentation changes = {0};
    TRY(augmentation_parse(&changes, self->recipe.options.augment));
    if (mirror >= 0 && !changes.flip)
        call_note(WARNING "layer %s predicts from mirrored pictures too, but none are trained on; "
                          "give `augment=flip`, or a network without that mirror\n",
                  network->layers[mirror].name);
    return XARXA_OK;
}

static xarxa_status note_choice(run *self)
{
    TRY(note_mirror(self));
    if (self->trainer.feed.tiles.has_larger)
        call_note(
            "an epoch is %s random crops of %s, and whole pictures are validated and predicted "
            "in tiles; `image_size` changes that\n",
            text_count((double)run_samples(self)).text,
            shape_text(self->model->network->input).text);
    TRY(chosen_add_note(&self->choice, &self->recipe));
    if (self->choice.text)
        call_note("%s", self->choice.text);
    return XARXA_OK;
}

static xarxa_status start(run *self, xarxa_model *model, const xarxa_data *data,
                          const xarxa_train_options *given)
{
    call_notes_start();
    TRY(cluster_open(&self->cluster));
    xarxa_status status = recipe_read_for(&self->recipe, given, model, data);
    if (status == XARXA_OK)
        status = recipe_note_unused(&self->recipe, given, self->cluster.ranks);
    if (self->recipe.options.data || self->recipe.options.validation)
        call_note("the paths in the training options have no effect: they are for resuming\n");
    if (status == XARXA_OK)
        status = run_open(self, model, data);
    if (status == XARXA_OK)
        status = data_check_trainable(data);
    if (status == XARXA_OK)
        status = note_choice(self);
    TRY(run_join(self, status));
    /* Last, so that a run that is refused makes no folder. */
    const xarxa_train_options *options = &self->recipe.options;
    if (options->folder && self->cluster.rank == 0)
        status = folder_create(&self->folder, options->folder, options->force);
    TRY(cluster_agree(&self->cluster, status));
    return run_to_end(self);
}

xarxa_status run_train(xarxa_model *model, const xarxa_data *data,
                       const xarxa_train_options *options, json_t *fold_plan)
{
    run state = {.fold_plan = fold_plan};
    const xarxa_status status = start(&state, model, data, options);
    if (status != XARXA_OK && state.folder.is_replacing)
        error_append(". The earlier run is kept, in %s", state.folder.path);
    run_close(&state);
    return status;
}

xarxa_status xarxa_train(xarxa_model *model, const xarxa_data *data,
                         const xarxa_train_options *options)
{
    HOLD_TRAPS();
    return run_train(model, data, options, NULL);
}
