#pragma once
#include "prelude.h"

/* Between two samples, each plane of which is first multiplied by its scale. */
KERNEL void mean_squared_error(float *out, const float *a, const float *b, const float *scale,
                               int planes, int pixels, int channels)
{
    float total = 0;
    for (int i = 0; i < planes; i++) {
        float sum = 0;
        for (int j = i * pixels; j < (i + 1) * pixels; j++) {
            const float difference = (a[j] - b[j]) * scale[i % channels];
            sum += difference * difference;
        }
        total += sum;
    }
    *out = total / (float)(planes * pixels);
}
