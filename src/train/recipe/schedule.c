/* The learning rate of each step, and the checks on the options that shape it. */
#include "train/recipe/recipe.h"

#include <math.h>

xarxa_status schedule_check(const recipe *self)
{
    const xarxa_train_options *options = &self->options;
    if (options->final_learning_rate > 0 && !schedule_has_final_rate(self->schedule))
        return FAIL(XARXA_ERROR_USAGE,
                    "the %s schedule has no `final_learning_rate`; leave it out, or give "
                    "`schedule=cosine` or linear",
                    options->schedule);
    return options->steps > 0 ? schedule_check_length(self, options->steps) : XARXA_OK;
}

xarxa_status schedule_check_rates(const recipe *self)
{
    const xarxa_train_options *options = &self->options;
    if (options->final_learning_rate <= options->learning_rate)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_USAGE,
                "`final_learning_rate` is %s, but the rate falls from %s; give a lower one, or a "
                "higher `learning_rate`",
                text_real(options->final_learning_rate, 6).text,
                text_real(options->learning_rate, 6).text);
}

xarxa_status schedule_check_length(const recipe *self, int64_t steps)
{
    /* A chosen one is shortened instead. */
    if (self->options.warmup <= steps || self->chosen.warmup > 0)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_USAGE,
                "`warmup` is %d steps, but the whole run has %lld; give a shorter warm-up, or more "
                "`steps` or `epochs`",
                self->options.warmup, (long long)steps);
}

static int64_t warm_up_steps(const recipe *self, int64_t steps)
{
    /* Nobody can know whether a budget of time has room for it. */
    if (self->options.warmup != 0)
        return MIN(MAX(self->options.warmup, 0), self->options.time > 0 ? steps / 2 : steps);
    return self->schedule == SCHEDULE_COSINE ? steps / 20 : 0;
}

double schedule_rate(const recipe *self, int64_t step, int64_t steps)
{
    const double rate = self->options.learning_rate, last = self->options.final_learning_rate;
    const int64_t warm_up = warm_up_steps(self, steps);
    if (step < warm_up)
        return rate * (double)(step + 1) / (double)warm_up;
    const double done = (double)(step - warm_up), length = (double)(steps - warm_up);
    switch (self->schedule) {
    case SCHEDULE_COSINE:
        return last + (rate - last) * (1 + cos(M_PI * done / length)) / 2;
    case SCHEDULE_LINEAR:
        return last + (rate - last) * (1 - done / length);
    case SCHEDULE_STEP:
        return rate * (4 * step >= 3 * steps ? 0.01 : 2 * step >= steps ? 0.1 : 1);
    case SCHEDULE_CONSTANT:
        break;
    }
    return rate;
}
