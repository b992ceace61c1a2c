/* The inner loop: an epoch's steps, and the barriers at which losses are added up, progress is
 * shown and checkpoints are taken. */
#include "train/loop.h"

#include "base/system.h"

#include <math.h>

/* The host looks at the losses this often, which is the only time that a lone process waits for
 * its device. */
static const double report_seconds = 0.1;

static double barrier_interval(const loop *self)
{
    const double every = self->run->recipe.options.checkpoint_every;
    const double interval = every > 0 ? MIN(every, report_seconds) : report_seconds;
    return MIN(interval, budget_interval(&self->budget, self->run));
}

/* Waits for the steps so far, and brings the loss, the time and the decisions up to date. The last
 * barrier was at position `checked`. */
static xarxa_status synchronize(loop *self, size_t checked)
{
    run *run = self->run;
    run_state *state = &run->state;
    TRY(trainer_add_losses(&run->trainer, self->summed, (size_t)state->position, &self->own_loss));
    self->summed = (size_t)state->position;

    const bool at_epoch_end = run_epoch_is_over(run);
    const double every = run->recipe.options.checkpoint_every, now = system_seconds();
    const bool due = every == XARXA_EVERY_EPOCH ? at_epoch_end : now - self->saved >= every;
    const double pace = (double)self->strides / fmax(now - self->timed, 1e-6);
    enum { LOSS, STOP, SAVE, PACE, CLOCK, VOTE_COUNT };
    double votes[VOTE_COUNT] = {[LOSS] = self->own_loss,
                                [STOP] = self->asked_to_stop,
                                [SAVE] = due && run->folder.path,
                                [PACE] = run->cluster.rank == 0 ? pace : 0,
                                [CLOCK] = run->cluster.rank == 0 ? now - self->budget.began : 0};
    TRY(cluster_allreduce(&run->cluster, votes, VOTE_COUNT));
    state->loss_sum = votes[LOSS];
    self->cancelled = votes[STOP] > 0;
    self->save_is_due = votes[SAVE] > 0;
    budget_fit(&self->budget, run, votes[CLOCK]);
    self->strides_between_barriers = (int64_t)(votes[PACE] * barrier_interval(self));
    self->strides = 0;
    const bool averages = run_average_is_due(run);
    if (run_epoch_is_over(run) || self->save_is_due || self->cancelled || averages)
        TRY(trainer_settle(&run->trainer));
    xarxa_status status = run_check_steps(run, checked);
    if (status == XARXA_OK && averages)
        status = run_update_average(run);
    state->seconds += system_seconds() - self->timed;
    return status;
}

static bool barrier_is_due(const loop *self)
{
    if (run_average_is_due(self->run))
        return true;
    if (self->run->cluster.ranks > 1)
        return self->strides >= self->strides_between_barriers;
    return self->asked_to_stop || system_seconds() - self->timed >= barrier_interval(self);
}

/* The step `ahead` of where the run stands. A schedule over epochs goes by the position and not by
 * the count of steps, which changes its meaning when a run is resumed with other ranks. */
static xarxa_status take_step(loop *self, span batch, int64_t ahead, int64_t steps_per_epoch)
{
    run *run = self->run;
    const run_state *state = &run->state;
    const xarxa_train_options *options = &run->recipe.options;
    const int64_t in_epoch =
        state->position / (int64_t)trainer_samples_per_step(&run->trainer) + ahead;
    if (!run_goes_by_epochs(run))
        self->rate = schedule_rate(&run->recipe, state->step + ahead, run_total_steps(run));
    else
        self->rate = schedule_rate(
            &run->recipe, state->epoch * steps_per_epoch + MIN(in_epoch, steps_per_epoch - 1),
            options->epochs * steps_per_epoch);
    TRY(trainer_step(&run->trainer, state->epoch, batch, state->step + ahead, self->rate));
    if ((options->cancel && *options->cancel) ||
        (options->should_cancel && options->should_cancel(options->context)))
        self->asked_to_stop = true;
    return XARXA_OK;
}

