/* Convolution (strictly, cross-correlation) and its gradients. */
#include "device/reference/reference.h"

#include <string.h>

typedef struct {
    int taps;
    int inputs, outputs; /* channels in a group */
    size_t stride;
} conv_sizes;

static conv_sizes sizes_of(const op *self)
{
    return (conv_sizes){self->window.kernel.height * self->window.kernel.width,
                        self->input.channels / self->groups, self->output.channels / self->groups,
                        parameter_stride(self->output.channels)};
}

/* `input` counts within the group. The bias is input 0 of the tap after the last. */
static size_t weight_index(conv_sizes sizes, int tap, int input, int output)
{
    return ((size_t)tap * sizes.inputs + input) * sizes.stride + output;
}

static double input_at(const op *self, place at)
{
    const size_t index = place_index(self->input, at);
    if (!op_has(self, SLOT_BEFORE_WEIGHTS))
        return reference_load(self, SLOT_INPUT, index);
    return reference_activate(self->norms.activation,
                              reference_normalized(op_norm_before(self), index));
}

static double gradient_at(const op *self, place at)
{
    const double gradient = reference_gradient(self, at);
    if (!op_has(self, SLOT_AFTER_WEIGHTS))
        return gradient;
    return reference_norm_input_gradient(op_norm_after(self), place_index(self->output, at),
                                         gradient);
}

/* Each of these is a factor of many terms, so it is found once. */
typedef struct {
    const op *op;
    const double *input, *weights, *gradient;
} factors;

size_t reference_conv_scratch(const op *self)
{
    return op_elements(self, SLOT_INPUT) + op_elements(self, SLOT_WEIGHTS) +
           (op_has(self, SLOT_GRADIENT) ? self->batch * shape_size(self->output) : 0);
}

static factors find_factors(const op *self, double *scratch)
{
    const size_t inputs = op_elements(self, SLOT_INPUT), weights = op_elements(self, SLOT_WEIGHTS);
    for (size_t i = 0; i < inputs; i++)
        scratch[i] = input_at(self, place_of(self->input, i));
    for (size_t i = 0; i < weights; i++)
        scratch[inputs + i] = reference_load(self, SLOT_WEIGHTS, i);
    for (size_t i = 0, count = reference_conv_scratch(self) - inputs - weights; i < count; i++)
        scratch[inputs + weights + i] = gradient_at(self, place_of(self->output, i));
    return (factors){self, scratch, scratch + inputs, scratch + inputs + weights};
}

static double output_at(const void *context, place at)
{
    const factors *of = context;
    const op *self = of->op;
    const conv_sizes sizes = sizes_of(self);
    double sum = self->has_bias ? of->weights[weight_index(sizes, sizes.taps, 0, at.channel)] : 0;
    for (int tap = 0; tap < sizes.taps; tap++) {
        place source = at;
        if (!reference_tap_input(self, tap, &source))
            continue;
        source.channel = at.channel / sizes.outputs * sizes.inputs;
        const double *input = of->input + place_index(self->input, source);
        for (int i = 0; i < sizes.inputs; i++)
            sum += input[i] * of->weights[weight_index(sizes, tap, i, at.channel)];
    }
    return sum;
}

void reference_conv(const op *self, double *scratch)
{
    const factors of = find_factors(self, scratch);
    reference_produce(self, output_at, &of);
    reference_update_running_statistics(op_norm_before(self));
    if (op_has(self, SLOT_AFTER_MOMENTS))
        reference_take_statistics(op_norm_after(self));
}

static double input_gradient_at(const factors *of, place at)
{
    const op *self = of->op;
    const conv_sizes sizes = sizes_of(self);
    double sum = 0;
    for (int tap = 0; tap < sizes.taps; tap++) {
        place target = at;
        if (!reference_tap_output(self, tap, &target))
            continue;
        target.channel = at.channel / sizes.inputs * sizes.outputs;
        const double *gradient = of->gradient + place_index(self->output, target);
        const double *weights =
            of->weights + weight_index(sizes, tap, at.channel % sizes.inputs, target.channel);
        for (int i = 0; i < sizes.outputs; i++)
            sum += gradient[i] * weights[i];
    }
    return sum;
}

/* Adds to `sums` the gradient of one row of the weights. */
static void add_weight_gradients(const factors *of, double *sums, int tap, int input)
{
    const op *self = of->op;
    const conv_sizes sizes = sizes_of(self);
    const size_t outputs = (size_t)self->output.channels;
    for (size_t first = 0; first < self->batch * shape_size(self->output); first += outputs) {
        place source = place_of(self->output, first);
        if (tap < sizes.taps && !reference_tap_input(self, tap, &source))
            continue;
        for (int group = 0; group < self->groups; group++) {
            source.channel = group * sizes.inputs + input;
            const double factor =
                tap < sizes.taps ? of->input[place_index(self->input, source)] : 1;
            for (int i = group * sizes.outputs; i < (group + 1) * sizes.outputs; i++)
                sums[i] += of->gradient[first + i] * factor;
        }
    }
}

static double stored_gradient_at(const op *self, place at)
{
    if (!op_has(self, SLOT_BEFORE_INDICES))
        return reference_load(self, SLOT_OUTPUT, place_index(self->input, at));
    const size_t index =
        place_index(self->input, (place){at.sample, at.y / 2, at.x / 2, at.channel});
    const bool was_greatest =
        reference_load(self, SLOT_BEFORE_INDICES, index) == at.y % 2 * 2 + at.x % 2;
    return was_greatest ? reference_load(self, SLOT_OUTPUT, index) : 0;
}

void reference_conv_backward(const op *self, double *scratch)
{
    const factors of = find_factors(self, scratch);
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++)
        reference_finish(self, i, input_gradient_at(&of, place_of(self->input, i)));
    if (op_has(self, SLOT_BEFORE_SUMS))
        reference_take_sums(op_norm_before(self), op_reduced_shape(self), stored_gradient_at);

    const conv_sizes sizes = sizes_of(self);
    double *const sums = scratch + op_elements(self, SLOT_INPUT); /* the weights are done with */
    for (size_t row = 0; row < op_elements(self, SLOT_WEIGHT_GRADIENT) / sizes.stride; row++) {
        memset(sums, 0, sizes.stride * sizeof *sums);
        add_weight_gradients(&of, sums, (int)row / sizes.inputs, (int)row % sizes.inputs);
        for (size_t i = 0; i < sizes.stride; i++)
            reference_store(self, SLOT_WEIGHT_GRADIENT, row * sizes.stride + i, sums[i]);
    }
}
