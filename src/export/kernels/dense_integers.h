#pragma once
#include "level_of.h"
#include "times.h"

KERNEL void put_result(value *out, short *wide, int at, int32 sum, const channel *channels,
                       const levels *with, int keeps_greater)
{
    const short result = level_of(times(sum + channels[at].bias, channels[at].scale), with);
    if (wide)
        wide[at] = result;
    if (out && (!keeps_greater || result > out[at]))
        out[at] = (value)result;
}

/* One row, which is less its zero, times `count` rows of weights. The results go to `out`, or with
 * 16 bits to `wide`. Four sums at once share the loads of the inputs. */
KERNEL void dense_integers(value *out, short *wide, const short *in, const signed char *weights,
                           const channel *channels, const levels *with, int depth, int count,
                           int keeps_greater)
{
    const int whole = count - count % 4;
    for (int i = 0; i < whole; i += 4) {
        const signed char *row = weights + i * depth;
        int32 sums[4] = {0, 0, 0, 0};
        for (int k = 0; k < depth; k++) {
            sums[0] += (int32)in[k] * row[k];
            sums[1] += (int32)in[k] * row[depth + k];
            sums[2] += (int32)in[k] * row[2 * depth + k];
            sums[3] += (int32)in[k] * row[3 * depth + k];
        }
        for (int j = 0; j < 4; j++)
            put_result(out, wide, i + j, sums[j], channels, with, keeps_greater);
    }
    for (int i = whole; i < count; i++) {
        int32 sum = 0;
        for (int k = 0; k < depth; k++)
            sum += (int32)in[k] * weights[i * depth + k];
        put_result(out, wide, i, sum, channels, with, keeps_greater);
    }
}
