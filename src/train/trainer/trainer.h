/* A trainer: a model, its optimiser's state and its training data on a device, a step at a time.
 *
 * Every rank knows the whole epoch's order, and a span names positions in it. With SYNC_GRADIENTS
 * the ranks share each batch. With SYNC_WEIGHTS they share each round, a longer span, and each cuts
 * its share into batches of its own. */
#ifndef XARXA_TRAIN_TRAINER_TRAINER_H
#define XARXA_TRAIN_TRAINER_TRAINER_H

#include "engine/feed/feed.h"
#include "train/trainer/exchange.h"

/* It starts zeroed, and is closed whether or not opening it worked. */
typedef struct {
    const recipe *recipe;
    cluster *cluster;
    engine engine;
    feed feed;
    exchange exchange;   /* unopened in a lone process */
    size_t batch, block; /* samples in a step, and in the devices at once */
    bool is_refilled;    /* set before it is opened: its samples change from step to step */
    bool has_batch_norm;
    bool shares_batches, shares_rounds; /* neither, in a lone process */
    size_t least_share;
    step_state latest_step; /* and its samples on this rank, to run it again if it has gone wrong */
    size_t latest_count;

    /* Steps on whole batches that wait to go to the device as one series. */
    size_t series_length; /* 0 if each step goes by itself */
    step_state queued[MAX_SERIES_LENGTH];
    size_t queued_count;
} trainer;

/* Not collective. Makes the plans that an epoch needs, so that no step allocates. */
xarxa_status trainer_open(trainer *self, cluster *cluster, const recipe *recipe,
                          const xarxa_model *model, const data_part *part);
void trainer_close(trainer *self);

/* The steps that one rank takes over so many samples of its own, and in an epoch. */
int64_t trainer_steps_in(const trainer *self, size_t samples);
int64_t trainer_steps_per_epoch(const trainer *self);

/* How far a step on a whole batch takes all the ranks through an epoch. */
size_t trainer_samples_per_step(const trainer *self);

/* The batch, or the round, that starts at `position`. A round has at most `steps`. */
span trainer_batch_at(const trainer *self, size_t position, size_t end);
span trainer_round_at(const trainer *self, size_t position, int64_t steps);

/* The part of a round, or of a batch's block, that falls to `rank`. */
span trainer_share(const trainer *self, span whole, int rank);

/* Trains on a batch. `step` counts from 0 over the whole run. A lone process does not wait for the
 * device. */
xarxa_status trainer_step(trainer *self, int epoch, span batch, int64_t step, double rate);

/* Adds the losses of the samples that this rank has trained on in some whole batches. */
xarxa_status trainer_add_losses(trainer *self, size_t first, size_t end, double *sum);

/* Downloads the whole flat array, and says whether all of it is finite. */
xarxa_status trainer_fetch_weights(trainer *self, float *values, bool *finite);

/* Makes the ranks' models equal where a step has left them apart: with local batch norm. */
xarxa_status trainer_settle(trainer *self);

/* ---- queue.c ---- */

/* From now on steps are queued, if the device can take a series of them and the host has no part in
 * them. Their effects are then seen only after trainer_add_losses(). */
xarxa_status trainer_start_series(trainer *self);

xarxa_status trainer_queue_step(trainer *self, step_state state, span batch);
xarxa_status trainer_send_queued(trainer *self);

#endif
