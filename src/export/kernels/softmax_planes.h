#pragma once
#include "exponential.h"

/* In place, over each pixel's values in all planes. */
KERNEL void softmax_planes(float *values, int planes, int pixels)
{
    for (int i = 0; i < pixels; i++, values++) {
        float greatest = values[0], sum = 0;
        for (int j = 1; j < planes; j++)
            greatest = values[j * pixels] > greatest ? values[j * pixels] : greatest;
        for (int j = 0; j < planes; j++) {
            values[j * pixels] = exponential(values[j * pixels] - greatest, 0);
            sum += values[j * pixels];
        }
        for (int j = 0; j < planes; j++)
            values[j * pixels] /= sum;
    }
}
