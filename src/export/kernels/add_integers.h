#pragma once
#include "level_of.h"
#include "times.h"

/* The terms are added in 256ths of the output's step. `out` may be `in`. */
KERNEL void add_integers(value *out, const value *in, const value *other, const levels *with,
                         int count)
{
    for (int i = 0; i < count; i++) {
        const int32 sum = times((int32)(in[i] - with->input_zero) * 256, with->input) +
                          times((int32)(other[i] - with->other_zero) * 256, with->other);
        out[i] = (value)level_of((sum + 128) >> 8, with);
    }
}
