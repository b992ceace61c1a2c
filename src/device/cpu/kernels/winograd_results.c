/* The transforms of Winograd's convolution from tiles back to images. */
#include "device/cpu/kernels/winograd.h"

/* A' */
INLINE void interpolate(vec *to, size_t stride, const vec *points, size_t step)
{
    const vec near_even = points[1] + points[2], near_odd = points[1] - points[2];
    const vec far_even = points[3] + points[4], far_odd = points[3] - points[4];
    to[0] = points[0] + near_even + far_even;
    if (step == 2) {
        to[stride] =
            vec_fma(near_odd, vec_splat(NEAR), vec_fma(far_odd, vec_splat(FAR), points[5]));
        return;
    }
    to[stride] = vec_fma(near_odd, vec_splat(NEAR), FAR * far_odd);
    to[2 * stride] = vec_fma(near_even, vec_splat(0.5f), far_even + far_even);
    to[3 * stride] =
        vec_fma(near_odd, vec_splat(0.5f * NEAR), vec_fma(far_odd, vec_splat(2 * FAR), points[5]));
}

INLINE void restore_tile(float *to, size_t pixel, size_t line, const float *from,
                         size_t point_stride, vec bias, size_t step)
{
    vec half[4 * SIDE];
    UNROLL
    for (size_t y = 0; y < SIDE; y++) {
        vec points[SIDE];
        UNROLL
        for (size_t x = 0; x < SIDE; x++) {
            points[x] = vec_load(from);
            ADVANCE(from, point_stride);
        }
        interpolate(half + y, SIDE, points, step);
    }
    UNROLL
    for (size_t x = 0; x < step; x++, to += pixel) {
        vec values[4];
        interpolate(values, 1, half + x * SIDE, step);
        UNROLL
        for (size_t y = 0; y < step; y++)
            vec_store(to + y * line, values[y] + bias);
    }
}

/* Four tiles side by side in a whole block of channels. */
enum { PATCH_LINE = 4 * 4 * BLOCK + LINE };

/* Pools two rows of a patch into the first. */
static void pool_row(const op *self, accumulator row, size_t pixels, size_t channels)
{
    uint8_t *indices = host_address(self, SLOT_INDICES);
    const size_t stride = row.stride;
    for (size_t x = 0; x < pixels; x++)
        FOR_VECTORS(i, n, channels, {
            const float *above = row.values + 2 * x * stride + i;
            const vec window[4] = {vec_load(above), vec_load(above + stride),
                                   vec_load(above + PATCH_LINE),
                                   vec_load(above + PATCH_LINE + stride)};
            ivec places;
            vec_store(row.values + x * stride + i, pool_four(window, &places));
            if (indices)
                ivec_store_bytes(indices + row.first + x * row.output_stride + i, places, n);
        });
}

/* `result` is at the run's corner, and its rows lie `line` apart. */
static void finish_run(const conv_io *io, const tiling *tiles, tile_run run, accumulator result,
                       size_t line, size_t channels)
{
    const bool pooled = io->op->pooled;
    const shape image = op_result_shape(io->op);
    const size_t side = tiles->step >> pooled;
    const size_t rows = MIN(side, image.height - (run.y >> pooled));
    const size_t pixels = MIN(run.count * side, image.width - (run.x >> pooled));
    if (!pooled && pixels == (size_t)image.width && line == pixels * result.stride) {
        conv_finish(io, result, rows * pixels, channels);
        return;
    }
    for (size_t y = 0; y < rows && pixels > 0; y++) {
        if (pooled)
            pool_row(io->op, result, pixels, channels);
        conv_finish(io, result, pixels, channels);
        result.values += line << pooled;
        result.first += image.width * result.output_stride;
    }
}

static void restore_run(float *to, size_t pixel, size_t line, point_matrices from, size_t tiles,
                        size_t channels, const float *bias, size_t step)
{
    for (; tiles > 0; tiles--, to += step * pixel, from.values += from.width)
        for (size_t i = 0; i < channels; i += LANES)
            if (step == 4)
                restore_tile(to + i, pixel, line, from.values + i, from.point_stride,
                             vec_load(bias + i), 4);
            else
                restore_tile(to + i, pixel, line, from.values + i, from.point_stride,
                             vec_load(bias + i), 2);
}

