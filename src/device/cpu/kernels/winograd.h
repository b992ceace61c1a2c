/* Winograd's convolution on tiles of 6x6 inputs: F(4x4, 3x3) and F(2x2, 5x5).
 *
 *     Y = A' [ (G W G') . (B' X B) ] A
 *
 * A tile and a kernel are each evaluated at 6x6 points, where convolving is multiplying; over the
 * channels that makes 36 matrix products, in the place of 144 or 100. The backward pass is the
 * exact transpose, so both gradients share one transform of dY.
 *
 * The points are 0, +-1/sqrt(2), +-sqrt(2) and infinity. They are closer to 1 in size than the
 * usual +-1 and +-2, and so lose less to rounding, for the same number of operations. That is still
 * far too much for 16 bits, so tiles and kernels are floats from their loads to their stores.
 *
 * Transformed, tiles are 2.25 or 9 times as large and kernels 4 or 1.44, so only one of the two is
 * ever stored whole. Light weights are transformed first, and each task takes its tiles through all
 * steps in cache. For heavy weights the tiles are transformed first, and each task transforms a
 * block of weights at a time. */
#ifndef XARXA_DEVICE_CPU_KERNELS_WINOGRAD_H
#define XARXA_DEVICE_CPU_KERNELS_WINOGRAD_H

#include "device/cpu/kernels/conv_io.h"
#include "device/cpu/kernels/product.h"

/* Channels are taken BLOCK at a time. A product of that width and depth has its kernels in the
 * first-level cache, and runs within a tenth of the peak. */
enum { SIDE = 6, POINTS = SIDE * SIDE, BLOCK = 64, MOST_TAPS = 25 };

/* Measured for a vector of channels of a tile or a kernel, with the copies on its way. */
enum { TRANSFORM_CYCLES = 250 };

#define NEAR ((float)M_SQRT1_2)
#define FAR ((float)M_SQRT2)

/* 1 / (the product of a point's distances from the other finite points) */
#define NEAR_WEIGHT (-2.0f / 3)
#define FAR_WEIGHT (1.0f / 6)

/* An addition that the compiler cannot see through. It would otherwise work out all 36 addresses of
 * a transform beforehand, and keep them on the stack. */
#define ADVANCE(place, stride)     \
    do {                           \
        (place) += (stride);       \
        __asm__("" : "+r"(place)); \
    } while (0)

/* ---- Tiles, and their division into tasks ---- */

typedef struct {
    size_t step; /* a tile's outputs along each side: 4 or 2 */
    size_t rows, columns, per_image, count;
} tiling;

INLINE tiling tiling_of(const op *self)
{
    const size_t step = SIDE + 1 - (size_t)self->window.kernel.width;
    const size_t rows = DIVIDE_UP((size_t)self->output.height, step);
    const size_t columns = DIVIDE_UP((size_t)self->output.width, step);
    return (tiling){step, rows, columns, rows * columns, rows * columns * (size_t)self->batch};
}

/* Consecutive tiles of the batch, in some channels. */
typedef struct {
    size_t first, count;
    channel_range channels;
} tile_block;

/* At most `most` of an image's channels, from `first` on. */
INLINE channel_range channels_from(shape image, size_t first, size_t most)
{
    return (channel_range){first, MIN(most, (size_t)image.channels - first)};
}

/* For a phase with an item for each tile in each block of channels: the tiles from item `first` on
 * that are in one block. */
INLINE tile_block block_at(const tiling *tiles, shape image, size_t first, size_t end)
{
    const size_t tile = first % tiles->count;
    return (tile_block){tile, MIN(end - first, tiles->count - tile),
                        channels_from(image, first / tiles->count * BLOCK, BLOCK)};
}

INLINE size_t block_items(const tiling *tiles, shape image)
{
    return tiles->count * DIVIDE_UP((size_t)image.channels, BLOCK);
}

/* Tiles side by side, by the corner of the first one's outputs. */
typedef struct {
    size_t sample, y, x;
    size_t count;
    size_t done; /* of the block, before them */
} tile_run;

/* The run, of at most `most` tiles, that follows `done` of the block. */
INLINE tile_run run_at(const tiling *tiles, tile_block block, size_t done, size_t most)
{
    const size_t row = (block.first + done) / tiles->columns;
    const size_t column = (block.first + done) % tiles->columns;
    return (tile_run){row / tiles->rows, row % tiles->rows * tiles->step, column * tiles->step,
                      MIN(MIN(most, block.count - done), tiles->columns - column), done};
}

