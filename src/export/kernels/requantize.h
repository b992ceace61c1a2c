#pragma once
#include "level_of.h"
#include "times.h"

/* Brings `count` runs to the output's levels. They begin `stride` apart in `out`, or in `wide`. */
KERNEL void requantize(value *out, short *wide, const value *in, const levels *with, int count,
                       int length, int stride)
{
    for (int i = 0; i < count; i++)
        for (int j = 0; j < length; j++) {
            const int32 steps = times(in[i * length + j] - with->input_zero, with->input);
            if (wide)
                wide[i * stride + j] = level_of(steps, with);
            if (out)
                out[i * stride + j] = (value)level_of(steps, with);
        }
}
