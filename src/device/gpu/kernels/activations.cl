/* The activations and their derivatives. The host's compiler reads this file too, in bindings.c, so
 * that a missing case fails the build and not a user's first run. */

#define SELU_SCALE 1.05070099f
#define SELU_FLOOR 1.75809934f /* scale times alpha */
#define GELU_LINEAR 1.59576912f
#define GELU_CUBIC 0.0713548163f

FUNCTION float logistic(float x)
{
    return 1 / (1 + exp(-x));
}

FUNCTION float normal_distribution(float x)
{
    return 0.5f * erfc(-0.70710678f * x);
}

/* Unlike fmin and fmax, it keeps a NaN. */
FUNCTION float bounded(float x, float least, float greatest)
{
    return x < least ? least : x > greatest ? greatest : x;
}

/* (1 + tanh u) / 2 is the logistic function of 2u. Beyond 10 it is 0 or 1, and x^3 could overflow. */
FUNCTION float gelu_gate(float x, float *slope)
{
    x = bounded(x, -10, 10);
    const float gate = logistic(x * (GELU_LINEAR + GELU_CUBIC * x * x));
    *slope = gate + x * (GELU_LINEAR + 3 * GELU_CUBIC * x * x) * gate * (1 - gate);
    return x > -10 ? gate : 0;
}

/* With e = exp(x) and n = e (e + 2), tanh(log(1 + e)) is n / (n + 2). Beyond 20 it is 1. */
FUNCTION float mish_gate(float x, float *slope)
{
    x = x > 20 ? 20 : x;
    const float e = exp(x), n = e * (e + 2), inverse = 1 / (n + 2);
    *slope = inverse * (n + 4 * e * (e + 1) * inverse * x);
    return n * inverse;
}

FUNCTION float activate(activation_kind kind, float parameter, float x)
{
    float unused;
    switch (kind) {
    case ACTIVATION_NONE:
        break;
    case ACTIVATION_RELU:
        return x < 0 ? 0 : x;
    case ACTIVATION_RELU6:
        return bounded(x, 0, 6);
    case ACTIVATION_LEAKY_RELU:
        return x < 0 ? parameter * x : x;
    case ACTIVATION_ELU:
        return x > 0 ? x : parameter * expm1(x);
    case ACTIVATION_SELU:
        return x > 0 ? SELU_SCALE * x : SELU_FLOOR * expm1(x);
    case ACTIVATION_SIGMOID:
        return logistic(parameter * x);
    case ACTIVATION_HARDSIGMOID:
        return bounded(parameter * x + 0.5f, 0, 1);
    case ACTIVATION_TANH:
        return tanh(x);
    case ACTIVATION_GELU:
        return x * normal_distribution(x);
    case ACTIVATION_GELU_TANH:
        return x * gelu_gate(x, &unused);
    case ACTIVATION_SILU:
        return x * logistic(x);
    case ACTIVATION_HARDSWISH:
        return x * (bounded(x + 3, 0, 6) * (1 / 6.0f));
    case ACTIVATION_MISH:
        return x * mish_gate(x, &unused);
    case ACTIVATION_TIMES:
        return parameter * x;
    }
    return x;
}

FUNCTION float derivative(activation_kind kind, float parameter, float saved)
{
    float slope = 1;
    switch (kind) {
    case ACTIVATION_NONE:
        break;
    case ACTIVATION_RELU:
        return saved > 0;
    case ACTIVATION_RELU6:
        return saved > 0 && saved < 6;
    case ACTIVATION_LEAKY_RELU:
        return saved > 0 ? 1 : parameter;
    case ACTIVATION_ELU:
        return saved > 0 ? 1 : saved + parameter;
    case ACTIVATION_SELU:
        return saved > 0 ? SELU_SCALE : saved + SELU_FLOOR;
    case ACTIVATION_SIGMOID:
        return parameter * saved * (1 - saved);
    case ACTIVATION_HARDSIGMOID:
        return saved > 0 && saved < 1 ? parameter : 0;
    case ACTIVATION_TANH:
        return 1 - saved * saved;
    case ACTIVATION_GELU:
        return normal_distribution(saved) + 0.39894228f * saved * exp(-0.5f * saved * saved);
    case ACTIVATION_GELU_TANH:
        gelu_gate(saved, &slope);
        break;
    case ACTIVATION_SILU:
        return logistic(saved) * (1 + saved * (1 - logistic(saved)));
    case ACTIVATION_HARDSWISH:
        return saved <= -3 ? 0 : saved < 3 ? saved * (1 / 3.0f) + 0.5f : 1;
    case ACTIVATION_MISH:
        mish_gate(saved, &slope);
        break;
    case ACTIVATION_TIMES:
        return parameter;
    }
    return slope;
}
