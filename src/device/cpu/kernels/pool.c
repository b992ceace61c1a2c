/* Pooling with any window, where it is not fused into the op before. An item is a pixel of the
 * result; the gradient is gathered, not scattered, so that pixels are independent. */
#include "device/cpu/kernels/channels.h"

/* A range of positions along one axis. */
typedef struct {
    int first, end;
} span;

typedef struct {
    int kernel, stride, before, after, inputs, outputs;
} axis;

typedef struct {
    pool_kind kind;
    axis down, across;
    size_t channels;
    size_t
        slice;  /* the channels of an item: all, unless there are too few pixels for the threads */
    size_t run; /* in pixels */
    const span *rows_over, *columns_over; /* backward: the outputs over each input */
} pool_plan;

/* A pixel of the result, and what its kernel reads and writes. */
typedef struct {
    int y, x;
    array source; /* the sample's input, or its gradient */
    array places; /* its INDICES, which may be of no type */
    float *result;
} pool_cursor;

INLINE int window_start(axis along, int output)
{
    return output * along.stride - along.before;
}

INLINE span inputs_under(axis along, int output)
{
    const int start = window_start(along, output);
    return (span){MAX(start, 0), MIN(start + along.kernel, along.inputs)};
}

static span outputs_over(axis along, int input)
{
    const int last_start = input + along.before,
              first_start = MAX(last_start - along.kernel + 1, 0);
    return (span){DIVIDE_UP(first_start, along.stride),
                  MIN(last_start / along.stride + 1, along.outputs)};
}

INLINE float averaged_count(pool_kind kind, axis along, int output)
{
    const span inside = inputs_under(along, output);
    const int room = along.inputs + along.after - window_start(along, output);
    return (float)(kind == POOL_AVERAGE ? inside.end - inside.first : MIN(along.kernel, room));
}

/* The weight of each value in the average of this output. */
INLINE float share_at(const pool_plan *plan, int y, int x)
{
    return 1 / (averaged_count(plan->kind, plan->down, y) *
                averaged_count(plan->kind, plan->across, x));
}

INLINE size_t output_index(const pool_plan *plan, int y, int x)
{
    return ((size_t)y * plan->across.outputs + x) * plan->channels;
}

INLINE void store_places(array to, size_t index, ivec places, size_t n)
{
    if (to.type == TYPE_U8)
        ivec_store_bytes((uint8_t *)to.start + index, places, n);
    else
        vec_store_n((float *)to.start + index, (vec)places, n);
}

INLINE ivec load_places(array from, size_t index, size_t n)
{
    if (from.type == TYPE_U8)
        return ivec_load_bytes((const uint8_t *)from.start + index, n);
    return (ivec)vec_load_n((const float *)from.start + index, n);
}

/* Each is compiled into loops of its own. */
typedef enum { AVERAGES, MAXIMA, MAXIMA_AND_PLACES, AVERAGES_BACK, MAXIMA_BACK } pool_form;

INLINE void pool_block(const pool_plan *plan, const pool_cursor *at, pool_form form, size_t channel,
                       size_t vectors, size_t n)
{
    const axis down = plan->down, across = plan->across;
    const span rows = inputs_under(down, at->y), columns = inputs_under(across, at->x);
    const int origin = window_start(down, at->y) * across.kernel + window_start(across, at->x);
    vec results[BLOCK_VECTORS], places[BLOCK_VECTORS];
    UNROLL
    for (size_t v = 0; v < vectors; v++) {
        results[v] = vec_splat(form == AVERAGES ? 0 : -INFINITY);
        places[v] =
            (vec)ivec_splat((uint32_t)(rows.first * across.kernel + columns.first - origin));
    }
    for (int row = rows.first; row < rows.end; row++)
        for (int column = columns.first; column < columns.end; column++) {
            const size_t index = ((size_t)row * across.inputs + column) * plan->channels + channel;
            const vec place = (vec)ivec_splat((uint32_t)(row * across.kernel + column - origin));
            UNROLL
            for (size_t v = 0; v < vectors; v++) {
                const vec value = array_load(at->source, index + v * LANES, n);
                places[v] = vec_select(vec_greater(value, results[v]), place, places[v]);
                results[v] = form == AVERAGES ? results[v] + value : vec_max(results[v], value);
            }
        }
    UNROLL
    for (size_t v = 0; v < vectors; v++, channel += LANES) {
        vec_store_n(at->result + channel,
                    form == AVERAGES ? share_at(plan, at->y, at->x) * results[v] : results[v], n);
        if (form == MAXIMA_AND_PLACES)
            store_places(at->places, output_index(plan, at->y, at->x) + channel, (ivec)places[v],
                         n);
    }
}

INLINE void spread_block(const pool_plan *plan, const pool_cursor *at, pool_form form,
                         size_t channel, size_t vectors, size_t n)
{
    const span rows = plan->rows_over[at->y], columns = plan->columns_over[at->x];
    vec sums[BLOCK_VECTORS] = {0};
    for (int row = rows.first; row < rows.end; row++)
        for (int column = columns.first; column < columns.end; column++) {
            const size_t index = output_index(plan, row, column) + channel;
            const int place = (at->y - window_start(plan->down, row)) * plan->across.kernel +
                              at->x - window_start(plan->across, column);
            UNROLL
            for (size_t v = 0; v < vectors; v++) {
                const vec value = array_load(at->source, index + v * LANES, n);
                sums[v] += form == AVERAGES_BACK
                               ? share_at(plan, row, column) * value
                               : unpool(value, load_places(at->places, index + v * LANES, n),
                                        (uint32_t)place);
            }
        }
    UNROLL
    for (size_t v = 0; v < vectors; v++)
        vec_store_n(at->result + channel + v * LANES, sums[v], n);
}

