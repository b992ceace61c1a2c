/* What a trainer sends to the other ranks: gradients and batch-norm statistics within a step, or
 * its weights between steps. */
#ifndef XARXA_TRAIN_TRAINER_EXCHANGE_H
#define XARXA_TRAIN_TRAINER_EXCHANGE_H

#include "cluster/nccl.h"
#include "cluster/sum.h"
#include "engine/engine.h"
#include "train/recipe/recipe.h"

typedef struct {
    cluster_sum sum;
    tensor values;
    float *floats; /* those values, on the host */
} bucket;

/* It starts zeroed, and is closed whether or not opening it worked. */
typedef struct {
    cluster *cluster;
    const recipe *recipe;
    engine *engine;
    nccl *nccl;    /* NULL where sums go through the host */
    double weight; /* this rank's fraction of the samples in hand; 0 while it has none */

    /* On the host, and laid out like the network's flat array. */
    float *staged;
    uint16_t *narrowed; /* for 16 bits in transit */
    float *sum_room;    /* where sum_needs_room() */

    float *norm_values; /* a batch norm's two rows */
    double *norm_totals;
    bucket *buckets; /* those in flight */
    size_t bucket_count;
    double began; /* for the profile */
} exchange;

/* Not collective. With SYNC_GRADIENTS, the plans that `engine` makes from now on call on it. */
xarxa_status exchange_open(exchange *self, cluster *cluster, const recipe *recipe, engine *engine);
void exchange_close(exchange *self);

/* Collective, before the first step: has the devices talk directly, if they can. */
xarxa_status exchange_connect(exchange *self);

/* Gives the host `count` floats of the device's, in place if it can reach them and else in `room`;
 * and gives them back once they are changed. */
xarxa_status exchange_take(exchange *self, float **floats, float *room, tensor values,
                           size_t count);
xarxa_status exchange_give_back(exchange *self, const float *floats, tensor values, size_t count);

/* ---- exchange_weights.c: each rank counts by its `weight` ---- */

/* The batch norms' running statistics. */
xarxa_status exchange_average_statistics(exchange *self);

/* Those, the weights and the optimiser's state. */
xarxa_status exchange_average_all(exchange *self);

/* ---- For the profile. Between these two, time counts as communicating; the first has the ranks
 * meet, and counts that as waiting. Without a profile they do nothing. ---- */

xarxa_status exchange_begin(exchange *self);
xarxa_status exchange_end(exchange *self, const char *what, size_t bytes);

#endif