#define FOR_RUNS(run, tiles, block, most)                               \
    for (tile_run run = run_at(tiles, block, 0, most); (run).count > 0; \
         (run) = run_at(tiles, block, (run).done + (run).count, most))

/* The channels of a task: fewer than BLOCK when a thread would be left with so few tiles that
 * making or fetching their kernels would outweigh the loss of a narrower product. */
INLINE size_t slice_for(size_t channels, size_t tiles, size_t threads)
{
    size_t slice = MIN(ROUND_UP(channels, LINE), BLOCK);
    while (slice > LINE && DIVIDE_UP(channels, slice) < threads &&
           2 * tiles * DIVIDE_UP(channels, slice) < slice * threads)
        slice = slice > BLOCK / 2 ? BLOCK / 2 : LINE;
    return slice;
}

/* The tiles that are multiplied at a time, when a task holds so many channels of them. They should
 * leave room in the cache for kernels. But with fewer than 24 the products' fixed costs take over a
 * tenth of the time, and with fewer than 48 so does transforming heavy kernels. */
INLINE size_t tiles_that_fit(const job *self, size_t channels, bool is_heavy)
{
    const size_t fitting = self->cache_bytes * 2 / 3 / (POINTS * sizeof(float) * channels);
    return MIN(MAX(fitting / 12 * 12, is_heavy ? 48 : 24), 72);
}

/* Into how many parts of at most `most` to cut the tiles, so that with `slices` tasks for each the
 * threads have equal shares. */
INLINE size_t parts_for(size_t tiles, size_t most, size_t slices, size_t threads)
{
    const size_t rounds = DIVIDE_UP(DIVIDE_UP(tiles, most) * slices, threads);
    return MIN(rounds * threads / slices, tiles);
}

/* ---- Transformed tiles and kernels ---- */

/* A matrix for each point, with dense rows; and all that again for each block of columns. */
typedef struct {
    float *values;
    size_t width; /* of a row */
    size_t point_stride, block_stride;
    size_t floats; /* in all */
} point_matrices;

/* Strides of an odd number of cache lines spread over the cache's sets. */
INLINE point_matrices matrices_of(size_t points, size_t rows, size_t columns)
{
    const size_t width = MIN(ROUND_UP(columns, LINE), BLOCK);
    const size_t size = (rows * width / LINE | 1) * LINE;
    return (point_matrices){NULL, width, size, points * size,
                            DIVIDE_UP(columns, BLOCK) * points * size};
}

/* Their part from a row and a column on, when they lie at `start`. */
INLINE point_matrices matrices_at(point_matrices layout, float *start, size_t row, size_t column)
{
    layout.values =
        start + column / BLOCK * layout.block_stride + row * layout.width + column % BLOCK;
    return layout;
}

INLINE float *matrix_at(point_matrices self, size_t point)
{
    return self.values + point * self.point_stride;
}

/* ---- winograd_tiles.c: from images to a row for each tile, in at most BLOCK channels ---- */

/* B' X B */
void transform_inputs(const conv_io *io, const tiling *tiles, tile_block block, point_matrices to)
    ISA_SYMBOL(transform_inputs);

/* A dY A'. With a bias, a 37th matrix gets the sum of each tile's dY. */
void transform_gradients(const conv_io *io, const tiling *tiles, tile_block block,
                         point_matrices to) ISA_SYMBOL(transform_gradients);

/* ---- winograd_results.c: and back ---- */

/* A' M A, with the bias and the pool. */
void restore_outputs(const conv_io *io, const tiling *tiles, tile_block block, point_matrices from)
    ISA_SYMBOL(restore_outputs);

/* Adds B dV B' into `strip`, which holds SIDE rows of the padded input gradient, and finishes rows
 * as they become complete. A task's tiles must come in order, and from the start of a row. Those
 * before `owned` only add their share to the rows of those after; their own rows hold
 * whatever the strip did, and are never finished. */
void spread_tiles(const conv_io *io, const tiling *tiles, tile_block block, point_matrices from,
                  size_t owned, float *strip) ISA_SYMBOL(spread_tiles);

INLINE size_t strip_line(const tiling *tiles, size_t width)
{
    return (DIVIDE_UP((SIDE + tiles->step * (tiles->columns - 1)) * width, LINE) | 1) * LINE;
}

/* ---- winograd_fetch.c: the products fetch what the transforms would wait for ---- */

typedef struct {
    region regions[MOST_TAPS];
    size_t count, current;
    size_t bytes, products; /* that are left */
} fetch_queue;

