/* A batch norm as an op has it: as its own work, or fused before or after a conv. A view names the
 * slots of its operands, so that one piece of code serves all three. */
#ifndef XARXA_DEVICE_NORM_VIEW_H
#define XARXA_DEVICE_NORM_VIEW_H

#include "device/op.h"

typedef struct {
    const op *op;
    op_slot input, moments, weights, sums;
    size_t channels;
    norm_setting setting;
} norm_view;

static inline norm_view op_norm(const op *self)
{
    return (norm_view){self,         SLOT_INPUT,           SLOT_MOMENTS,
                       SLOT_WEIGHTS, SLOT_WEIGHT_GRADIENT, (size_t)self->input.channels,
                       self->norm};
}

/* Of the norm whose sums a conv takes. */
static inline shape op_reduced_shape(const op *conv)
{
    const int factor = op_has(conv, SLOT_BEFORE_INDICES) ? 2 : 1;
    const shape image = conv->kind == OP_CONV ? conv->output : conv->input;
    return (shape){image.channels, factor * image.height, factor * image.width, SHAPE_IMAGE};
}

static inline norm_view op_norm_before(const op *conv)
{
    const op_slot input = op_has(conv, SLOT_BEFORE_INPUT) ? SLOT_BEFORE_INPUT : SLOT_INPUT;
    return (norm_view){conv,
                       input,
                       SLOT_BEFORE_MOMENTS,
                       SLOT_BEFORE_WEIGHTS,
                       SLOT_BEFORE_SUMS,
                       (size_t)conv->input.channels,
                       conv->norms.before};
}

static inline norm_view op_norm_after(const op *conv)
{
    const op_slot input = op_has(conv, SLOT_AFTER_INPUT) ? SLOT_AFTER_INPUT : SLOT_OUTPUT;
    return (norm_view){conv,
                       input,
                       SLOT_AFTER_MOMENTS,
                       SLOT_AFTER_WEIGHTS,
                       SLOT_AFTER_SUMS,
                       (size_t)conv->output.channels,
                       conv->norms.after};
}

#endif
