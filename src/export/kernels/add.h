#pragma once
#include "prelude.h"

KERNEL void add(float *RESTRICT sums, const float *terms, int count)
{
    for (int i = 0; i < count; i++)
        sums[i] += terms[i];
}
