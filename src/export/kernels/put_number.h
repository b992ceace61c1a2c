#pragma once
#include "cell_faults.h"

/* Returns 0, or the fault. */
static int put_number(float *input, double cell, double offset)
{
    if (isnan(cell))
        return CELL_MISSING;
    if (fabs(cell - offset) > 3.4028234663852886e38)
        return CELL_HUGE;
    *input = (float)(cell - offset);
    return 0;
}
