/* Group norm: each run of a sample's channels is normalised over all of its pixels. */
#include "device/reference/reference.h"

#include <math.h>
#include <string.h>

typedef struct {
    const op *op;
    size_t sample, first, channels; /* its own, from `first` on */
    size_t count;                   /* of its values */
} group;

static group group_at(const op *self, int index)
{
    const int groups = self->group_norm.groups;
    const size_t channels = (size_t)(self->input.channels / groups);
    return (group){self, (size_t)(index / groups), (size_t)(index % groups) * channels, channels,
                   channels * shape_pixels(self->input)};
}

static size_t channel_of(group self, size_t i)
{
    return self.first + i % self.channels;
}

static size_t index_of(group self, size_t i)
{
    const shape image = self.op->input;
    return self.sample * shape_size(image) + i / self.channels * (size_t)image.channels +
           channel_of(self, i);
}

static double value_of(group self, op_slot slot, size_t i)
{
    return reference_load(self.op, slot, index_of(self, i));
}

/* Row 0 has the means, and row 1 the variances. */
static size_t moment_index(group self, size_t row, size_t i)
{
    return (2 * self.sample + row) * parameter_stride(self.op->input.channels) +
           channel_of(self, i);
}

static double deviation_of(group self, size_t i)
{
    return sqrt(reference_load(self.op, SLOT_MOMENTS, moment_index(self, 1, i)) +
                self.op->group_norm.epsilon);
}

static double normalized(group self, size_t i)
{
    const double mean = reference_load(self.op, SLOT_MOMENTS, moment_index(self, 0, i));
    return (value_of(self, SLOT_INPUT, i) - mean) / deviation_of(self, i);
}

static double scale_of(group self, size_t i)
{
    return reference_load(self.op, SLOT_WEIGHTS, channel_of(self, i));
}

static void take_moments(group self)
{
    double mean = 0, variance = 0;
    for (size_t i = 0; i < self.count; i++)
        mean += value_of(self, SLOT_INPUT, i) / (double)self.count;
    for (size_t i = 0; i < self.count; i++)
        variance += pow(value_of(self, SLOT_INPUT, i) - mean, 2) / (double)self.count;
    for (size_t i = 0; i < self.channels; i++) {
        reference_store(self.op, SLOT_MOMENTS, moment_index(self, 0, i), mean);
        reference_store(self.op, SLOT_MOMENTS, moment_index(self, 1, i), variance);
    }
}

void reference_group_norm(const op *self)
{
    const size_t stride = parameter_stride(self->input.channels);
    memset(host_address(self, SLOT_MOMENTS), 0, op_bytes(self, SLOT_MOMENTS));
    for (int index = 0; index < self->batch * self->group_norm.groups; index++) {
        const group each = group_at(self, index);
        take_moments(each);
        for (size_t i = 0; i < each.count; i++)
            reference_finish(self, index_of(each, i),
                             normalized(each, i) * scale_of(each, i) +
                                 reference_load(self, SLOT_WEIGHTS, stride + channel_of(each, i)));
    }
}

static void input_gradient(group self)
{
    double mean = 0, alignment = 0;
    for (size_t i = 0; i < self.count; i++) {
        const double term = value_of(self, SLOT_GRADIENT, i) * scale_of(self, i);
        mean += term / (double)self.count;
        alignment += term * normalized(self, i) / (double)self.count;
    }
    for (size_t i = 0; i < self.count; i++)
        reference_finish(self.op, index_of(self, i),
                         (value_of(self, SLOT_GRADIENT, i) * scale_of(self, i) - mean -
                          alignment * normalized(self, i)) /
                             deviation_of(self, i));
}

void reference_group_norm_backward(const op *self, double *scratch)
{
    const size_t stride = parameter_stride(self->input.channels);
    memset(scratch, 0, reference_weight_gradient_scratch(self) * sizeof *scratch);
    for (int index = 0; index < self->batch * self->group_norm.groups; index++) {
        const group each = group_at(self, index);
        if (op_has(self, SLOT_OUTPUT))
            input_gradient(each);
        for (size_t i = 0; op_has(self, SLOT_WEIGHT_GRADIENT) && i < each.count; i++) {
            const double gradient = value_of(each, SLOT_GRADIENT, i);
            scratch[channel_of(each, i)] += gradient * normalized(each, i);
            scratch[stride + channel_of(each, i)] += gradient;
        }
    }
    reference_store_weight_gradient(self, scratch);
}
