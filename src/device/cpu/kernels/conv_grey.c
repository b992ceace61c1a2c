/* The 3x3 convolution of a single channel, with which networks on grey images begin.
 *
 * Nine multiplications a pixel are too few to pay for setting up a product's tile. Here the nine
 * weights, or their nine gradients, stay in registers, and 2x2 pixels share the 4x4 inputs under
 * them. Those four are also a window of the fused pool, which so never passes through memory. */
#include "device/cpu/kernels/conv.h"

enum { TAPS = 9 };

typedef struct {
    conv_sums sums;
    bands bands;
    size_t shares;
    size_t input;         /* in a thread's own workspace */
    size_t weights, rows; /* likewise, for 16 bits */
} grey;

bool grey_applies(const op *conv)
{
    const window *w = &conv->window;
    const bool in_squares =
        conv->pooled || (conv->output.height % 2 == 0 && conv->output.width % 2 == 0);
    return conv->input.channels == 1 && w->kernel.height == 3 && w->kernel.width == 3 &&
           w->stride.height == 1 && w->stride.width == 1 && w->dilation.height == 1 &&
           w->dilation.width == 1 && in_squares &&
           !(conv->kind == OP_CONV_BACKWARD && op_has(conv, SLOT_OUTPUT));
}

/* A pair of rows, at one vector of channels. */
typedef struct {
    const float *input;
    size_t line;    /* of the input */
    size_t squares; /* along the rows */
    size_t first;   /* the element of the output, or of its gradient */
    size_t pixel, row;
} row_pair;

/* For each input under a square: each of its pixels that sees it, and through which tap. */
#define FOR_EACH_USE(pair, x, ...)                                                                \
    UNROLL                                                                                        \
    for (size_t under = 0; under < 16; under++) {                                                 \
        const vec value = vec_splat((pair).input[under / 4 * (pair).line + 2 * (x) + under % 4]); \
        UNROLL                                                                                    \
        for (size_t place = 0; place < 4; place++) {                                              \
            const size_t tap_y = under / 4 - place / 2, tap_x = under % 4 - place % 2;            \
            const size_t tap = 3 * tap_y + tap_x;                                                 \
            if (tap_y < 3 && tap_x < 3)                                                           \
                __VA_ARGS__;                                                                      \
        }                                                                                         \
    }

static row_pair pair_at(const job *self, band part, const float *input, size_t index,
                        size_t channel)
{
    const op *op = self->op;
    const bands *layout = &((const grey *)self->state)->bands;
    const shape stored = op->pooled ? shape_pooled(op->output) : op->output;
    const size_t image = index / (part.rows / 2), row = index % (part.rows / 2) * 2;
    const size_t pixel = (size_t)stored.channels, line = stored.width * pixel;
    const size_t stored_row =
        (part.sample + image) * stored.height + ((part.row + row) >> op->pooled);
    return (row_pair){input + image * layout->image + row * layout->line,
                      layout->line,
                      (size_t)op->output.width / 2,
                      stored_row * line + channel,
                      pixel,
                      line};
}

INLINE void convolve_pair(const op *self, row_pair pair, const float *from, float *output, size_t n,
                          bool pooled)
{
    const size_t stride = parameter_stride(self->output.channels);
    vec weights[TAPS];
    UNROLL
    for (size_t tap = 0; tap < TAPS; tap++)
        weights[tap] = vec_load(from + tap * stride);
    const vec bias = self->has_bias ? vec_load(from + TAPS * stride) : vec_zero();
    const bounds clamp = epilogue_bounds(self);
    uint8_t *indices = host_address(self, SLOT_INDICES);
    for (size_t x = 0; x < pair.squares; x++) {
        vec sums[4] = {bias, bias, bias, bias};
        FOR_EACH_USE(pair, x, sums[place] = vec_fma(value, weights[tap], sums[place]))
        if (pooled) {
            ivec places;
            vec_store_n(output + x * pair.pixel, vec_clamp(clamp, pool_four(sums, &places)), n);
            if (indices)
                ivec_store_bytes(indices + pair.first + x * pair.pixel, places, n);
            continue;
        }
        UNROLL
        for (size_t place = 0; place < 4; place++)
            vec_store_n(output + place / 2 * pair.row + (2 * x + place % 2) * pair.pixel,
                        vec_clamp(clamp, sums[place]), n);
    }
}

