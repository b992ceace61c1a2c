/* How long a run is: so many epochs; or so many steps, given or fitted to a budget of time, which
 * may cut the last epoch short.
 *
 * A cut epoch is finished like any other. The state remembers where it was cut, so that a run which
 * is given a greater total takes it up again, and leaves out no sample. */
#include "train/run.h"

#include <limits.h>

run_place run_reached(const run *self)
{
    const run_state *state = &self->state;
    return state->cut.position > 0 ? (run_place){state->epoch - 1, state->cut.position}
                                   : (run_place){state->epoch, state->position};
}

static int64_t most_steps(const run *self)
{
    const xarxa_train_options *options = &self->recipe.options;
    return options->epochs > 0  ? options->epochs * trainer_steps_per_epoch(&self->trainer)
           : options->steps > 0 ? options->steps
                                : INT_MAX;
}

bool run_is_short_of_time(const run *self)
{
    const int64_t fitted = self->state.fitted_steps;
    return self->recipe.options.time > 0 && fitted > 0 && fitted < most_steps(self);
}

int64_t run_total_steps(const run *self)
{
    return run_is_short_of_time(self) ? self->state.fitted_steps : most_steps(self);
}

bool run_goes_by_epochs(const run *self)
{
    return self->recipe.options.epochs > 0 && !run_is_short_of_time(self);
}

int64_t run_steps_left(const run *self)
{
    return run_goes_by_epochs(self) ? INT64_MAX : run_total_steps(self) - self->state.step;
}

bool run_epoch_is_over(const run *self)
{
    return (size_t)self->state.position == run_samples(self) || run_steps_left(self) <= 0;
}

double run_mean_loss(const run *self)
{
    const double divisor = feed_loss_divisor(&self->trainer.feed, 0, (size_t)self->state.position);
    return divisor > 0 ? self->state.loss_sum / divisor : NAN;
}

void run_close_epoch(run *self)
{
    run_state *state = &self->state;
    if ((size_t)state->position < run_samples(self))
        state->cut = (epoch_cut){state->position, state->loss_sum};
    state->train_loss = run_mean_loss(self);
    state->epoch++;
    state->position = 0;
    state->loss_sum = 0;
}

void run_reopen_epoch(run *self)
{
    run_state *state = &self->state;
    if (state->cut.position == 0)
        return;
    state->epoch--;
    state->position = state->cut.position;
    state->loss_sum = state->cut.loss_sum;
    state->cut = (epoch_cut){0};
}

/* From the steps that are left, since ranks that average their weights may have been more or fewer
 * before a resume. */
void run_describe_length(const run *self, xarxa_progress *progress)
{
    const trainer *trainer = &self->trainer;
    const int64_t samples = (int64_t)run_samples(self);
    progress->step = self->state.step;
    progress->steps = run_total_steps(self);
    progress->epochs = self->recipe.options.epochs;
    progress->last_samples = (size_t)samples;
    if (run_goes_by_epochs(self))
        return;
    const run_place reached = run_reached(self);
    const int64_t stride = (int64_t)trainer_samples_per_step(trainer);
    const int64_t per_epoch = trainer_steps_per_epoch(trainer);
    const int64_t done = MIN(DIVIDE_UP(reached.position, stride), per_epoch);
    const int64_t steps = done + run_steps_left(self); /* from this epoch's start */
    progress->epochs = (int)MIN(reached.epoch + DIVIDE_UP(steps, per_epoch), INT_MAX);
    if (steps % per_epoch > 0)
        progress->last_samples = (size_t)MIN(steps % per_epoch * stride, samples);
}
