/* The arithmetic of batch norm, for its own ops and for the convolutions that it is fused into. */
#ifndef XARXA_DEVICE_CPU_KERNELS_NORM_H
#define XARXA_DEVICE_CPU_KERNELS_NORM_H

#include "device/cpu/kernels/kernels.h"
#include "device/norm_view.h"

typedef struct {
    size_t first, count;
} channel_range;

INLINE channel_range all_channels(shape image)
{
    return (channel_range){0, (size_t)image.channels};
}

/* Those of cache lines `first` to `end` of a row. */
INLINE channel_range channels_of_lines(size_t channels, size_t first, size_t end)
{
    return (channel_range){first * LINE, MIN(end * LINE, channels) - first * LINE};
}

/* Some channels of consecutive pixels, which are numbered through the batch. */
typedef struct {
    size_t pixel, pixels;
    channel_range channels;
} patch;

/* ---- norm_blocks.c ---- */

/* For each channel. Forward, y = (x - mean) * scale + shift. Backward,
 * dx = dy * scale + (x - mean) * slope + shift. */
typedef struct {
    float *mean, *scale, *shift, *slope;
} coefficients;

/* A range may start anywhere, so its last vector may pass the end of a row. */
INLINE size_t coefficients_floats(size_t channels)
{
    return 4 * (parameter_stride((int)channels) + LINE);
}

coefficients coefficients_find(norm_view norm, bool backward, channel_range channels,
                               float *scratch) ISA_SYMBOL(coefficients_find);

INLINE vec normalized(const coefficients *c, vec input, size_t channel)
{
    return vec_fma(input - vec_load(c->mean + channel), vec_load(c->scale + channel),
                   vec_load(c->shift + channel));
}

/* The norm's result, clamped, in rows that lie `stride` apart. */
void normalize_block(float *to, size_t stride, norm_view norm, const coefficients *c, bounds clamp,
                     patch at) ISA_SYMBOL(normalize_block);

/* The gradient of its input, from that of its result: `from`, which may be `to`. */
void norm_backward_block(float *to, size_t stride, array from, size_t from_stride, norm_view norm,
                         const coefficients *c, patch at) ISA_SYMBOL(norm_backward_block);

/* A pooled op's GRADIENT, as it would be without the pool. */
void unpool_block(float *to, size_t stride, const op *self, patch at) ISA_SYMBOL(unpool_block);

/* Moves RUNNING, if the op has it. */
void update_running_statistics(norm_view norm, channel_range channels)
    ISA_SYMBOL(update_running_statistics);

/* ---- norm_sums.c ---- */

/* What one share of the pixels adds up for each channel: the sums of u and of u * (x - centre). For
 * the statistics u is x - centre, and the centre follows the share's mean, which keeps a large
 * mean from cancelling the variance. For the gradients u is dy, and the centre is the mean. */
typedef struct {
    double *count, *plain, *weighted;
    float *centre;
} reduction;

INLINE size_t reduction_floats(size_t channels)
{
    return 7 * parameter_stride((int)channels);
}

/* Of concluding them, when each comes from another core's cache. */
INLINE double reductions_cycles(size_t channels, size_t count)
{
    return 12.0 * (double)(channels * count);
}

/* The reduction of share `index` among those at `memory`, with these channels cleared. */
reduction reduction_open(norm_view norm, float *memory, size_t index, channel_range channels)
    ISA_SYMBOL(reduction_open);

/* Adds a patch of the norm's input. Without `gradient`, whose start is then NULL, for the
 * statistics. */
void reduction_add(reduction self, norm_view norm, array gradient, patch at)
    ISA_SYMBOL(reduction_add);

/* Merges `count` reductions into the norm's moments, or into its sums, for cache lines `first` to
 * `end` of their rows. */
void reductions_conclude(norm_view norm, bool of_gradient, float *memory, size_t count,
                         size_t first, size_t end) ISA_SYMBOL(reductions_conclude);

#endif
