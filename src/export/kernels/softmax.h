#pragma once
#include "exponential.h"

/* In place, over each row; or the logarithm of that. */
KERNEL void softmax(float *values, int rows, int length, int is_logarithm)
{
    for (int i = 0; i < rows; i++, values += length) {
        float greatest = values[0], sum = 0;
        for (int j = 1; j < length; j++)
            greatest = values[j] > greatest ? values[j] : greatest;
        for (int j = 0; j < length; j++)
            values[j] = is_logarithm ? values[j] - greatest : exponential(values[j] - greatest, 0);
        for (int j = 0; j < length; j++)
            sum += is_logarithm ? exponential(values[j], 0) : values[j];
        const float divisor = is_logarithm ? logf(sum) : sum;
        for (int j = 0; j < length; j++)
            values[j] = is_logarithm ? values[j] - divisor : values[j] / divisor;
    }
}
