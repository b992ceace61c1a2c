/* A caller's batch, for training a step at a time. */
#ifndef XARXA_TRAIN_STEPWISE_BATCH_H
#define XARXA_TRAIN_STEPWISE_BATCH_H

#include "model/model.h"

/* Sees the arrays as samples, which borrow them. There may be up to `capacity`. */
xarxa_status batch_view(sample_set *view, const xarxa_arrays *given, size_t capacity,
                        bool reconstructs);

/* Checks those, and copies them to the start of `own`, which has the shape of the model's input. */
xarxa_status batch_take(sample_set *own, const sample_set *view, const xarxa_model *model,
                        loss_kind loss);

/* ---- gather.c ---- */

/* Copies `count` samples of the part, from `first` on. Free the batch after a failure too. */
xarxa_status batch_gather(xarxa_arrays *batch, const xarxa_model *model, const data_part *part,
                          size_t first, size_t count);
void batch_free(xarxa_arrays *batch);

#endif
