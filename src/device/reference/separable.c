/* A depthwise convolution between two of 1x1. Nothing between them is rounded. */
#include "device/reference/reference.h"

/* A matrix's row `bias_row` is its bias. */
static double bias_at(const op *self, op_slot slot, size_t bias_row, int columns, int column)
{
    return self->has_bias
               ? reference_load(self, slot, bias_row * parameter_stride(columns) + column)
               : 0;
}

static double expanded_at(const op *self, place at)
{
    if (!op_has(self, SLOT_EXPANSION))
        return reference_load(self, SLOT_INPUT, place_index(self->input, at));
    const int wide = self->separable.channels, channel = at.channel;
    double sum = bias_at(self, SLOT_EXPANSION, (size_t)self->input.channels, wide, channel);
    for (at.channel = 0; at.channel < self->input.channels; at.channel++)
        sum += reference_load(self, SLOT_INPUT, place_index(self->input, at)) *
               reference_load(self, SLOT_EXPANSION, at.channel * parameter_stride(wide) + channel);
    return reference_activate(self->separable.expanded, sum);
}

static shape expanded_shape(const op *self)
{
    return (shape){self->separable.channels, self->input.height, self->input.width, SHAPE_IMAGE};
}

size_t reference_separable_scratch(const op *self)
{
    return self->batch * shape_size(expanded_shape(self));
}

typedef struct {
    const op *op;
    const double *expanded;
} block;

static double filtered_at(const void *context, place at)
{
    const block *of = context;
    const op *self = of->op;
    const int wide = self->separable.channels;
    const size_t taps = op_weight_rows(self);
    double sum = bias_at(self, SLOT_WEIGHTS, taps, wide, at.channel);
    for (size_t tap = 0; tap < taps; tap++) {
        place source = at;
        if (reference_tap_input(self, (int)tap, &source))
            sum += of->expanded[place_index(expanded_shape(self), source)] *
                   reference_load(self, SLOT_WEIGHTS, tap * parameter_stride(wide) + at.channel);
    }
    return reference_activate(self->separable.filtered, sum);
}

/* So many of a pixel's outputs share the work on each filtered value. */
enum { OUTPUTS = 256 };

static void project(const block *of, place first)
{
    const op *self = of->op;
    const int wide = self->separable.channels, outputs = self->output.channels;
    const int count = MIN(OUTPUTS, outputs - first.channel);
    double sums[OUTPUTS];
    for (int i = 0; i < count; i++)
        sums[i] = bias_at(self, SLOT_PROJECTION, (size_t)wide, outputs, first.channel + i);
    for (int channel = 0; channel < wide; channel++) {
        const double value = filtered_at(of, (place){first.sample, first.y, first.x, channel});
        const size_t row = channel * parameter_stride(outputs) + first.channel;
        for (int i = 0; i < count; i++)
            sums[i] += value * reference_load(self, SLOT_PROJECTION, row + i);
    }
    for (int i = 0; i < count; i++)
        reference_finish(self, place_index(self->output, first) + i, sums[i]);
}

void reference_separable(const op *self, double *scratch)
{
    for (size_t i = 0, count = reference_separable_scratch(self); i < count; i++)
        scratch[i] = expanded_at(self, place_of(expanded_shape(self), i));
    const block of = {self, scratch};
    if (!op_has(self, SLOT_PROJECTION)) {
        reference_produce(self, filtered_at, &of);
        return;
    }
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++)
        if (place_of(self->output, i).channel % OUTPUTS == 0)
            project(&of, place_of(self->output, i));
}
