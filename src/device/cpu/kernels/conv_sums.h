/* What a convolution sums over its pixels: the weights' gradient, and a fused norm's two sums.
 *
 * The pixels are cut into shares, and a task is one share of some channels. Each share has sums of
 * its own, which a last phase adds up in their order. */
#ifndef XARXA_DEVICE_CPU_KERNELS_CONV_SUMS_H
#define XARXA_DEVICE_CPU_KERNELS_CONV_SUMS_H

#include "device/cpu/kernels/norm.h"

/* The job's state must begin with this. */
typedef struct {
    size_t weight_shares, weight_floats; /* the first share uses WEIGHT_GRADIENT itself */
    size_t reduction_shares;
    size_t weights, reductions; /* in the shared workspace */
    size_t before, after;       /* coefficients, in a thread's own */
} conv_sums;

/* For so many shares of the weight gradient, and of the pixels of OUTPUT. */
conv_sums conv_sums_create(job *self, size_t weight_shares, size_t reduction_shares)
    ISA_SYMBOL(conv_sums_create);
void conv_sums_add_phase(job *self, const conv_sums *sums) ISA_SYMBOL(conv_sums_add_phase);
float *weight_sums_of(const job *self, size_t share, workspace space) ISA_SYMBOL(weight_sums_of);

INLINE bool takes_sums(const op *self)
{
    return self->kind == OP_CONV ? op_has(self, SLOT_AFTER_MOMENTS)
                                 : op_has(self, SLOT_BEFORE_SUMS);
}

/* The norm whose sums the op takes. */
INLINE norm_view reduced_norm(const op *self)
{
    return self->kind == OP_CONV ? op_norm_after(self) : op_norm_before(self);
}

#endif
