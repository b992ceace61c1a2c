#pragma once
#include "exponential.h"

KERNEL float hyperbolic_tangent(float x)
{
    const float grown = exponential(2 * x, 1);
    return grown / (grown + 2);
}
