/* What a run's facts hold of its cross-validation: `fold_plan`, which is all that it takes to make
 * a fold's model again, and `folds`, the figures so far. */
#ifndef XARXA_TRAIN_FOLDS_FOLDS_H
#define XARXA_TRAIN_FOLDS_FOLDS_H

#include "train/run.h"

/* With every struct complete. Its `data` is left for the run to add. */
xarxa_status fold_plan_make(json_t **plan, const char *network, const xarxa_options *options);

/* Strings point into `plan`. What a resumed run may change stays as it is in `options`. */
xarxa_status fold_plan_read(const json_t *plan, const char **path, const char **network,
                            xarxa_options *options);

/* Adds the next fold's figures, for which there is room. */
void folds_add(xarxa_folds *self, xarxa_fold_figures figures);

xarxa_status folds_write(json_t *facts, const xarxa_folds *self);
void folds_read(xarxa_folds *self, const json_t *facts);

#endif
