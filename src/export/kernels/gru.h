#pragma once
#include "hyperbolic_tangent.h"
#include "logistic.h"
#include "multiply_vector.h"

/* `in` has the inputs' part of each step's gates, and `state` the hidden values. */
KERNEL void gru(float *RESTRICT out, const float *in, const float *weights, const float *bias,
                int steps, int units, int reverses, float *RESTRICT state, float *RESTRICT gates)
{
    for (int turn = 0; turn < steps; turn++) {
        const int step = reverses ? steps - 1 - turn : turn;
        const float *own = in + step * 3 * units;
        multiply_vector(gates, state, weights, bias, units, 3 * units, 3 * units);
        for (int i = 0; i < 2 * units; i++)
            gates[i] = logistic(own[i] + gates[i]);
        for (int i = 0; i < units; i++)
            gates[i] = hyperbolic_tangent(own[2 * units + i] + gates[i] * gates[2 * units + i]);
        for (int i = 0; i < units; i++)
            out[step * units + i] = state[i] = gates[i] + gates[units + i] * (state[i] - gates[i]);
    }
}
