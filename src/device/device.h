/* Devices: whatever holds buffers and runs ops. Each kind is one table of functions.
 *
 * A device does its work in the order in which it was asked, but may do it later: only `download`,
 * `wait` and `time` wait for it. One thread uses a device at a time. */
#ifndef XARXA_DEVICE_DEVICE_H
#define XARXA_DEVICE_DEVICE_H

#include "device/operands.h"

typedef struct device_kind device_kind;
struct json_t;

/* A list of ops as one device has prepared it. */
typedef struct device_routine device_routine;

/* A routine that a device takes through many steps by itself. */
typedef struct device_series device_series;
enum { MAX_SERIES_LENGTH = 256 };

/* Each kind's own struct begins with this. */
typedef struct {
    const device_kind *kind;
    char name[32];          /* as `device` spells it */
    char hardware[192];     /* what it runs on, in words */
    const char *isa;        /* the instruction set of a CPU's kernels, else NULL */
    int threads;            /* of the host */
    element_type precision; /* that was asked for, and that plans for this device are made in */
    size_t memory;          /* bytes that buffers may take in all */
    bool shares_host_memory;
    int count; /* of a numbered kind: the devices that this machine has */
    /* Of a device that picks kernels by trying them: an object with the picks so far. A checkpoint
     * keeps it, and a resumed run fills it again before it prepares anything. Else NULL. */
    struct json_t *choices;
    bool skips_trials;   /* its results will be checked anyway, so it takes its first guess */
    char pci_bus_id[32]; /* of a CUDA card, as NVML takes it; else empty */
} device;

typedef struct {
    double seconds;
    const char *kernel; /* the algorithm's name; it lasts as long as the device */
    int launches;       /* 0 for an op that another's kernel has taken in */
} op_timing;

struct device_kind {
    const char *name;
    bool numbered; /* there may be several, named NAME:N */
    int rank;      /* `auto` takes the highest that opens and is_preferred; 0 for never */

    /* The error says why this device cannot be had, and what to install. */
    xarxa_status (*open)(device **self, int index, const xarxa_device_options *options);
    void (*close)(device *self);
    /* Optional: false for a device that works but would be slower than `cpu`. */
    bool (*is_preferred)(const device *self);
    /* Optional: how many there are, without opening one, which another process may need. */
    xarxa_status (*count)(int *count);
    /* Optional: adds {"name", "file", "reason"} to `list` for each library that it looked for. */
    xarxa_status (*list_libraries)(const device *self, struct json_t *list);

    /* A buffer of zeros. */
    xarxa_status (*allocate)(device *self, device_buffer **buffer, size_t bytes);
    /* A buffer that ops only read: the host's memory itself where the device can reach that, else
     * a copy. The memory must outlive the buffer. */
    xarxa_status (*share)(device *self, device_buffer **buffer, const void *memory, size_t bytes);
    void (*free)(device *self, device_buffer *buffer);
    /* `source` may be reused as soon as this returns. */
    xarxa_status (*upload)(device *self, device_buffer *buffer, size_t offset, const void *source,
                           size_t bytes);
    /* Optional: the same for a batch, which then crosses the bus while earlier work runs. */
    xarxa_status (*upload_ahead)(device *self, device_buffer *buffer, size_t offset,
                                 const void *source, size_t bytes);
    xarxa_status (*download)(device *self, void *destination, const device_buffer *buffer,
                             size_t offset, size_t bytes);

    /* Asked before each fusion; the op's tensors have no memory yet. Every device runs the ops
     * that layers emit. */
    bool (*supports)(const device *self, const op *fused);
    /* Optional: the scratch memory that these ops would need, whose tensors need have none. */
    size_t (*workspace_bytes)(const device *self, const op *ops, size_t count);
    /* Picks algorithms and allocates all that they need, so that `run` allocates nothing. `ops`
     * must outlive the routine. */
    xarxa_status (*prepare)(device *self, device_routine **routine, const op *ops, size_t count);
    xarxa_status (*run)(device *self, device_routine *routine);
    /* Runs one op of the routine and waits for it, for the profile. */
    xarxa_status (*time)(device *self, device_routine *routine, size_t index, op_timing *timing);
    /* Optional: the rate of one short burst of FP32 multiply-adds that touch no memory. */
    xarxa_status (*time_peak)(device *self, double *flops_per_second);
    /* For the conformance suite: fills the scratch memory that the routine uses with NaN. */
    xarxa_status (*poison_scratch)(device *self, device_routine *routine);
    void (*release)(device *self, device_routine *routine);
    xarxa_status (*wait)(device *self);

    /* Optional, for the routine of a whole training step, which must outlive the series. `length`
     * is the most steps that one `run_series` may be given. */
    xarxa_status (*prepare_series)(device *self, device_series **series, size_t *length,
                                   device_routine *routine, size_t op_count);
    /* Takes a step at each state, and leaves STEP and the arena undefined. How steps are divided
     * among calls changes no bit. */
    xarxa_status (*run_series)(device *self, device_series *series, const step_state *states,
                               size_t count);
    void (*release_series)(device *self, device_series *series);

    /* Optional, for libraries such as NCCL: a buffer's CUDA address; and the CUstream that the
     * device works on, after making its context the calling thread's. */
    void *(*cuda_address)(device *self, const device_buffer *buffer);
    xarxa_status (*cuda_stream)(device *self, void **stream);
};

static inline size_t device_workspace_bytes(const device *self, const op *ops, size_t count)
{
    return self->kind->workspace_bytes ? self->kind->workspace_bytes(self, ops, count) : 0;
}

/* NULL-terminated. */
extern const device_kind *const device_kinds[];

/* Opens the device that a caller's options name; NULL means the defaults. */
xarxa_status device_open(device **self, const xarxa_device_options *options);

/* These three do nothing with NULL. */
void device_close(device *self);
void device_free(device *self, device_buffer *buffer);
void device_release(device *self, device_routine *routine);

/* Allocates a buffer and uploads its content. The caller frees it, after a failure too. */
xarxa_status device_copy_in(device *self, device_buffer **buffer, const void *source, size_t bytes);

#endif
