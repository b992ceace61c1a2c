/* What the kernels share that treat each channel of an image alone, and have no weights. */
#ifndef XARXA_DEVICE_CPU_KERNELS_CHANNELS_H
#define XARXA_DEVICE_CPU_KERNELS_CHANNELS_H

#include "device/cpu/kernels/kernels.h"

/* Four chains hide most of the latency of a sum or a maximum, and share a pixel's bookkeeping. With
 * the places of their maxima, they take half of AVX2's registers. */
enum { BLOCK_VECTORS = 4, BLOCK_CHANNELS = BLOCK_VECTORS * LANES };

/* Runs `body` for the channels from `first` to `end`, with `i` at the start of `vectors` vectors of
 * `n` lanes. Those two are constants in each copy of the body, but for a last partial vector. */
#define FOR_BLOCKS(i, vectors, n, first, end, ...)                               \
    do {                                                                         \
        size_t i##_next = (first);                                               \
        for (; i##_next + BLOCK_CHANNELS <= (end); i##_next += BLOCK_CHANNELS) { \
            const size_t i = i##_next, vectors = BLOCK_VECTORS, n = LANES;       \
            __VA_ARGS__;                                                         \
        }                                                                        \
        FOR_VECTORS(i##_rest, n, (end)-i##_next, {                               \
            const size_t i = i##_next + i##_rest, vectors = 1;                   \
            __VA_ARGS__;                                                         \
        });                                                                      \
    } while (0)

/* ---- global.c ---- */

/* Sums each sample's pixels, times OTHER's if the op has that, and multiplies by `factor`. */
void prepare_squeeze(job *self, float factor) ISA_SYMBOL(prepare_squeeze);

/* Gives each pixel its sample's values in `slot`, times `factor`, and times INPUT's if the op has
 * that. */
void prepare_broadcast(job *self, op_slot slot, float factor) ISA_SYMBOL(prepare_broadcast);

/* ---- transpose.c ---- */

/* As transpose_block(), which would leave most lanes idle on the few channels of a picture. */
void transpose_planes(float *to, size_t to_stride, array from, size_t from_stride, size_t rows,
                      size_t columns) ISA_SYMBOL(transpose_planes);

#endif
