#pragma once

/* The floats of a row whose sums stay in registers: four such rows take half of them. */
#if defined(__AVX512F__)
enum { TILE = 64 };
#elif defined(__AVX__) || defined(__aarch64__)
enum { TILE = 16 };
#elif defined(__SSE2__) || defined(__ARM_NEON) || defined(__wasm_simd128__)
enum { TILE = 8 };
#else
enum { TILE = 4 };
#endif
