#pragma once
#include "exponential.h"

/* In place, over each pixel's values in all planes; or the logarithm of that. */
KERNEL void softmax_planes(float *values, int planes, int pixels, int is_logarithm)
{
    for (int i = 0; i < pixels; i++, values++) {
        float greatest = values[0], sum = 0;
        for (int j = 1; j < planes; j++)
            greatest = values[j * pixels] > greatest ? values[j * pixels] : greatest;
        for (int j = 0; j < planes; j++) {
            const float lowered = values[j * pixels] - greatest, power = exponential(lowered, 0);
            values[j * pixels] = is_logarithm ? lowered : power;
            sum += power;
        }
        const float divisor = is_logarithm ? logf(sum) : sum;
        for (int j = 0; j < planes; j++)
            values[j * pixels] =
                is_logarithm ? values[j * pixels] - divisor : values[j * pixels] / divisor;
    }
}
