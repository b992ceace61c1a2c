#pragma once
#include "axis.h"
#include "prelude.h"

/* The taps of an output that lie in the image, or with `after` from 0, in the padded image. */
KERNEL int taps_within(const axis *along, int output, int after)
{
    const int first = output * along->stride - along->padding, end = first + along->taps;
    const int limit = along->inputs + (after > 0 ? after : 0);
    return (end < limit ? end : limit) - (first < 0 && after < 0 ? 0 : first);
}
