/* The MPI plugin: the only file that is compiled against the site's MPI. */
#include "cluster/plugin.h"

#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

_Static_assert(sizeof(MPI_Request) <= sizeof(mpi_request), "a request must fit its room");

enum { ALREADY_ENDED = -1, NO_MEMORY = -2, WRONG_THREAD = -3 };

#define TRY_MPI(call)            \
    do {                         \
        const int code = (call); \
        if (code != MPI_SUCCESS) \
            return code;         \
    } while (0)

struct mpi_link {
    MPI_Comm world, host;
    MPI_Op add[PAYLOAD_TYPE_COUNT];
};

/* Of the process, as MPI itself is. */
static bool abandoned;

static void abandon(void)
{
    abandoned = true;
}

static bool is_abandoned(void)
{
    return abandoned;
}

static void end_mpi(void)
{
    int ended;
    if (!abandoned && MPI_Finalized(&ended) == MPI_SUCCESS && !ended)
        MPI_Finalize();
}

static int start_mpi(void)
{
    int started, ended, level;
    TRY_MPI(MPI_Finalized(&ended));
    if (ended)
        return ALREADY_ENDED;
    TRY_MPI(MPI_Initialized(&started));
    if (started)
        return MPI_SUCCESS;
    TRY_MPI(MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level));
    return atexit(end_mpi) == 0 ? MPI_SUCCESS : NO_MEMORY;
}

/* MPI may grant less than is asked for, and a program that starts it may ask for less. Any thread
 * may make these two calls. */
static int check_threads(mpi_place *place)
{
    int level, is_main;
    TRY_MPI(MPI_Query_thread(&level));
    TRY_MPI(MPI_Is_thread_main(&is_main));
    place->allows_threads = level >= MPI_THREAD_FUNNELED;
    return is_main || level >= MPI_THREAD_SERIALIZED ? MPI_SUCCESS : WRONG_THREAD;
}

/* NOLINTBEGIN(readability-non-const-parameter): MPI fixes the signature */
static void add_fp16(void *terms, void *sums, int *count, MPI_Datatype *type)
{
    (void)type;
    payload_add(PAYLOAD_FP16, sums, terms, (size_t)*count);
}

static void add_bf16(void *terms, void *sums, int *count, MPI_Datatype *type)
{
    (void)type;
    payload_add(PAYLOAD_BF16, sums, terms, (size_t)*count);
}
/* NOLINTEND(readability-non-const-parameter) */

static int set_up(mpi_link *link, mpi_place *place)
{
    TRY_MPI(MPI_Comm_dup(MPI_COMM_WORLD, &link->world));
    TRY_MPI(MPI_Comm_set_errhandler(link->world, MPI_ERRORS_RETURN));
    TRY_MPI(MPI_Comm_rank(link->world, &place->rank));
    TRY_MPI(MPI_Comm_size(link->world, &place->ranks));
    TRY_MPI(MPI_Comm_split_type(link->world, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &link->host));
    TRY_MPI(MPI_Comm_rank(link->host, &place->host_rank));
    TRY_MPI(MPI_Comm_size(link->host, &place->host_ranks));
    link->add[PAYLOAD_FP32] = link->add[PAYLOAD_FP64] = MPI_SUM;
    TRY_MPI(MPI_Op_create(add_fp16, true, &link->add[PAYLOAD_FP16]));
    return MPI_Op_create(add_bf16, true, &link->add[PAYLOAD_BF16]);
}

static int open_link(mpi_link **link, mpi_place *place)
{
    TRY_MPI(start_mpi());
    TRY_MPI(check_threads(place));
    *link = malloc(sizeof **link);
    const int code = *link ? set_up(*link, place) : NO_MEMORY;
    if (code != MPI_SUCCESS) {
        free(*link);
        *link = NULL;
        abandon();
    }
    return code;
}

static void close_link(mpi_link *link)
{
    if (!abandoned) { /* freeing a communicator is collective */
        MPI_Op_free(&link->add[PAYLOAD_FP16]);
        MPI_Op_free(&link->add[PAYLOAD_BF16]);
        MPI_Comm_free(&link->host);
        MPI_Comm_free(&link->world);
    }
    free(link);
}

static void explain(int code, char *text, size_t capacity)
{
    char reason[MPI_MAX_ERROR_STRING] = "out of memory";
    int length;
    if (code > 0)
        MPI_Error_string(code, reason, &length);
    snprintf(text, capacity, "%s",
             code == ALREADY_ENDED  ? "the program has already called MPI_Finalize"
             : code == WRONG_THREAD ? "it serves only the thread that started it; train on that "
                                      "one, or start MPI with MPI_THREAD_SERIALIZED"
                                    : reason);
}

static MPI_Request *handle(mpi_request *request)
{
    return (MPI_Request *)request;
}

static int start_sum(mpi_link *link, mpi_request *request, const void *terms, void *sums, int count,
                     payload_type type)
{
    MPI_Datatype element = type == PAYLOAD_FP32   ? MPI_FLOAT
                           : type == PAYLOAD_FP64 ? MPI_DOUBLE
                                                  : MPI_UINT16_T;
    return MPI_Iallreduce(terms == sums ? MPI_IN_PLACE : terms, sums, count, element,
                          link->add[type], link->world, handle(request));
}

static int start_broadcast(mpi_link *link, mpi_request *request, void *bytes, int size, int root)
{
    return MPI_Ibcast(bytes, size, MPI_BYTE, root, link->world, handle(request));
}

static int start_send(mpi_link *link, mpi_request *request, const void *bytes, int size, int to,
                      int tag)
{
    return MPI_Isend(bytes, size, MPI_BYTE, to, tag, link->world, handle(request));
}

static int start_receive(mpi_link *link, mpi_request *request, void *bytes, int size, int from,
                         int tag)
{
    return MPI_Irecv(bytes, size, MPI_BYTE, from, tag, link->world, handle(request));
}

static int test(mpi_request *request, bool *done)
{
    int flag = 0;
    const int code = MPI_Test(handle(request), &flag, MPI_STATUS_IGNORE);
    *done = flag;
    return code;
}

static int sum_on_host(mpi_link *link, int *values, int count)
{
    return MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, link->host);
}

static void abort_job(int exit_status)
{
    MPI_Abort(MPI_COMM_WORLD, exit_status);
}

__attribute__((visibility("default"))) const mpi_plugin xarxa_mpi_plugin = {
    .version = MPI_PLUGIN_VERSION,
    .open = open_link,
    .close = close_link,
    .explain = explain,
    .sum = start_sum,
    .broadcast = start_broadcast,
    .send = start_send,
    .receive = start_receive,
    .test = test,
    .sum_on_host = sum_on_host,
    .abandon = abandon,
    .is_abandoned = is_abandoned,
    .abort = abort_job,
};
