#pragma once
#include "prelude.h"

/* Between a reconstruction, and a sample that is first standardised by the rows of `table`. */
KERNEL void mean_squared_error(float *out, const float *restored, const float *in,
                               const float *table, int planes, int pixels, int channels)
{
    float total = 0;
    for (int i = 0; i < planes; i++) {
        const float *own = table + i % channels;
        float sum = 0;
        for (int j = i * pixels; j < (i + 1) * pixels; j++) {
            const float difference =
                (in[j] - own[0]) * own[channels] + own[2 * channels] - restored[j];
            sum += difference * difference;
        }
        total += sum;
    }
    *out = total / (float)(planes * pixels);
}
