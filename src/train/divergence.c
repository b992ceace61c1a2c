/* Notices that a run has gone wrong, keeps what it has spoiled out of the model, and says why: the
 * training has diverged, or a tensor is beyond fp16's range. */
#include "train/run.h"

#include "base/file.h"
#include "engine/range.h"

#include <math.h>

static xarxa_status offer_checkpoint(const run *self)
{
    if (self->folder.path && file_exists(self->folder.files[RUN_CHECKPOINT]))
        error_append(". The last good checkpoint is kept, in %s", self->folder.path);
    return XARXA_ERROR_DIVERGED;
}

static short_text lower_rate(const run *self)
{
    return text_real(self->recipe.options.learning_rate / 10, 3);
}

static xarxa_status diverged(const run *self, const char *what)
{
    error_set("%s became NaN or infinite in epoch %d; try a lower rate, such as "
              "`learning_rate=%s`, or `clip=1`",
              what, self->state.epoch + 1, lower_rate(self).text);
    return offer_checkpoint(self);
}

/* Completes a message on fp16's range. Training that diverges leaves it too. */
static xarxa_status overflowed(const run *self)
{
    error_prefix("epoch %d", self->state.epoch + 1);
    error_append("; if the loss was rising, try `learning_rate=%s`", lower_rate(self).text);
    return offer_checkpoint(self);
}

static xarxa_status find_overflow_in_validation(run *self)
{
    feed *feed = &self->validator.feed;
    TRY(range_check_trained_weights(feed->engine));
    if (feed->first_bad_loss == 0)
        return XARXA_OK;
    const step_state step = {.position = (uint32_t)(feed->first_bad_loss - 1)};
    const xarxa_status found = feed_find_overflow(feed, PLAN_EVALUATE, 1, &step);
    if (found != XARXA_OK)
        error_prefix("in validation");
    return found;
}

xarxa_status run_diverged(run *self, const char *what)
{
    if (!trainer_scales_loss(&self->trainer))
        return diverged(self, what);
    const xarxa_status found = cluster_agree(&self->cluster, find_overflow_in_validation(self));
    if (found == XARXA_OK)
        return diverged(self, what);
    return found == XARXA_ERROR_INPUT ? overflowed(self) : found;
}

/* Weights that have not moved cannot better their validation loss, so patience runs out too. */
static bool ends_untrained(const run *self)
{
    const run_state *state = &self->state;
    const xarxa_train_options *options = &self->recipe.options;
    if (state->loss_scale.skipped < state->step || !run_epoch_is_over(self))
        return false;
    return state->epoch + 1 == options->epochs || run_steps_left(self) <= 0 ||
           (options->patience > 0 && state->epoch >= options->patience);
}

xarxa_status run_check_steps(run *self, size_t checked)
{
    const run_state *state = &self->state;
    TRY(loss_scale_read(&self->trainer, &self->state.loss_scale));
    const bool collapsed = state->loss_scale.scale == 0;
    if (isfinite(state->loss_sum) && !collapsed && !ends_untrained(self))
        return XARXA_OK;
    const span recent = {checked, (size_t)state->position - checked};
    const xarxa_status found = loss_scale_explain(&self->trainer, state->loss_sum, recent);
    if (found != XARXA_OK && found != XARXA_ERROR_INPUT)
        return found;
    if (found == XARXA_OK && !trainer_scales_loss(&self->trainer))
        return diverged(self, "the loss");
    if (found == XARXA_OK)
        error_set("%s beyond fp16's range; use `precision=bf16`, or normalise the data",
                  isfinite(state->loss_sum) ? "the gradient goes" : "the loss has met a value");
    if (isfinite(state->loss_sum))
        error_prefix(collapsed ? "the loss scale has collapsed" : "every step was skipped");
    return overflowed(self);
}

xarxa_status run_fetch_weights(run *self)
{
    bool finite;
    TRY(trainer_fetch_weights(&self->trainer, self->fetched, &finite));
    if (!finite)
        return diverged(self, "the weights");
    if (range_check_weights(&self->trainer.engine, self->fetched) != XARXA_OK)
        return overflowed(self);
    float *previous = self->model->values;
    self->model->values = self->fetched;
    self->fetched = previous;
    self->model->steps = self->earlier_steps + self->state.step;
    return XARXA_OK;
}
