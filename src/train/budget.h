/* A budget of time. Whenever the ranks meet, the run's total of steps is fitted anew to the seconds
 * that are left, by the first rank's clock. The schedule then follows that total. */
#ifndef XARXA_TRAIN_BUDGET_H
#define XARXA_TRAIN_BUDGET_H

#include "train/run.h"

/* Where the run stood when this process took it up. */
typedef struct {
    double began; /* by this rank's clock */
    double spent;
    int64_t step;
} time_budget;

time_budget budget_start(const run *run);

/* `seconds` have passed since the start, and all ranks are given the same. */
void budget_fit(const time_budget *self, run *run, double seconds);

/* The most seconds until that is due again; infinite without a budget. */
double budget_interval(const time_budget *self, const run *run);

/* The most steps that ranks may take without a barrier. */
int64_t budget_round(const time_budget *self, const run *run);

/* Checks the state from a checkpoint, and fits it to a budget that was `earlier` seconds, or 0. */
xarxa_status budget_resume(run *run, double earlier);

#endif
