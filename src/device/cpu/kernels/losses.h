/* What the losses share, whether a vector holds the outputs of a place or one of several pixels. */
#ifndef XARXA_DEVICE_CPU_KERNELS_LOSSES_H
#define XARXA_DEVICE_CPU_KERNELS_LOSSES_H

#include "device/cpu/kernels/functions.h"
#include "device/cpu/kernels/kernels.h"

/* The losses that take each output by itself, with their slopes. `own` is each output's quantile,
 * or for `bce` the weight of its positives. */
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

/* Writes a place's two CHOICES. Ties go to the lower class. */
INLINE void choose_class(int32_t *choice, const float *outputs, size_t classes, int32_t label)
{
    size_t best = 0, above = 0;
    for (size_t i = 0; label >= 0 && i < classes; i++) {
        best = outputs[i] > outputs[best] ? i : best;
        above += i < (size_t)label ? !(outputs[i] < outputs[label]) : outputs[i] > outputs[label];
    }
    choice[0] = (int32_t)best;
    choice[1] = (int32_t)above;
}

/* The second phase of a loss, whose first has left an equal number of terms for each sample. */
static inline void add_terms(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const step_state *step = host_address(op, SLOT_STEP);
    const size_t terms = self->phases[0].items / (size_t)op->batch;
    for (size_t sample = first; sample < end; sample++) {
        double sum = 0;
        for (size_t i = sample * terms; i < (sample + 1) * terms; i++)
            sum += space.shared[i];
        floats_of(op, SLOT_LOSSES)[step->position + sample] = (float)sum;
    }
}

#endif
