/* The operands of an op that reads a table's fields, which op.h describes. */
#ifndef XARXA_DEVICE_CPU_KERNELS_FIELDS_H
#define XARXA_DEVICE_CPU_KERNELS_FIELDS_H

#include "device/cpu/kernels/kernels.h"

typedef struct {
    const float *values; /* [batch][count] */
    const uint32_t *bounds;
    const float *scales, *shifts, *shares;
    size_t count;
} field_batch;

INLINE field_batch field_batch_of(const op *self)
{
    const float *encoding = floats_of(self, SLOT_ENCODING);
    const size_t stride = parameter_stride(op_encoded_inputs(self));
    return (field_batch){.values = floats_of(self, SLOT_INPUT),
                         .bounds = (const uint32_t *)floats_of(self, SLOT_FIELDS),
                         .scales = encoding,
                         .shifts = encoding + stride,
                         .shares = encoding + 2 * stride,
                         .count = (size_t)self->fields};
}

INLINE bool field_is_number(const field_batch *self, size_t field)
{
    return self->bounds[field + 1] - self->bounds[field] == 1;
}

/* to += factor * from, over a whole number of vectors. */
INLINE void add_scaled(float *to, array from, float factor, size_t count)
{
    BY_TYPE(from, {
        for (size_t i = 0; i < count; i += LANES)
            vec_store(to + i,
                      vec_fma(vec_splat(factor), array_load(from, i, LANES), vec_load(to + i)));
    });
}

/* A phase that copies each sample's GRADIENT to a padded row of floats in the shared workspace. */
static inline void widen_gradients(const job *self, size_t first, size_t end, workspace space)
{
    const size_t outputs = (size_t)self->op->output.channels;
    const size_t stride = parameter_stride((int)outputs);
    copy_block(space.shared + first * stride, stride,
               array_at(self->op, SLOT_GRADIENT, first * outputs), outputs, end - first, outputs,
               stride);
}

#endif
