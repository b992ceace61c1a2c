/* A trial's memory, and how far a device's may be from the reference's. */
#ifndef XARXA_CONFORMANCE_COMPARE_H
#define XARXA_CONFORMANCE_COMPARE_H

#include "device/device.h"

typedef struct {
    op op;
    uint64_t key;
    size_t offsets[SLOT_COUNT], bytes;
    unsigned char *start, *expected, *actual; /* all the operands: before, and after on each side */
    const float *unpooled;                    /* the values that a fused pool chooses among */
    double *leeway;                           /* for each value of OUTPUT, if cuDNN rounds early */
    const char *kernel;
    const char *oracle; /* the kernel that gave `expected`, unless that is of `reference` */
    double worst;       /* the greatest error, as a share of its tolerance */
    char failure[256];
} trial;

/* ---- trial.c ---- */

/* Gives each operand its place and its values. The caller frees `start`. */
xarxa_status trial_lay_out(trial *self);

/* Runs an op on a copy of `start`. `kernel` may be NULL. */
xarxa_status trial_run_op(trial *self, device *device, op placed, const char **kernel,
                          unsigned char *result);

/* ---- expect.c. The oracle is `reference`, or stands in for it in large products ---- */

op op_in_fp32(op narrow);

xarxa_status expect_result(trial *self, device *oracle, op checked, unsigned char *result);

/* These three follow the tested device's run. */
xarxa_status expect_leeway(trial *self, device *reference, device *oracle);
xarxa_status expect_unpooled(trial *self, trial *whole, device *oracle);
xarxa_status expect_sums(trial *self, device *reference);

/* ---- compare.c ---- */

/* Sets `worst`, and `failure` at the first difference that is too great. It spoils `actual`. */
void compare_trial(trial *self);

/* What FP32's errors may add up to, in any of these values. */
double tolerance_of(const trial *self, const float *expected, size_t count);

/* The most that rounding to the nearest can change a value by. */
double rounding_of(element_type type, double value);

/* cuDNN gives only the type that it takes. So in 16 bits it rounds the weights' gradient, and also
 * the bare product, before our kernel can add the bias and apply the epilogue. */
bool rounds_early(const trial *self);

#endif
