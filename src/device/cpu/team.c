/* A whole step is one parallel region. Between its stages there is no barrier that every thread
 * must reach: a stage is over when its parts are done, whoever did them. Each thread takes its own
 * range first, so that it meets the same data every step, then what is left in its group of
 * neighbours, and then in other groups.
 *
 * Stages are numbered through the team's life, and a counter that names an earlier stage counts as
 * empty, so nothing is ever reset. Finished parts are counted in their group, and finished groups
 * in the team. Only then is the line written that threads wait on. */
#include "device/cpu/team.h"

#include "device/cpu/processor.h"

#include <omp.h>
#include <sched.h>
#include <stdatomic.h>
#include <string.h>

typedef atomic_uint_least64_t counter;

/* Processors fetch lines in pairs. */
#define APART _Alignas(2 * CACHE_LINE)

/* 1,024 threads have at most half as many parts, and 2^50 numbers are left for stages. */
enum { PARTS_A_STAGE = 1 << 14 };

typedef struct {
    struct {
        APART counter next; /* the stage times PARTS_A_STAGE, plus the parts that are taken */
    } ranges[TEAM_GROUP];
    APART counter drained; /* the last stage of which no part is left to take here */
    APART counter parts_done;
} group;

struct team_progress {
    APART counter finished; /* the last stage that is over */
    counter parts_done;     /* where one group is all: sharing the line saves 0.2 us a stage */
    APART counter groups_done;
    group groups[];
};

xarxa_status team_create(team *self, int size)
{
    *self = (team){.size = size};
    const size_t bytes =
        sizeof *self->progress + (size_t)DIVIDE_UP(self->size, TEAM_GROUP) * sizeof(group);
    self->progress = aligned_alloc(_Alignof(group), bytes);
    if (!self->progress)
        return FAIL(XARXA_ERROR_MEMORY, "out of memory: cannot allocate a team of threads");
    memset(self->progress, 0, bytes);
    return XARXA_OK;
}

void team_free(team *self)
{
    free(self->progress);
    workspaces_free(&self->workspaces);
}

static void run_part(const stage *self, int part, workspace space)
{
    const phase *phase = &self->phase;
    if (phase->parts == 1) { /* the smallest steps would feel the divisions */
        phase->run(self->job, 0, phase->items, space);
        return;
    }
    phase->run(self->job, cut_at(phase->items, 1, (size_t)phase->parts, (size_t)part),
               cut_at(phase->items, 1, (size_t)phase->parts, (size_t)part + 1), space);
}

/* One thread's view of a stage. */
typedef struct {
    struct team_progress *progress;
    const stage *stage;
    uint64_t number;
    int ranges; /* one for each thread that takes part */
    workspace space;
} worker;

static int first_part(const worker *self, int range)
{
    return self->stage->phase.parts * MIN(range, self->ranges) / self->ranges;
}

static bool has_reached(const counter *self, uint64_t number)
{
    return atomic_load_explicit(self, memory_order_acquire) >= number;
}

static void spin_for(const counter *self, uint64_t number, int most_spins)
{
    for (int spins = 0; spins < most_spins && !has_reached(self, number); spins++)
        relax();
}

/* Spins for tens of microseconds; after that, whoever is late may need this very core. */
static void wait_for(const counter *self, uint64_t number)
{
    spin_for(self, number, 2000);
    while (!has_reached(self, number))
        sched_yield();
}

/* True for whoever makes up the total, who also clears the count for the next stage. */
static bool completes(counter *self, int added, int total)
{
    if (added == total)
        return true;
    if ((int)atomic_fetch_add_explicit(self, (uint64_t)added, memory_order_acq_rel) < total - added)
        return false;
    atomic_store_explicit(self, 0, memory_order_relaxed);
    return true;
}

static bool completes_stage(const worker *self, int index, int parts)
{
    struct team_progress *progress = self->progress;
    const int all =
        first_part(self, (index + 1) * TEAM_GROUP) - first_part(self, index * TEAM_GROUP);
    if (self->ranges <= TEAM_GROUP)
        return completes(&progress->parts_done, parts, all);
    return completes(&progress->groups[index].parts_done, parts, all) &&
           completes(&progress->groups_done, 1, DIVIDE_UP(self->ranges, TEAM_GROUP));
}

