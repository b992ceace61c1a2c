/* The optimiser over a range of the flat arrays, Muon's passes between its products, the norm that
 * clips, and loss scaling. */

FUNCTION bool is_skipped(const op *self)
{
    return HAS(SLOT_SCALER) && self->scaler->unscale == 0;
}

/* What unscales and clips the gradient. */
FUNCTION float gradient_factor(const op *self)
{
    const float scale = HAS(SLOT_SCALER) ? self->scaler->unscale : 1;
    if (!HAS(SLOT_SQUARED_NORM))
        return scale;
    const float norm = scale * sqrt(*self->squared_norm);
    return scale * fmin(1.0f, self->args->clip / (norm + 1e-6f));
}

#if OP_UPDATE
KERNEL(BLOCK) update(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    if (!is_skipped(self))
        update_weight(self, i, gradient_factor(self) * self->weight_gradient[i]);
}
#endif

#if OP_MOMENTUM
KERNEL(BLOCK) momentum(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    if (is_skipped(self)) {
        store_output(self, i, 0);
        return;
    }
    const float gradient = gradient_factor(self) * self->weight_gradient[i];
    const float velocity = args->momentum * self->velocity[i] + gradient;
    self->velocity[i] = velocity;
    store_output(self, i, gradient + args->momentum * velocity);
}
#endif

#if OP_WEIGHTED_SUM
KERNEL(BLOCK) weighted_sum(OPERANDS)
{
    FOR_EACH_ELEMENT(i);
    float value = LOAD(self->input, i);
    if (!is_skipped(self)) {
        const float norm = HAS(SLOT_SQUARED_NORM) ? sqrt(*self->squared_norm) + NORM_EPSILON : 1;
        const float rate = HAS(SLOT_STEP) ? self->state->learning_rate : 1;
        value *= args->input_factor / norm;
        if (HAS(SLOT_OTHER))
            value += args->other_factor * rate * LOAD(self->other, i);
    }
    store_output(self, i, value);
}
#endif

#if OP_SQUARED_NORM
/* Runs twice: a team for each part leaves its sum in scratch, and then, without the gradient, one
 * team adds those. */
KERNEL(TEAM) squared_norm(OPERANDS)
{
    BIND_OPERANDS;
    SHARED float shared[TEAM];
    float sum = 0;
    if (HAS(SLOT_WEIGHT_GRADIENT)) {
        for (int i = GLOBAL_INDEX; i < args->count; i += args->parts * TEAM)
            sum += self->weight_gradient[i] * self->weight_gradient[i];
    } else {
        for (int i = THREAD; i < args->parts; i += TEAM)
            sum += self->scratch[i];
    }
    sum = sum_over_team(shared, sum);
    if (THREAD == 0)
        (BLOCKS_X == 1 ? (GLOBAL float *)self->output : self->scratch)[BLOCK_X] = sum;
}
#endif

/* 1 - beta^t is taken through expm1, because it would cancel in the first steps. */
FUNCTION void take_step(GLOBAL loss_scaler *scaler, const op_arguments *args)
{
    scaler->unscale = 1 / scaler->scale;
    scaler->taken += 1;
    scaler->first_correction = -1 / expm1(scaler->taken * args->beta1.logarithm);
    scaler->second_correction = 1 / sqrt(-expm1(scaler->taken * args->beta2.logarithm));
    scaler->streak += 1;
    if (scaler->streak >= LOSS_SCALE_STREAK) {
        scaler->streak = 0;
        scaler->scale = fmin(2 * scaler->scale, LOSS_SCALE_GREATEST);
    }
}

FUNCTION void skip_step(GLOBAL loss_scaler *scaler)
{
    scaler->unscale = scaler->streak = 0;
    scaler->skipped += 1;
    scaler->scale = scaler->scale > LOSS_SCALE_LEAST ? scaler->scale / 2 : 0;
}

#if OP_LOSS_SCALE
/* A single team. Only its first thread touches the scaler, and tells the others what it decided. */
KERNEL(TEAM) loss_scale(OPERANDS)
{
    BIND_OPERANDS;
    SHARED int skips[1];
    if (THREAD == 0) {
        skips[0] = self->scaler->scale == 0 || !isfinite(*self->squared_norm);
        if (skips[0])
            skip_step(self->scaler);
        else
            take_step(self->scaler, args);
    }
    BARRIER();
    for (int i = THREAD; skips[0] && i < args->count; i += TEAM)
        self->running[i] = self->backup[i];
}
#endif
