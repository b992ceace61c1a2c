#pragma once
#include "prelude.h"

/* NaN for one of the numbers that stand for a missing cell. */
static double unless_among(double cell, const double *numbers, int count)
{
    for (int i = 0; i < count; i++)
        if (cell == numbers[i])
            return (double)NAN;
    return cell;
}
