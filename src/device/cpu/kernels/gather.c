/* Assembles a batch: fetches each sample, augments it, converts it, normalises it and makes it
 * channels-last. An item is a piece of a sample, which stays in the first-level cache meanwhile. */
#include "device/cpu/kernels/channels.h"

/* Shuffled samples come from all over memory. Each is fetched while an earlier one is converted,
 * even across the end of the batch. A large one fetches its own next piece. */
enum { SAMPLES_AHEAD = 3, MOST_BYTES_AHEAD = 16384 };

typedef struct {
    /* A sample is `planes` runs of `length` values, and a piece has the same part of each. */
    size_t planes, length, piece, pieces;
    size_t period;                             /* of the scales and shifts along a run */
    size_t repeated, augmented, split, result; /* places in a thread's scratch */
} gather_plan;

typedef struct {
    const unsigned char *values;
    uintptr_t ahead; /* it may lie beyond the data */
} source;

/* `size` is that of a stored value, and a constant wherever this is compiled. */
INLINE vec load_values(source from, size_t index, size_t n, size_t size)
{
    __builtin_prefetch((const void *)(from.ahead + index * size));
    return size == 1 ? vec_from_integers(ivec_load_bytes(from.values + index, n))
                     : vec_load_n((const float *)from.values + index, n);
}

/* The scales and shifts repeat every `period` values: a whole number of vectors, or of pixels. */
INLINE void convert(float *to, source from, size_t count, const float *scales, const float *shifts,
                    size_t period, size_t size)
{
    for (size_t first = 0; first < count; first += period)
        FOR_VECTORS(i, n, MIN(period, count - first), {
            const vec value = load_values(from, first + i, n, size);
            vec_store_n(to + first + i,
                        vec_fma(value, vec_load_n(scales + i, n), vec_load_n(shifts + i, n)), n);
        });
}

INLINE void convert_plane(float *to, source from, size_t count, float scale, float shift,
                          size_t size)
{
    FOR_VECTORS(i, n, count, {
        const vec value = load_values(from, i, n, size);
        vec_store_n(to + i, vec_fma(value, vec_splat(scale), vec_splat(shift)), n);
    });
}

/* Where a batch's samples are. */
typedef struct {
    const unsigned char *samples;
    const uint32_t *rows; /* from the batch's first on; NULL if they lie in its order */
    size_t last;          /* of those in the epoch */
    size_t step;          /* in bytes */
    size_t samples_ahead, bytes_ahead;
} batch_source;

INLINE batch_source batch_source_of(const op *self, const gather_plan *plan, size_t size)
{
    batch_source batch = {.samples = host_address(self, SLOT_INPUT),
                          .step = op_sample_step(self) * size};
    if (op_takes_rows(self)) {
        const size_t position = ((const step_state *)floats_of(self, SLOT_STEP))->position;
        batch.rows = (const uint32_t *)floats_of(self, SLOT_ORDER) + position;
        batch.last = self->data.positions - 1 - position;
    }
    if (batch.step <= MOST_BYTES_AHEAD)
        batch.samples_ahead = SAMPLES_AHEAD;
    else
        batch.bytes_ahead = plan->piece * size;
    return batch;
}

INLINE source sample_source(const batch_source *batch, size_t sample)
{
    size_t row = sample, later = sample;
    if (batch->rows) {
        row = batch->rows[sample];
        later = batch->rows[MIN(sample + batch->samples_ahead, batch->last)];
    }
    return (source){batch->samples + row * batch->step,
                    (uintptr_t)batch->samples + later * batch->step + batch->bytes_ahead};
}

static changed_picture draw_changes(const op *self, size_t sample, const void *values)
{
    const uint32_t *order = (const uint32_t *)floats_of(self, SLOT_ORDER);
    const step_state *step = (const step_state *)floats_of(self, SLOT_STEP);
    const augmentation *moves = &self->data.augmentation;
    const size_t row = order[step->position + sample];
    return (changed_picture){moves, augment_draw(moves, step->random_key, row),
                             self->tensors[SLOT_INPUT].type, values, host_address(self, SLOT_FILL)};
}

/* A sample on its way into the batch. */
typedef struct {
    source stored;
    const changed_picture *picture; /* NULL without augmentation */
    const float *scales, *shifts;
    float *scratch;
} sample_reader;

/* `count` of the sample's values, from `first` on. */
INLINE source fetch(const gather_plan *plan, const sample_reader *sample, size_t first,
                    size_t count, size_t size)
{
    source part = {sample->stored.values + first * size, sample->stored.ahead + first * size};
    if (sample->picture) {
        const size_t row = augment_row_size(sample->picture->augmentation);
        float *changed = sample->scratch + plan->augmented;
        augment_rows(changed, sample->picture, first / row, count / row);
        part.values = (const unsigned char *)changed;
    }
    return part;
}

