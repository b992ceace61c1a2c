/* The scratch memory of a team, which only grows. */
#include "device/cpu/workspaces.h"

#include "base/system.h"

#include <string.h>

/* Where a thread's own workspace starts. Blocks are whole pages, so that one core's prefetcher
 * stays out of the next one's. Each group starts on a huge page, and allocation leaves those
 * untouched, so the system puts them in the memory that is nearest to the group. */
static size_t own_start(size_t own_floats, int rank)
{
    const size_t block = ROUND_UP(own_floats, 1024), huge_page = HUGE_PAGE / sizeof(float);
    const size_t of_group = ROUND_UP(block * TEAM_GROUP, huge_page);
    return size_add(size_multiply(of_group, (size_t)(rank / TEAM_GROUP)),
                    size_multiply(block, (size_t)(rank % TEAM_GROUP)));
}

static xarxa_status replace(float **memory, size_t floats)
{
    float *larger;
    TRY(ALLOCATE_ALIGNED(larger, floats));
    free(*memory);
    *memory = larger;
    return XARXA_OK;
}

xarxa_status workspaces_fit(workspaces *self, int threads, const job *job)
{
    if (!self->own || job->own_floats > self->own_floats) {
        TRY(replace(&self->own, own_start(job->own_floats, threads)));
        self->own_floats = job->own_floats;
    }
    if (!self->shared || job->shared_floats > self->shared_floats) {
        TRY(replace(&self->shared, job->shared_floats));
        self->shared_floats = job->shared_floats;
    }
    return XARXA_OK;
}

void workspaces_free(workspaces *self)
{
    free(self->own);
    free(self->shared);
}

workspace workspaces_at(const workspaces *self, int rank)
{
    return (workspace){self->own + own_start(self->own_floats, rank), self->shared};
}

void workspaces_poison(const workspaces *self, int threads, const job *job)
{
    memset(self->shared, 0xFF, job->shared_floats * sizeof(float));
    for (int rank = 0; rank < threads; rank++)
        memset(workspaces_at(self, rank).own, 0xFF, job->own_floats * sizeof(float));
}
