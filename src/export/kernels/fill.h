#pragma once
#include "prelude.h"

KERNEL void fill(value *out, int count, value filler)
{
    for (int i = 0; i < count; i++)
        out[i] = filler;
}
