/* Linear layers: y = x W + b, and its gradients. A lookup is the same product, with an x that is
 * expanded from a table's fields; and a blend, with an x that is ramps of those. */
#include "device/reference/reference.h"

/* Outputs that are summed side by side, so that an input is expanded once for all of them. */
enum { RUN = 64 };

/* The last field that starts at or before input k. */
static size_t field_of(const op *self, size_t k)
{
    size_t low = 0, high = (size_t)self->fields;
    while (high - low > 1) {
        const size_t middle = (low + high) / 2;
        *(reference_load(self, SLOT_FIELDS, middle) <= (double)k ? &low : &high) = middle;
    }
    return low;
}

static double decoded_at(const op *self, size_t m, size_t k)
{
    const size_t inputs = (size_t)op_encoded_inputs(self), stride = parameter_stride((int)inputs);
    if (!op_has(self, SLOT_FIELDS))
        return reference_load(self, SLOT_INPUT, m * inputs + k);
    const size_t field = field_of(self, k);
    const double first = reference_load(self, SLOT_FIELDS, field);
    double x = reference_load(self, SLOT_INPUT, m * (size_t)self->fields + field);
    if (reference_load(self, SLOT_FIELDS, field + 1) - first > 1)
        x = x < 0 ? reference_load(self, SLOT_ENCODING, 2 * stride + k) : first + x == (double)k;
    return x * reference_load(self, SLOT_ENCODING, k) +
           reference_load(self, SLOT_ENCODING, stride + k);
}

static double input_at(const op *self, size_t m, size_t k)
{
    if (!op_has(self, SLOT_RAMPS))
        return decoded_at(self, m, k);
    double ramp[RAMP_ROWS];
    for (size_t row = 0; row < RAMP_ROWS; row++)
        ramp[row] =
            reference_load(self, SLOT_RAMPS, row * parameter_stride(self->input.channels) + k);
    const double start = ramp[RAMP_START], end = ramp[RAMP_END];
    const double x =
        decoded_at(self, m, (size_t)ramp_input((float)ramp[RAMP_INPUT], self->ramps.inputs));
    const double risen = end <= start ? end <= x && x <= start
                         : x <= start ? 0
                         : x >= end   ? 1
                                      : (x - start) / (end - start);
    return ramp[RAMP_SHIFT] + ramp[RAMP_HEIGHT] * risen;
}

void reference_expand(const op *self)
{
    const size_t inputs = shape_size(self->input);
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++)
        reference_finish(self, i, input_at(self, i / inputs, i % inputs));
}

void reference_linear(const op *self)
{
    const size_t inputs = op_weight_rows(self), outputs = (size_t)self->output.channels;
    const size_t stride = parameter_stride(self->output.channels);
    for (size_t m = 0; m < (size_t)self->batch; m++)
        for (size_t first = 0; first < outputs; first += RUN) {
            const size_t end = MIN(first + RUN, outputs);
            double sums[RUN] = {0};
            for (size_t n = first; self->has_bias && n < end; n++)
                sums[n - first] = reference_load(self, SLOT_WEIGHTS, inputs * stride + n);
            for (size_t k = 0; k < inputs; k++) {
                const double x = input_at(self, m, k);
                for (size_t n = first; n < end; n++)
                    sums[n - first] += x * reference_load(self, SLOT_WEIGHTS, k * stride + n);
            }
            for (size_t n = first; n < end; n++)
                reference_finish(self, m * outputs + n, sums[n - first]);
        }
}

static void input_gradient(const op *self)
{
    const size_t inputs = op_weight_rows(self), outputs = (size_t)self->output.channels;
    const size_t stride = parameter_stride(self->output.channels);
    for (size_t m = 0; m < (size_t)self->batch; m++)
        for (size_t k = 0; k < inputs; k++) {
            double sum = 0;
            for (size_t n = 0; n < outputs; n++)
                sum += reference_load(self, SLOT_GRADIENT, m * outputs + n) *
                       reference_load(self, SLOT_WEIGHTS, k * stride + n);
            reference_finish(self, m * inputs + k, sum);
        }
}

static void weight_gradient(const op *self)
{
    const size_t inputs = op_weight_rows(self), outputs = (size_t)self->output.channels;
    const size_t stride = parameter_stride(self->output.channels);
    for (size_t k = 0; k < inputs + self->has_bias; k++)
        for (size_t first = 0; first < stride; first += RUN) {
            const size_t end = MIN(first + RUN, stride);
            double sums[RUN] = {0};
            for (size_t m = 0; m < (size_t)self->batch; m++) {
                const double x = k < inputs ? input_at(self, m, k) : 1;
                for (size_t n = first; n < MIN(end, outputs); n++)
                    sums[n - first] += x * reference_load(self, SLOT_GRADIENT, m * outputs + n);
            }
            for (size_t n = first; n < end; n++)
                if (self->updates)
                    reference_update_weight(self, k * stride + n, sums[n - first]);
                else
                    reference_store(self, SLOT_WEIGHT_GRADIENT, k * stride + n, sums[n - first]);
        }
}

void reference_linear_backward(const op *self)
{
    if (op_has(self, SLOT_OUTPUT))
        input_gradient(self);
    if (op_learns(self))
        weight_gradient(self);
}
