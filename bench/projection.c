/* Linked into a copy of the command in the place of team_run(), for projection.py. It runs the
 * parts of a step one after another on this thread and times each. After XARXA_RUNS steps it prints
 * the least time of every part as JSON, and ends the process. */
#include "base/json.h"
#include "base/system.h"
#include "device/cpu/team.h"

#include <math.h>

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names */
void __wrap_team_run(team *self, const stage *stages, size_t count, int width);
void __real_team_run(team *self, const stage *stages, size_t count, int width);
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* The step that is being timed. */
static struct {
    const stage *stages;
    long runs;
    double *part_seconds, *next_part;
    double host_seconds, last_end; /* the least time between two steps */
    phase_function *timed;
} step;

static void require(bool condition)
{
    if (!condition) {
        fputs("out of memory\n", stderr);
        _Exit(EXIT_FAILURE);
    }
}

static void begin(const stage *stages, size_t count)
{
    size_t parts = 0;
    for (size_t i = 0; i < count; i++)
        parts += (size_t)stages[i].phase.parts;
    free(step.part_seconds);
    require(ALLOCATE(step.part_seconds, parts) == XARXA_OK);
    for (size_t i = 0; i < parts; i++)
        step.part_seconds[i] = INFINITY;
    step.stages = stages;
    step.runs = 0;
    step.host_seconds = INFINITY;
}

static void time_part(const job *self, size_t first, size_t end, workspace space)
{
    const double start = system_seconds();
    step.timed(self, first, end, space);
    *step.next_part = fmin(*step.next_part, system_seconds() - start);
    step.next_part++;
}

static void do_nothing(const job *self, size_t first, size_t end, workspace space)
{
    (void)self;
    (void)first;
    (void)end;
    (void)space;
}

enum { MANY_STAGES = 256, TRIES = 200 };

/* The mean time that two threads take over `count` stages that have no work. */
static double time_empty_stages(size_t count)
{
    stage stages[MANY_STAGES];
    for (size_t i = 0; i < count; i++)
        stages[i] = (stage){.phase = {.run = do_nothing, .items = 2, .threads = 2, .parts = 2}};
    team pair;
    require(team_create(&pair, 2) == XARXA_OK &&
            workspaces_fit(&pair.workspaces, pair.size, &(job){0}) == XARXA_OK);
    __real_team_run(&pair, stages, count, pair.size);
    const double start = system_seconds();
    for (int i = 0; i < TRIES; i++)
        __real_team_run(&pair, stages, count, pair.size);
    const double seconds = (system_seconds() - start) / TRIES;
    team_free(&pair);
    return seconds;
}

static json_t *describe(const stage *self, const double *part_seconds)
{
    json_t *parts = json_array();
    for (int i = 0; i < self->phase.parts; i++)
        require(json_push(parts, json_real(part_seconds[i])) == XARXA_OK);
    const job *job = self->job;
    /* A function is given by its distance from a known one, which the symbol table also has. */
    const intptr_t function = (intptr_t)self->phase.run - (intptr_t)__wrap_team_run;
    return json_pack("{ss sb ss sI si sf sI sI so}", "layer", job->op->layer, "backward",
                     job->op->backward, "kernel", job->kernel, "function", (json_int_t)function,
                     "threads", self->phase.threads, "cycles", self->phase.cycles, "own_bytes",
                     (json_int_t)job->own_floats * (json_int_t)sizeof(float), "shared_bytes",
                     (json_int_t)job->shared_floats * (json_int_t)sizeof(float), "parts", parts);
}

static void report(const stage *stages, size_t count)
{
    json_t *described = json_array();
    const double *part_seconds = step.part_seconds;
    for (size_t i = 0; i < count; part_seconds += stages[i++].phase.parts)
        require(json_push(described, describe(&stages[i], part_seconds)) == XARXA_OK);
    const double barrier = time_empty_stages(MANY_STAGES) / MANY_STAGES;
    json_t *facts =
        json_pack("{sf sf sf sI si so}", "host_seconds", step.host_seconds, "barrier_seconds",
                  barrier, "start_seconds", time_empty_stages(1), "cache_bytes",
                  (json_int_t)system_cache_bytes(), "group", TEAM_GROUP, "stages", described);
    require(facts != NULL);
    json_dumpf(facts, stdout, JSON_COMPACT | JSON_REAL_PRECISION(5));
    _Exit(fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}

void __wrap_team_run(team *self, const stage *stages, size_t count, int width)
{
    (void)width;
    if (stages == step.stages)
        step.host_seconds = fmin(step.host_seconds, system_seconds() - step.last_end);
    else
        begin(stages, count);
    step.next_part = step.part_seconds;
    for (size_t i = 0; i < count; i++) {
        stage timed = stages[i];
        step.timed = timed.phase.run;
        timed.phase.run = time_part;
        __real_team_run(self, &timed, 1, 1);
    }
    const char *wanted = getenv("XARXA_RUNS");
    if (++step.runs >= MAX(wanted ? strtol(wanted, NULL, 10) : 0, 2))
        report(stages, count);
    step.last_end = system_seconds();
}
