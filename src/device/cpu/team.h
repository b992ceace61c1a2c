/* Runs jobs on a team of OpenMP threads. */
#ifndef XARXA_DEVICE_CPU_TEAM_H
#define XARXA_DEVICE_CPU_TEAM_H

#include "device/cpu/workspaces.h"

/* A phase of a job. It has at least a part for each of its threads. */
typedef struct {
    const job *job;
    phase phase;
} stage;

typedef struct {
    int size;
    workspaces workspaces;
    struct team_progress *progress;
    uint64_t stages_run;
} team;

/* The threads to use unless told otherwise. */
int team_default_size(void);

/* More threads than CPUs would only take turns, so work that is cut for `threads` is run by no
 * more than there are. Results stay those of `threads`. */
int team_size_for(int threads);

xarxa_status team_create(team *self, int size);
void team_free(team *self);

/* The most threads of the team that any of these stages has work for. */
int team_width(const team *self, const stage *stages, size_t count);

/* Runs the stages in order on at most `width` threads, with denormals flushed to zero. */
void team_run(team *self, const stage *stages, size_t count, int width);

#endif
