/* What the operating system says of this machine and of this process's share of it. */
#ifndef XARXA_BASE_SYSTEM_H
#define XARXA_BASE_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>

enum { HUGE_PAGE = 2 << 20 };

/* The CPUs that affinity and the cgroup's quota allow; at least 1. */
int system_cpu_count(void);

/* Those that the quota alone allows; 0 for no quota. */
int system_cpu_quota(void);

/* The CPUs that the quotas of `group` (as in /proc/self/cgroup) and its ancestors allow, in a
 * cgroup tree of either version mounted at `root`; 0 for no quota. */
int system_cgroup_cpus(const char *root, const char *group);

/* Physical memory, or the cgroup's or the address space's limit where that is lower. */
size_t system_memory_bytes(void);

/* Asking reads files, so a small size is taken to fit. */
static inline bool system_lacks_memory(size_t bytes)
{
    return bytes > HUGE_PAGE && bytes > system_memory_bytes();
}

/* The size of one core's second-level cache, or a usual one where the system does not say. */
size_t system_cache_bytes(void);

void system_cpu_name(char *name, size_t capacity);

/* Empty where the system does not say. */
typedef struct {
    char text[256];
} host_name;
host_name system_host_name(void);

/* The file of the running program; empty where the system does not say. */
void system_program_path(char *path, size_t capacity);

/* This process's peak of resident memory, in bytes; NaN where the system does not say. */
double system_peak_memory(void);

/* Zeroes a block that starts on a huge page, and asks for such pages. Where the system can, pages
 * are only dropped, so that those never used never become resident. */
void system_clear_huge(void *memory, size_t bytes);

/* Seconds on a clock that never steps back. */
double system_seconds(void);

/* For less than a second. A signal may end it early. */
void system_sleep(double seconds);

#endif
