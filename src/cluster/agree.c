/* Has the ranks succeed or fail together, so that none is left waiting for one that has gone. */
#include "cluster/cluster.h"

#include "base/system.h"

void cluster_sign_error(const cluster *self)
{
    const host_name host = system_host_name();
    if (*host.text)
        error_prefix("rank %d on %s", self->rank, host.text);
    else
        error_prefix("rank %d", self->rank);
}

/* A search by halves, since sums are all that ranks can make. */
static xarxa_status find_first(const cluster *self, bool failed, int *first)
{
    *first = 0;
    for (int end = self->ranks; end - *first > 1;) {
        const int middle = *first + (end - *first) / 2;
        double below = failed && self->rank < middle;
        TRY(cluster_allreduce(self, &below, 1));
        *(below > 0 ? &end : first) = middle;
    }
    return XARXA_OK;
}

xarxa_status cluster_agree(const cluster *self, xarxa_status status)
{
    if (self->ranks == 1)
        return status;
    double failures = status != XARXA_OK;
    TRY(cluster_allreduce(self, &failures, 1));
    if (failures == 0)
        return status;
    int first;
    TRY(find_first(self, status != XARXA_OK, &first));
    /* What fails everywhere is no one rank's fault, and neither is what only rank 0 does. */
    if (self->rank == first && first > 0)
        cluster_sign_error(self);
    struct {
        xarxa_status status;
        char message[4096];
    } failure = {.status = status};
    snprintf(failure.message, sizeof failure.message, "%s", xarxa_error_message());
    TRY(cluster_broadcast(self, &failure, sizeof failure, first));
    return FAIL(failure.status, "%s", failure.message);
}

static xarxa_status refuse(const char *name, const json_t *own, const json_t *first)
{
    const size_t flags = JSON_ENCODE_ANY | JSON_REAL_PRECISION(15);
    char *here = json_dumps(own, flags), *there = json_dumps(first, flags);
    error_set("the ranks disagree on %s", name);
    if (here && there && strlen(here) + strlen(there) < 160)
        error_append(": %s here, but %s on rank 0", here, there);
    error_append("; give every rank the same command and the same files");
    free(here);
    free(there);
    return XARXA_ERROR_USAGE;
}

static xarxa_status compare(json_t *own, const file_contents *text)
{
    json_t *first = json_loadb((const char *)text->bytes, text->size, 0, NULL), *value;
    xarxa_status status = first ? XARXA_OK : FAIL(XARXA_ERROR_MEMORY, "out of memory");
    const char *name;
    json_object_foreach(own, name, value)
    {
        if (status == XARXA_OK && !json_equal(value, json_object_get(first, name)))
            status = refuse(name, value, json_object_get(first, name));
    }
    json_decref(first);
    return status;
}

xarxa_status cluster_compare(const cluster *self, json_t *facts)
{
    char *own = NULL;
    xarxa_status status = cluster_agree(self, json_serialize(&own, facts));
    file_contents first = {0};
    if (self->rank == 0 && own)
        first = (file_contents){(unsigned char *)own, strlen(own)};
    if (status == XARXA_OK)
        status = cluster_share(self, &first);
    if (status == XARXA_OK)
        status = cluster_agree(self, compare(facts, &first));
    if (self->rank != 0)
        free(first.bytes);
    free(own);
    json_decref(facts);
    return status;
}
