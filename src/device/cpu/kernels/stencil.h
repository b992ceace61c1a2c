/* The inner loops of depthwise convolution. There is no product to speak of: a vector is some
 * channels of one pixel, and every tap is one multiplication. Taps are a list of offsets, so the
 * same loops serve any kernel, stride and dilation, and the input gradient too. */
#ifndef XARXA_DEVICE_CPU_KERNELS_STENCIL_H
#define XARXA_DEVICE_CPU_KERNELS_STENCIL_H

#include "device/cpu/kernels/conv.h"

/* Floats from a pixel to the next, and from a row to the next. */
typedef struct {
    size_t pixel, line;
} spacing;

typedef struct {
    ptrdiff_t input, weight; /* offsets */
} tap;

typedef struct {
    const tap *taps;
    size_t count;
    spacing input; /* between the windows of neighbouring outputs */
} stencil;

/* That of a convolution, on input that is laid out so. */
stencil stencil_of_window(job *self, const window *shape, spacing input, size_t weight_stride)
    ISA_SYMBOL(stencil_of_window);

/* Some rows of pixels. The input, the weights and a gradient are read in whole vectors. */
typedef struct {
    size_t rows, columns, channels;
    const float *input;
    float *output; /* or its gradient */
    spacing spacing;
} stencil_block;

/* `bias` may be NULL. */
void stencil_apply(const stencil *self, const stencil_block *block, const float *weights,
                   const float *bias, bounds clamp) ISA_SYMBOL(stencil_apply);

/* A convolution on rows that have no padding at their ends. The columns from `first` to `end` have
 * whole windows. Each of the others has a stencil of its own, which runs down it. */
typedef struct {
    stencil middle;
    const stencil *edges;
    size_t first, end;
    size_t corner; /* of column `first`'s window */
} clipped_stencil;

clipped_stencil clipped_stencil_of(job *self, spacing input, size_t weight_stride)
    ISA_SYMBOL(clipped_stencil_of);

/* To whole rows. */
void clipped_stencil_apply(const clipped_stencil *self, const stencil_block *block,
                           const float *weights, const float *bias, bounds clamp)
    ISA_SYMBOL(clipped_stencil_apply);

/* Adds to the gradient of the weights, and of the bias unless that is NULL. */
void stencil_add_gradient(const stencil *self, const stencil_block *block, float *weights,
                          float *bias) ISA_SYMBOL(stencil_add_gradient);

#endif
