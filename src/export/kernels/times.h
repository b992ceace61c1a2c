#pragma once
#include "levels.h"
#include "prelude.h"

/* Rounded to the nearest, and held within 30 bits. */
KERNEL int32 times(int32 x, ratio by)
{
    const long long limit = 0x20000000L;
    const long long product = ((long long)x * by.multiplier + (1LL << (by.shift - 1))) >> by.shift;
    return (int32)(product > limit ? limit : product < -limit ? -limit : product);
}
