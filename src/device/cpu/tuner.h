/* How many threads a short step runs on: all that it has work for, a half, a quarter... or one.
 *
 * No model can tell. It turns on how far apart the cores' caches are, and on whether other programs
 * hold the cores, in which case every step waits a whole time slice for some thread. So now and
 * then another width is tried, and the faster is kept. The parts are the same on any width, and so
 * is every bit of the result. */
#ifndef XARXA_DEVICE_CPU_TUNER_H
#define XARXA_DEVICE_CPU_TUNER_H

#include <stdbool.h>

enum { TUNER_MOST_WIDTHS = 11 }; /* from 1,024 threads to one */

typedef struct {
    int threads;
    double step_seconds; /* the latest estimate; 0 before the first */
    double next_trial;
} tuner_width;

typedef struct {
    tuner_width widths[TUNER_MOST_WIDTHS]; /* from the widest down */
    int count;
    int chosen, running; /* they differ during a trial */
    int runs;            /* since the last estimate; -1 while the caches adjust to a change */
    double seconds;
} tuner;

/* It starts on the widest, and never goes below `narrowest`. */
tuner tuner_create(int widest, double narrowest);

static inline int tuner_threads(const tuner *self)
{
    return self->widths[self->running].threads;
}

/* Counts a run that began and ended at these times, and may change tuner_threads(). */
void tuner_record(tuner *self, double start, double end);

#endif
