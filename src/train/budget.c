/* Fits a run's total of steps to a budget of time. */
#include "train/budget.h"

#include "base/system.h"

#include <limits.h>
#include <math.h>

/* The total is fitted at least so often in a run, so that the schedule moves in small jumps. */
enum { LEAST_FITS = 50 };

time_budget budget_start(const run *run)
{
    return (time_budget){system_seconds(), run->state.spent, run->state.step};
}

static void fit_to_pace(run *run, double steps_per_second)
{
    run_state *state = &run->state;
    const double left = fmax(run->recipe.options.time - state->spent, 0);
    state->fitted_steps = state->step + (int64_t)fmin(left * steps_per_second, INT_MAX);
}

void budget_fit(const time_budget *self, run *run, double seconds)
{
    run->state.spent = self->spent + seconds;
    /* A schedule that has reached its end does not begin again. */
    if (run->recipe.options.time > 0 && run_steps_left(run) > 0)
        fit_to_pace(run, (double)(run->state.step - self->step) / fmax(seconds, 1e-6));
}

/* At first the pace is barely known, so the intervals start at one step, and double. */
double budget_interval(const time_budget *self, const run *run)
{
    const double time = run->recipe.options.time;
    return time > 0 ? fmin(time / LEAST_FITS, run->state.spent - self->spent) : HUGE_VAL;
}

int64_t budget_round(const time_budget *self, const run *run)
{
    const int64_t left = run_steps_left(run);
    if (run->recipe.options.time == 0)
        return left;
    return MIN(left, MAX(MIN(run->state.step - self->step, left / 2), 1));
}

xarxa_status budget_resume(run *run, double earlier)
{
    run_state *state = &run->state;
    const double time = run->recipe.options.time;
    if (state->spent == 0) /* release 0.1 counted only the steps */
        state->spent = state->seconds;
    if (time == 0) {
        state->fitted_steps = 0;
        return XARXA_OK;
    }
    if (!(state->spent >= 0) || state->fitted_steps < 0 || state->step < 0 ||
        state->step >= MAX_STEPS)
        return FAIL(XARXA_ERROR_INPUT, "the run's time does not agree with its recipe");
    if (time == earlier)
        return XARXA_OK;
    if (time <= state->spent)
        return FAIL(XARXA_ERROR_USAGE,
                    "`time` is the run's new total, and it has spent %s seconds; give more",
                    text_real(state->spent, 3).text);
    fit_to_pace(run, (double)state->step / fmax(state->spent, 1e-6));
    state->fitted_steps = MAX(state->fitted_steps, state->step + 1);
    return XARXA_OK;
}
