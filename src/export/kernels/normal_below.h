#pragma once
#include "exponential.h"

/* The normal distribution's share below x, within 1e-7: formula 7.1.26 of Abramowitz and Stegun. */
KERNEL float normal_below(float x)
{
    const float t = 1 / (1 + 0.2316419f * fabsf(x));
    const float high = 0.7107068705f + t * (-0.7265760135f + t * 0.5307027145f);
    const float tail =
        t * (0.127414796f + t * (-0.142248368f + t * high)) * exponential(-x * x / 2, 0);
    return 0.5f - copysignf(0.5f, -x) + copysignf(tail, -x);
}
