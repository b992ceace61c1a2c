/* Joining the other ranks, and the small exchanges that wait for their result. */
#include "cluster/cluster.h"

#include "base/message.h"

#include <sched.h>

/* MPI counts in ints. */
enum { LONGEST_MESSAGE = 1 << 30 };

/* After a wait this long, about 0.1 ms, the CPU is offered to whatever else wants it. */
enum { EAGER_POLLS = 1000 };

xarxa_status cluster_check(const cluster *self, int code)
{
    if (code == 0)
        return XARXA_OK;
    char reason[512];
    self->mpi->explain(code, reason, sizeof reason);
    return FAIL(XARXA_ERROR_DEVICE, "MPI failed: %s", reason);
}

xarxa_status cluster_open(cluster *self)
{
    *self = (cluster){.ranks = 1, .host_ranks = 1};
    const int launched = cluster_launched_ranks();
    if (launched == 1)
        return XARXA_OK;
    TRY(mpi_plugin_load(&self->mpi));
    mpi_place place;
    TRY(cluster_check(self, self->mpi->open(&self->link, &place)));
    if (place.ranks == 1 && launched > 1)
        return FAIL(XARXA_ERROR_DEVICE,
                    "the launcher started %d ranks, but MPI sees only one; use the mpirun of the "
                    "MPI that xarxa was built with, or srun with SLURM_MPI_TYPE=pmix",
                    launched);
    /* Our other threads never call MPI, which the common ones bear; so the run goes on. */
    if (!place.allows_threads)
        call_note(WARNING "MPI has granted only MPI_THREAD_SINGLE, and may fail beside the threads "
                          "that train; start it with MPI_THREAD_FUNNELED or more\n");
    self->rank = place.rank;
    self->ranks = place.ranks;
    self->host_rank = place.host_rank;
    self->host_ranks = place.host_ranks;
    return cluster_divide_cpus(self);
}

void cluster_close(cluster *self)
{
    if (self->link)
        self->mpi->close(self->link);
    *self = (cluster){0};
}

void cluster_abandon(const cluster *self)
{
    if (self->ranks <= 1)
        return;
    cluster_sign_error(self);
    self->mpi->abandon();
}

xarxa_status cluster_wait(const cluster *self, mpi_request *request)
{
    for (size_t polls = 0;; polls++) {
        bool done;
        TRY(cluster_check(self, self->mpi->test(request, &done)));
        if (done)
            return XARXA_OK;
        if (self->crowded || polls > EAGER_POLLS)
            sched_yield();
    }
}

xarxa_status cluster_allreduce(const cluster *self, double *values, size_t count)
{
    if (self->ranks == 1)
        return XARXA_OK;
    mpi_request request;
    TRY(cluster_check(
        self, self->mpi->sum(self->link, &request, values, values, (int)count, PAYLOAD_FP64)));
    return cluster_wait(self, &request);
}

xarxa_status cluster_barrier(const cluster *self)
{
    return cluster_allreduce(self, &(double){0}, 1);
}

xarxa_status cluster_broadcast(const cluster *self, void *bytes, size_t size, int root)
{
    for (size_t sent = 0; self->ranks > 1 && sent < size; sent += LONGEST_MESSAGE) {
        mpi_request request;
        const int length = (int)MIN(size - sent, LONGEST_MESSAGE);
        TRY(cluster_check(
            self, self->mpi->broadcast(self->link, &request, (char *)bytes + sent, length, root)));
        TRY(cluster_wait(self, &request));
    }
    return XARXA_OK;
}

xarxa_status cluster_share(const cluster *self, file_contents *contents)
{
    TRY(cluster_broadcast(self, &contents->size, sizeof contents->size, 0));
    const xarxa_status status =
        self->rank == 0 ? XARXA_OK : ALLOCATE(contents->bytes, contents->size + 1);
    TRY(cluster_agree(self, status));
    return cluster_broadcast(self, contents->bytes, contents->size, 0);
}
