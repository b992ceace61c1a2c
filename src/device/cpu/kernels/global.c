/* The ops between a sample's pixels and one value for each of its channels: a global average, the
 * scaling of a squeeze-and-excitation block, and their gradients. */
#include "device/cpu/kernels/channels.h"

/* A band of 64 pixels covers the last images of most networks, which then need no second phase.
 * Elsewhere its sums add a thirtieth to the traffic, and one picture gives many threads work. */
enum { BAND_PIXELS = 64 };

typedef struct {
    size_t channels, pixels;
    size_t blocks, band, bands; /* of a sample's channels, and of its pixels */
    float factor;
} squeeze_plan;

/* `by` has no start for a plain sum. */
INLINE void sum_block(float *to, array from, array by, size_t stride, size_t pixels, float factor,
                      size_t vectors, size_t n)
{
    vec sums[BLOCK_VECTORS] = {0};
    for (size_t at = 0; at < pixels * stride; at += stride) {
        UNROLL
        for (size_t v = 0; v < vectors; v++) {
            const vec value = array_load(from, at + v * LANES, n);
            sums[v] = by.start ? vec_fma(value, array_load(by, at + v * LANES, n), sums[v])
                               : sums[v] + value;
        }
    }
    UNROLL
    for (size_t v = 0; v < vectors; v++)
        vec_store_n(to + v * LANES, factor * sums[v], n);
}

static void sum_pixels(float *to, const op *self, size_t first, size_t pixels, size_t channels,
                       float factor)
{
    const size_t stride = (size_t)self->input.channels;
    array from = array_at(self, SLOT_INPUT, first);
    void *const other = op_has(self, SLOT_OTHER) ? array_at(self, SLOT_OTHER, first).start : NULL;
    BY_TYPE(from, FOR_BLOCKS(i, vectors, n, 0, channels, {
                const array by = {other, from.type};
                sum_block(to + i, array_from(from, i), other ? array_from(by, i) : by, stride,
                          pixels, factor, vectors, n);
            }));
}

/* An item is a block of channels in a band of a sample. */
static void sum_bands(const job *self, size_t first, size_t end, workspace space)
{
    const squeeze_plan *plan = self->state;
    for (size_t item = first; item < end; item++) {
        const size_t band = item / plan->blocks, channel = item % plan->blocks * BLOCK_CHANNELS;
        const size_t sample = band / plan->bands, pixel = band % plan->bands * plan->band;
        const size_t count = MIN(BLOCK_CHANNELS, plan->channels - channel);
        const size_t from = (sample * plan->pixels + pixel) * plan->channels + channel;
        const size_t to = band * plan->channels + channel;
        if (plan->bands > 1) {
            sum_pixels(space.shared + to, self->op, from, MIN(plan->band, plan->pixels - pixel),
                       count, 1);
            continue;
        }
        const accumulator result = accumulator_run(self->op, to, space.own);
        sum_pixels(result.values, self->op, from, plan->pixels, count, plan->factor);
        accumulator_finish(self->op, result, 1, count);
    }
}

/* An item is a block of a sample's channels. */
static void add_bands(const job *self, size_t first, size_t end, workspace space)
{
    const squeeze_plan *plan = self->state;
    for (size_t item = first; item < end; item++) {
        const size_t sample = item / plan->blocks, channel = item % plan->blocks * BLOCK_CHANNELS;
        const size_t count = MIN(BLOCK_CHANNELS, plan->channels - channel);
        const float *sums = space.shared + sample * plan->bands * plan->channels + channel;
        const accumulator result =
            accumulator_run(self->op, sample * plan->channels + channel, space.own);
        FOR_BLOCKS(i, vectors, n, 0, count,
                   sum_block(result.values + i, array_of_floats(sums + i), (array){0},
                             plan->channels, plan->bands, plan->factor, vectors, n));
        accumulator_finish(self->op, result, 1, count);
    }
}

void prepare_squeeze(job *self, float factor)
{
    const op *op = self->op;
    squeeze_plan plan = {.channels = (size_t)op->input.channels,
                         .pixels = shape_pixels(op->input),
                         .factor = factor};
    plan.blocks = DIVIDE_UP(plan.channels, BLOCK_CHANNELS);
    plan.band = even_block(plan.pixels, BAND_PIXELS, 1);
    plan.bands = DIVIDE_UP(plan.pixels, plan.band);
    job_keep_state(self, &plan, sizeof plan);
    accumulator_reserve(self, BLOCK_CHANNELS);
    const size_t blocks = (size_t)op->batch * plan.blocks;
    job_add_phase(self, sum_bands, blocks * plan.bands, streaming_cycles(op));
    if (plan.bands == 1)
        return;
    const size_t sums = (size_t)op->batch * plan.bands * plan.channels;
    job_reserve_shared(self, sums);
    job_add_phase(self, add_bands, blocks, (double)(sums * sizeof(float)) / 16);
}

typedef struct {
    op_slot slot;
    float factor;
    size_t run;    /* in pixels */
    size_t values; /* the place in a thread's scratch of a sample's, as floats */
} broadcast_plan;

/* Pixel by pixel: going down each block of channels instead took 1.8 times as long out of cache. */
static void broadcast_run(float *to, const op *self, const float *values, size_t first,
                          size_t count)
{
    const size_t channels = (size_t)self->input.channels;
    if (!op_has(self, SLOT_INPUT)) {
        for (size_t at = 0; at < count; at += channels)
            FOR_VECTORS(i, n, channels, { vec_store_n(to + at + i, vec_load(values + i), n); });
        return;
    }
    array from = array_at(self, SLOT_INPUT, first);
    BY_TYPE(from, {
        for (size_t at = 0; at < count; at += channels)
            FOR_VECTORS(i, n, channels, {
                vec_store_n(to + at + i, array_load(from, at + i, n) * vec_load(values + i), n);
            });
    });
}

/* An item is a pixel. */
static void broadcast_pixels(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const broadcast_plan *plan = self->state;
    const size_t channels = (size_t)op->input.channels, pixels = shape_pixels(op->input);
    float *values = space.own + plan->values;
    for (size_t sample = first / pixels; first < end; sample++) {
        const array given = array_at(op, plan->slot, sample * channels);
        FOR_VECTORS(i, n, channels,
                    { vec_store(values + i, plan->factor * array_load(given, i, n)); });
        const size_t stop = MIN(end, (sample + 1) * pixels);
        for (size_t pixel = first; pixel < stop; pixel += plan->run) {
            const size_t count = MIN(plan->run, stop - pixel) * channels;
            const accumulator result = accumulator_run(op, pixel * channels, space.own);
            broadcast_run(result.values, op, values, pixel * channels, count);
            accumulator_finish(op, result, 1, count);
        }
        first = stop;
    }
}

void prepare_broadcast(job *self, op_slot slot, float factor)
{
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels;
    broadcast_plan plan = {.slot = slot, .factor = factor, .run = run_pixels(channels)};
    accumulator_reserve(self, plan.run * channels);
    plan.values = job_reserve_own(self, channels);
    job_keep_state(self, &plan, sizeof plan);
    job_add_phase(self, broadcast_pixels, (size_t)op->batch * shape_pixels(op->input),
                  streaming_cycles(op));
}
