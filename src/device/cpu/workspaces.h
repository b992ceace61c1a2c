/* The workspace of each thread of a team. */
#ifndef XARXA_DEVICE_CPU_WORKSPACES_H
#define XARXA_DEVICE_CPU_WORKSPACES_H

#include "device/cpu/job.h"

/* Threads of consecutive ranks that help each other first. Eight cores share a third-level cache on
 * AMD's processors, and 64 threads make as many groups as a group has threads. */
enum { TEAM_GROUP = 8 };

typedef struct {
    float *own, *shared;
    size_t own_floats, shared_floats; /* the first for each thread */
} workspaces;

/* Grows them to what a job needs. */
xarxa_status workspaces_fit(workspaces *self, int threads, const job *job);
void workspaces_free(workspaces *self);

workspace workspaces_at(const workspaces *self, int rank);

/* Fills all that the job has reserved with NaN. */
void workspaces_poison(const workspaces *self, int threads, const job *job);

#endif
