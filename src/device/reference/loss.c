/* The losses. A place's loss is the mean over its outputs, except in cross entropy; its gradient is
 * scaled by the step's `gradient_scale`, which makes that of the batch's mean. A place's values
 * begin at `first` in INPUT, and at `row` in TARGETS. */
#include "device/reference/reference.h"

#include <math.h>

/* A class becomes one-hot; with a single output, class 1 is 1 and class 0 is 0. */
static double target_of(const op *self, size_t row, size_t output)
{
    const size_t outputs = (size_t)self->input.channels;
    if (self->tensors[SLOT_TARGETS].type == TYPE_I32) {
        const double label = reference_load(self, SLOT_TARGETS, row);
        return outputs == 1 ? label : label == (double)output;
    }
    const double target = reference_load(self, SLOT_TARGETS, row + output);
    if (!op_has(self, SLOT_SCALING))
        return target;
    return target * reference_load(self, SLOT_SCALING, output) +
           reference_load(self, SLOT_SCALING, parameter_stride((int)outputs) + output);
}

/* The smoothed target, times its class's weight. */
static double share_of(const op *self, size_t row, size_t output)
{
    const double smoothing = self->data.label_smoothing;
    const double share =
        (1 - smoothing) * target_of(self, row, output) + smoothing / (double)self->input.channels;
    return op_has(self, SLOT_CLASS_WEIGHTS)
               ? share * reference_load(self, SLOT_CLASS_WEIGHTS, output)
               : share;
}

static double cross_entropy(const op *self, size_t first, size_t row, double scale)
{
    const size_t outputs = (size_t)self->input.channels;
    double greatest = -INFINITY, sum = 0, shares = 0, loss = 0;
    for (size_t i = 0; i < outputs; i++)
        greatest = fmax(greatest, reference_load(self, SLOT_INPUT, first + i));
    for (size_t i = 0; i < outputs; i++) {
        sum += exp(reference_load(self, SLOT_INPUT, first + i) - greatest);
        shares += share_of(self, row, i);
    }
    for (size_t i = 0; i < outputs; i++) {
        const double log_probability =
            reference_load(self, SLOT_INPUT, first + i) - greatest - log(sum);
        const double share = share_of(self, row, i);
        loss -= share * log_probability;
        reference_finish(self, first + i, scale * (shares * exp(log_probability) - share));
    }
    return loss;
}

static double softplus(double x)
{
    return fmax(x, 0) + log1p(exp(-fabs(x)));
}

/* `own` is the output's quantile, or for `bce` the weight of its positives. */
static double pointwise(loss_kind kind, double output, double target, double own, double *slope)
{
    const double error = output - target;
    switch (kind) {
    case LOSS_BCE:
        *slope = (1 - target) / (1 + exp(-output)) - own * target / (1 + exp(output));
        return (1 - target) * softplus(output) + own * target * softplus(-output);
    case LOSS_MAE:
        *slope = (error > 0) - (error < 0);
        return fabs(error);
    case LOSS_PINBALL:
        *slope = (error > 0) * (1 - own) - (error < 0) * own;
        return fmax((1 - own) * error, -own * error);
    case LOSS_HUBER:
        *slope = fmax(-1, fmin(error, 1));
        return fabs(error) < 1 ? error * error / 2 : fabs(error) - 0.5;
    default:
        *slope = 2 * error;
        return error * error;
    }
}

static double mean_pointwise(const op *self, size_t first, size_t row, double scale)
{
    const size_t outputs = (size_t)self->input.channels;
    double loss = 0;
    for (size_t i = 0; i < outputs; i++) {
        double slope;
        loss += pointwise(
            self->data.loss, reference_load(self, SLOT_INPUT, first + i), target_of(self, row, i),
            op_has(self, SLOT_CLASS_WEIGHTS) ? reference_load(self, SLOT_CLASS_WEIGHTS, i) : 1,
            &slope);
        reference_finish(self, first + i, scale * slope / (double)outputs);
    }
    return loss / (double)outputs;
}

/* Ties go to the lower class. */
static void choose(const op *self, size_t index, double label)
{
    const size_t outputs = (size_t)self->input.channels, first = index * outputs;
    size_t best = 0, above = 0;
    for (size_t i = 0; label >= 0 && i < outputs; i++) {
        const double value = reference_load(self, SLOT_INPUT, first + i);
        const double own = reference_load(self, SLOT_INPUT, first + (size_t)label);
        best = value > reference_load(self, SLOT_INPUT, first + best) ? i : best;
        above += (double)i < label ? !(value < own) : value > own;
    }
    reference_store(self, SLOT_CHOICES, 2 * index, (double)best);
    reference_store(self, SLOT_CHOICES, 2 * index + 1, (double)above);
}

/* `index` counts the places of the whole batch. `row` is SIZE_MAX for one without a target. */
static double place_loss(const op *self, size_t index, size_t row, double scale)
{
    const size_t outputs = (size_t)self->input.channels, first = index * outputs;
    const double target = row == SIZE_MAX ? -1 : reference_load(self, SLOT_TARGETS, row);
    if (op_has(self, SLOT_CHOICES))
        choose(self, index, target);
    if (self->tensors[SLOT_TARGETS].type == TYPE_I32 ? target < 0 : isnan(target)) {
        for (size_t i = first; i < first + outputs; i++)
            reference_finish(self, i, 0);
        return 0;
    }
    return self->data.loss == LOSS_CE ? cross_entropy(self, first, row, scale)
                                      : mean_pointwise(self, first, row, scale);
}

void reference_loss(const op *self)
{
    const step_state *step = host_address(self, SLOT_STEP);
    const loss_scaler *scaler = host_address(self, SLOT_SCALER);
    const float *sample_weights = host_address(self, SLOT_SAMPLE_WEIGHTS);
    const size_t places = shape_pixels(self->input);
    const size_t size =
        self->tensors[SLOT_TARGETS].type == TYPE_I32 ? 1 : (size_t)self->input.channels;
    for (size_t sample = 0; sample < (size_t)self->batch; sample++) {
        const size_t position = step->position + sample;
        const size_t row = (size_t)reference_load(self, SLOT_ORDER, position);
        const size_t start = (op_takes_rows(self) ? row : sample) * op_target_step(self);
        const augmentation *moves = &self->data.augmentation;
        const picture_changes changes = augment_draw(moves, step->random_key, row);
        const double weight =
            (double)self->data.place_weight * (sample_weights ? sample_weights[position] : 1);
        const double scale = weight * step->gradient_scale * (scaler ? scaler->scale : 1);
        double sum = 0;
        for (size_t i = 0; i < places; i++) {
            place at = place_of((shape){1, self->input.height, self->input.width, SHAPE_IMAGE}, i);
            const bool exists =
                !augmentation_is_on(moves) || reference_move_back(moves, &changes, &at);
            const size_t source = (size_t)at.y * (size_t)self->input.width + (size_t)at.x;
            sum += place_loss(self, sample * places + i, exists ? start + source * size : SIZE_MAX,
                              scale);
        }
        reference_store(self, SLOT_LOSSES, position, weight * sum);
    }
}
