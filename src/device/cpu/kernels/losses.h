/* The losses that take each output by itself, with their slopes. */
#ifndef XARXA_DEVICE_CPU_KERNELS_LOSSES_H
#define XARXA_DEVICE_CPU_KERNELS_LOSSES_H

#include "device/cpu/kernels/functions.h"

/* `own` is each output's quantile, or for `bce` the weight of its positives. */
INLINE vec pointwise(loss_kind kind, vec output, vec target, vec own, vec *slope)
{
    const vec error = output - target, zero = vec_zero(), one = vec_splat(1);
    switch (kind) {
    case LOSS_BCE: {
        const vec probability = vec_logistic(output), more = (own - one) * target;
        const vec tail = vec_log1p_unit(vec_exp(-vec_abs(output)));
        *slope = probability - target - more * (one - probability);
        return vec_relu(output) - output * target + tail + more * (vec_relu(-output) + tail);
    }
    case LOSS_MAE:
        *slope = vec_select(vec_greater(error, zero), one,
                            vec_select(vec_greater(zero, error), -one, zero));
        return vec_abs(error);
    case LOSS_PINBALL:
        *slope = vec_select(vec_greater(error, zero), one - own,
                            vec_select(vec_greater(zero, error), -own, zero));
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
