/* What predictors and streams share: the values that they give, and what those mean. */
#ifndef XARXA_PREDICT_OUTPUTS_H
#define XARXA_PREDICT_OUTPUTS_H

#include "engine/engine.h"

/* Opens an engine whose plans give what the caller's options ask for. `options` gets those, with
 * `batch` settled, and `raw` also for a `layer`. */
xarxa_status engine_open_to_predict(engine *self, const xarxa_model *model,
                                    xarxa_predictor_options *options,
                                    const xarxa_predictor_options *given);

/* Turns what the loss would see of one place into probabilities, or into the targets' units less
 * `offsets`, which may be NULL. */
void outputs_interpret(const xarxa_model *model, float *values, size_t count,
                       const double *offsets);

/* The same for each pixel of `count` results in C,H,W order. */
void outputs_interpret_pixels(const xarxa_model *model, float *values, size_t count);

#endif
