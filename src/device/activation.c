/* The list of activations as a table. */
#include "device/activation.h"

#define DEFINITION(symbol, name_, formula, ...) \
    [ACTIVATION_##symbol] = {#symbol, .name = name_, __VA_ARGS__},

const activation_definition activations[ACTIVATION_KIND_COUNT] = {
    [ACTIVATION_NONE] = {"NONE", .name = "none"}, ACTIVATIONS(DEFINITION)};
