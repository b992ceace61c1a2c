/* A run's facts: run.json, from which its page is drawn. Every call does nothing for a run, or a
 * rank, that has no folder, unless the caller has asked for them. */
#ifndef XARXA_TRAIN_FACTS_FACTS_H
#define XARXA_TRAIN_FACTS_FACTS_H

#include "measure/energy.h"
#include "train/run.h"

/* A copy of what the validator found in one epoch, which costs far less than describing it. */
typedef struct {
    int epoch; /* 0 for none */
    xarxa_evaluation result;
    float *losses, *predictions, *shown; /* laid out as the validator's */
    double threshold;
} validation_pass;

/* The pass's copy of one of the arrays in the validator's `losses`. */
static inline float *validation_pass_array(const validation_pass *self, const evaluator *validator,
                                           const float *array)
{
    return self->losses + (array - validator->losses);
}

/* It starts zeroed, and is closed whether or not opening it worked. */
typedef struct {
    const run *run;
    energy_meter *meter; /* or NULL */
    json_t *facts;
    json_t *earlier_power; /* the trace from before the run was resumed */
    validation_pass pass;  /* of the latest epoch that is to be shown */
    int validated;         /* the epoch whose validation is in the facts */
    double due;            /* when a refresh next costs little enough */
} run_facts;

/* A resumed run takes up its earlier facts. */
xarxa_status facts_open(run_facts *self, const run *run, energy_meter *meter);
void facts_close(run_facts *self);

/* An epoch has a new validation. It has an earlier one if it was cut short, and taken up again. */
void facts_forget_epoch(run_facts *self, int epoch);

xarxa_status facts_write(run_facts *self, const xarxa_progress *progress);

/* For an epoch's end: writes them unless that would take over 1% of the run's time. Facts that
 * cannot be written are no reason to stop training. */
void facts_refresh(run_facts *self, const xarxa_progress *progress);

/* Writes them with this thread's error message, and leaves that message as it is. */
void facts_write_failure(run_facts *self, const xarxa_progress *progress);

/* ---- sample.c ---- */

/* Has a model of text write some, with the weights that it has on the host. A failure only leaves
 * the facts without it. */
void facts_add_sample(run_facts *self);

/* ---- importance.c ---- */

/* Likewise, the importance of a table's columns, where that costs little beside the run. */
void facts_add_importance(run_facts *self);

/* ---- curves.c ---- */

/* Adds the ROC and calibration curves of a pass to its facts, if it has probabilities. */
xarxa_status facts_add_curves(json_t *facts, const validation_pass *pass, const run *run);

/* ---- forecast.c ---- */

/* Of a series: the end of its validation part, with what the pass forecast for that. */
xarxa_status facts_add_forecast(json_t *facts, const validation_pass *pass, const run *run);

/* ---- tasks.c ---- */

/* Each label's counts, if the pass has any. */
xarxa_status facts_add_labels(json_t *facts, const validation_pass *pass, const run *run);

/* Of an autoencoder: how its errors spread, the greatest, and some pictures as it gives them. */
xarxa_status facts_add_errors(json_t *facts, const validation_pass *pass, const run *run);

/* ---- masks.c ---- */

/* Of a segmentation: some pictures, with their true masks and those of the pass. */
xarxa_status facts_add_masks(json_t *facts, const validation_pass *pass, const run *run);

/* ---- validation.c ---- */

/* The thumbnail of a validation sample; null if it is no picture, or can no longer be read. */
json_t *facts_picture(const run *run, size_t row);

/* The positions with the greatest values, the greatest first. It starts zeroed. */
enum { MOST_WORST = 18 };
typedef struct {
    size_t positions[MOST_WORST + 1], count;
} worst_samples;

void worst_samples_offer(worst_samples *self, const float *values, size_t position);

/* The counts of each class or label, as a list under `key`. */
xarxa_status facts_add_counts(json_t *facts, const char *key, const xarxa_class_counts *counts,
                              size_t size);

/* Copies the validator's latest pass over `self`, which starts zeroed. */
xarxa_status validation_pass_take(validation_pass *self, const run *run);
void validation_pass_free(validation_pass *self);

/* Where a pass found the model wrong. `*facts` is the caller's to release, after a failure too. */
xarxa_status facts_validation(json_t **facts, const validation_pass *pass, const run *run);

#endif
