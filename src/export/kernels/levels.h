#pragma once
#include "int32.h"

/* A factor of multiplier / 2^shift. */
typedef struct {
    short multiplier, shift;
} ratio;

/* What turns one output channel's sums into its results. */
typedef struct {
    int32 bias;
    ratio scale;
} channel;

/* An integer stands for its distance from its tensor's zero, times a step. These are the zeros of a
 * layer's tensors, the limits of its output, and each input's step over the output's. */
typedef struct {
    short input_zero, other_zero, output_zero, low, high;
    ratio input, other;
} levels;
