#pragma once
#include "prelude.h"

KERNEL void sum_runs(float *RESTRICT out, const float *in, int count, int length, int divisor)
{
    memset(out, 0, (size_t)length * sizeof *out);
    for (int i = 0; i < count; i++)
        for (int j = 0; j < length; j++)
            out[j] += in[i * length + j];
    for (int j = 0; j < length; j++)
        out[j] /= (float)divisor;
}
