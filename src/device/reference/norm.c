/* Batch normalisation: y = scale * (x - mean) / sqrt(variance + epsilon) + shift. */
#include "device/reference/reference.h"

#include <math.h>

/* The index of a channel in the second row of a pair: the variance, or the shift. */
static size_t second(norm_view norm, size_t channel)
{
    return parameter_stride((int)norm.channels) + channel;
}

static double deviation(norm_view norm, size_t channel)
{
    return sqrt(reference_load(norm.op, norm.moments, second(norm, channel)) +
                norm.setting.epsilon);
}

static double standardized(norm_view norm, size_t index)
{
    const size_t channel = index % norm.channels;
    return (reference_load(norm.op, norm.input, index) -
            reference_load(norm.op, norm.moments, channel)) /
           deviation(norm, channel);
}

void reference_take_statistics(norm_view norm)
{
    const size_t count = op_elements(norm.op, norm.input), pixels = count / norm.channels;
    for (size_t channel = 0; channel < parameter_stride((int)norm.channels); channel++) {
        double mean = 0, variance = 0;
        for (size_t i = channel; channel < norm.channels && i < count; i += norm.channels)
            mean += reference_load(norm.op, norm.input, i) / (double)pixels;
        for (size_t i = channel; channel < norm.channels && i < count; i += norm.channels)
            variance += pow(reference_load(norm.op, norm.input, i) - mean, 2) / (double)pixels;
        reference_store(norm.op, norm.moments, channel, mean);
        reference_store(norm.op, norm.moments, second(norm, channel), variance);
    }
}

double reference_normalized(norm_view norm, size_t index)
{
    const size_t channel = index % norm.channels;
    return reference_load(norm.op, norm.weights, channel) * standardized(norm, index) +
           reference_load(norm.op, norm.weights, second(norm, channel));
}

static void follow(norm_view norm, size_t index, double correction)
{
    const double momentum = norm.setting.momentum;
    reference_store(norm.op, SLOT_RUNNING, index,
                    (1 - momentum) * reference_load(norm.op, SLOT_RUNNING, index) +
                        momentum * correction * reference_load(norm.op, norm.moments, index));
}

void reference_update_running_statistics(norm_view norm)
{
    const double population = (double)norm.setting.population;
    for (size_t channel = 0; op_has(norm.op, SLOT_RUNNING) && channel < norm.channels; channel++) {
        follow(norm, channel, 1);
        follow(norm, second(norm, channel), population / (population - 1)); /* unbiased */
    }
}

void reference_take_sums(norm_view norm, shape image, double (*gradient_at)(const op *, place))
{
    const size_t count = op_elements(norm.op, norm.input);
    for (size_t channel = 0; channel < parameter_stride((int)norm.channels); channel++) {
        double scale = 0, shift = 0;
        for (size_t i = channel; channel < norm.channels && i < count; i += norm.channels) {
            const double gradient = gradient_at(norm.op, place_of(image, i));
            scale += gradient * standardized(norm, i);
            shift += gradient;
        }
        reference_store(norm.op, norm.sums, channel, scale);
        reference_store(norm.op, norm.sums, second(norm, channel), shift);
    }
}

double reference_norm_input_gradient(norm_view norm, size_t index, double gradient)
{
    const size_t channel = index % norm.channels;
    /* Each input also moves the batch's mean and variance. */
    if (op_has(norm.op, norm.sums))
        gradient -= (reference_load(norm.op, norm.sums, second(norm, channel)) +
                     reference_load(norm.op, norm.sums, channel) * standardized(norm, index)) /
                    (double)norm.setting.population;
    return gradient * reference_load(norm.op, norm.weights, channel) / deviation(norm, channel);
}

void reference_norm_statistics(const op *self)
{
    reference_take_statistics(op_norm(self));
}

static double output_at(const void *context, place at)
{
    const op *self = context;
    return reference_normalized(op_norm(self), place_index(self->input, at));
}

void reference_norm(const op *self)
{
    reference_produce(self, output_at, self);
    reference_update_running_statistics(op_norm(self));
}

void reference_norm_weight_gradient(const op *self)
{
    reference_take_sums(op_norm(self), self->input, reference_gradient);
}

void reference_norm_backward(const op *self)
{
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++) {
        const double gradient = reference_gradient(self, place_of(self->input, i));
        reference_finish(self, i, reference_norm_input_gradient(op_norm(self), i, gradient));
    }
}
