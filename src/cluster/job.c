/* Starts and ends a job, so that an error is printed once and leaves no rank waiting. */
#include "cluster/job.h"

#include "base/system.h"
#include "cluster/cluster.h"

struct cluster_job {
    cluster cluster;
    float *statuses; /* each rank's exit status, in the end */
};

xarxa_status cluster_job_join(cluster_job **self)
{
    TRY(ALLOCATE(*self, 1));
    TRY(cluster_open(&(*self)->cluster));
    return ALLOCATE((*self)->statuses, (size_t)(*self)->cluster.ranks);
}

int cluster_job_rank(const cluster_job *self)
{
    return self ? self->cluster.rank : 0;
}

/* False if this rank has failed and the others do not come. Higher ranks are more patient, so that
 * where many fail, few get to speak before the job is gone. */
static bool gather_statuses(cluster_job *self, int exit_status)
{
    const cluster *cluster = &self->cluster;
    const double deadline = system_seconds() + 2 + 0.1 * MIN(cluster->rank, 20);
    if (!self->statuses || cluster->mpi->is_abandoned())
        return false;
    self->statuses[cluster->rank] = (float)exit_status;
    mpi_request request;
    if (cluster->mpi->sum(cluster->link, &request, self->statuses, self->statuses, cluster->ranks,
                          PAYLOAD_FP32) != 0)
        return false;
    for (bool done = false; cluster->mpi->test(&request, &done) == 0; system_sleep(2e-4))
        if (done || (exit_status != 0 && system_seconds() > deadline))
            return done;
    return false;
}

static int end_together(cluster_job *self, int exit_status, void (*print_error)(void))
{
    const cluster *cluster = &self->cluster;
    if (!gather_statuses(self, exit_status)) {
        if (!cluster->mpi->is_abandoned())
            cluster_abandon(cluster);
        if (exit_status != 0)
            print_error();
        system_sleep(0.2); /* some launchers drop what they have not yet passed on */
        cluster->mpi->abort(MAX(exit_status, 1));
        return MAX(exit_status, 1);
    }
    int first = cluster->ranks;
    for (int rank = cluster->ranks - 1; rank >= 0; rank--) {
        first = self->statuses[rank] != 0 ? rank : first;
        exit_status = MAX(exit_status, (int)self->statuses[rank]);
    }
    if (cluster->rank == first && first > 0)
        cluster_sign_error(cluster);
    if (cluster->rank == first)
        print_error();
    return exit_status;
}

int cluster_job_end(cluster_job *self, int exit_status, void (*print_error)(void))
{
    if (self && self->cluster.ranks > 1)
        exit_status = end_together(self, exit_status, print_error);
    else if (exit_status != 0)
        print_error();
    if (self) {
        cluster_close(&self->cluster);
        free(self->statuses);
    }
    free(self);
    return exit_status;
}