/* `pixels` of a row from `at` on, whose results are `stride` apart. The plan is a copy, which a
 * store of bytes cannot be taken to change. */
INLINE void pool_run(pool_plan plan, pool_cursor at, pool_form form, int pixels, size_t stride,
                     size_t channels)
{
    BY_TYPE(at.source, {
        for (; pixels > 0; pixels--, at.x++, at.result += stride)
            FOR_BLOCKS(i, vectors, n, 0, channels, {
                if (form >= AVERAGES_BACK)
                    spread_block(&plan, &at, form, i, vectors, n);
                else
                    pool_block(&plan, &at, form, i, vectors, n);
            });
    });
}

static pool_cursor cursor_at(const op *self, pool_form form, size_t sample, int y, int x,
                             size_t channel)
{
    const size_t pooled = sample * shape_size(self->output) + channel;
    pool_cursor at = {.y = y, .x = x, .places.type = self->tensors[SLOT_INDICES].type};
    at.source = self->kind == OP_POOL
                    ? array_at(self, SLOT_INPUT, sample * shape_size(self->input) + channel)
                    : array_at(self, SLOT_GRADIENT, pooled);
    if (form == MAXIMA_AND_PLACES || form == MAXIMA_BACK)
        at.places.start =
            (char *)floats_of(self, SLOT_INDICES) + pooled * type_size(at.places.type);
    return at;
}

/* Items are numbered by sample, slice, row and column. */
INLINE void pool_items(const job *self, size_t item, size_t end, float *scratch, pool_form form)
{
    const op *op = self->op;
    const pool_plan *plan = self->state;
    const shape image = op_result_shape(op);
    const size_t width = (size_t)image.width, slices = DIVIDE_UP(plan->channels, plan->slice);
    while (item < end) {
        const size_t row = item / width, plane = row / (size_t)image.height,
                     sample = plane / slices;
        const size_t channel = plane % slices * plan->slice;
        const size_t channels = MIN(plan->slice, plan->channels - channel);
        const size_t y = row % (size_t)image.height, stop = MIN(end - row * width, width);
        for (size_t x = item % width; x < stop; x += plan->run) {
            const size_t pixel = (sample * (size_t)image.height + y) * width + x;
            const size_t pixels = MIN(plan->run, stop - x);
            const accumulator result = accumulator_at(op, pixel * plan->channels + channel,
                                                      plan->channels, scratch, channels);
            pool_cursor at = cursor_at(op, form, sample, (int)y, (int)x, channel);
            at.result = result.values;
            pool_run(*plan, at, form, (int)pixels, result.stride, channels);
            accumulator_finish(op, result, pixels, channels);
        }
        item = row * width + stop;
    }
}

#define DEFINE_PHASE(name, form)                                                 \
    static void name(const job *self, size_t first, size_t end, workspace space) \
    {                                                                            \
        pool_items(self, first, end, space.own, form);                           \
    }
DEFINE_PHASE(take_averages, AVERAGES)
DEFINE_PHASE(take_maxima, MAXIMA)
DEFINE_PHASE(take_maxima_and_places, MAXIMA_AND_PLACES)
DEFINE_PHASE(return_averages, AVERAGES_BACK)
DEFINE_PHASE(return_maxima, MAXIMA_BACK)

static phase_function *phase_for(const op *self)
{
    if (self->kind == OP_POOL_BACKWARD)
        return self->pool == POOL_MAX ? return_maxima : return_averages;
    if (self->pool != POOL_MAX)
        return take_averages;
    return op_has(self, SLOT_INDICES) ? take_maxima_and_places : take_maxima;
}

static const span *tabulate_outputs(job *self, axis along)
{
    span *table = job_allocate(self, (size_t)along.inputs, sizeof *table);
    for (int i = 0; table && i < along.inputs; i++)
        table[i] = outputs_over(along, i);
    return table;
}

static bool is_global(axis along)
{
    return along.outputs == 1 && inputs_under(along, 0).end == along.inputs;
}

static void prepare_windows(job *self, pool_plan plan)
{
    const op *op = self->op;
    const size_t pixels = (size_t)op->batch * shape_pixels(op_result_shape(op));
    const size_t slices = DIVIDE_UP((size_t)job_threads(self, streaming_cycles(op)), pixels);
    plan.slice = MIN(ROUND_UP(DIVIDE_UP(plan.channels, slices), LINE), plan.channels);
    plan.run = run_pixels(plan.slice);
    if (op->kind == OP_POOL_BACKWARD) {
        plan.rows_over = tabulate_outputs(self, plan.down);
        plan.columns_over = tabulate_outputs(self, plan.across);
    }
    job_keep_state(self, &plan, sizeof plan);
    accumulator_reserve(self, plan.run * plan.slice);
    job_add_phase(self, phase_for(op), pixels * DIVIDE_UP(plan.channels, plan.slice),
                  streaming_cycles(op));
}

void prepare_pool(job *self)
{
    const op *op = self->op;
    const window *w = &op->window;
    const pool_plan plan = {.kind = op->pool,
                            .down = {w->kernel.height, w->stride.height, w->pad_top, w->pad_bottom,
                                     op->input.height, op->output.height},
                            .across = {w->kernel.width, w->stride.width, w->pad_left, w->pad_right,
                                       op->input.width, op->output.width},
                            .channels = (size_t)op->input.channels};
    if (op->pool == POOL_MAX || !is_global(plan.down) || !is_global(plan.across))
        prepare_windows(self, plan);
    else if (op->kind == OP_POOL)
        prepare_squeeze(self, share_at(&plan, 0, 0));
    else
        prepare_broadcast(self, SLOT_GRADIENT, share_at(&plan, 0, 0));
}