INLINE void gather_piece(float *to, const gather_plan *plan, const sample_reader *sample,
                         size_t first, size_t count, size_t size)
{
    if (plan->planes == 1 && plan->period > 1) {
        /* A piece may begin within the one pixel of a flat sample. */
        const size_t channel = plan->period == plan->length ? first : 0;
        convert(to, fetch(plan, sample, first, count, size), count, sample->scales + channel,
                sample->shifts + channel, plan->period, size);
        return;
    }
    float *planes = plan->planes == 1 ? to : sample->scratch + plan->split;
    const size_t stride = ROUND_UP(plan->piece, LANES);
    for (size_t i = 0; i < plan->planes; i++)
        convert_plane(planes + i * stride,
                      fetch(plan, sample, i * plan->length + first, count, size), count,
                      sample->scales[i], sample->shifts[i], size);
    if (plan->planes > 1)
        transpose_planes(to, plan->planes, array_of_floats(planes), stride, plan->planes, count);
}

/* Pixels of a few channels are converted LANES at a time, and so with as many copies of a row. */
static const float *repeat_row(float *to, const float *row, size_t channels)
{
    for (size_t copy = 0; copy < LANES; copy++)
        vec_store_n(to + copy * channels, vec_load(row), channels);
    return to;
}

INLINE void gather(const job *work, size_t item, size_t end, float *scratch, size_t size)
{
    const op *self = work->op;
    const gather_plan plan = *(const gather_plan *)work->state;
    const size_t channels = (size_t)self->input.channels;
    const batch_source batch = batch_source_of(self, &plan, size);
    const bool rounds = op_is_narrow(self, SLOT_OUTPUT);
    float *const output = floats_of(self, SLOT_OUTPUT);
    const float *scales = floats_of(self, SLOT_SCALING);
    changed_picture picture;
    sample_reader sample = {.picture =
                                augmentation_is_on(&self->data.augmentation) ? &picture : NULL,
                            .scales = scales,
                            .shifts = scales + parameter_stride(self->input.channels),
                            .scratch = scratch};
    if (plan.period > channels) {
        sample.scales = repeat_row(scratch + plan.repeated, sample.scales, channels);
        sample.shifts = repeat_row(scratch + plan.repeated + plan.period, sample.shifts, channels);
    }
    size_t index = item / plan.pieces, first = item % plan.pieces * plan.piece;
    for (; item < end; index++, first = 0) {
        sample.stored = sample_source(&batch, index);
        if (sample.picture)
            picture = draw_changes(self, index, sample.stored.values);
        for (; first < plan.length && item < end; first += plan.piece, item++) {
            const size_t count = MIN(plan.piece, plan.length - first);
            const size_t place = (index * plan.length + first) * plan.planes;
            float *result = rounds ? scratch + plan.result : output + place;
            gather_piece(result, &plan, &sample, first, count, size);
            if (rounds)
                epilogue_apply(self, array_of_floats(result), place, count * plan.planes);
        }
    }
}

static void gather_pieces(const job *self, size_t first, size_t end, workspace space)
{
    if (self->op->tensors[SLOT_INPUT].type == TYPE_U8)
        gather(self, first, end, space.own, 1);
    else
        gather(self, first, end, space.own, sizeof(float));
}

/* A piece is whole rows of an augmented picture; otherwise whole lines of cache, and pixels. */
static size_t piece_unit(const op *self, bool planar)
{
    if (augmentation_is_on(&self->data.augmentation))
        return augment_row_size(&self->data.augmentation);
    return planar || shape_pixels(self->input) == 1 ? LINE : LINE * (size_t)self->input.channels;
}

void prepare_gather(job *self)
{
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels;
    const bool planar = op->data.planar && shape_order_matters(op->input);
    const bool repeats = !planar && shape_order_matters(op->input) && channels < LANES;
    gather_plan plan = {.planes = planar ? channels : 1,
                        .period = repeats ? channels * LANES : channels};
    plan.length = shape_size(op->input) / plan.planes;
    plan.piece = even_block(plan.length, RUN_VALUES / plan.planes, piece_unit(op, planar));
    plan.pieces = DIVIDE_UP(plan.length, MAX(plan.piece, 1));
    plan.repeated = job_reserve_own(self, repeats ? 2 * plan.period : 0);
    plan.augmented =
        job_reserve_own(self, augmentation_is_on(&op->data.augmentation) ? plan.piece : 0);
    plan.split = job_reserve_own(self, planar ? channels * ROUND_UP(plan.piece, LANES) : 0);
    plan.result = accumulator_reserve(self, plan.planes * plan.piece);
    job_keep_state(self, &plan, sizeof plan);
    job_add_phase(self, gather_pieces, (size_t)op->batch * plan.pieces, streaming_cycles(op));
}
