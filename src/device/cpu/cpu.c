/* The `cpu` device, and `blas`, which is the same with a vendor's matrix product. */
#include "base/system.h"
#include "device/cpu/blas.h"
#include "device/cpu/isa.h"
#include "device/cpu/team.h"
#include "device/cpu/tuner.h"

#include <string.h>

extern const device_kind cpu_device, blas_device;

/* Waking the team and joining it again takes microseconds; a shorter step stays on one thread. A
 * thread with a long share always gains from help. Between the two, several widths are tried. */
enum { CYCLES_FOR_A_TEAM = 80000, CYCLES_BEYOND_DOUBT = 20000000 };

typedef struct {
    device device;
    const cpu_isa *isa;
    size_t cache_bytes;
    bool no_winograd, no_pairs;
    team team;
    blas_library blas;
} cpu;

typedef struct {
    job *jobs;
    stage *stages;
    size_t *first_stages; /* of each job, and one past the last */
    size_t job_count;
    tuner tuner;
} routine;

static void close_device(device *opened)
{
    cpu *self = (cpu *)opened;
    team_free(&self->team);
    blas_close(&self->blas);
    free(self);
}

static xarxa_status is_turned_off(bool *off, const char *variable)
{
    const char *setting = getenv(variable);
    int choice;
    TRY(text_choose(&choice, setting && *setting ? setting : NULL,
                    (const char *const[]){"on", "off", NULL}, variable));
    *off = choice == 1;
    return XARXA_OK;
}

static xarxa_status open_cpu(device **opened, int index, const xarxa_device_options *options)
{
    (void)index;
    const cpu_isa *isa;
    TRY(cpu_isa_choose(&isa));
    bool no_winograd, no_pairs;
    TRY(is_turned_off(&no_winograd, "XARXA_WINOGRAD"));
    TRY(is_turned_off(&no_pairs, "XARXA_BF16_PAIRS"));
    cpu *self;
    TRY(ALLOCATE(self, 1));
    self->no_winograd = no_winograd;
    self->no_pairs = no_pairs;
    host_describe(&self->device, &cpu_device);
    self->device.isa = isa->name;
    self->device.threads = options->threads > 0 ? options->threads : team_default_size();
    self->isa = isa;
    self->cache_bytes = system_cache_bytes();
    const xarxa_status status = team_create(&self->team, team_size_for(self->device.threads));
    if (status == XARXA_OK)
        *opened = &self->device;
    else
        close_device(&self->device);
    return status;
}

static xarxa_status open_blas(device **opened, int index, const xarxa_device_options *options)
{
    TRY(open_cpu(opened, index, options));
    cpu *self = (cpu *)*opened;
    const xarxa_status status = blas_open(&self->blas);
    if (status != XARXA_OK) {
        close_device(*opened);
        *opened = NULL;
        return status;
    }
    device *described = &self->device;
    described->kind = &blas_device;
    snprintf(described->name, sizeof described->name, "%s", blas_device.name);
    const size_t length = strlen(described->hardware);
    snprintf(described->hardware + length, sizeof described->hardware - length, " with %s",
             self->blas.name);
    return XARXA_OK;
}

static bool supports(const device *self, const op *fused)
{
    return ((const cpu *)self)->isa->supports(fused);
}

static void release(device *self, device_routine *prepared)
{
    (void)self;
    routine *list = (routine *)prepared;
    for (size_t i = 0; i < list->job_count; i++)
        job_free(&list->jobs[i]);
    free(list->jobs);
    free(list->stages);
    free(list->first_stages);
    free(list);
}

static double cycles_of(const cpu *self, const op *ops, size_t count)
{
    double cycles = 0;
    for (size_t i = 0; i < count; i++)
        cycles += op_flops(&ops[i]) / (2 * self->isa->lanes) + op_traffic(&ops[i]) / 32;
    return cycles;
}

static job job_for(const cpu *self, const op *work, double routine_cycles)
{
    return (job){.op = work,
                 .threads = routine_cycles < CYCLES_FOR_A_TEAM ? 1 : self->device.threads,
                 .cache_bytes = self->cache_bytes,
                 .no_winograd = self->no_winograd,
                 .no_pairs = self->no_pairs,
                 .sgemm = self->blas.sgemm,
                 .kernel = op_name(work->kind)};
}

