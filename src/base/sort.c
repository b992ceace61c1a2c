/* qsort() for each type of number. */
#include "base/sort.h"

#include <stdlib.h>

#define DEFINE_SORT(name, type)                                       \
    static int name##_order(const void *a, const void *b)             \
    {                                                                 \
        const type left = *(const type *)a, right = *(const type *)b; \
        return (left > right) - (left < right);                       \
    }                                                                 \
    void name(type values[], size_t count)                            \
    {                                                                 \
        if (count > 1) /* an empty array may be NULL */               \
            qsort(values, count, sizeof *values, name##_order);       \
    }

DEFINE_SORT(sort_floats, float)
DEFINE_SORT(sort_doubles, double)
DEFINE_SORT(sort_rows, uint32_t)
