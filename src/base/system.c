/* Linux's answers about CPUs and memory, with POSIX's as the fallback. */
#define _GNU_SOURCE /* NOLINT: for sched_getaffinity and madvise */
#include "base/system.h"

#include "base/memory.h"

#include <limits.h>
#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

static const char cgroup_root[] = "/sys/fs/cgroup";

/* Copies what follows `marker` on the first line of `path` that holds it. */
static bool read_after(char *value, size_t capacity, const char *path, const char *marker)
{
    FILE *file = fopen(path, "re");
    char line[PATH_MAX];
    const char *found = NULL;
    while (file && !found && fgets(line, sizeof line, file))
        found = strstr(line, marker);
    if (found) {
        found += strlen(marker);
        snprintf(value, capacity, "%.*s", (int)strcspn(found, "\n"), found);
    }
    if (file)
        fclose(file);
    return found != NULL;
}

/* The number in the given field of a cgroup's file; 0 when it is absent, "max" or -1. */
static long long read_setting(const char *root, const char *controller, const char *group,
                              const char *name, int field)
{
    char path[2 * PATH_MAX], line[128];
    snprintf(path, sizeof path, "%s%s%s/%s", root, controller, group, name);
    if (!read_after(line, sizeof line, path, ""))
        return 0;
    char *cursor = line;
    long long value = 0;
    for (int i = 0; i <= field; i++)
        value = strtoll(cursor, &cursor, 10);
    return MAX(value, 0);
}

static long long cpu_limit(const char *root, const char *group)
{
    long long quota = read_setting(root, "", group, "cpu.max", 0);
    long long period = read_setting(root, "", group, "cpu.max", 1);
    if (quota == 0) {
        quota = read_setting(root, "/cpu", group, "cpu.cfs_quota_us", 0);
        period = read_setting(root, "/cpu", group, "cpu.cfs_period_us", 0);
    }
    return period > 0 ? DIVIDE_UP(quota, period) : 0;
}

static long long memory_limit(const char *root, const char *group)
{
    const long long limit = read_setting(root, "", group, "memory.max", 0);
    return limit ? limit : read_setting(root, "/memory", group, "memory.limit_in_bytes", 0);
}

/* A group is bound by each of its ancestors too. */
static long long tightest_limit(const char *root, const char *group,
                                long long (*limit_of)(const char *root, const char *group))
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s", group);
    long long tightest = 0;
    for (;;) {
        const long long limit = limit_of(root, path);
        if (limit > 0 && (tightest == 0 || limit < tightest))
            tightest = limit;
        char *slash = strrchr(path, '/');
        if (!slash)
            return tightest;
        *slash = '\0';
    }
}

/* This process's group: under the version 1 controller `marker`, else in the unified tree. */
static void own_group(char group[PATH_MAX], const char *marker)
{
    if (!read_after(group, PATH_MAX, "/proc/self/cgroup", marker) &&
        !read_after(group, PATH_MAX, "/proc/self/cgroup", "0::"))
        group[0] = '\0';
}

int system_cgroup_cpus(const char *root, const char *group)
{
    const long long cpus = tightest_limit(root, group, cpu_limit);
    return (int)MIN(cpus, INT_MAX);
}

/* Reading these takes a third of a millisecond, which a small call would feel, so it is done once.
 */
static struct {
    int cpu_quota;
    long long memory_limit;
    char cpu_name[128];
} machine;
static pthread_once_t machine_once = PTHREAD_ONCE_INIT;

static void read_machine(void)
{
    /* Version 1 mounts the controller alone, or together with its accounting. */
    char group[PATH_MAX];
    if (!read_after(group, sizeof group, "/proc/self/cgroup", ":cpu:"))
        own_group(group, "cpuacct:");
    machine.cpu_quota = system_cgroup_cpus(cgroup_root, group);
    own_group(group, "memory:");
    machine.memory_limit = tightest_limit(cgroup_root, group, memory_limit);
    if (!read_after(machine.cpu_name, sizeof machine.cpu_name, "/proc/cpuinfo", "model name\t: "))
        snprintf(machine.cpu_name, sizeof machine.cpu_name, "CPU");
}

int system_cpu_quota(void)
{
    pthread_once(&machine_once, read_machine);
    return machine.cpu_quota;
}

int system_cpu_count(void)
{
    long count = sysconf(_SC_NPROCESSORS_ONLN);
#ifdef __linux__
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        count = CPU_COUNT(&allowed);
#endif
    const int quota = system_cpu_quota();
    if (quota > 0)
        count = MIN(count, quota);
    return (int)MAX(count, 1);
}

size_t system_memory_bytes(void)
{
    size_t bytes = size_multiply((size_t)sysconf(_SC_PHYS_PAGES), (size_t)sysconf(_SC_PAGESIZE));
    pthread_once(&machine_once, read_machine);
    if (machine.memory_limit > 0)
        bytes = MIN(bytes, (size_t)machine.memory_limit);
    struct rlimit space;
    if (getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY)
        bytes = MIN(bytes, (size_t)space.rlim_cur);
    return bytes;
}

size_t system_cache_bytes(void)
{
#ifdef _SC_LEVEL2_CACHE_SIZE
    const long bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
    if (bytes > 0)
        return (size_t)bytes;
#endif
    return (size_t)512 * 1024;
}

void system_cpu_name(char *name, size_t capacity)
{
    pthread_once(&machine_once, read_machine);
    snprintf(name, capacity, "%s", machine.cpu_name);
}

host_name system_host_name(void)
{
    host_name name = {{0}};
    (void)gethostname(name.text, sizeof name.text - 1);
    return name;
}

void system_program_path(char *path, size_t capacity)
{
    const ssize_t length = readlink("/proc/self/exe", path, capacity - 1);
    path[MAX(length, 0)] = '\0';
}

/* getrusage() would count the parent's peak from before exec. */
double system_peak_memory(void)
{
    char kilobytes[64];
    if (!read_after(kilobytes, sizeof kilobytes, "/proc/self/status", "VmHWM:"))
        return NAN;
    return 1024 * (double)strtoll(kilobytes, NULL, 10);
}

void system_clear_huge(void *memory, size_t bytes)
{
    size_t dropped = 0;
#ifdef __linux__
    const size_t whole = bytes / HUGE_PAGE * HUGE_PAGE;
    (void)madvise(memory, whole, MADV_HUGEPAGE); /* a hint: small pages work too */
    if (madvise(memory, whole, MADV_DONTNEED) == 0)
        dropped = whole;
#endif
    memset((char *)memory + dropped, 0, bytes - dropped);
}

double system_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

void system_sleep(double seconds)
{
    nanosleep(&(struct timespec){.tv_nsec = (long)(1e9 * seconds)}, NULL);
}