/* Runs what is left of a range. A thread that comes late finds a later stage's number, and leaves.
 */
static void take_range(const worker *self, int range)
{
    counter *next = &self->progress->groups[range / TEAM_GROUP].ranges[range % TEAM_GROUP].next;
    const int first = first_part(self, range);
    const uint64_t start = self->number * PARTS_A_STAGE;
    const uint64_t end = start + (uint64_t)(first_part(self, range + 1) - first);
    uint_least64_t seen = atomic_load_explicit(next, memory_order_relaxed);
    int done = 0;
    while (seen < end) {
        const uint64_t taken = MAX(seen, start);
        if (atomic_compare_exchange_weak_explicit(next, &seen, taken + 1, memory_order_relaxed,
                                                  memory_order_relaxed)) {
            run_part(self->stage, first + (int)(taken - start), self->space);
            done++;
            seen = taken + 1;
        }
    }
    if (done > 0 && completes_stage(self, range / TEAM_GROUP, done))
        atomic_store_explicit(&self->progress->finished, self->number, memory_order_release);
}

/* An exclusive or with 1, 2, 3... visits the nearest first, and sends no two thieves the same way.
 */
static void help_group(const worker *self, int index, int rank)
{
    counter *drained = &self->progress->groups[index].drained;
    if (has_reached(drained, self->number))
        return;
    for (int distance = 0; distance < TEAM_GROUP; distance++) {
        const int range = index * TEAM_GROUP + ((rank % TEAM_GROUP) ^ distance);
        if (range < self->ranges && range != rank)
            take_range(self, range);
    }
    atomic_store_explicit(drained, self->number, memory_order_relaxed);
}

static void take_parts(const worker *self, int rank)
{
    take_range(self, rank);
    /* With a part each, only a thread that is absent leaves any. A few microseconds of patience
     * keep every counter of a short stage in its owner's cache. */
    if (self->stage->phase.parts == self->ranges)
        spin_for(&self->progress->finished, self->number, 128);
    int groups_left = DIVIDE_UP(self->ranges, TEAM_GROUP);
    for (int distance = 0; groups_left > 0 && !has_reached(&self->progress->finished, self->number);
         distance++) {
        const int index = (rank / TEAM_GROUP) ^ distance;
        if (index * TEAM_GROUP < self->ranges) {
            help_group(self, index, rank);
            groups_left--;
        }
    }
}

static void work(const team *self, const stage *stages, size_t count, int rank, int width)
{
    worker current = {.progress = self->progress,
                      .number = self->stages_run,
                      .space = workspaces_at(&self->workspaces, rank)};
    const uint64_t mode = swap_float_mode(0, true);
    for (current.stage = stages; current.stage < stages + count; current.stage++) {
        current.number++;
        current.ranges = MIN(current.stage->phase.threads, width);
        if (rank >= current.ranges)
            continue;
        wait_for(&self->progress->finished, current.number - 1);
        take_parts(&current, rank);
    }
    swap_float_mode(mode, false);
}

static void work_alone(const team *self, const stage *stages, size_t count)
{
    const uint64_t mode = swap_float_mode(0, true);
    for (const stage *each = stages; each < stages + count; each++)
        for (int part = 0; part < each->phase.parts; part++)
            run_part(each, part, (workspace){self->workspaces.own, self->workspaces.shared});
    swap_float_mode(mode, false);
}

int team_width(const team *self, const stage *stages, size_t count)
{
    int widest = 1;
    for (size_t i = 0; i < count; i++)
        widest = MAX(widest, stages[i].phase.threads);
    return MIN(widest, self->size);
}

void team_run(team *self, const stage *stages, size_t count, int width)
{
    if (width == 1) {
        work_alone(self, stages, count);
        return;
    }
    /* Always the whole team: OpenMP would end and restart threads whenever the number changed. */
#pragma omp parallel num_threads(self->size)
    work(self, stages, count, omp_get_thread_num(), MIN(width, omp_get_num_threads()));
    self->stages_run += count;
}