INLINE void queue_begin(fetch_queue *self, size_t products)
{
    self->count = self->current = self->bytes = 0;
    self->products = products;
}

void queue_region(fetch_queue *self, region added) ISA_SYMBOL(queue_region);

/* Adds about the part of an operand, if the op has it, that lies under some tiles. */
void queue_tiles(fetch_queue *self, const op *conv, const tiling *tiles, op_slot slot, shape image,
                 tile_block block) ISA_SYMBOL(queue_tiles);

/* Adds every tap of a block of kernels, in a layer's matrix. */
void queue_taps(fetch_queue *self, const op *conv, array corner, size_t inputs, size_t outputs)
    ISA_SYMBOL(queue_taps);

/* Multiplies; and fetches some floats that the next point needs, and a share of the queue. */
void multiply_point(const job *self, product *task, const float *next, size_t floats,
                    fetch_queue *queue) ISA_SYMBOL(multiply_point);

/* ---- winograd_kernels.c ---- */

typedef enum { KERNELS_LIGHT, KERNELS_HEAVY, KERNELS_SKINNY } kernels_form;

/* U = G W G', or backward its transpose, in blocks of BLOCK rows by `slice` columns. */
typedef struct {
    kernels_form form;
    size_t rows, columns, slice, slices;
    point_matrices block;
    void *kept;   /* constant ones: if light their transforms, else each block's taps together */
    size_t items; /* of kernels_transform(), if a phase must call it */
    size_t start; /* of light ones in the shared workspace; of heavy ones' points in the own */
    size_t taps_start;
    bool streams; /* light ones are too many to stay in cache */
    offsets tile_rows, consecutive;
} winograd_kernels;

/* For products with at most `tiles` tiles. */
winograd_kernels kernels_create(job *self, kernels_form form, size_t slice, size_t tiles)
    ISA_SYMBOL(kernels_create);

void kernels_transform(const op *conv, const winograd_kernels *self, size_t first, size_t end,
                       workspace space) ISA_SYMBOL(kernels_transform);

/* At each point, `tiles` rows of `from` times the block of kernels at (`row`, `column`). */
typedef struct {
    point_matrices from, to; /* `to` is added to, unless `row` is 0 */
    size_t tiles, row, column;
} point_products;

/* Only light kernels serve `queue`; the others fetch their own next block. */
void kernels_multiply(const job *self, const winograd_kernels *kernels, point_products work,
                      fetch_queue *queue, workspace space) ISA_SYMBOL(kernels_multiply);

/* ---- winograd_skinny.c ---- */

/* Up to SKINNY_MOST tiles this was as fast as storing the kernels, and with 4 twice as fast. */
enum { SKINNY_UNIT = 4, SKINNY_MOST = REGISTERS == 32 ? 16 : 4 };

/* The operations that make a vector of kernels there. */
enum { SKINNY_CYCLES = 90 };

/* From the 3x3 taps of `rows` inputs and LINE outputs. Rows of `from` are a whole BLOCK, and both
 * it and `to` have room for a multiple of SKINNY_UNIT tiles. */
void multiply_skinny(point_products work, const float *taps, size_t rows, region next)
    ISA_SYMBOL(multiply_skinny);

/* ---- winograd_totals.c: the weight gradient ---- */

/* dU, in a thread's own workspace. */
typedef struct {
    point_matrices matrices;
    size_t start;
    bool streams;
    offsets consecutive, tile_rows;
} winograd_totals;

/* V' M of some tiles, for a block of one share of the weight gradient. */
typedef struct {
    size_t share;
    channel_range inputs, outputs;
    point_matrices from, gradients; /* V and M, at the block's first tile and channels */
    size_t tiles;
} weight_block;

/* For blocks of `slice` inputs, from rows of V that are `width` long. The caller sets `start`. */
winograd_totals totals_create(job *self, bool is_heavy, size_t slice, size_t width, size_t tiles)
    ISA_SYMBOL(totals_create);

/* With light weights a task adds to all its dU, or starts them, and at last stores G' dU G. */
void totals_add(const job *self, const winograd_totals *totals, weight_block block, bool adds,
                fetch_queue *queue, workspace space) ISA_SYMBOL(totals_add);
void totals_store(const job *self, const winograd_totals *totals, weight_block block,
                  workspace space) ISA_SYMBOL(totals_store);

/* With heavy ones it does both for one block, a row of points at a time. */
void totals_sum_block(const job *self, const winograd_totals *totals, weight_block block,
                      workspace space) ISA_SYMBOL(totals_sum_block);

#endif