static xarxa_status take_batch(loop *self, int64_t steps_per_epoch)
{
    run *run = self->run;
    const span batch =
        trainer_batch_at(&run->trainer, (size_t)run->state.position, run_samples(run));
    TRY(take_step(self, batch, 0, steps_per_epoch));
    run->state.position += (int64_t)batch.count;
    run->state.step++;
    return XARXA_OK;
}

/* A round may last an epoch, and the ranks do not talk in it: each guesses that the others have
 * done as it has. */
static void notify_within_round(const loop *self, size_t guessed_samples, double own_mean_loss)
{
    const run_state *state = &self->run->state;
    xarxa_progress progress = loop_describe(self, XARXA_EVENT_STEPS);
    progress.position += guessed_samples;
    progress.train_loss = own_mean_loss;
    progress.train_seconds += system_seconds() - self->timed;
    progress.samples_per_second =
        ((double)state->epoch * (double)progress.samples + (double)progress.position) /
        progress.train_seconds;
    loop_notify(self, progress);
}

static xarxa_status take_round(loop *self, int64_t steps_per_epoch)
{
    run *run = self->run;
    trainer *trainer = &run->trainer;
    const span round =
        trainer_round_at(trainer, (size_t)run->state.position, budget_round(&self->budget, run));
    const span own = trainer_share(trainer, round, run->cluster.rank);
    const size_t end = own.first + own.count;
    double loss = 0, shown = system_seconds();
    size_t position = own.first, summed = own.first;
    for (int64_t ahead = 0; position < end; ahead++) {
        const span batch = trainer_batch_at(trainer, position, end);
        TRY(take_step(self, batch, ahead, steps_per_epoch));
        position += batch.count;
        if (position < end && system_seconds() - shown < report_seconds)
            continue;
        TRY(trainer_add_losses(trainer, summed, position, &loss));
        summed = position;
        const size_t done = position - own.first;
        if (position < end)
            notify_within_round(self, done * round.count / own.count,
                                loss / feed_loss_divisor(&trainer->feed, own.first, position));
        shown = system_seconds();
    }
    self->own_loss += loss;
    self->summed = round.first + round.count;
    run->state.position = (int64_t)self->summed;
    run->state.step += trainer_steps_in(trainer, trainer_share(trainer, round, 0).count);
    trainer->exchange.weight = (double)own.count / (double)round.count;
    TRY(exchange_average_all(&trainer->exchange));
    return loss_scale_average(trainer, run->state.step);
}

xarxa_status loop_run_steps(loop *self)
{
    run *run = self->run;
    const xarxa_train_options *options = &run->recipe.options;
    const int64_t steps_per_epoch = trainer_steps_per_epoch(&run->trainer);

    energy_start(self->energy.meter);
    self->timed = system_seconds();
    if (!options->no_shuffle)
        TRY(feed_shuffle(&run->trainer.feed, (uint64_t)options->seed, run->state.epoch));
    for (size_t checked = (size_t)run->state.position;;) {
        TRY(run->trainer.shares_rounds ? take_round(self, steps_per_epoch)
                                       : take_batch(self, steps_per_epoch));
        self->strides++;
        if (!run_epoch_is_over(run) && !barrier_is_due(self))
            continue;
        TRY(synchronize(self, checked));
        checked = (size_t)run->state.position;
        if (run_epoch_is_over(run) || self->cancelled)
            return run_energy_pause(&self->energy, false, &run->state.joules);
        /* An average brings more barriers than anyone wants to hear of. */
        if (!run->average || system_seconds() - self->notified >= report_seconds) {
            self->notified = system_seconds();
            loop_notify(self, loop_describe(self, XARXA_EVENT_STEPS));
        }
        if (self->save_is_due) {
            TRY(loop_save(self));
            energy_start(self->energy.meter);
        }
        self->timed = system_seconds();
    }
}
