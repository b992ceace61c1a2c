#pragma once
#include "axis.h"
#include "prelude.h"

/* The input under a tap, or -1 in the padding and between inputs. */
KERNEL int input_under(const axis *along, int output, int tap)
{
    int at = output * along->stride + tap * along->dilation - along->padding;
    if (at < 0)
        return -1;
    if (along->divisor > 1) {
        if (at % along->divisor != 0)
            return -1;
        at /= along->divisor;
    }
    return at < along->inputs ? at : -1;
}
