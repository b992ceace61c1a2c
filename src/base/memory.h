/* Checked sizes and allocation. Whatever is allocated here is released with free(). */
#ifndef XARXA_BASE_MEMORY_H
#define XARXA_BASE_MEMORY_H

#include "base/error.h"

#include <stdint.h>
#include <stdlib.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define DIVIDE_UP(a, b) (((a) + (b)-1) / (b))
#define ROUND_UP(a, b) (DIVIDE_UP(a, b) * (b))

enum { CACHE_LINE = 64 };

/* Sizes saturate at SIZE_MAX, which no allocation and no file can match, so that a whole
 * expression needs one check, at its end. */
static inline size_t size_multiply(size_t a, size_t b)
{
    size_t product;
    return __builtin_mul_overflow(a, b, &product) ? SIZE_MAX : product;
}

static inline size_t size_add(size_t a, size_t b)
{
    return a > SIZE_MAX - b ? SIZE_MAX : a + b;
}

/* Zeroed memory, or NULL with the message set. A count of zero is not a failure. */
void *memory_allocate(size_t count, size_t size);

/* The same, starting on a cache line: for tensors. */
void *memory_allocate_aligned(size_t count, size_t size);

#define ALLOCATE(pointer, count) \
    (((pointer) = memory_allocate(count, sizeof *(pointer))) ? XARXA_OK : XARXA_ERROR_MEMORY)
#define ALLOCATE_ALIGNED(pointer, count)                                        \
    (((pointer) = memory_allocate_aligned(count, sizeof *(pointer))) ? XARXA_OK \
                                                                     : XARXA_ERROR_MEMORY)

/* Refuses a size that the machine cannot hold, with "WHAT take SIZE, but this machine has SIZE;
 * REMEDY". The format gives WHAT, and the remedy may be NULL. */
xarxa_status memory_check(size_t bytes, const char *remedy, const char *format, ...)
    PRINTF_LIKE(3, 4);

/* Grows the array whose pointer is at `array` to at least `count` items, leaving the new ones
 * unset. On failure the array is as it was. */
xarxa_status memory_reserve(void *array, size_t *capacity, size_t count, size_t size);
#define RESERVE(pointer, capacity, count) \
    memory_reserve((void *)&(pointer), &(capacity), count, sizeof *(pointer))

/* Copies a caller's option struct, which begins with its size, into one of today's `size`.
 * Members that the caller's version lacks become zero, their default; `given` may be NULL. */
xarxa_status options_adopt(void *options, size_t size, const void *given);

#endif
