#pragma once
#include "hyperbolic_tangent.h"
#include "logistic.h"
#include "multiply_vector.h"

/* `in` has the inputs' part of each step's gates, and `state` the hidden values and then the cells.
 */
KERNEL void lstm(float *RESTRICT out, const float *in, const float *weights, const float *bias,
                 int steps, int units, int reverses, float *RESTRICT state, float *RESTRICT gates)
{
    for (int turn = 0; turn < steps; turn++) {
        const int step = reverses ? steps - 1 - turn : turn;
        const float *own = in + step * 4 * units;
        multiply_vector(gates, state, weights, bias, units, 4 * units, 4 * units);
        for (int i = 0; i < 2 * units; i++)
            gates[i] = logistic(own[i] + gates[i]);
        for (int i = 0; i < units; i++) {
            const float news = hyperbolic_tangent(own[2 * units + i] + gates[2 * units + i]);
            state[units + i] = gates[units + i] * state[units + i] + gates[i] * news;
        }
        for (int i = 0; i < units; i++)
            out[step * units + i] = state[i] = logistic(own[3 * units + i] + gates[3 * units + i]) *
                                               hyperbolic_tangent(state[units + i]);
    }
}
