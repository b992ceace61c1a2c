/* A chain: the whole step of a small dense network as one kernel, kernels/chain.cl. */
#ifndef XARXA_DEVICE_GPU_CHAIN_H
#define XARXA_DEVICE_GPU_CHAIN_H

#include "device/gpu/routine.h"

#include "device/gpu/kernels/chain_link.h"

enum { MAX_LINKS = 24 }; /* its code is as long as all the ops', and takes as long to compile */

#define CHAIN_NAME "the kernel that takes many steps in one launch"

/* The states of a series' steps, as kernels get them. Each upload sets the counter back to 0. */
typedef struct {
    uint32_t counter, unused[7];
    step_state states[MAX_SERIES_LENGTH];
} step_table;

_Static_assert(offsetof(step_table, states) == sizeof(step_state), "advance.cl skips one entry");

xarxa_status gpu_upload_table(gpu *self, device_buffer *table, const step_state *states,
                              size_t count);

/* Where everything lies in a block's work area, whose sizes are in floats. */
typedef struct {
    size_t count, loss;          /* of the ops; and the index of that one */
    chain_link links[MAX_LINKS]; /* one for each op */
    int blocks, slice;
    size_t feeds, feed_size, work_size;
} chain_layout;

typedef struct {
    gpu *gpu;
    chain_layout layout;
    bool together;
    gpu_kernel *begin, *steps;
    device_buffer *areas, *exchange;
} gpu_chain;

/* ---- chain_layout.c ---- */

/* False if these ops are no chain, or if by a count of work they are as fast launched one by one.
 * It goes by shapes and `threads` alone, so that every device and every run decides alike. */
bool chain_lay_out(chain_layout *self, const op *ops, size_t count, int threads);

/* ---- chain.c ---- */

/* Gives NULL where ordinary launches are to be used. A chain that cannot be built, or that does
 * not compute what they do, is dropped with a warning. `table` is overwritten. */
xarxa_status chain_create(gpu_chain **self, gpu *gpu, const op *ops, size_t count,
                          device_buffer *table);
void chain_free(gpu_chain *self);

/* Takes the first `count` steps of a step_table, on the operands of these ops. */
xarxa_status chain_run(const gpu_chain *self, const op *ops, device_buffer *table, size_t count);

/* ---- chain_check.c ---- */

/* Takes a few steps both ways, on random values in buffers of its own. `differing` is the first op
 * whose results are not the same, or NULL. */
xarxa_status chain_check(const gpu_chain *self, const op **differing, const op *ops,
                         device_buffer *table);

#endif
