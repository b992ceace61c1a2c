#pragma once
#include "prelude.h"

/* `count` runs of `length` values, which begin `from` apart in `in` and `to` apart in `out`. */
KERNEL void copy_runs(value *out, const value *in, int count, int length, int from, int to)
{
    for (int i = 0; i < count; i++)
        memcpy(out + i * to, in + i * from, (size_t)length * sizeof *out);
}
