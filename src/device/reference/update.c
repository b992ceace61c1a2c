/* The optimisers, gradient clipping and loss scaling, as PyTorch defines them. */
#include "device/reference/reference.h"

#include <math.h>

static double sgd_direction(const op *self, size_t index, double gradient)
{
    const double momentum = self->optimizer.momentum;
    if (momentum == 0)
        return gradient;
    const double velocity = momentum * reference_load(self, SLOT_VELOCITY, index) + gradient;
    reference_store(self, SLOT_VELOCITY, index, velocity);
    return self->optimizer.nesterov ? gradient + momentum * velocity : velocity;
}

static double adam_direction(const op *self, size_t index, double gradient)
{
    const step_state *step = host_address(self, SLOT_STEP);
    const double beta1 = self->optimizer.beta1, beta2 = self->optimizer.beta2;
    const double mean = beta1 * reference_load(self, SLOT_VELOCITY, index) + (1 - beta1) * gradient;
    const double square =
        beta2 * reference_load(self, SLOT_SQUARES, index) + (1 - beta2) * gradient * gradient;
    reference_store(self, SLOT_VELOCITY, index, mean);
    reference_store(self, SLOT_SQUARES, index, square);
    const loss_scaler *scaler = host_address(self, SLOT_SCALER);
    const double first = scaler ? scaler->first_correction : step->first_correction;
    const double second = scaler ? scaler->second_correction : step->second_correction;
    return mean * first / (sqrt(square) * second + ADAM_EPSILON);
}

void reference_update_weight(const op *self, size_t index, double gradient)
{
    const step_state *step = host_address(self, SLOT_STEP);
    const double weight = reference_load(self, op_master_slot(self), index);
    const bool decays = self->optimizer.decay_end == 0 || index < self->optimizer.decay_end;
    const double decay = decays ? self->optimizer.weight_decay * weight : 0;
    double direction;
    if (self->optimizer.kind == OPTIMIZER_SGD)
        direction = sgd_direction(self, index, gradient + decay);
    else if (self->optimizer.kind == OPTIMIZER_ADAM)
        direction = adam_direction(self, index, gradient + decay);
    else
        direction = adam_direction(self, index, gradient) + decay;
    const double updated = weight - step->learning_rate * direction;
    reference_store(self, SLOT_MASTER, index, updated);
    reference_store(self, SLOT_WEIGHTS, index, updated);
}

static bool is_skipped(const op *self)
{
    const loss_scaler *scaler = host_address(self, SLOT_SCALER);
    return scaler && scaler->unscale == 0;
}

/* What unscales and clips the gradient. */
static double gradient_factor(const op *self)
{
    const loss_scaler *scaler = host_address(self, SLOT_SCALER);
    const double scale = scaler ? scaler->unscale : 1;
    if (!op_has(self, SLOT_SQUARED_NORM))
        return scale;
    const double norm = scale * sqrt(reference_load(self, SLOT_SQUARED_NORM, 0));
    return scale * fmin(1, self->optimizer.clip / (norm + 1e-6));
}

void reference_update(const op *self)
{
    if (is_skipped(self))
        return;
    const double scale = gradient_factor(self);
    for (size_t i = 0; i < self->count; i++)
        reference_update_weight(self, i, scale * reference_load(self, SLOT_WEIGHT_GRADIENT, i));
}

void reference_momentum(const op *self)
{
    const double scale = gradient_factor(self), momentum = self->optimizer.momentum;
    for (size_t i = 0; i < self->count; i++) {
        const double gradient = scale * reference_load(self, SLOT_WEIGHT_GRADIENT, i);
        const double velocity = momentum * reference_load(self, SLOT_VELOCITY, i) + gradient;
        if (!is_skipped(self))
            reference_store(self, SLOT_VELOCITY, i, velocity);
        reference_store(self, SLOT_OUTPUT, i,
                        is_skipped(self) ? 0 : gradient + momentum * velocity);
    }
}

void reference_weighted_sum(const op *self)
{
    const step_state *step = host_address(self, SLOT_STEP);
    double own = self->factors.input;
    if (op_has(self, SLOT_SQUARED_NORM))
        own /= sqrt(reference_load(self, SLOT_SQUARED_NORM, 0)) + NORM_EPSILON;
    const double other = (double)self->factors.other * (step ? step->learning_rate : 1);
    for (size_t i = 0; i < self->count; i++) {
        const double value = reference_load(self, SLOT_INPUT, i);
        const double added = op_has(self, SLOT_OTHER) ? reference_load(self, SLOT_OTHER, i) : 0;
        reference_store(self, SLOT_OUTPUT, i,
                        is_skipped(self) ? value : own * value + other * added);
    }
}

void reference_squared_norm(const op *self)
{
    double sum = 0;
    for (size_t i = 0; i < self->count; i++)
        sum += pow(reference_load(self, SLOT_WEIGHT_GRADIENT, i), 2);
    reference_store(self, SLOT_OUTPUT, 0, sum);
}

void reference_loss_scale(const op *self)
{
    loss_scaler *scaler = host_address(self, SLOT_SCALER);
    if (scaler->scale == 0 || !isfinite(reference_load(self, SLOT_SQUARED_NORM, 0))) {
        scaler->unscale = scaler->streak = 0;
        scaler->skipped++;
        scaler->scale = scaler->scale > LOSS_SCALE_LEAST ? scaler->scale / 2 : 0;
        for (size_t i = 0; i < op_elements(self, SLOT_RUNNING); i++)
            reference_store(self, SLOT_RUNNING, i, reference_load(self, SLOT_BACKUP, i));
        return;
    }
    scaler->unscale = 1 / scaler->scale;
    scaler->taken++;
    scaler->first_correction = (float)(1 / (1 - pow(self->optimizer.beta1, scaler->taken)));
    scaler->second_correction = (float)(1 / sqrt(1 - pow(self->optimizer.beta2, scaler->taken)));
    if (++scaler->streak >= LOSS_SCALE_STREAK) {
        scaler->streak = 0;
        scaler->scale = fminf(2 * scaler->scale, LOSS_SCALE_GREATEST);
    }
}
