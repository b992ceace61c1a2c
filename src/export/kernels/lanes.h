#pragma once
#include "prelude.h"

/* The floats of a vector, and the vectors of a row whose sums stay in registers beside three more
 * rows'. Without vectors, `lanes` is one float. */
#if defined(HAS_VECTORS) && defined(__AVX512F__)
enum { LANES = 16, WIDE = 4 };
#elif defined(HAS_VECTORS) && defined(__AVX__)
enum { LANES = 8, WIDE = 3 };
#elif defined(HAS_VECTORS) && defined(__aarch64__)
enum { LANES = 4, WIDE = 4 };
#elif defined(HAS_VECTORS)
enum { LANES = 4, WIDE = 3 };
#else
enum { LANES = 1, WIDE = 4 };
#endif

#if defined(HAS_VECTORS)
typedef float lanes __attribute__((vector_size(LANES * sizeof(float))));
typedef lanes placed_lanes __attribute__((aligned(sizeof(float)), may_alias));
#else
typedef float lanes, placed_lanes;
#endif

/* Unless it is told to unroll, GCC at -O2 keeps an array of sums in memory. */
#if defined(HAS_VECTORS) && __GNUC__ >= 8 && !defined(__clang__)
#define UNROLLED_FOR(i, count) _Pragma("GCC unroll 8") for (int i = 0; (i) < (count); (i)++)
#else
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define UNROLLED_FOR(i, count) for (int i = 0; (i) < (count); (i)++)
#endif

/* Zeros if there are no `values`. */
KERNEL lanes lanes_or_zeros(const float *values, int first)
{
    lanes loaded = {0};
    if (values)
        loaded = *(const placed_lanes *)(values + first);
    return loaded;
}
