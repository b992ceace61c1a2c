/* The losses that take each output by itself, with their slopes. */
#ifndef XARXA_DEVICE_CPU_KERNELS_LOSSES_H
#define XARXA_DEVICE_CPU_KERNELS_LOSSES_H

#include "device/cpu/kernels/functions.h"

INLINE vec pointwise(loss_kind kind, vec output, vec target, vec quantile, vec *slope)
{
    const vec error = output - target, zero = vec_zero(), one = vec_splat(1);
    switch (kind) {
    case LOSS_BCE:
        *slope = vec_logistic(output) - target;
        return vec_relu(output) - output * target + vec_log1p_unit(vec_exp(-vec_abs(output)));
    case LOSS_MAE:
        *slope = vec_select(vec_greater(error, zero), one,
                            vec_select(vec_greater(zero, error), -one, zero));
        return vec_abs(error);
    case LOSS_PINBALL:
        *slope = vec_select(vec_greater(error, zero), one - quantile,
                            vec_select(vec_greater(zero, error), -quantile, zero));
        return *slope * error;
    case LOSS_HUBER:
        *slope = vec_max(-one, vec_min(one, error));
        return *slope * (error - 0.5f * *slope);
    default:
        *slope = error + error;
        return error * error;
    }
}

#endif
