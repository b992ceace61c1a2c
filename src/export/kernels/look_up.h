#pragma once
#include "prelude.h"

/* An activation, as a table of its result for each level. `out` may be `in`. */
KERNEL void look_up(value *out, const value *in, const signed char *table, int count)
{
    for (int i = 0; i < count; i++)
        out[i] = table[in[i] + 128];
}
