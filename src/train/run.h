/* A run: a training from its first step to its last, across any interruptions. */
#ifndef XARXA_TRAIN_RUN_H
#define XARXA_TRAIN_RUN_H

#include "evaluate/evaluator.h"
#include "train/folder/folder.h"
#include "train/trainer/loss_scale.h"

typedef struct {
    double loss, accuracy, rmse, coverage, f1, threshold, iou;
} validation_figures;

/* Where a total of steps ended the latest epoch; zeros if that was whole. */
typedef struct {
    int64_t position;
    double loss_sum;
} epoch_cut;

/* With the weights and the optimiser's state, all that a resumed run needs. Everything random is
 * keyed by the seed, the epoch and the position, so there is no generator to save. */
typedef struct {
    int epoch; /* those finished */
    int best_epoch;
    int64_t position, step;
    int64_t best_step; /* release 0.1 has none, and it is then 0 */
    epoch_cut cut;
    double loss_sum; /* of this epoch so far */
    double train_loss;
    validation_figures last, best;
    double seconds, joules;
    double spent;          /* of a budget of time: `seconds`, and those of validating and saving */
    int64_t fitted_steps;  /* the total that the budget seems to allow; 0 before any is known */
    int64_t averaged_step; /* the last that is in the moving average of the weights */
    int64_t fingerprint, digest; /* of the data; release 0.1 has no digest, which is then 0 */
    loss_scale loss_scale;
} run_state;

/* It starts zeroed, and is closed whether or not opening it worked. */
typedef struct {
    xarxa_model *model;
    const xarxa_data *data;
    cluster cluster;
    recipe recipe;
    text_builder choice; /* the note on what of it xarxa chose; a resumed run has none */
    trainer trainer;
    evaluator validator; /* unopened when there is nothing to validate on */
    run_folder folder;   /* rank 0's alone */
    run_state state;
    int64_t earlier_steps; /* the model's, before this run */
    float *fetched;        /* room for a flat array from the device */
    float *best;           /* the weights of `best_epoch` */
    float *average;        /* their moving average, or NULL */
    bool best_is_saved;
    bool is_resumed;
    bool stores_frozen; /* its checkpoints repeat the frozen layers, as release 0.1 began them */
    json_t *fold_plan;  /* for the facts of a new run that folds are to follow; not owned */
    profile *profile;
} run;

/* The samples of an epoch, which may be several crops of each picture. */
static inline size_t run_samples(const run *self)
{
    return self->trainer.feed.part->count;
}

/* Puts the model and the data on the device, by a recipe that has been read. The cluster must be
 * open, but this is not collective. */
xarxa_status run_open(run *self, xarxa_model *model, const xarxa_data *data);
void run_close(run *self);

/* As xarxa_train(). `fold_plan` may be NULL. */
xarxa_status run_train(xarxa_model *model, const xarxa_data *data,
                       const xarxa_train_options *options, json_t *fold_plan);

/* Goes on only if every rank's `opening` went well, and all have opened the same run. */
xarxa_status run_join(run *self, xarxa_status opening);

/* ---- agreement.c ---- */

/* Collective. Fails with the first thing in which the ranks' runs differ. */
xarxa_status run_compare_ranks(const run *self);

/* ---- length.c ---- */

typedef struct {
    int epoch; /* the whole ones */
    int64_t position;
} run_place;

/* How far the steps have come, for which an epoch that was cut short is not over. */
run_place run_reached(const run *self);

int64_t run_total_steps(const run *self);

/* Whether a budget of time makes that less than `epochs` or `steps` would. */
bool run_is_short_of_time(const run *self);

bool run_goes_by_epochs(const run *self);

/* INT64_MAX in a run that goes by epochs. */
int64_t run_steps_left(const run *self);

bool run_epoch_is_over(const run *self);
void run_close_epoch(run *self);

/* Takes up the latest epoch again, if it was cut short. */
void run_reopen_epoch(run *self);

/* Over this epoch so far. */
double run_mean_loss(const run *self);

/* Sets `epochs`, `step`, `steps` and `last_samples`. */
void run_describe_length(const run *self, xarxa_progress *progress);

/* ---- epochs.c ---- */

/* Collective. Trains from where `state` stands until there is a reason to stop. */
xarxa_status run_to_end(run *self);

/* ---- divergence.c ---- */

/* Brings the device's weights into the model, unless they have stopped being finite. */
xarxa_status run_fetch_weights(run *self);

/* Collective. Reports that `what`, a figure of the validation, stopped being finite. */
xarxa_status run_diverged(run *self, const char *what);

/* Collective. Brings the loss scale up to date, and fails if the steps have gone wrong. Those
 * before position `checked` of the epoch were good. */
xarxa_status run_check_steps(run *self, size_t checked);

/* ---- moving_average.c. Without `average` these do nothing ---- */

bool run_average_is_due(const run *self);

/* Takes in the weights as they are now. The ranks must have settled. */
xarxa_status run_update_average(run *self);

/* Puts the average on the device, or else the model's own weights again. */
xarxa_status run_use_average(run *self, bool uses);

/* The weights that stand for the run so far: the average, or else the model's own. */
static inline const float *run_result(const run *self)
{
    return self->average ? self->average : self->model->values;
}

/* ---- checkpoint.c ---- */

/* The `state` of a checkpoint's metadata. */
extern const field run_state_fields[];

/* Takes the optimiser's state and the best weights from a checkpoint. */
xarxa_status checkpoint_read_tensors(run *self, const safetensors *file);

/* Writes the checkpoint, the model and the best model, from weights that have been fetched. */
xarxa_status checkpoint_write(run *self);

#endif
