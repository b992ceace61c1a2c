/* The matrix product, C = A B, under every linear layer and convolution.
 *
 * A is read one number at a time, at a[rows.at[i] + depths.at[k]]. With evenly spaced offsets that
 * is a matrix, transposed or not. With the offsets of pixels and of a kernel's taps it is a
 * convolution of any stride and dilation, and with those two exchanged it is the weight gradient.
 * So nothing is ever unfolded. */
#ifndef XARXA_DEVICE_CPU_KERNELS_PRODUCT_H
#define XARXA_DEVICE_CPU_KERNELS_PRODUCT_H

#include "device/cpu/kernels/fetch.h"
#include "device/cpu/kernels/kernels.h"

/* A tile of C stays in registers. The widest is six rows by two vectors on AVX2: twelve
 * accumulators, two loads and a broadcast take 15 of its 16 registers, and twelve independent
 * chains hide the latency of both FMA units. AVX-512 has room for six rows by four. NEON has no
 * broadcast from memory to spare, and takes five by four. */
enum {
    TILE_VECTORS = REGISTERS == 32 ? 4 : 2,
    TILE_ROWS = REGISTERS == 32 && LANES == 4 ? 5 : 6,
    PANEL = TILE_VECTORS * LANES,
};

typedef struct {
    const ptrdiff_t *at;
    size_t step; /* between them if they are evenly spaced, else 0 */
} offsets;

/* 0, step, 2 step, ... */
offsets offsets_spaced(job *self, size_t count, size_t step) ISA_SYMBOL(offsets_spaced);

enum { MOST_REGIONS = 3 };

typedef struct {
    size_t m, n, k;
    const float *a;
    offsets rows, depths;
    const float *b; /* its rows are read in whole vectors, so they need that much padding */
    size_t b_stride;
    float *c;
    size_t c_stride;

    const float *bias; /* a row to start from, padded like B's; or NULL */
    bool accumulates;  /* C += scale * A B */
    float scale;
    const float *residual; /* laid out like C, and added to it; or NULL. Not with `accumulates` */
    activation clamp;      /* comes last */

    /* B is not in cache, so each block of it is fetched while the one before is multiplied. */
    bool streams;
    /* Nor are C and the residual, so each tile fetches its part of them as it begins. */
    bool streams_result;
    /* Memory that the caller needs next, to be fetched little by little meanwhile. */
    region next[MOST_REGIONS];
} product;

void multiply(const job *self, const product *task) ISA_SYMBOL(multiply);

/* The same with `weights` for B, and a `bias` whose start may be NULL. */
void multiply_weights(const job *self, product task, array weights, array bias)
    ISA_SYMBOL(multiply_weights);

/* An estimate, at a cycle for each operation on a vector, to compare ways of dividing work. */
double product_cycles(size_t m, size_t n, size_t k) ISA_SYMBOL(product_cycles);

/* In bf16, lets the job's products use the processor's dot product of pairs, if it has one, and
 * says whether they will. That rounds A and B to bf16 where they are not yet. */
bool product_allow_pairs(job *self) ISA_SYMBOL(product_allow_pairs);

/* The two other ways to multiply. The second may decline, and then does nothing. */
void multiply_by_library(sgemm_function *sgemm, const product *task)
    ISA_SYMBOL(multiply_by_library);
bool multiply_in_pairs(const product *task, array b, array bias) ISA_SYMBOL(multiply_in_pairs);

#endif
