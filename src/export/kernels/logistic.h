#pragma once
#include "exponential.h"

KERNEL float logistic(float x)
{
    return 1 / (1 + exponential(-x, 0));
}
