/* How values enter and leave an op: types, the epilogue, and the fused pool. */
#include "device/reference/reference.h"

#include "base/precision.h"

double reference_load(const op *self, op_slot slot, size_t index)
{
    const void *values = host_address(self, slot);
    switch (self->tensors[slot].type) {
    case TYPE_F32:
    case TYPE_F16:
    case TYPE_BF16:
        return element_load(self->tensors[slot].type, values, index);
    case TYPE_U8:
        return ((const uint8_t *)values)[index];
    case TYPE_I32:
        return ((const int32_t *)values)[index];
    case TYPE_NONE:
        break;
    }
    return 0;
}

void reference_store(const op *self, op_slot slot, size_t index, double value)
{
    void *values = host_address(self, slot);
    switch (self->tensors[slot].type) {
    case TYPE_F32:
    case TYPE_F16:
    case TYPE_BF16:
        element_store(self->tensors[slot].type, values, index, (float)value);
        break;
    case TYPE_U8:
        ((uint8_t *)values)[index] = (uint8_t)value;
        break;
    case TYPE_I32:
        ((int32_t *)values)[index] = (int32_t)value;
        break;
    case TYPE_NONE:
        break;
    }
}

size_t reference_weight_gradient_scratch(const op *self)
{
    return op_elements(self, SLOT_WEIGHT_GRADIENT);
}

void reference_store_weight_gradient(const op *self, const double *sums)
{
    for (size_t i = 0, count = op_elements(self, SLOT_WEIGHT_GRADIENT); i < count; i++)
        reference_store(self, SLOT_WEIGHT_GRADIENT, i, sums[i]);
}

static double drop(const op *self, size_t index, double value)
{
    const size_t size = shape_size(op_result_shape(self));
    const uint64_t key = dropout_key(self, host_address(self, SLOT_STEP), index / size);
    uint32_t bits = (uint32_t)(index % size);
    RANDOM_SCRAMBLE(bits, key);
    const float probability = self->epilogue.dropout;
    return bits < dropout_threshold(probability) ? 0 : value / (1.0 - probability);
}

static double saved_at(const op *self, size_t index)
{
    if (self->kind != OP_CONV_BACKWARD || !op_has(self, SLOT_BEFORE_WEIGHTS))
        return reference_load(self, SLOT_SAVED, index);
    const activation function = self->norms.activation;
    const double normalized = reference_normalized(op_norm_before(self), index);
    return activations[function.kind].rises ? reference_activate(function, normalized) : normalized;
}

void reference_finish(const op *self, size_t index, double value)
{
    value += reference_load(self, SLOT_RESIDUAL, index);
    reference_store(self, SLOT_UNACTIVATED, index, value);
    value = reference_activate(self->epilogue.activation, value);
    if (self->epilogue.dropout > 0)
        value = drop(self, index, value);
    value *= reference_derivative(self->epilogue.derivative, saved_at(self, index));
    reference_store(self, SLOT_OUTPUT, index, value);
}

void reference_produce(const op *self, double (*value_at)(const void *context, place at),
                       const void *context)
{
    const shape result = op_result_shape(self);
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++) {
        const place at = place_of(result, i);
        if (!self->pooled) {
            reference_finish(self, i, value_at(context, at));
            continue;
        }
        float greatest = 0;
        for (int tap = 0; tap < 4; tap++) {
            const place source = {at.sample, 2 * at.y + tap / 2, 2 * at.x + tap % 2, at.channel};
            const float value = (float)value_at(context, source); /* ties as without the fusion */
            if (tap == 0 || value > greatest) {
                greatest = value;
                reference_store(self, SLOT_INDICES, i, tap);
            }
        }
        reference_finish(self, i, greatest);
    }
}

double reference_gradient(const op *self, place at)
{
    if (!self->pooled)
        return reference_load(self, SLOT_GRADIENT, place_index(self->output, at));
    const shape pooled = shape_pooled(self->output);
    const place source = {at.sample, at.y / 2, at.x / 2, at.channel};
    if (source.y >= pooled.height || source.x >= pooled.width)
        return 0;
    const size_t index = place_index(pooled, source);
    const bool was_greatest = reference_load(self, SLOT_INDICES, index) == at.y % 2 * 2 + at.x % 2;
    return was_greatest ? reference_load(self, SLOT_GRADIENT, index) : 0;
}
