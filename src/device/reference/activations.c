/* The activations and their derivatives, by their definitions. */
#include "device/reference/reference.h"

#include <math.h>

static const double selu_scale = 1.0507009873554805, selu_alpha = 1.6732632423543772;

static double normal_distribution(double x)
{
    return 0.5 * erfc(-x / sqrt(2.0));
}

static double clamp(double x, double greatest)
{
    return x < 0 ? 0 : x > greatest ? greatest : x;
}

static double mish_gate(double x)
{
    return tanh(log1p(exp(x)));
}

static double gelu_gate(double x)
{
    return tanh(sqrt(2 / M_PI) * (x + 0.044715 * x * x * x));
}

double reference_activate(activation function, double x)
{
    switch (function.kind) {
    case ACTIVATION_NONE:
        break;
    case ACTIVATION_RELU:
        return x < 0 ? 0 : x;
    case ACTIVATION_RELU6:
        return clamp(x, 6);
    case ACTIVATION_LEAKY_RELU:
        return x < 0 ? function.parameter * x : x;
    case ACTIVATION_ELU:
        return x > 0 ? x : function.parameter * expm1(x);
    case ACTIVATION_SELU:
        return selu_scale * (x > 0 ? x : selu_alpha * expm1(x));
    case ACTIVATION_SIGMOID:
        return logistic(function.parameter * x);
    case ACTIVATION_HARDSIGMOID:
        return clamp(function.parameter * x + 0.5, 1);
    case ACTIVATION_TANH:
        return tanh(x);
    case ACTIVATION_GELU:
        return x * normal_distribution(x);
    case ACTIVATION_GELU_TANH:
        return x * (1 + gelu_gate(x)) / 2;
    case ACTIVATION_SILU:
        return x * logistic(x);
    case ACTIVATION_HARDSWISH:
        return x * clamp(x + 3, 6) / 6;
    case ACTIVATION_MISH:
        return x * mish_gate(x);
    case ACTIVATION_TIMES:
        return function.parameter * x;
    }
    return x;
}

double reference_derivative(activation function, double saved)
{
    switch (function.kind) {
    case ACTIVATION_NONE:
        break;
    case ACTIVATION_RELU:
        return saved > 0;
    case ACTIVATION_RELU6:
        return saved > 0 && saved < 6;
    case ACTIVATION_LEAKY_RELU:
        return saved > 0 ? 1 : function.parameter;
    case ACTIVATION_ELU:
        return saved > 0 ? 1 : saved + function.parameter;
    case ACTIVATION_SELU:
        return saved > 0 ? selu_scale : saved + selu_scale * selu_alpha;
    case ACTIVATION_SIGMOID:
        return function.parameter * saved * (1 - saved);
    case ACTIVATION_HARDSIGMOID:
        return saved > 0 && saved < 1 ? function.parameter : 0;
    case ACTIVATION_TANH:
        return 1 - saved * saved;
    case ACTIVATION_GELU:
        return normal_distribution(saved) + saved * exp(-saved * saved / 2) / sqrt(2 * M_PI);
    case ACTIVATION_GELU_TANH:
        return (1 + gelu_gate(saved)) / 2 + saved / 2 * (1 - pow(gelu_gate(saved), 2)) *
                                                sqrt(2 / M_PI) * (1 + 3 * 0.044715 * saved * saved);
    case ACTIVATION_SILU:
        return logistic(saved) * (1 + saved * (1 - logistic(saved)));
    case ACTIVATION_HARDSWISH:
        return saved <= -3 ? 0 : saved < 3 ? saved / 3 + 0.5 : 1;
    case ACTIVATION_MISH:
        return mish_gate(saved) + saved * (1 - pow(mish_gate(saved), 2)) * logistic(saved);
    case ACTIVATION_TIMES:
        return function.parameter;
    }
    return 1;
}
