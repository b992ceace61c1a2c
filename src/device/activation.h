/* The activations, and all that anything but a device or ONNX needs to know of them.
 *
 * Each device has its formulas in a `switch` without a default, so one that lacks a kind does not
 * compile. */
#ifndef XARXA_DEVICE_ACTIVATION_H
#define XARXA_DEVICE_ACTIVATION_H

#include <math.h>
#include <stdbool.h>

#pragma GCC diagnostic error "-Wswitch"

/* X(symbol, the layer's name, its formula, members of activation_definition). The formula is for
 * exported C, in floats `x` and `parameter` and the functions of export/kernels/. */
/* clang-format off */
#define ACTIVATION_LAYERS(X)                                                                       \
    X(RELU, "relu", "x < 0 ? 0 : x", .rises = true, .rectifies = true, .ceiling = INFINITY)        \
    X(RELU6, "relu6", "clamp(x, 0, 6)", .rises = true, .rectifies = true, .ceiling = 6)            \
    X(LEAKY_RELU, "leakyrelu", "x * (x < 0 ? parameter : 1)",                                      \
      .rises = true, .rectifies = true, .parameter = {"slope", 0.01, 0, 1e6})                      \
    X(ELU, "elu", "x > 0 ? x : parameter * exponential(x, 1)",                                     \
      .rises = true, .rectifies = true, .parameter = {"alpha", 1, 0, 1e6})                         \
    X(SELU, "selu", "x > 0 ? 1.050701f * x : 1.7580993f * exponential(x, 1)", .rises = true)       \
    X(SIGMOID, "sigmoid", "logistic(parameter * x)",                                               \
      .rises = true, .is_logistic = true, .parameter = {"beta", 1, 1e-6, 1e6})                     \
    X(HARDSIGMOID, "hardsigmoid", "clamp(parameter * x + 0.5f, 0, 1)",                             \
      .rises = true, .parameter = {"slope", 1 / 6.0, 1e-6, 1e6})                                   \
    X(TANH, "tanh", "hyperbolic_tangent(x)", .rises = true)                                        \
    X(GELU, "gelu", "x * normal_below(x)", .rectifies = true, .variant = {"approximate", "none"})  \
    X(SILU, "silu", "x * logistic(x)", .rectifies = true)                                          \
    X(HARDSWISH, "hardswish", "x * clamp(x + 3, 0, 6) / 6", .rectifies = true)                     \
    X(MISH, "mish", "x - 2 * x / (exponential(2 * x, 0) + 2 * exponential(x, 0) + 2)",             \
      .rectifies = true)

/* Those that an option of one of the layers above chooses. */
#define ACTIVATION_VARIANTS(X)                                                                     \
    X(GELU_TANH, "gelu", "x * logistic(1.5957691f * (x + 0.044715f * x * x * x))",                 \
      .rectifies = true, .variant = {"approximate", "tanh"})

/* Those that are no layer, and that others put in their epilogues. */
#define ACTIVATION_PARTS(X)                                                                        \
    X(TIMES, "times", "parameter * x", .parameter = {"factor", -1, -1e6, 1e6})
/* clang-format on */

#define ACTIVATIONS(X) ACTIVATION_LAYERS(X) ACTIVATION_VARIANTS(X) ACTIVATION_PARTS(X)

#define ACTIVATION_ENUMERATOR(symbol, ...) ACTIVATION_##symbol,
typedef enum { ACTIVATION_NONE, ACTIVATIONS(ACTIVATION_ENUMERATOR) } activation_kind;

/* Apart from the kinds, since it is no case of a switch. */
#define ACTIVATION_COUNTED(symbol, ...) ACTIVATION_COUNTED_##symbol,
enum { ACTIVATION_COUNTED_NONE, ACTIVATIONS(ACTIVATION_COUNTED) ACTIVATION_KIND_COUNT };

typedef struct {
    activation_kind kind;
    float parameter;
} activation;

typedef struct {
    const char *symbol, *name;
    /* It never falls, so it commutes with a maximum, and its derivative is taken from its output.
     * That of any other is taken from its input. */
    bool rises;
    bool rectifies;   /* it silences about half of its input, which Kaiming's start makes up for */
    bool is_logistic; /* with a parameter of 1, it is what the loss `bce` includes */
    /* Unless this is 0, it only clamps its input between 0 and this. So it commutes with rounding,
     * and a kernel can apply it in registers. */
    float ceiling;
    /* The layer's option for the parameter. A range must keep the properties above true. */
    struct {
        const char *key;
        double fallback, least, greatest;
    } parameter;
    /* The option that tells kinds of one name apart, and this one's value of it. */
    struct {
        const char *key, *value;
    } variant;
} activation_definition;

extern const activation_definition activations[ACTIVATION_KIND_COUNT];

static inline activation activation_default(activation_kind kind)
{
    return (activation){kind, (float)activations[kind].parameter.fallback};
}

#endif
