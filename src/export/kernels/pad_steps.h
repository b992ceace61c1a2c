#pragma once
#include "fill.h"

/* The steps beyond a sequence's own get `filler`, or its last step if that `repeats`. */
KERNEL void pad_steps(float *values, int steps, int room, int channels, float filler, int repeats)
{
    for (int i = steps; i < room; i++)
        if (repeats)
            memcpy(values + i * channels, values + (steps - 1) * channels,
                   (size_t)channels * sizeof *values);
        else
            fill(values + i * channels, channels, filler);
}
