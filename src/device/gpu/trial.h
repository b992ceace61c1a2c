/* Holding a kernel against the plain ones, on random values, before it is trusted. */
#ifndef XARXA_DEVICE_GPU_TRIAL_H
#define XARXA_DEVICE_GPU_TRIAL_H

#include "device/gpu/routine.h"

/* ---- choice.c ---- */

xarxa_status gpu_choose(gpu *self, gpu_choice *choice, const op *chosen_for);

/* Our own kernels that gpu_choose() will need and may not have had before. Returns their number. */
int gpu_list_candidates(gpu *self, gpu_choice candidates[2], const op *chosen_for);

/* ---- trial_values.c ---- */

/* Values that are `least` and a multiple of `step`, below `levels`. */
typedef struct {
    float least, step;
    uint32_t levels;
} value_grid;

/* Fills an operand with such values, drawn by `key`. */
xarxa_status gpu_fill(gpu *self, const op *owner, op_slot slot, uint32_t key, value_grid values);

typedef struct {
    double greatest;  /* of the values that were expected */
    double worst;     /* error, beyond `rounding` times the value; huge for a NaN */
    double different; /* the count of all that are not the same */
} gpu_difference;

/* Of an operand of two ops that differ only in their buffers. */
xarxa_status gpu_compare(gpu *self, gpu_difference *difference, const op *expected,
                         const op *actual, op_slot slot, float rounding);

/* ---- trial.c ---- */

/* An op on operands of its own, with what the plain kernels make of them. */
typedef struct {
    gpu *gpu;
    op plain, tried; /* they share the operands that are only read */
    device_buffer *others_scratch;
    size_t others_scratch_bytes;
    double plain_seconds;
} gpu_trial;

typedef struct {
    const char *algorithm; /* NULL if the library has no such offer */
    const char *differs;   /* the first operand that is wrong, or NULL */
    double seconds;
} gpu_verdict;

/* It must be closed, after a failure too. */
xarxa_status gpu_trial_open(gpu_trial *self, gpu *device, const op *original);
xarxa_status gpu_trial_run(gpu_trial *self, gpu_verdict *verdict, gpu_choice choice);
void gpu_trial_close(gpu_trial *self);

#endif
