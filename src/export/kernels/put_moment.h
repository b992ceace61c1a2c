#pragma once
#include "put_number.h"

/* Its day, and its place in the year, the week and perhaps the day as points on circles. */
static int put_moment(float *inputs, double seconds, double offset, int has_time)
{
    static const double periods[] = {365.2425, 7, 1};
    const double day = has_time ? seconds / 86400 : floor(seconds / 86400);
    const int fault = put_number(inputs, day, offset);
    for (int i = 0; !fault && i < 2 + has_time; i++) {
        const double turns = day / periods[i];
        const float angle = (float)(6.283185307179586 * (turns - floor(turns)));
        inputs[1 + 2 * i] = sinf(angle);
        inputs[2 + 2 * i] = cosf(angle);
    }
    return fault;
}
