/* The transforms of Winograd's convolution from images to tiles. A few tiles' pixels are first read
 * into a patch, as floats and with zeros outside the image, so that one transform serves every type
 * and border. */
#include "device/cpu/kernels/winograd.h"

/* Four tiles side by side in a whole block of channels: 27 kB, which the first-level cache holds.
 */
enum { PATCH_LINE = (3 * 4 + SIDE) * BLOCK + LINE };

/* A rectangle of an image's pixels, which may pass its borders. */
typedef struct {
    size_t sample;
    int y, x, rows, columns;
} rectangle;

typedef void read_function(const conv_io *io, float *to, size_t stride, patch at);

static void read_patch(float *to, read_function *read, const conv_io *io, shape image, rectangle at,
                       channel_range channels)
{
    const size_t pixel = ROUND_UP(channels.count, LANES), columns = (size_t)at.columns;
    const int left = MIN(MAX(-at.x, 0), at.columns);
    const int right = MAX(MIN(image.width - at.x, at.columns), left);
    for (int y = at.y; y < at.y + at.rows; y++, to += PATCH_LINE) {
        const bool is_inside = y >= 0 && y < image.height && left < right;
        const bool clears_all = !is_inside || channels.count < pixel;
        clear_block(to, 0, 1, (clears_all ? columns : (size_t)left) * pixel);
        if (!is_inside)
            continue;
        const size_t first = (at.sample * image.height + y) * image.width + (at.x + left);
        read(io, to + left * pixel, pixel, (patch){first, (size_t)(right - left), channels});
        clear_block(to + right * pixel, 0, 1, (columns - right) * pixel);
    }
}

/* B' */
INLINE void evaluate_input(vec *to, size_t step, const vec *x)
{
    const vec near_even = vec_fma(x[2], vec_splat(-2), x[4]),
              near_odd = vec_fma(x[1], vec_splat(-2), x[3]);
    const vec far_even = vec_fma(x[2], vec_splat(-0.5f), x[4]),
              far_odd = vec_fma(x[1], vec_splat(-0.5f), x[3]);
    to[0] = vec_fma(x[2], vec_splat(-2.5f), x[0] + x[4]);
    to[step] = vec_fma(near_odd, vec_splat(NEAR), near_even);
    to[2 * step] = vec_fma(near_odd, vec_splat(-NEAR), near_even);
    to[3 * step] = vec_fma(far_odd, vec_splat(FAR), far_even);
    to[4 * step] = vec_fma(far_odd, vec_splat(-FAR), far_even);
    to[5 * step] = vec_fma(x[3], vec_splat(-2.5f), x[1] + x[5]);
}

INLINE void transform_input(float *to, size_t point_stride, const float *from, size_t pixel)
{
    vec half[POINTS];
    UNROLL
    for (size_t x = 0; x < SIDE; x++, from += pixel) {
        vec values[SIDE];
        UNROLL
        for (size_t y = 0; y < SIDE; y++)
            values[y] = vec_load(from + y * PATCH_LINE);
        evaluate_input(half + x, SIDE, values);
    }
    UNROLL
    for (size_t y = 0; y < SIDE; y++) {
        vec points[SIDE];
        evaluate_input(points, 1, half + y * SIDE);
        UNROLL
        for (size_t x = 0; x < SIDE; x++) {
            vec_store(to, points[x]);
            ADVANCE(to, point_stride);
        }
    }
}

void transform_inputs(const conv_io *io, const tiling *tiles, tile_block block, point_matrices to)
{
    _Alignas(CACHE_LINE) float pixels[SIDE * PATCH_LINE];
    const op *self = io->op;
    const size_t pixel = ROUND_UP(block.channels.count, LANES), step = tiles->step;
    const size_t most = (PATCH_LINE / pixel - SIDE) / step + 1;
    FOR_RUNS(run, tiles, block, most)
    {
        const rectangle at = {run.sample, (int)run.y - self->window.pad_top,
                              (int)run.x - self->window.pad_left, SIDE,
                              (int)(SIDE + (run.count - 1) * step)};
        read_patch(pixels, conv_read_input, io, self->input, at, block.channels);
        for (size_t tile = 0; tile < run.count; tile++)
            for (size_t i = 0; i < pixel; i += LANES)
                transform_input(to.values + (run.done + tile) * to.width + i, to.point_stride,
                                pixels + tile * step * pixel + i, pixel);
    }
}

/* A */
INLINE void evaluate_gradient(vec *to, size_t stride, const vec *y, size_t step)
{
    const vec near_even = step == 4 ? vec_fma(y[2], vec_splat(0.5f), y[0]) : y[0];
    const vec near_odd = step == 4 ? vec_fma(y[3], vec_splat(0.5f), y[1]) : y[1];
    const vec far_even = step == 4 ? vec_fma(y[2], vec_splat(2), y[0]) : y[0];
    const vec far_odd = step == 4 ? vec_fma(y[3], vec_splat(2), y[1]) : y[1];
    to[0] = y[0];
    to[stride] = vec_fma(near_odd, vec_splat(NEAR), near_even);
    to[2 * stride] = vec_fma(near_odd, vec_splat(-NEAR), near_even);
    to[3 * stride] = vec_fma(far_odd, vec_splat(FAR), far_even);
    to[4 * stride] = vec_fma(far_odd, vec_splat(-FAR), far_even);
    to[5 * stride] = y[step - 1];
}

INLINE void transform_gradient(float *to, size_t point_stride, const float *from, size_t pixel,
                               bool sums, size_t step)
{
    vec half[SIDE * 4], sum = vec_zero();
    UNROLL
    for (size_t x = 0; x < step; x++, from += pixel) {
        vec values[4];
        UNROLL
        for (size_t y = 0; y < step; y++) {
            values[y] = vec_load(from + y * PATCH_LINE);
            sum += values[y];
        }
        evaluate_gradient(half + x, step, values, step);
    }
    UNROLL
    for (size_t y = 0; y < SIDE; y++) {
        vec points[SIDE];
        evaluate_gradient(points, 1, half + y * step, step);
        UNROLL
        for (size_t x = 0; x < SIDE; x++) {
            vec_store(to, points[x]);
            ADVANCE(to, point_stride);
        }
    }
    if (sums)
        vec_store(to, sum);
}

void transform_gradients(const conv_io *io, const tiling *tiles, tile_block block,
                         point_matrices to)
{
    _Alignas(CACHE_LINE) float pixels[4 * PATCH_LINE];
    const size_t pixel = ROUND_UP(block.channels.count, LANES), step = tiles->step;
    const size_t most = PATCH_LINE / pixel / step;
    FOR_RUNS(run, tiles, block, most)
    {
        const rectangle at = {run.sample, (int)run.y, (int)run.x, (int)step,
                              (int)(run.count * step)};
        read_patch(pixels, conv_read_gradient, io, io->op->output, at, block.channels);
        for (size_t tile = 0; tile < run.count; tile++)
            for (size_t i = 0; i < pixel; i += LANES) {
                float *points = to.values + (run.done + tile) * to.width + i;
                const float *corner = pixels + tile * step * pixel + i;
                if (step == 4)
                    transform_gradient(points, to.point_stride, corner, pixel, io->op->has_bias, 4);
                else
                    transform_gradient(points, to.point_stride, corner, pixel, io->op->has_bias, 2);
            }
    }
}
