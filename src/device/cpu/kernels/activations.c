/* The activations and their derivatives, on vectors. Each takes at most one exponential and one
 * division. The second operand of a minimum or a maximum is the one whose NaN is kept. */
#include "device/cpu/kernels/functions.h"
#include "device/cpu/kernels/kernels.h"

static const float selu_scale = 1.05070099f, selu_floor = 1.75809934f; /* scale times alpha */
static const float gelu_linear = 1.59576912f, gelu_cubic = 0.0713548163f;

/* (1 + tanh u) / 2 is the logistic function of 2u. Beyond 10 it is 0 or 1, and x^3 could overflow.
 */
INLINE vec gelu_gate(vec x, vec *slope)
{
    x = vec_clamp((bounds){-10, 10}, x);
    const vec square = x * x;
    const vec gate =
        vec_logistic(x * vec_fma(vec_splat(gelu_cubic), square, vec_splat(gelu_linear)));
    const vec rise = vec_fma(vec_splat(3 * gelu_cubic), square, vec_splat(gelu_linear));
    *slope = vec_fma(x * rise, gate * (1 - gate), gate);
    return vec_where_positive(x + 10, gate);
}

/* With e = exp(x) and n = e (e + 2), tanh(log(1 + e)) is n / (n + 2). Beyond 20 it is 1. Below -80
 * it is made 0, since vec_exp() stops short of that and a large x would magnify what is left. */
INLINE vec mish_gate(vec x, vec *slope)
{
    x = vec_clamp((bounds){-80, 20}, x);
    const vec e = vec_exp(x), n = e * (e + 2), inverse = 1 / (n + 2);
    *slope = inverse * vec_fma(4 * e * (e + 1) * inverse, x, n);
    return vec_where_positive(x + 80, n * inverse);
}

INLINE vec activate(activation_kind kind, float parameter, vec x)
{
    const vec_mask positive = vec_greater(x, vec_zero());
    vec unused;
    switch (kind) {
    case ACTIVATION_NONE:
        break;
    case ACTIVATION_RELU:
        return vec_relu(x);
    case ACTIVATION_RELU6:
        return vec_clamp((bounds){0, 6}, x);
    case ACTIVATION_LEAKY_RELU:
        return vec_select(positive, x, parameter * x);
    case ACTIVATION_ELU:
        return vec_select(positive, x, parameter * vec_expm1(x));
    case ACTIVATION_SELU:
        return vec_select(positive, selu_scale * x, selu_floor * vec_expm1(x));
    case ACTIVATION_SIGMOID:
        return vec_logistic(parameter * x);
    case ACTIVATION_HARDSIGMOID:
        return vec_clamp((bounds){0, 1}, vec_fma(vec_splat(parameter), x, vec_splat(0.5f)));
    case ACTIVATION_TANH:
        return vec_tanh(x);
    case ACTIVATION_GELU:
        return x * vec_normal_distribution(x, &unused);
    case ACTIVATION_GELU_TANH:
        return x * gelu_gate(x, &unused);
    case ACTIVATION_SILU:
        return x * vec_logistic(x);
    case ACTIVATION_HARDSWISH:
        return x * (vec_clamp((bounds){0, 6}, x + 3) * (1 / 6.0f));
    case ACTIVATION_MISH:
        return x * mish_gate(x, &unused);
    case ACTIVATION_TIMES:
        return parameter * x;
    }
    return x;
}

INLINE vec times_derivative(activation_kind kind, float parameter, vec gradient, vec saved)
{
    const vec zero = vec_zero();
    const vec_mask positive = vec_greater(saved, zero);
    vec slope, share;
    switch (kind) {
    case ACTIVATION_NONE:
        break;
    case ACTIVATION_RELU:
        return vec_where_positive(saved, gradient);
    case ACTIVATION_RELU6:
        return vec_select(positive & vec_greater(vec_splat(6), saved), gradient, zero);
    case ACTIVATION_LEAKY_RELU:
        return vec_select(positive, gradient, parameter * gradient);
    case ACTIVATION_ELU:
        return vec_select(positive, gradient, gradient * (saved + parameter));
    case ACTIVATION_SELU:
        return gradient * vec_select(positive, vec_splat(selu_scale), saved + selu_floor);
    case ACTIVATION_SIGMOID:
        return gradient * (parameter * saved * (1 - saved));
    case ACTIVATION_HARDSIGMOID:
        return vec_select(positive & vec_greater(vec_splat(1), saved), parameter * gradient, zero);
    case ACTIVATION_TANH:
        return gradient * (1 - saved * saved);
    case ACTIVATION_GELU:
        share = vec_normal_distribution(saved, &slope);
        return gradient * vec_fma(saved, slope, share);
    case ACTIVATION_GELU_TANH:
        gelu_gate(saved, &slope);
        return gradient * slope;
    case ACTIVATION_SILU:
        share = vec_logistic(saved);
        return gradient * share * (1 + saved * (1 - share));
    case ACTIVATION_HARDSWISH:
        slope = vec_fma(saved, vec_splat(1 / 3.0f), vec_splat(0.5f));
        return vec_where_positive(
            saved + 3, vec_select(vec_greater(vec_splat(3), saved), gradient * slope, gradient));
    case ACTIVATION_MISH:
        mish_gate(saved, &slope);
        return gradient * slope;
    case ACTIVATION_TIMES:
        return parameter * gradient;
    }
    return gradient;
}

INLINE void map_kind(activation_kind kind, float parameter, float *to, const float *from,
                     const float *saved, size_t count)
{
    if (saved)
        FOR_VECTORS(i, n, count, {
            const vec gradient = vec_load_n(from + i, n);
            vec_store_n(to + i,
                        times_derivative(kind, parameter, gradient, vec_load_n(saved + i, n)), n);
        });
    else
        FOR_VECTORS(i, n, count, {
            vec_store_n(to + i, activate(kind, parameter, vec_load_n(from + i, n)), n);
        });
}

/* A loop for each kind, so that none asks which. */
void activation_map(activation function, float *to, const float *from, const float *saved,
                    size_t count)
{
#define LOOP_OF(symbol, ...)                                                       \
    case ACTIVATION_##symbol:                                                      \
        map_kind(ACTIVATION_##symbol, function.parameter, to, from, saved, count); \
        break;
    switch (function.kind) {
        LOOP_OF(NONE, "none")
        ACTIVATIONS(LOOP_OF)
    }
}
