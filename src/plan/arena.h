/* One block of memory for tensors, of which those that are never alive together share a place. */
#ifndef XARXA_PLAN_ARENA_H
#define XARXA_PLAN_ARENA_H

#include "base/error.h"

typedef struct {
    size_t bytes, offset;
    size_t first, last; /* the ops that write it and that read it last */
} lifetime;

/* Sets each `offset`, which starts as 0, and the bytes that all take. */
xarxa_status arena_place(size_t *total, lifetime *lifetimes, size_t count);

#endif
