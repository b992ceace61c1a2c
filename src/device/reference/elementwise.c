/* The ops without parameters that combine values or move them about. */
#include "device/reference/reference.h"

#include <math.h>

bool reference_move_back(const augmentation *self, const picture_changes *changes, place *at)
{
    const shape picture = self->shape;
    at->x = (changes->mirrored ? picture.width - 1 - at->x : at->x) - changes->right;
    at->y -= changes->down;
    if (self->shift) {
        at->x = MAX(0, MIN(at->x, picture.width - 1));
        at->y = MAX(0, MIN(at->y, picture.height - 1));
    }
    return at->x >= 0 && at->x < picture.width && at->y >= 0 && at->y < picture.height;
}

/* Value `index` of the augmented sample whose own values begin at `start` of INPUT. */
static double augmented_value(const op *self, const picture_changes *changes, size_t start,
                              size_t index)
{
    const shape picture = self->data.augmentation.shape;
    const bool planar = self->data.augmentation.planar;
    /* Planes lie as the samples of a batch with one channel do. */
    const shape stored = {planar ? 1 : picture.channels, picture.height, picture.width,
                          SHAPE_IMAGE};
    place at = place_of(stored, index);
    if (at.x >= changes->hole.left && at.x < changes->hole.right && at.y >= changes->hole.top &&
        at.y < changes->hole.bottom)
        return reference_load(self, SLOT_FILL, (size_t)(planar ? at.sample : at.channel));
    if (!reference_move_back(&self->data.augmentation, changes, &at))
        return 0;
    return reference_load(self, SLOT_INPUT, start + place_index(stored, at));
}

static void gather_sample(const op *self, size_t sample)
{
    const size_t channels = (size_t)self->input.channels, pixels = shape_pixels(self->input);
    const size_t size = channels * pixels, stride = parameter_stride(self->input.channels);
    size_t row = sample;
    picture_changes changes = {0};
    if (op_has(self, SLOT_ORDER)) {
        const step_state *step = host_address(self, SLOT_STEP);
        row = (size_t)reference_load(self, SLOT_ORDER, step->position + sample);
        changes = augment_draw(&self->data.augmentation, step->random_key, row);
    }
    const size_t start = (op_takes_rows(self) ? row : sample) * op_sample_step(self);
    for (size_t i = 0; i < size; i++) {
        const size_t channel = i % channels;
        const size_t source = self->data.planar ? channel * pixels + i / channels : i;
        const double value = augmentation_is_on(&self->data.augmentation)
                                 ? augmented_value(self, &changes, start, source)
                                 : reference_load(self, SLOT_INPUT, start + source);
        reference_finish(self, sample * size + i,
                         value * reference_load(self, SLOT_SCALING, channel) +
                             reference_load(self, SLOT_SCALING, stride + channel));
    }
}

void reference_gather(const op *self)
{
    for (size_t sample = 0; sample < (size_t)self->batch; sample++)
        gather_sample(self, sample);
}

void reference_map(const op *self)
{
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++)
        reference_finish(self, i, reference_load(self, SLOT_INPUT, i));
}

void reference_softmax(const op *self)
{
    const size_t channels = (size_t)self->input.channels, count = op_elements(self, SLOT_OUTPUT);
    for (size_t first = 0; first < count; first += channels) {
        double greatest = -INFINITY, sum = 0;
        for (size_t i = first; i < first + channels; i++)
            greatest = fmax(greatest, reference_load(self, SLOT_INPUT, i));
        for (size_t i = first; i < first + channels; i++)
            sum += exp(reference_load(self, SLOT_INPUT, i) - greatest);
        for (size_t i = first; i < first + channels; i++) {
            const double below = reference_load(self, SLOT_INPUT, i) - greatest;
            reference_finish(self, i, self->is_logarithm ? below - log(sum) : exp(below) / sum);
        }
    }
}

void reference_softmax_backward(const op *self)
{
    const size_t channels = (size_t)self->input.channels, count = op_elements(self, SLOT_OUTPUT);
    for (size_t first = 0; first < count; first += channels) {
        double sum = 0;
        for (size_t i = first; i < first + channels; i++)
            sum += (self->is_logarithm ? 1 : reference_load(self, SLOT_OTHER, i)) *
                   reference_load(self, SLOT_GRADIENT, i);
        for (size_t i = first; i < first + channels; i++) {
            const double result = reference_load(self, SLOT_OTHER, i);
            const double gradient = reference_load(self, SLOT_GRADIENT, i);
            reference_finish(self, i,
                             self->is_logarithm ? gradient - exp(result) * sum
                                                : result * (gradient - sum));
        }
    }
}

void reference_multiply(const op *self)
{
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++) {
        const place at = place_of(self->input, i);
        const size_t other =
            self->broadcast ? (size_t)at.sample * self->input.channels + at.channel : i;
        reference_finish(
            self, i, reference_load(self, SLOT_INPUT, i) * reference_load(self, SLOT_OTHER, other));
    }
}

void reference_multiply_sum(const op *self)
{
    const size_t channels = (size_t)self->input.channels, pixels = shape_pixels(self->input);
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++) {
        double sum = 0;
        for (size_t pixel = 0; pixel < pixels; pixel++) {
            const size_t j = (i / channels * pixels + pixel) * channels + i % channels;
            sum += reference_load(self, SLOT_INPUT, j) * reference_load(self, SLOT_OTHER, j);
        }
        reference_finish(self, i, sum);
    }
}

void reference_concat(const op *self)
{
    const size_t first = (size_t)self->input.channels, both = (size_t)self->output.channels;
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++) {
        const size_t pixel = i / both, channel = i % both;
        reference_finish(
            self, i,
            channel < first
                ? reference_load(self, SLOT_INPUT, pixel * first + channel)
                : reference_load(self, SLOT_OTHER, pixel * (both - first) + channel - first));
    }
}

void reference_slice(const op *self)
{
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++) {
        place at = place_of(self->output, i);
        at.channel += self->first_channel;
        const bool is_inside = at.channel >= 0 && at.channel < self->input.channels;
        reference_finish(self, i,
                         is_inside ? reference_load(self, SLOT_INPUT, place_index(self->input, at))
                                   : 0);
    }
}

void reference_mirror(const op *self)
{
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++) {
        place at = place_of(self->output, i);
        at.x = self->input.width - 1 - at.x;
        reference_finish(self, i, reference_load(self, SLOT_INPUT, place_index(self->input, at)));
    }
}

void reference_transpose(const op *self)
{
    const size_t channels = (size_t)self->input.channels, pixels = shape_pixels(self->input);
    for (size_t i = 0, count = op_elements(self, SLOT_OUTPUT); i < count; i++) {
        const size_t sample = i / pixels / channels, channel = i / pixels % channels;
        const size_t source = (sample * pixels + i % pixels) * channels + channel;
        reference_finish(self, i, reference_load(self, SLOT_INPUT, source));
    }
}
