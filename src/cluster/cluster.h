/* A cluster: the ranks that a launcher has started, as one of them sees it.
 *
 * Unless it says otherwise, a function here is collective: every rank calls it, in the same order.
 * A lone process is a cluster of one, in which each is trivial and MPI is never loaded. */
#ifndef XARXA_CLUSTER_CLUSTER_H
#define XARXA_CLUSTER_CLUSTER_H

#include "base/file.h"
#include "base/json.h"
#include "cluster/plugin.h"
#include "device/device.h"

/* It starts zeroed, and is closed whether or not opening it worked. */
typedef struct {
    int rank, ranks;
    int host_rank, host_ranks;
    int cpus;     /* this rank's part of its host's */
    bool crowded; /* the host has more ranks than CPUs, so waiting must not spin */
    const mpi_plugin *mpi;
    mpi_link *link;
    unsigned sums; /* started so far, to tell their messages apart */
} cluster;

/* Joins the other ranks, if a launcher's variables show any and XARXA_MPI is not "off". */
xarxa_status cluster_open(cluster *self);
void cluster_close(cluster *self);

/* Not collective. To be called after an error that the other ranks know nothing of: puts this
 * rank's name before the message, and has the launcher end the job when this process exits. */
void cluster_abandon(const cluster *self);

/* Not collective. Makes a status of a plugin function's result. */
xarxa_status cluster_check(const cluster *self, int code);

/* Not collective. Waits for a transfer. */
xarxa_status cluster_wait(const cluster *self, mpi_request *request);

/* Sums a few numbers over the ranks, in place. */
xarxa_status cluster_allreduce(const cluster *self, double *values, size_t count);

/* Returns once every rank has called it. */
xarxa_status cluster_barrier(const cluster *self);

xarxa_status cluster_broadcast(const cluster *self, void *bytes, size_t size, int root);

/* Gives every rank a copy of rank 0's contents. */
xarxa_status cluster_share(const cluster *self, file_contents *contents);

/* ---- agree.c ---- */

/* Gives every rank the status and the message of the first that has failed, if any has. */
xarxa_status cluster_agree(const cluster *self, xarxa_status status);

/* Takes over `facts`, an object whose keys can follow "the ranks disagree on". Every rank fails if
 * any has other values than rank 0. */
xarxa_status cluster_compare(const cluster *self, json_t *facts);

/* Not collective. Puts this rank's number and host before the error message. */
void cluster_sign_error(const cluster *self);

/* ---- place.c ---- */

/* The ranks that the launcher's variables speak of: 1 without one, 0 for an unknown number. */
int cluster_launched_ranks(void);

/* Sets `cpus` and `crowded`. */
xarxa_status cluster_divide_cpus(cluster *self);

/* Not collective. Gives `options` this rank's threads and GPU, where they name none. The device's
 * name may then point into `name`. */
void cluster_place(const cluster *self, xarxa_device_options *options, short_text *name);

/* ---- Shares ---- */

typedef struct {
    size_t first, count;
} span;

/* The part of `whole` that falls to `rank`. Parts are in the order of the ranks, and the first are
 * longer by one if need be. Ranks go without rather than get fewer than `least`. */
static inline span span_share(span whole, int rank, int ranks, size_t least)
{
    const size_t takers = MAX(MIN((size_t)ranks, whole.count / least), 1), index = (size_t)rank;
    const size_t each = whole.count / takers, extra = whole.count % takers;
    if (index >= takers)
        return (span){whole.first, 0};
    return (span){whole.first + index * each + MIN(index, extra), each + (index < extra)};
}

#endif
