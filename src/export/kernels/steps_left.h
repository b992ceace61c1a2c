#pragma once
#include "prelude.h"

/* The steps that a layer has, of a sequence that began with `length`. */
KERNEL int steps_left(int length, int added, int divisor, int room)
{
    const int steps = (length + added) / divisor;
    return steps < 1 ? 1 : steps > room ? room : steps;
}