static void convolve_share(const job *self, size_t share, workspace space)
{
    const op *op = self->op;
    const grey *plan = self->state;
    const bands *layout = &plan->bands;
    const float *weights = weights_as_floats(op, space.own + plan->weights);
    const conv_io io =
        conv_io_open(self, space, share, all_channels(op->input), all_channels(op->output));
    const size_t stop = cut_at(layout->count, 1, plan->shares, share + 1);
    for (size_t index = cut_at(layout->count, 1, plan->shares, share); index < stop; index++) {
        const band part = band_at(op, layout, index);
        const float *input =
            band_input(&io, layout, part, all_channels(op->input), space.own + plan->input);
        for (size_t rows = 0; rows < part.images * (part.rows / 2); rows++) {
            const row_pair start = pair_at(self, part, input, rows, 0);
            const accumulator result = accumulator_run(op, start.first, space.own + plan->rows);
            FOR_VECTORS(i, n, start.pixel, {
                row_pair pair = start;
                pair.first += i;
                if (op->pooled)
                    convolve_pair(op, pair, weights + i, result.values + i, n, true);
                else
                    convolve_pair(op, pair, weights + i, result.values + i, n, false);
            });
            if (!epilogue_only_clamps(op))
                accumulator_finish(op, result, 1, (op->pooled ? 1 : 2) * start.row);
        }
        conv_add_to_sums(&io, part.first_pixel * op->output.channels, part.pixels,
                         (size_t)op->output.channels);
    }
}

static void convolve_shares(const job *self, size_t first, size_t end, workspace space)
{
    for (size_t share = first; share < end; share++)
        convolve_share(self, share, space);
}

INLINE void add_pair(const op *self, row_pair pair, array gradient, vec sums[TAPS + 1], size_t n,
                     bool pooled)
{
    const array from = array_from(gradient, pair.first);
    const uint8_t *indices = host_address(self, SLOT_INDICES);
    for (size_t x = 0; x < pair.squares; x++) {
        vec gradients[4];
        const ivec places =
            pooled ? ivec_load_bytes(indices + pair.first + x * pair.pixel, n) : (ivec){0};
        UNROLL
        for (uint32_t place = 0; place < 4; place++)
            gradients[place] =
                pooled
                    ? unpool(array_load(from, x * pair.pixel, n), places, place)
                    : array_load(from, place / 2 * pair.row + (2 * x + place % 2) * pair.pixel, n);
        sums[TAPS] += pooled ? array_load(from, x * pair.pixel, n)
                             : (gradients[0] + gradients[1]) + (gradients[2] + gradients[3]);
        FOR_EACH_USE(pair, x, sums[tap] = vec_fma(value, gradients[place], sums[tap]))
    }
}

INLINE void add_band(const job *self, band part, const float *input, float *totals, size_t channel,
                     size_t n, bool pooled)
{
    const size_t stride = parameter_stride(self->op->output.channels);
    vec sums[TAPS + 1] = {{0}};
    array gradient = array_at(self->op, SLOT_GRADIENT, 0);
    BY_TYPE(gradient, {
        for (size_t rows = 0; rows < part.images * (part.rows / 2); rows++)
            add_pair(self->op, pair_at(self, part, input, rows, channel), gradient, sums, n,
                     pooled);
    });
    UNROLL
    for (size_t tap = 0; tap <= TAPS; tap++)
        if (tap < TAPS || self->op->has_bias)
            vec_store(totals + tap * stride + channel,
                      vec_load(totals + tap * stride + channel) + sums[tap]);
}

static void backward_shares(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const grey *plan = self->state;
    const conv_io io =
        conv_io_open(self, space, NO_SHARE, all_channels(op->input), all_channels(op->output));
    for (size_t share = first; share < end; share++) {
        float *totals =
            memset(weight_sums_of(self, share, space), 0, plan->sums.weight_floats * sizeof(float));
        const size_t stop = cut_at(plan->bands.count, 1, plan->shares, share + 1);
        for (size_t index = cut_at(plan->bands.count, 1, plan->shares, share); index < stop;
             index++) {
            const band part = band_at(op, &plan->bands, index);
            const float *input = band_input(&io, &plan->bands, part, all_channels(op->input),
                                            space.own + plan->input);
            FOR_VECTORS(i, n, (size_t)op->output.channels, {
                if (op->pooled)
                    add_band(self, part, input, totals, i, n, true);
                else
                    add_band(self, part, input, totals, i, n, false);
            });
        }
    }
}

void prepare_grey(job *self)
{
    const op *op = self->op;
    const size_t pixels = (size_t)op->batch * shape_pixels(op->output);
    const double cycles = (double)pixels * TAPS * vectors_in((size_t)op->output.channels);
    const size_t threads = (size_t)job_threads(self, cycles);
    const bool forward = op->kind == OP_CONV;
    grey plan = {.bands = bands_cut(op, MIN(1024, DIVIDE_UP(pixels, threads)), 2)};
    bands_lay_out(&plan.bands, op, 0);
    plan.shares = shares_for(self, threads, plan.bands.count, forward ? 8 : 1);
    plan.input = job_reserve_own(self, plan.bands.input_floats);
    plan.weights = weights_reserve(self);
    plan.rows = accumulator_reserve(self, (size_t)2 * op->output.width * op->output.channels);
    plan.sums = conv_sums_create(self, plan.shares, plan.shares);
    self->kernel = !op->pooled ? "grey 3x3" : forward ? "grey 3x3 + pool" : "unpool + grey 3x3";
    job_keep_state(self, &plan, sizeof plan);
    job_add_phase(self, forward ? convolve_shares : backward_shares, plan.shares, cycles);
    conv_sums_add_phase(self, &plan.sums);
}
