#pragma once
#include "prelude.h"

KERNEL void copy_nth_run(float *out, const float *in, int n, int length)
{
    memcpy(out, in + (n - 1) * length, (size_t)length * sizeof *out);
}
