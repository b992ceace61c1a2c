/* How values enter and leave a convolution's algorithm. They pass through the batch norms, the pool
 * and the epilogue that are fused into the op, while they are in cache, and the algorithm need not
 * know which are. */
#ifndef XARXA_DEVICE_CPU_KERNELS_CONV_IO_H
#define XARXA_DEVICE_CPU_KERNELS_CONV_IO_H

#include "device/cpu/kernels/conv_sums.h"
#include "device/cpu/kernels/fetch.h"

typedef struct {
    const op *op;
    coefficients before, after;
    reduction reduction;
} conv_io;

/* For a task that only reads. */
#define NO_SHARE SIZE_MAX

/* For a task that reads and finishes only these channels of the layer's input and output. Each
 * share must be opened once for each channel of OUTPUT, and share 0 must get a pixel of each. */
conv_io conv_io_open(const job *self, workspace space, size_t share, channel_range inputs,
                     channel_range outputs) ISA_SYMBOL(conv_io_open);

/* Whether the input that conv_read_input() gives is anything but the operand's floats. */
INLINE bool conv_changes_input(const op *self)
{
    return op_has(self, SLOT_BEFORE_WEIGHTS) || op_is_narrow(self, SLOT_INPUT);
}

/* The layer's input, and the gradient of its output, in rows that lie `stride` apart. What lies
 * between two rows may be overwritten. The gradient's rows end with zeros, up to a whole vector. */
void conv_read_input(const conv_io *self, float *to, size_t stride, patch at)
    ISA_SYMBOL(conv_read_input);
void conv_read_gradient(const conv_io *self, float *to, size_t stride, patch at)
    ISA_SYMBOL(conv_read_gradient);

/* As accumulator_finish(), for `rows` consecutive pixels; and then conv_add_to_sums(). The
 * accumulator may be scratch in any precision, and is used up. */
void conv_finish(const conv_io *self, accumulator result, size_t rows, size_t count)
    ISA_SYMBOL(conv_finish);

/* Adds that much of OUTPUT, from element `first` on, to the sums of a fused norm. It costs about as
 * much as eight more rows, so few long calls are better than many short ones. */
void conv_add_to_sums(const conv_io *self, size_t first, size_t rows, size_t count)
    ISA_SYMBOL(conv_add_to_sums);

/* A patch of an operand that has `channels` channels; nothing if the op lacks it. */
INLINE region region_of_patch(const op *self, op_slot slot, int channels, patch at)
{
    if (!op_has(self, slot))
        return (region){0};
    return region_of(array_at(self, slot, at.pixel * (size_t)channels + at.channels.first),
                     at.pixels, at.channels.count, (size_t)channels);
}

#endif
