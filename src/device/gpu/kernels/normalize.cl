/* The arithmetic of batch norm, for its own ops and for the convs that it is fused into. */

/* As device/norm_view.h has it. */
typedef struct {
    GLOBAL const stored *input;
    GLOBAL float *moments;
    GLOBAL const float *weights;
    GLOBAL float *sums;
    bool has_sums;
    int channels, stride;
    float epsilon, population;
} norm_view;

FUNCTION norm_view norm_own(const op *self)
{
    const op_arguments *args = self->args;
    const norm_view norm = {self->input,           self->moments,             self->weights,
                            self->weight_gradient, HAS(SLOT_WEIGHT_GRADIENT), args->out.channels,
                            args->stride,          args->epsilon,             args->population};
    return norm;
}

FUNCTION norm_view norm_before(const op *self)
{
    const op_arguments *args = self->args;
    GLOBAL const stored *const input = HAS(SLOT_BEFORE_INPUT) ? self->before_input : self->input;
    const norm_view norm = {input,              self->before_moments,  self->before_weights,
                            self->before_sums,  HAS(SLOT_BEFORE_SUMS), args->in.channels,
                            args->input_stride, args->epsilon,         args->population};
    return norm;
}

FUNCTION norm_view norm_after(const op *self)
{
    const op_arguments *args = self->args;
    const norm_view norm = {self->after_input, self->after_moments,  self->after_weights,
                            self->after_sums,  HAS(SLOT_AFTER_SUMS), args->out.channels,
                            args->stride,      args->after_epsilon,  args->after_population};
    return norm;
}

/* Of a channel. Forward, y = (x - mean) * scale + shift. Backward,
 * dx = dy * scale + (x - mean) * slope + shift. */
typedef struct {
    float mean, scale, shift, slope;
} coefficients;

/* Forward, `plain` is the norm's shift. Backward, it and `weighted` are the sums over the batch,
 * which are how each input moves the batch's mean and variance. */
FUNCTION coefficients coefficients_of(norm_view norm, bool backward, float mean, float variance,
                                      float weight, float plain, float weighted)
{
    const float inverse = rsqrt(variance + norm.epsilon), scale = weight * inverse;
    const float share = scale * (-1 / norm.population);
    const coefficients result = {mean, scale, backward ? share * plain : plain,
                                 share * inverse * weighted};
    return result;
}

FUNCTION coefficients coefficients_at(norm_view norm, bool backward, int channel)
{
    const int second = norm.stride + channel;
    const bool sums = backward && norm.has_sums;
    const float plain = !backward ? norm.weights[second] : sums ? norm.sums[second] : 0;
    return coefficients_of(norm, backward, norm.moments[channel], norm.moments[second],
                           norm.weights[channel], plain, sums ? norm.sums[channel] : 0);
}

/* By fma(), so that every kernel finds the same side of an activation's corner. */
FUNCTION float normalized(coefficients norm, float input)
{
    return fma(input - norm.mean, norm.scale, norm.shift);
}

FUNCTION float norm_input_gradient(coefficients norm, float gradient, float input)
{
    return gradient * norm.scale + ((input - norm.mean) * norm.slope + norm.shift);
}

/* What a conv reads in the place of its input. */
FUNCTION float through_norm(const op *self, coefficients norm, float input)
{
    return activate((activation_kind)self->args->norm_activation,
                    self->args->norm_activation_parameter, normalized(norm, input));
}

/* The first block of a launch moves RUNNING, if the op has it. */
FUNCTION void update_running_statistics(const op *self, norm_view norm, int threads)
{
    if (!HAS(SLOT_RUNNING) || BLOCK_X != 0 || BLOCK_Y != 0)
        return;
    const float momentum = self->args->norm_momentum;
    const float unbiased = momentum * (norm.population / (norm.population - 1));
    KEEP_LOOP
    for (int mean = THREAD; mean < norm.channels; mean += threads) {
        const int variance = norm.stride + mean;
        self->running[mean] = (1 - momentum) * self->running[mean] + momentum * norm.moments[mean];
        self->running[variance] =
            (1 - momentum) * self->running[variance] + unbiased * norm.moments[variance];
    }
}
