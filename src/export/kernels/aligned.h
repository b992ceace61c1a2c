#pragma once
#include "prelude.h"

/* The first multiple of `alignment` in the workspace. */
KERNEL void *aligned(void *workspace, size_t alignment)
{
    return (char *)workspace + (alignment - (size_t)workspace % alignment) % alignment;
}
