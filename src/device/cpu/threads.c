/* How many threads there are to use, and how they outlast a fork. */
#include "device/cpu/team.h"

#include "base/system.h"

#include <omp.h>
#include <pthread.h>

/* GNU OpenMP keeps a pool of threads for each thread that has led a team. A forked child inherits
 * the pool without its threads, and would wait for them for ever in any parallel region, here or in
 * the rest of the library. So the forking thread ends its pool first, and both processes start one
 * when they next need it. LLVM's OpenMP sees to this itself. */
#ifndef KMP_VERSION_MAJOR
static void end_pool(void)
{
    omp_pause_resource_all(omp_pause_soft);
}

__attribute__((constructor)) static void prepare_for_forks(void)
{
    pthread_atfork(end_pool, NULL, NULL);
}
#endif

int team_default_size(void)
{
    /* OpenMP's count, not the thread's affinity, which OMP_PROC_BIND narrows to one CPU. */
    const int cpus = MIN(omp_get_num_procs(), omp_get_max_threads()), quota = system_cpu_quota();
    return quota > 0 ? MIN(cpus, quota) : cpus;
}

int team_size_for(int threads)
{
    const int cpus = omp_get_num_procs();
    return MIN(threads, cpus);
}
