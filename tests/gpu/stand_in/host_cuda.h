/* What the stand-in and its kernels share; and, with IN_KERNEL, CUDA's built-in names in C. */
#ifndef XARXA_TESTS_HOST_CUDA_H
#define XARXA_TESTS_HOST_CUDA_H

typedef struct {
    struct {
        unsigned x, y;
    } thread, block, block_size, grid_size;
    void (*barrier)(void);
    void (*check_fragment)(const void *address, unsigned pitch_bytes, unsigned fragment_bytes);
    float (*widen)(unsigned short bits);
    unsigned short (*narrow)(float value);
    unsigned (*add)(unsigned *address, unsigned value); /* in a cooperative launch */
} host_place;

/* A module exports one as NAME_entry for each kernel. */
typedef struct {
    void (*call)(void **arguments);
    host_place *place;
    unsigned max_threads, count;
    struct {
        unsigned size, is_pointer;
    } parameters[32];
} host_kernel;

#ifdef IN_KERNEL
#include <math.h>

typedef union {
    unsigned bits;
    float value;
} host_word;

/* Copies of it are aligned moves, which fault where a card's would. */
typedef struct {
    _Alignas(16) unsigned x;
    unsigned y, z, w;
} uint4;

static host_place place_now;
#define CHECK_FRAGMENT place_now.check_fragment
#define threadIdx place_now.thread
#define blockIdx place_now.block
#define blockDim place_now.block_size
#define gridDim place_now.grid_size
#define __syncthreads() place_now.barrier()
#define float_from_fp16 place_now.widen
#define fp16_from_float place_now.narrow
#define __uint_as_float(given) ((host_word){.bits = (given)}.value)
#define __float_as_uint(given) ((host_word){.value = (given)}.bits)
#define atomicAdd place_now.add
#define atomicInc(address, last) \
    (*(address) >= (unsigned)(last) ? (*(address) = 0, (unsigned)(last)) : (*(address))++)
#define __threadfence() ((void)0)
#define __global__ static
#define __device__
#define __forceinline__ inline
#define __shared__ static /* blocks run one at a time */
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __launch_bounds__(threads) BOUNDS(threads) /* marks a kernel for compiler.c */

#define bool _Bool
#define true 1
#define false 0
#define min(a, b) ((a) < (b) ? (a) : (b))
#define max(a, b) ((a) > (b) ? (a) : (b))
#define erfc erfcf
#define exp expf
#define exp2 exp2f
#define expm1 expm1f
#define fabs fabsf
#define fma fmaf
#define fmax fmaxf
#define fmin fminf
#define log logf
#define log1p log1pf
#define rint rintf
#define rsqrt(x) (1 / sqrtf(x))
#define sqrt sqrtf
#define tanh tanhf
#endif

#endif
