/* Loads NCCL when every rank is on CUDA, and connects the ranks' devices. */
#include "cluster/nccl.h"

#include "base/library.h"
#include "base/message.h"
#include "device/cuda/search.h"

/* NCCL's own values and layout. */
enum { NCCL_SUM = 0, NCCL_FLOAT32 = 7, NCCL_SCALAR_ON_HOST = 1 };
typedef struct {
    char bytes[128];
} nccl_id;

struct nccl {
    const cluster *cluster;
    device *device;
    void *library, *communicator;
    int (*get_id)(nccl_id *id);
    int (*connect)(void **communicator, int ranks, nccl_id id, int rank);
    int (*destroy)(void *communicator);
    int (*abort)(void *communicator);
    int (*all_reduce)(const void *terms, void *results, size_t count, int type, int reduction,
                      void *communicator, void *stream);
    int (*create_weighted)(int *reduction, void *weight, int type, int place, void *communicator);
    int (*destroy_reduction)(int reduction, void *communicator);
    const char *(*explain)(int code);
};

static bool is_wanted(const device *device)
{
    const char *choice = getenv("XARXA_NCCL");
    return device->kind->cuda_stream && !(choice && text_same_word(choice, "off"));
}

static xarxa_status load(nccl *self)
{
    if (!is_wanted(self->device))
        return FAIL(XARXA_ERROR_DEVICE, "it is not on CUDA, or has XARXA_NCCL=off");
    path_text file;
    TRY(nvidia_open_nccl(&self->library, &file));
    const struct {
        const char *name;
        void *function;
    } functions[] = {{"ncclGetUniqueId", (void *)&self->get_id},
                     {"ncclCommInitRank", (void *)&self->connect},
                     {"ncclCommDestroy", (void *)&self->destroy},
                     {"ncclCommAbort", (void *)&self->abort},
                     {"ncclAllReduce", (void *)&self->all_reduce},
                     {"ncclRedOpCreatePreMulSum", (void *)&self->create_weighted},
                     {"ncclRedOpDestroy", (void *)&self->destroy_reduction},
                     {"ncclGetErrorString", (void *)&self->explain}};
    for (size_t i = 0; i < COUNT_OF(functions); i++)
        if (!library_find(self->library, functions[i].name, functions[i].function))
            return FAIL(XARXA_ERROR_DEVICE, "%s has no %s; NCCL 2.11 or later is needed", file.text,
                        functions[i].name);
    void *stream;
    return self->device->kind->cuda_stream(self->device, &stream);
}

static xarxa_status check_start(const nccl *self, int code)
{
    if (code == 0)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_DEVICE,
                "it does not connect them (%s); each needs a card of its own, and NCCL_DEBUG=WARN "
                "shows more",
                self->explain(code));
}

/* The result is that of the vote itself. A rank that wanted NCCL notes the first one's reason. */
static xarxa_status vote(const nccl *self, xarxa_status own, bool *is_unanimous)
{
    double against = own != XARXA_OK;
    TRY(cluster_allreduce(self->cluster, &against, 1));
    *is_unanimous = own == XARXA_OK && against == 0;
    if (*is_unanimous)
        return XARXA_OK;
    (void)cluster_agree(self->cluster, own);
    if (is_wanted(self->device))
        call_note("the ranks sum through host memory, which is slower than NCCL: %s\n",
                  xarxa_error_message());
    return XARXA_OK;
}

static xarxa_status connect_ranks(nccl *self, bool *connected)
{
    const cluster *cluster = self->cluster;
    nccl_id id = {{0}};
    xarxa_status own = load(self);
    if (own == XARXA_OK && cluster->rank == 0)
        own = check_start(self, self->get_id(&id));
    TRY(vote(self, own, connected));
    if (!*connected)
        return XARXA_OK;
    TRY(cluster_broadcast(cluster, &id, sizeof id, 0));
    own = check_start(self, self->connect(&self->communicator, cluster->ranks, id, cluster->rank));
    if (own != XARXA_OK)
        self->communicator = NULL;
    return vote(self, own, connected);
}

/* To destroy a communicator is to wait for its sums, and so for the other ranks. */
static void release(nccl *self, bool others_may_be_gone)
{
    if (self->communicator)
        (others_may_be_gone ? self->abort : self->destroy)(self->communicator);
    library_close(self->library);
    free(self);
}

xarxa_status nccl_open(nccl **self, const cluster *cluster, device *device)
{
    TRY(ALLOCATE(*self, 1));
    **self = (nccl){.cluster = cluster, .device = device};
    bool connected = false;
    const xarxa_status status = connect_ranks(*self, &connected);
    if (status != XARXA_OK || !connected) {
        release(*self, true);
        *self = NULL;
    }
    return status;
}

void nccl_close(nccl *self)
{
    if (self)
        release(self, self->cluster->mpi->is_abandoned());
}

static xarxa_status check(const nccl *self, int code)
{
    if (code == 0)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_DEVICE,
                "NCCL failed: %s; NCCL_DEBUG=WARN shows why, and XARXA_NCCL=off goes without it",
                self->explain(code));
}

static xarxa_status reduce(nccl *self, tensor values, size_t count, int reduction)
{
    const device_kind *kind = self->device->kind;
    void *stream;
    TRY(kind->cuda_stream(self->device, &stream));
    char *address = (char *)kind->cuda_address(self->device, values.buffer) + values.offset;
    return check(self, self->all_reduce(address, address, count, NCCL_FLOAT32, reduction,
                                        self->communicator, stream));
}

xarxa_status nccl_sum(nccl *self, tensor values, size_t count)
{
    return reduce(self, values, count, NCCL_SUM);
}

xarxa_status nccl_weighted_sum(nccl *self, tensor values, size_t count, float weight)
{
    int reduction;
    TRY(check(self, self->create_weighted(&reduction, &weight, NCCL_FLOAT32, NCCL_SCALAR_ON_HOST,
                                          self->communicator)));
    const xarxa_status status = reduce(self, values, count, reduction);
    self->destroy_reduction(reduction, self->communicator);
    return status;
}
