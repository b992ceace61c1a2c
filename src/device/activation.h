/* The activations, and all that anything but a device or ONNX needs to know of them.
 *
 * Each device has its formulas in a `switch` without a default, so one that lacks a kind does not
 * compile. */
#ifndef XARXA_DEVICE_ACTIVATION_H
#define XARXA_DEVICE_ACTIVATION_H

#include <math.h>
#include <stdbool.h>

#pragma GCC diagnostic error "-Wswitch"

/* X(symbol, the layer's name, members of activation_definition) */
/* clang-format off */
#define ACTIVATION_LAYERS(X)                                                                       \
    X(RELU, "relu", .rises = true, .rectifies = true, .ceiling = INFINITY)                         \
    X(RELU6, "relu6", .rises = true, .rectifies = true, .ceiling = 6)                              \
    X(LEAKY_RELU, "leakyrelu", .rises = true, .rectifies = true,                                   \
      .parameter = {"slope", 0.01, 0, 1e6})                                                        \
    X(ELU, "elu", .rises = true, .rectifies = true, .parameter = {"alpha", 1, 0, 1e6})             \
    X(SELU, "selu", .rises = true)                                                                 \
    X(SIGMOID, "sigmoid", .rises = true, .is_logistic = true, .parameter = {"beta", 1, 1e-6, 1e6}) \
    X(HARDSIGMOID, "hardsigmoid", .rises = true, .parameter = {"slope", 1 / 6.0, 1e-6, 1e6})       \
    X(TANH, "tanh", .rises = true)                                                                 \
    X(GELU, "gelu", .rectifies = true, .variant = {"approximate", "none"})                         \
    X(SILU, "silu", .rectifies = true)                                                             \
    X(HARDSWISH, "hardswish", .rectifies = true)                                                   \
    X(MISH, "mish", .rectifies = true)

/* Those that an option of one of the layers above chooses. */
#define ACTIVATION_VARIANTS(X)                                                                     \
    X(GELU_TANH, "gelu", .rectifies = true, .variant = {"approximate", "tanh"})

/* Those that are no layer, and that others put in their epilogues. */
#define ACTIVATION_PARTS(X)                                                                        \
    X(TIMES, "times", .parameter = {"factor", -1, -1e6, 1e6})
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
