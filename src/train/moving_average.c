/* The moving average of a run's weights. It is kept on the host, and takes in the weights every few
 * steps and at the end of each epoch: neighbouring steps hardly differ, so no step need pay for it.
 */
#include "train/run.h"

#include <math.h>

/* The weights are taken in so often within the steps that the average remembers. */
enum { TAKES = 8 };

/* A budget of time may allow so few steps that the average would never forget the first. */
static int64_t span_of(const run *self)
{
    const int64_t given = self->recipe.options.average;
    return run_is_short_of_time(self) ? MIN(given, MAX(run_total_steps(self) / 10, 1)) : given;
}

bool run_average_is_due(const run *self)
{
    const int64_t since = self->state.step - self->state.averaged_step;
    return self->average && (since >= MAX(span_of(self) / TAKES, 1) || run_epoch_is_over(self));
}

/* Each step counts e^(-age / average). The shares are of the steps so far, so that the first
 * weights, which are noise, have none. */
xarxa_status run_update_average(run *self)
{
    run_state *state = &self->state;
    const double memory = (double)span_of(self);
    const float share = (float)(expm1((double)(state->averaged_step - state->step) / memory) /
                                expm1((double)-state->step / memory));
    TRY(run_fetch_weights(self));
    float *restrict average = self->average;
    const float *restrict weights = self->model->values;
    for (size_t i = 0, count = self->model->network->total_size; i < count; i++)
        average[i] += share * (weights[i] - average[i]);
    state->averaged_step = state->step;
    return XARXA_OK;
}

xarxa_status run_use_average(run *self, bool uses)
{
    if (!self->average)
        return XARXA_OK;
    engine *engine = &self->trainer.engine;
    TRY(engine_upload(engine, engine->setting.state.weights,
                      uses ? self->average : self->model->values,
                      self->model->network->total_size));
    return engine_round_weights(engine);
}
