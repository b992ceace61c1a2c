/* Layer norm and RMS norm: each pixel's channels are normalised by their own moments. */
#include "device/reference/reference.h"

#include <math.h>
#include <string.h>

typedef struct {
    size_t first; /* in INPUT */
    double mean, deviation;
} row;

static row row_at(const op *self, size_t first)
{
    const size_t channels = (size_t)self->input.channels;
    double mean = 0, variance = 0;
    for (size_t i = 0; self->row_norm.centers && i < channels; i++)
        mean += reference_load(self, SLOT_INPUT, first + i) / (double)channels;
    for (size_t i = 0; i < channels; i++)
        variance += pow(reference_load(self, SLOT_INPUT, first + i) - mean, 2) / (double)channels;
    return (row){first, mean, sqrt(variance + self->row_norm.epsilon)};
}

static double normalized(const op *self, row of, size_t channel)
{
    return (reference_load(self, SLOT_INPUT, of.first + channel) - of.mean) / of.deviation;
}

void reference_row_norm(const op *self)
{
    const size_t channels = (size_t)self->input.channels;
    const size_t stride = parameter_stride(self->input.channels);
    for (size_t first = 0; first < op_elements(self, SLOT_INPUT); first += channels) {
        const row current = row_at(self, first);
        for (size_t i = 0; i < channels; i++)
            reference_finish(
                self, first + i,
                normalized(self, current, i) * reference_load(self, SLOT_WEIGHTS, i) +
                    (self->has_bias ? reference_load(self, SLOT_WEIGHTS, stride + i) : 0));
    }
}

static double scaled_gradient(const op *self, row of, size_t channel)
{
    return reference_load(self, SLOT_GRADIENT, of.first + channel) *
           reference_load(self, SLOT_WEIGHTS, channel);
}

static void input_gradient(const op *self, row of)
{
    const size_t channels = (size_t)self->input.channels;
    double mean = 0, alignment = 0;
    for (size_t i = 0; i < channels; i++) {
        mean += self->row_norm.centers ? scaled_gradient(self, of, i) / (double)channels : 0;
        alignment += scaled_gradient(self, of, i) * normalized(self, of, i) / (double)channels;
    }
    for (size_t i = 0; i < channels; i++)
        reference_finish(
            self, of.first + i,
            (scaled_gradient(self, of, i) - mean - alignment * normalized(self, of, i)) /
                of.deviation);
}

void reference_row_norm_backward(const op *self, double *scratch)
{
    const size_t channels = (size_t)self->input.channels;
    const size_t stride = parameter_stride(self->input.channels);
    memset(scratch, 0, reference_weight_gradient_scratch(self) * sizeof *scratch);
    for (size_t first = 0; first < op_elements(self, SLOT_INPUT); first += channels) {
        const row current = row_at(self, first);
        if (op_has(self, SLOT_OUTPUT))
            input_gradient(self, current);
        for (size_t i = 0; op_has(self, SLOT_WEIGHT_GRADIENT) && i < channels; i++) {
            const double gradient = reference_load(self, SLOT_GRADIENT, first + i);
            scratch[i] += gradient * normalized(self, current, i);
            scratch[stride + i] += self->has_bias ? gradient : 0;
        }
    }
    reference_store_weight_gradient(self, scratch);
}
