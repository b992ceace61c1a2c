#pragma once
#include "prelude.h"

/* Feature c of token t is at t * `token_stride` + c * `channel_stride`. A number that is no token
 * counts as the nearest. */
KERNEL void embed(float *RESTRICT out, const float *in, const float *table, int steps, int channels,
                  int tokens, int token_stride, int channel_stride)
{
    for (int i = 0; i < steps; i++) {
        const int token = in[i] >= (float)tokens ? tokens - 1 : in[i] > 0 ? (int)in[i] : 0;
        for (int c = 0; c < channels; c++)
            out[i * channels + c] = table[token * token_stride + c * channel_stride];
    }
}
