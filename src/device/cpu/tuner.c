/* Compares the chosen width with each of the others in turn, at a cost of about one percent. */
#include "device/cpu/tuner.h"

#include "base/memory.h"

static const double window_seconds = 0.001, shortest_wait = 0.05, longest_wait = 2;

tuner tuner_create(int widest, double narrowest)
{
    tuner self = {.widths = {{.threads = widest}}, .count = 1, .runs = -1};
    for (int threads = widest / 2; threads >= MAX(narrowest, 1) && self.count < TUNER_MOST_WIDTHS;
         threads /= 2)
        self.widths[self.count++].threads = threads;
    return self;
}

static void change(tuner *self, int index)
{
    self->running = index;
    self->runs = -1;
}

/* The more widths there are to try, the longer each waits for its turn. */
static void postpone(const tuner *self, tuner_width *width, double now, double lost)
{
    width->next_trial = now + MIN(MAX(100 * lost, shortest_wait), longest_wait) * (self->count - 1);
}

static void end_trial(tuner *self, double now, double lost)
{
    postpone(self, &self->widths[lost > 0 ? self->running : self->chosen], now, lost);
    if (lost > 0) {
        change(self, self->chosen);
        return;
    }
    self->chosen = self->running;
    if (self->chosen + 1 < self->count && self->widths[self->chosen + 1].step_seconds == 0)
        self->widths[self->chosen + 1].next_trial = now;
}

static void consider_trial(tuner *self, double now)
{
    const double own = self->widths[self->chosen].step_seconds;
    for (int i = 0; i < self->count; i++) {
        const tuner_width *other = &self->widths[i];
        const bool looks_better = other->step_seconds > 0 && own > 2 * other->step_seconds;
        if (i != self->chosen && (now >= other->next_trial || looks_better)) {
            change(self, i);
            return;
        }
    }
}

void tuner_record(tuner *self, double start, double end)
{
    if (self->runs++ < 0)
        return;
    self->seconds += end - start;
    if (self->runs < 2 || self->seconds < window_seconds)
        return;
    const double latest = self->seconds / self->runs;
    const double lost = self->seconds - self->widths[self->chosen].step_seconds * self->runs;
    double *estimate = &self->widths[self->running].step_seconds;
    self->runs = 0;
    self->seconds = 0;

    if (self->running != self->chosen) {
        *estimate = latest;
        end_trial(self, end, lost);
    } else if (*estimate == 0) {
        *estimate = latest;
        /* A whole fit may be over within the wait, so the team narrows at once while that pays. */
        for (int i = 1; i < self->count; i++)
            self->widths[i].next_trial = end + shortest_wait * (i - 1);
    } else {
        /* One interruption should not undo a choice, so the estimate moves slowly. */
        *estimate += (latest - *estimate) / 16;
        consider_trial(self, end);
    }
}
