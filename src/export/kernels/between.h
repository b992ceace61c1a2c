#pragma once
#include "axis.h"
#include "prelude.h"

/* An output lies `share` / divisor of the way from the input `before` to the input `after`. */
typedef struct {
    int before, after, share;
} neighbours;

KERNEL neighbours between(const axis *along, int output)
{
    const long long at = (long long)output * along->stride - along->padding;
    neighbours found = {0, 0, 0};
    if (at > 0) {
        found.before = (int)(at / along->divisor);
        found.after = found.before + (found.before + 1 < along->inputs);
        found.share = (int)(at % along->divisor);
    }
    return found;
}
