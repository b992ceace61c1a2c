/* What the library's own tools need of streams and generators, beyond xarxa.h. */
#ifndef XARXA_PREDICT_GENERATOR_H
#define XARXA_PREDICT_GENERATOR_H

#include "xarxa.h"

/* As the public calls, but they leave the notes of the call that is under way. */
xarxa_status stream_create(xarxa_stream **stream, const xarxa_model *model,
                           const xarxa_predictor_options *options);
xarxa_status generator_create(xarxa_generator **generator, const xarxa_model *model,
                              const xarxa_generator_options *options);

/* Those that the latest character was drawn from, one for each of the model's outputs. */
const float *generator_logits(const xarxa_generator *generator);

#endif
