/* The ops without parameters that combine values or move them about. Items are pixels, or lines of
 * cache where pixels mean nothing to an op. */
#include "device/cpu/kernels/channels.h"
#include "device/cpu/kernels/functions.h"

static void map_lines(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const size_t start = first * LINE, stop = MIN(end * LINE, op_elements(self->op, SLOT_OUTPUT));
    epilogue_apply(self->op, array_at(self->op, SLOT_INPUT, start), start, stop - start);
}

static void softmax(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels;
    float *powers = space.own;
    for (size_t at = first * channels; at < end * channels; at += channels) {
        const array from = array_at(op, SLOT_INPUT, at), to = array_at(op, SLOT_OUTPUT, at);
        vec greatest = vec_splat(-INFINITY), sums = vec_zero();
        FOR_VECTORS(i, n, channels, {
            greatest =
                vec_max(greatest, vec_select(vec_first_lanes(n), array_load(from, i, n), greatest));
        });
        const float peak = vec_greatest(greatest);
        FOR_VECTORS(i, n, channels, {
            const vec power = vec_exp(array_load(from, i, n) - peak);
            sums += vec_select(vec_first_lanes(n), power, vec_zero());
            vec_store(powers + i, power);
        });
        if (op->is_logarithm) {
            const vec logarithm = vec_log(vec_splat(vec_sum(sums)));
            FOR_VECTORS(i, n, channels,
                        { array_store(to, i, array_load(from, i, n) - peak - logarithm, n); });
            continue;
        }
        const float scale = 1 / vec_sum(sums);
        FOR_VECTORS(i, n, channels, { array_store(to, i, scale * vec_load(powers + i), n); });
    }
}

static void log_softmax_backward(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels;
    for (size_t at = first * channels; at < end * channels; at += channels) {
        const array logarithms = array_at(op, SLOT_OTHER, at), to = array_at(op, SLOT_OUTPUT, at);
        const array gradient = array_at(op, SLOT_GRADIENT, at);
        vec sums = vec_zero();
        FOR_VECTORS(i, n, channels, { sums += array_load(gradient, i, n); });
        const float sum = vec_sum(sums);
        FOR_VECTORS(i, n, channels, {
            array_store(
                to, i, array_load(gradient, i, n) - sum * vec_exp(array_load(logarithms, i, n)), n);
        });
    }
}

static void softmax_backward(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels;
    for (size_t at = first * channels; at < end * channels; at += channels) {
        const array shares = array_at(op, SLOT_OTHER, at),
                    gradient = array_at(op, SLOT_GRADIENT, at);
        const array to = array_at(op, SLOT_OUTPUT, at);
        vec sums = vec_zero();
        FOR_VECTORS(i, n, channels, {
            sums = vec_fma(array_load(shares, i, n), array_load(gradient, i, n), sums);
        });
        const float mean = vec_sum(sums);
        FOR_VECTORS(i, n, channels, {
            array_store(to, i, array_load(shares, i, n) * (array_load(gradient, i, n) - mean), n);
        });
    }
}

static void multiply_lines(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const size_t start = first * LINE, stop = MIN(end * LINE, op_elements(op, SLOT_OUTPUT));
    const array from = array_at(op, SLOT_INPUT, start), by = array_at(op, SLOT_OTHER, start);
    const array to = array_at(op, SLOT_OUTPUT, start);
    FOR_VECTORS(i, n, stop - start,
                { array_store(to, i, array_load(from, i, n) * array_load(by, i, n), n); });
}

/* Copies `count` channels of each pixel from `first` to `end`. */
static void copy_channels(array to, size_t to_channels, array from, size_t from_channels,
                          size_t count, size_t first, size_t end)
{
    for (size_t pixel = first; pixel < end; pixel++)
        FOR_VECTORS(i, n, count, {
            array_store(to, pixel * to_channels + i, array_load(from, pixel * from_channels + i, n),
                        n);
        });
}

static void concatenate(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const size_t left = (size_t)op->input.channels, both = (size_t)op->output.channels;
    const size_t right = both - left;
    copy_channels(array_at(op, SLOT_OUTPUT, 0), both, array_at(op, SLOT_INPUT, 0), left, left,
                  first, end);
    copy_channels(array_at(op, SLOT_OUTPUT, left), both, array_at(op, SLOT_OTHER, 0), right, right,
                  first, end);
}

static void clear_channels(array to, size_t to_channels, size_t count, size_t first, size_t end)
{
    for (size_t pixel = first; count > 0 && pixel < end; pixel++)
        FOR_VECTORS(i, n, count, { array_store(to, pixel * to_channels + i, vec_zero(), n); });
}

static void slice(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const size_t all = (size_t)op->input.channels, taken = (size_t)op->output.channels;
    const size_t before = MIN((size_t)MAX(-op->first_channel, 0), taken);
    const size_t start = MIN((size_t)MAX(op->first_channel, 0), all);
    const size_t count = MIN(all - start, taken - before);
    clear_channels(array_at(op, SLOT_OUTPUT, 0), taken, before, first, end);
    copy_channels(array_at(op, SLOT_OUTPUT, before), taken, array_at(op, SLOT_INPUT, start), all,
                  count, first, end);
    clear_channels(array_at(op, SLOT_OUTPUT, before + count), taken, taken - before - count, first,
                   end);
}

static void mirror(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels, width = (size_t)op->input.width;
    const array from = array_at(op, SLOT_INPUT, 0), to = array_at(op, SLOT_OUTPUT, 0);
    for (size_t pixel = first, x = first % width; pixel < end; pixel++) {
        const size_t source = (pixel - x + width - 1 - x) * channels;
        FOR_VECTORS(i, n, channels,
                    { array_store(to, pixel * channels + i, array_load(from, source + i, n), n); });
        x = x + 1 < width ? x + 1 : 0;
    }
}

static size_t count_items(const op *self)
{
    if (self->kind == OP_MAP || self->kind == OP_MULTIPLY)
        return DIVIDE_UP(op_elements(self, SLOT_OUTPUT), LINE);
    return (size_t)self->batch * shape_pixels(self->input);
}

void prepare_elementwise(job *self)
{
    static phase_function *const loops[OP_KIND_COUNT] = {
        [OP_MAP] = map_lines,
        [OP_SOFTMAX] = softmax,
        [OP_SOFTMAX_BACKWARD] = softmax_backward,
        [OP_MULTIPLY] = multiply_lines,
        [OP_CONCAT] = concatenate,
        [OP_SLICE] = slice,
        [OP_MIRROR] = mirror,
    };
    const op *op = self->op;
    if (op->kind == OP_SOFTMAX)
        job_reserve_own(self, (size_t)op->input.channels);
    if (op->kind == OP_TRANSPOSE)
        prepare_transpose(self);
    else if (op->kind == OP_MULTIPLY_SUM)
        prepare_squeeze(self, 1);
    else if (op->kind == OP_MULTIPLY && op->broadcast)
        prepare_broadcast(self, SLOT_OTHER, 1);
    else if (op->kind == OP_SOFTMAX_BACKWARD && op->is_logarithm)
        job_add_phase(self, log_softmax_backward, count_items(op), streaming_cycles(op));
    else
        job_add_phase(self, loops[op->kind], count_items(op), streaming_cycles(op));
}
