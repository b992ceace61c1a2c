/* What the library's own tools need of a predictor, beyond xarxa.h. */
#ifndef XARXA_PREDICT_PREDICTOR_H
#define XARXA_PREDICT_PREDICTOR_H

#include "base/shape.h"
#include "measure/profile.h"
#include "xarxa.h"

bool predictor_is_raw(const xarxa_predictor *predictor);
size_t predictor_batch(const xarxa_predictor *predictor);

/* Runs at most a batch of the network's size, and leaves its values as the loss would see them. */
xarxa_status predictor_run_pictures(xarxa_predictor *predictor, float *outputs,
                                    const void *pictures, element_type type, bool planar,
                                    size_t count);

/* From now on each op is timed into `profile`, which stays the caller's. */
void predictor_set_profile(xarxa_predictor *predictor, profile *profile);

const xarxa_model *predictor_model(const xarxa_predictor *predictor);

/* Predicts for one sample of bytes, whose channels are last unless the model's input is flat. */
xarxa_status predictor_run_bytes(xarxa_predictor *predictor, float *outputs, const uint8_t *sample);

#endif
