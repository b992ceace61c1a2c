/* The state of the training loop, which is divided between epochs.c and steps.c. */
#ifndef XARXA_TRAIN_LOOP_H
#define XARXA_TRAIN_LOOP_H

#include "train/budget.h"
#include "train/energy.h"
#include "train/facts/facts.h"

typedef struct {
    run *run;
    double own_loss; /* this rank's part of the epoch's `loss_sum` */
    size_t summed;   /* the position up to which the losses are in it */
    double timed;    /* when `seconds` was last brought up to date */
    double saved;    /* when the last checkpoint was written */
    double notified; /* when the caller last heard of steps */
    double rate;     /* of the latest step */
    bool asked_to_stop;
    time_budget budget;
    run_energy energy;
    run_facts facts;

    /* What the ranks have agreed on. Their clocks differ, so they synchronise after so many
     * strides: the steps, or the rounds, that they take together. */
    bool cancelled, save_is_due;
    int64_t strides, strides_between_barriers;
} loop;

/* Runs to the end of the epoch, unless it is cancelled. */
xarxa_status loop_run_steps(loop *self);

xarxa_progress loop_describe(const loop *self, enum xarxa_event event);
void loop_notify(const loop *self, xarxa_progress progress);

/* Writes a checkpoint and the report, if this rank has the folder. */
xarxa_status loop_save(loop *self);

#endif
