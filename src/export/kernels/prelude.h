#pragma once
#include <math.h>
#include <string.h>

/* Where speed is asked for and there are vectors, each layer gets its own copy of a kernel, with
 * its sizes as constants. Otherwise all share one. */
#if defined(__OPTIMIZE__) && !defined(__OPTIMIZE_SIZE__) && \
    (defined(__SSE2__) || defined(__ARM_NEON) || defined(__wasm_simd128__))
#define HAS_VECTORS
#define KERNEL static inline __attribute__((always_inline))
#define ALIGNED __attribute__((aligned(64)))
#else
#define KERNEL static
#define ALIGNED
#endif

#if defined(__GNUC__) || defined(_MSC_VER)
#define RESTRICT __restrict
#else
#define RESTRICT
#endif
