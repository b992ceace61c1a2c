/* fp16 ends at 65,504. These name the tensor that does not fit, so that no run ends in a bare NaN.
 * In another precision they do nothing. */
#ifndef XARXA_ENGINE_RANGE_H
#define XARXA_ENGINE_RANGE_H

#include "engine/engine.h"

/* `values` is a flat array of the engine's network. */
xarxa_status range_check_weights(const engine *engine, const float *values);

/* Likewise, the weights that training has come to on the device. */
xarxa_status range_check_trained_weights(engine *engine);

/* Checks `count` samples that lie as `data` says, as they will be once normalised. */
xarxa_status range_check_inputs(const engine *engine, const plan_data *data, const void *samples,
                                size_t count);

/* The same for the first `length` steps of one sequence. */
xarxa_status range_check_steps(const engine *engine, const plan_data *data, const void *sample,
                               int length);

/* The same for one value. */
xarxa_status range_check_input(const engine *engine, size_t channel, float value);

/* The same for samples as `set` stores them, which may be as fields. */
xarxa_status range_check_stored(const engine *engine, const plan_data *data, const sample_set *set,
                                const void *samples, size_t count);

/* Runs a plan an op at a time, on the step and the samples that the device has, and fails at the
 * first that overflows. It stops before the optimiser, and exchanges nothing with other ranks. */
xarxa_status range_find_overflow(engine *engine, const plan *examined);

#endif
