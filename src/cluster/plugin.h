/* What the MPI plugin offers. MPI implementations agree on names but not on types or constants, so
 * only mpi/plugin.c is compiled against one, and no MPI type appears here. */
#ifndef XARXA_CLUSTER_PLUGIN_H
#define XARXA_CLUSTER_PLUGIN_H

#include "cluster/payload.h"
#include "xarxa.h"

/* Raised whenever this header changes. */
enum { MPI_PLUGIN_VERSION = 3 };

/* Communicators of our own, so that a host program's messages never meet ours. */
typedef struct mpi_link mpi_link;

/* Room for an MPI_Request. */
typedef struct {
    uint64_t bits;
} mpi_request;

typedef struct {
    int rank, ranks;
    int host_rank, host_ranks; /* among those that share this one's memory */
    bool allows_threads;       /* MPI has granted that the process has several */
} mpi_place;

/* An int result is 0, or a code for `explain`. */
typedef struct {
    int version;
    /* Starts MPI unless the program has. Whoever starts it ends it: we do so at exit. */
    int (*open)(mpi_link **link, mpi_place *place);
    void (*close)(mpi_link *link);
    void (*explain)(int code, char *text, size_t capacity);

    /* These four start a transfer, which moves on whenever any request is tested. `terms` may
     * be `sums`. */
    int (*sum)(mpi_link *link, mpi_request *request, const void *terms, void *sums, int count,
               payload_type type);
    int (*broadcast)(mpi_link *link, mpi_request *request, void *bytes, int size, int root);
    int (*send)(mpi_link *link, mpi_request *request, const void *bytes, int size, int to, int tag);
    int (*receive)(mpi_link *link, mpi_request *request, void *bytes, int size, int from, int tag);
    int (*test)(mpi_request *request, bool *done);

    /* Sums over the ranks of this host, and waits. */
    int (*sum_on_host)(mpi_link *link, int *values, int count);

    /* Notes that this rank has fallen out of step with the others. It then exits without ending
     * MPI, which would wait for them, and the launcher ends the job. */
    void (*abandon)(void);
    bool (*is_abandoned)(void);
    void (*abort)(int exit_status);
} mpi_plugin;

#define MPI_PLUGIN_SYMBOL "xarxa_mpi_plugin"

/* Finds the plugin's file and loads it, for good. */
xarxa_status mpi_plugin_load(const mpi_plugin **plugin);

#endif
