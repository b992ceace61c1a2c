#pragma once
#include "level_of.h"
#include "times.h"

/* Multiplies each of `count` runs by the same factors. `out` may be `in`. */
KERNEL void multiply_integers(value *out, const value *in, const value *factors, const levels *with,
                              int count, int length)
{
    for (int i = 0; i < count; i++)
        for (int j = 0; j < length; j++) {
            const int32 product =
                (int32)(in[i * length + j] - with->input_zero) * (factors[j] - with->other_zero);
            out[i * length + j] = (value)level_of(times(product, with->input), with);
        }
}
