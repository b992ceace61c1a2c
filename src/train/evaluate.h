/* Measures a model on a part of the data: for `eval`, and after each epoch. */
#ifndef XARXA_TRAIN_EVALUATE_H
#define XARXA_TRAIN_EVALUATE_H

#include "cluster/sum.h"
#include "engine/feed.h"

/* It starts zeroed, and is closed whether or not opening it worked. */
typedef struct {
    feed feed;
    size_t batch;
    float *outputs;               /* of a batch */
    int32_t *choices;             /* in their place, where the device scores each step */
    struct target_errors *errors; /* for each target */
    xarxa_evaluation result;

    /* For each sample of the part: its loss, and `kept` values, which are its predicted class or
     * its first predicted targets, as those are stored. Where each step has a result, those are of
     * the step in `shown`: a mistake if there is any, or -1 if none counts. All lie in the
     * allocation of `losses`, which has `values` floats. */
    float *losses, *predictions, *shown;
    size_t kept, values;

    /* The outputs of `ranked` samples lie there too: see ranking.h. `ranks` is set before opening.
     */
    enum { RANK_NONE, RANK_SOME, RANK_ALL } ranks;
    size_t ranked;
    float *scores;
} evaluator;

/* `batch` is one that is known to fit; a larger is used where samples are small. */
xarxa_status evaluator_open(evaluator *self, engine *engine, const data_part *part, size_t batch);
void evaluator_close(evaluator *self);

/* Fills `result`, from the weights that the engine has now. Ranks take a share each, and all
 * get the whole result, but for `r2`, which is that of their own share. */
xarxa_status evaluator_run(evaluator *self, cluster *cluster);

#endif