static size_t workspace_bytes(const device *opened, const op *ops, size_t count)
{
    const cpu *self = (const cpu *)opened;
    const double cycles = cycles_of(self, ops, count);
    size_t own = 0, shared = 0;
    for (size_t i = 0; i < count; i++) {
        job sized = job_for(self, &ops[i], cycles);
        sized.only_sizing = true;
        self->isa->prepare(&sized);
        own = MAX(own, sized.own_floats);
        shared = MAX(shared, sized.shared_floats);
    }
    return size_multiply(size_add(size_multiply(own, (size_t)self->team.size), shared),
                         sizeof(float));
}

static xarxa_status prepare_jobs(cpu *self, routine *list, const op *ops, size_t count)
{
    TRY(ALLOCATE(list->jobs, count));
    TRY(ALLOCATE(list->stages, count * MAX_PHASES));
    TRY(ALLOCATE(list->first_stages, count + 1));
    const double cycles = cycles_of(self, ops, count);
    size_t stages = 0;
    for (size_t i = 0; i < count; i++) {
        job *added = &list->jobs[list->job_count++];
        *added = job_for(self, &ops[i], cycles);
        self->isa->prepare(added);
        for (const phase *each = added->phases; each < added->phases + added->phase_count; each++)
            if (each->items > 0)
                list->stages[stages++] = (stage){added, *each};
        list->first_stages[i + 1] = stages;
        TRY(added->status);
        TRY(workspaces_fit(&self->team.workspaces, self->team.size, added));
    }
    list->tuner =
        tuner_create(team_width(&self->team, list->stages, stages), cycles / CYCLES_BEYOND_DOUBT);
    return XARXA_OK;
}

static xarxa_status prepare(device *self, device_routine **prepared, const op *ops, size_t count)
{
    routine *list;
    TRY(ALLOCATE(list, 1));
    const xarxa_status status = prepare_jobs((cpu *)self, list, ops, count);
    if (status == XARXA_OK)
        *prepared = (device_routine *)list;
    else
        release(self, (device_routine *)list);
    return status;
}

static xarxa_status run(device *self, device_routine *prepared)
{
    routine *list = (routine *)prepared;
    const bool is_tuned = list->tuner.count > 1;
    const double start = is_tuned ? system_seconds() : 0;
    team_run(&((cpu *)self)->team, list->stages, list->first_stages[list->job_count],
             tuner_threads(&list->tuner));
    if (is_tuned)
        tuner_record(&list->tuner, start, system_seconds());
    return XARXA_OK;
}

static xarxa_status time_op(device *self, device_routine *prepared, size_t index, op_timing *timing)
{
    const routine *list = (const routine *)prepared;
    team *team = &((cpu *)self)->team;
    const stage *stages = list->stages + list->first_stages[index];
    const size_t count = list->first_stages[index + 1] - list->first_stages[index];
    const double start = system_seconds();
    team_run(team, stages, count, team_width(team, stages, count));
    *timing = (op_timing){system_seconds() - start, list->jobs[index].kernel, 1};
    return XARXA_OK;
}

static xarxa_status poison_scratch(device *self, device_routine *prepared)
{
    const routine *list = (const routine *)prepared;
    const team *team = &((const cpu *)self)->team;
    for (size_t i = 0; i < list->job_count; i++)
        workspaces_poison(&team->workspaces, team->size, &list->jobs[i]);
    return XARXA_OK;
}

static xarxa_status time_peak(device *opened, double *flops_per_second)
{
    cpu *self = (cpu *)opened;
    job loop = {.threads = self->team.size};
    const double flops = self->isa->add_peak_phase(&loop);
    TRY(workspaces_fit(&self->team.workspaces, self->team.size, &loop));
    const double start = system_seconds();
    team_run(&self->team, &(stage){&loop, loop.phases[0]}, 1, loop.threads);
    *flops_per_second = flops / (system_seconds() - start);
    return XARXA_OK;
}

#define CPU_FUNCTIONS                                                                    \
    .close = close_device, HOST_MEMORY_FUNCTIONS, .supports = supports,                  \
    .workspace_bytes = workspace_bytes, .prepare = prepare, .run = run, .time = time_op, \
    .time_peak = time_peak, .poison_scratch = poison_scratch, .release = release

const device_kind cpu_device = {.name = "cpu", .open = open_cpu, CPU_FUNCTIONS};
const device_kind blas_device = {.name = "blas", .open = open_blas, CPU_FUNCTIONS};
