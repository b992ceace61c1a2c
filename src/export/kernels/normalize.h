#pragma once
#include "prelude.h"

/* The mean of (x - centre), or of its square, over `count` runs that begin `stride` apart. Sixteen
 * separate sums make a vector, and each gives up its total before that can swallow small terms. */
KERNEL float mean_around(const float *in, int count, int length, int stride, float centre,
                         int squares)
{
    enum { PARTS = 16, RUNS = 256 };
    const int whole = length - length % PARTS;
    float total = 0;
    for (int first = 0; first < count; first += RUNS) {
        float sums[PARTS] = {0};
        for (int i = first; i < count && i < first + RUNS; i++) {
            const float *run = in + i * stride;
            for (int j = 0; j < whole; j += PARTS)
                for (int part = 0; part < PARTS; part++) {
                    const float term = run[j + part] - centre;
                    sums[part] += squares ? term * term : term;
                }
            for (int part = 0; part < length % PARTS; part++) {
                const float term = run[whole + part] - centre;
                sums[part] += squares ? term * term : term;
            }
        }
        for (int part = 0; part < PARTS; part++)
            total += sums[part];
    }
    return total / (float)(count * length);
}

/* In place, for each of `count` images: each group of channels by its own deviation over all
 * pixels, and if it `centres` by its mean. */
KERNEL void normalize(float *values, const float *scale, const float *shift, int count, int pixels,
                      int channels, int groups, float epsilon, int centres)
{
    const int width = channels / groups;
    for (int n = 0; n < count; n++, values += pixels * channels)
        for (int first = 0; first < channels; first += width) {
            const float mean =
                centres ? mean_around(values + first, pixels, width, channels, 0, 0) : 0;
            const float variance = mean_around(values + first, pixels, width, channels, mean, 1);
            const float factor = 1 / sqrtf(variance + epsilon);
            for (int i = 0; i < pixels; i++)
                for (int c = first; c < first + width; c++) {
                    float *at = values + i * channels + c;
                    *at = (*at - mean) * factor * scale[c] + (shift ? shift[c] : 0);
                }
        }
}
