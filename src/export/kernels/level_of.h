#pragma once
#include "levels.h"
#include "prelude.h"

/* The output that is so many steps from zero, or the nearest that there is. */
KERNEL short level_of(int32 steps, const levels *with)
{
    const int32 level = steps + with->output_zero;
    return (short)(level < with->low ? with->low : level > with->high ? with->high : level);
}
