#pragma once
#include "prelude.h"

/* Categories count from 1. Any other number leaves the inputs as they are. */
static void put_category(float *inputs, int category, int count)
{
    if (category < 1 || category > count)
        return;
    memset(inputs, 0, (size_t)count * sizeof *inputs);
    inputs[category - 1] = 1;
}
