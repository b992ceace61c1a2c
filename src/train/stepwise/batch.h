/* A batch of sequences for the step-at-a-time trainer. */
#ifndef XARXA_TRAIN_STEPWISE_BATCH_H
#define XARXA_TRAIN_STEPWISE_BATCH_H

#include "model/model.h"

/* Checks the caller's samples, and copies them to the start of `own`, which has the model's steps.
 * With the first that is shorter, `own` gains lengths. */
xarxa_status sequence_batch_take(sample_set *own, const sample_set *given,
                                 const xarxa_model *model);

/* ---- gather.c ---- */

/* Copies `count` samples of the part, from `first` on. The batch is to be freed after a failure
 * too.
 */
xarxa_status batch_gather(xarxa_arrays *batch, const xarxa_model *model, const data_part *part,
                          size_t first, size_t count);
void batch_free(xarxa_arrays *batch);

#endif