/* Whole tiles of floats go straight into OUTPUT, and others by way of a patch. */
void restore_outputs(const conv_io *io, const tiling *tiles, tile_block block, point_matrices from)
{
    _Alignas(CACHE_LINE) float pixels[4 * PATCH_LINE], bias[BLOCK] = {0};
    const op *self = io->op;
    const shape image = op_result_shape(self);
    const size_t channel = block.channels.first, channels = block.channels.count;
    const size_t step = tiles->step, stride = (size_t)image.channels;
    const bool in_place = !self->pooled && !op_is_narrow(self, SLOT_OUTPUT) &&
                          channels % LANES == 0 && image.height % step == 0 &&
                          image.width % step == 0;
    const size_t pixel = in_place ? stride : ROUND_UP(channels, LANES);
    const size_t line = in_place ? image.width * stride : PATCH_LINE;
    if (self->has_bias)
        copy_block(bias, 0,
                   array_at(self, SLOT_WEIGHTS,
                            op_weight_rows(self) * parameter_stride(image.channels) + channel),
                   0, 1, channels, channels);
    FOR_RUNS(run, tiles, block, line / pixel / step)
    {
        const size_t y = run.y >> self->pooled, x = run.x >> self->pooled;
        const size_t first = ((run.sample * image.height + y) * image.width + x) * stride + channel;
        float *to = in_place ? floats_of(self, SLOT_OUTPUT) + first : pixels;
        restore_run(to, pixel, line, matrices_at(from, from.values, run.done, 0), run.count,
                    channels, bias, step);
        finish_run(io, tiles, run, (accumulator){to, pixel, first, stride}, line, channels);
    }
}

/* B */
INLINE void spread_points(vec *to, size_t stride, const vec *points)
{
    const vec near_even = points[1] + points[2], near_odd = points[1] - points[2];
    const vec far_even = points[3] + points[4], far_odd = points[3] - points[4];
    to[0] = points[0];
    to[stride] = vec_fma(near_odd, vec_splat(-FAR), vec_fma(far_odd, vec_splat(-NEAR), points[5]));
    to[2 * stride] =
        vec_fma(points[0], vec_splat(-2.5f), vec_fma(far_even, vec_splat(-0.5f), -2 * near_even));
    to[3 * stride] =
        vec_fma(points[5], vec_splat(-2.5f), vec_fma(near_odd, vec_splat(NEAR), FAR * far_odd));
    to[4 * stride] = points[0] + near_even + far_even;
    to[5 * stride] = points[5];
}

/* The first `overlap` rows and columns hold the shares of earlier tiles. The rest are written, not
 * added to, so they never have to be cleared. */
INLINE void spread_tile(float *const rows[SIDE], size_t at, size_t pixel, const float *from,
                        size_t point_stride, size_t overlap)
{
    vec half[POINTS];
    UNROLL
    for (size_t y = 0; y < SIDE; y++) {
        vec points[SIDE];
        UNROLL
        for (size_t x = 0; x < SIDE; x++) {
            points[x] = vec_load(from);
            ADVANCE(from, point_stride);
        }
        spread_points(half + y, SIDE, points);
    }
    UNROLL
    for (size_t x = 0; x < SIDE; x++, at += pixel) {
        vec values[SIDE];
        spread_points(values, 1, half + x * SIDE);
        UNROLL
        for (size_t y = 0; y < SIDE; y++)
            vec_store(rows[y] + at,
                      x < overlap || y < overlap ? values[y] + vec_load(rows[y] + at) : values[y]);
    }
}

/* After a row of tiles, the rows that the next will not reach are complete. */
static void finish_rows(const conv_io *io, const tiling *tiles, tile_run run,
                        channel_range channels, float *const rows[SIDE], size_t pixel)
{
    const op *self = io->op;
    const shape image = self->input;
    const size_t width = (size_t)image.width, stride = (size_t)image.channels;
    const bool is_last = run.y + tiles->step >= (size_t)self->output.height;
    for (size_t i = 0; i < (is_last ? SIDE : tiles->step); i++) {
        const int y = (int)(run.y + i) - self->window.pad_top;
        if (y < 0 || y >= image.height)
            continue;
        const size_t first = (run.sample * image.height + y) * width * stride + channels.first;
        conv_finish(io,
                    (accumulator){rows[i] + self->window.pad_left * pixel, pixel, first, stride},
                    width, channels.count);
    }
}

void spread_tiles(const conv_io *io, const tiling *tiles, tile_block block, point_matrices from,
                  size_t owned, float *strip)
{
    const size_t pixel = ROUND_UP(block.channels.count, LANES), line = strip_line(tiles, pixel);
    const size_t step = tiles->step, overlap = SIDE - step;
    FOR_RUNS(run, tiles, block, tiles->columns)
    {
        float *rows[SIDE];
        for (size_t y = 0; y < SIDE; y++) {
            rows[y] = strip + (run.y + y) % SIDE * line;
            if (run.x == 0 && (y >= overlap || run.y == 0))
                clear_block(rows[y], 0, 1, y < overlap ? line : overlap * pixel);
        }
        for (size_t tile = 0; tile < run.count; tile++)
            for (size_t i = 0; i < pixel; i += LANES) {
                const size_t at = (run.x + tile * step) * pixel + i;
                const float *points = from.values + (run.done + tile) * from.width + i;
                if (step == 4)
                    spread_tile(rows, at, pixel, points, from.point_stride, 2);
                else
                    spread_tile(rows, at, pixel, points, from.point_stride, 4);
            }
        if (run.x + run.count * step >= (size_t)io->op->output.width &&
            block.first + run.done >= owned)
            finish_rows(io, tiles, run, block.channels, rows, pixel);
    }
}
