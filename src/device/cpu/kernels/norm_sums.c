/* Batch norm's two reductions. Each share of the pixels has its own, and a last phase merges them.
 *
 * Sums run in floats for a short way, and are then moved into doubles. */
#include "device/cpu/kernels/norm.h"

enum { GROUP = 8, RUN = 256, MOST_CHANNELS = 512 };

static reduction reduction_at(norm_view norm, float *memory, size_t index)
{
    const size_t stride = parameter_stride((int)norm.channels);
    double *rows = (double *)(memory + index * reduction_floats(norm.channels));
    return (reduction){rows, rows + stride, rows + 2 * stride, (float *)(rows + 3 * stride)};
}

reduction reduction_open(norm_view norm, float *memory, size_t index, channel_range channels)
{
    const reduction self = reduction_at(norm, memory, index);
    double *const rows[] = {self.count, self.plain, self.weighted};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        memset(rows[i] + channels.first, 0, channels.count * sizeof(double));
    return self;
}

/* A run of pixels, in at most MOST_CHANNELS channels. All start at its first channel. */
typedef struct {
    array input;
    void *gradient; /* of the input's type */
    const float *centre;
    size_t channels, stride;
    float *plain, *weighted;
} terms;

INLINE vec load_gradient(const terms *self, size_t index, size_t n)
{
    return array_load((array){self->gradient, self->input.type}, index, n);
}

INLINE void add_sums(const terms *self, size_t i, vec plain, vec weighted)
{
    vec_store(self->plain + i, vec_load(self->plain + i) + plain);
    vec_store(self->weighted + i, vec_load(self->weighted + i) + weighted);
}

/* A few pixels at a time, so that the sums are loaded and stored less often. */
INLINE void add_pixels(const terms *self, size_t pixel, size_t count, bool of_gradient)
{
    FOR_VECTORS(i, n, self->channels, {
        const vec centre = vec_load_n(self->centre + i, n);
        vec plain = vec_zero();
        vec weighted = vec_zero();
        UNROLL
        for (size_t j = 0; j < count; j++) {
            const size_t at = (pixel + j) * self->stride + i;
            const vec distance = array_load(self->input, at, n) - centre;
            const vec term = of_gradient ? load_gradient(self, at, n) : distance;
            plain += term;
            weighted = vec_fma(term, distance, weighted);
        }
        add_sums(self, i, plain, weighted);
    });
}

INLINE void add_run(const terms *self, size_t first, size_t end, bool of_gradient)
{
    for (; first + GROUP <= end; first += GROUP)
        add_pixels(self, first, GROUP, of_gradient);
    for (; first < end; first++)
        add_pixels(self, first, 1, of_gradient);
}

/* Only the greatest of each window has a gradient. The pixels are those of the pooled tensor. */
INLINE void add_pooled_run(const terms *self, shape image, const uint8_t *indices, size_t first,
                           size_t end)
{
    const shape pooled = shape_pooled(image);
    const size_t stride = self->stride, line = image.width * stride;
    while (first < end) {
        const size_t row = first / pooled.width, stop = MIN((row + 1) * pooled.width, end);
        size_t from = (row / pooled.height * image.height + row % pooled.height * 2) * line +
                      first % pooled.width * 2 * stride;
        for (; first < stop; first++, from += 2 * stride)
            FOR_VECTORS(i, n, self->channels, {
                const ivec places = ivec_load_bytes(indices + first * stride + i, n);
                vec chosen = array_load(self->input, from + i, n);
                UNROLL
                for (uint32_t place = 1; place < 4; place++)
                    chosen =
                        vec_select(ivec_equal(places, ivec_splat(place)),
                                   array_load(self->input,
                                              from + place / 2 * line + place % 2 * stride + i, n),
                                   chosen);
                const vec term = load_gradient(self, first * stride + i, n);
                add_sums(self, i, term, term * (chosen - vec_load_n(self->centre + i, n)));
            });
    }
}

/* Moves the centres to the means so far. A first pixel that lies far out would else make every
 * later term large, and their sums cancel. */
static void recentre(reduction self, channel_range channels)
{
    for (size_t i = channels.first; i < channels.first + channels.count; i++) {
        const float centre = (float)(self.centre[i] + self.plain[i] / self.count[i]);
        const double step = (double)centre - self.centre[i];
        self.weighted[i] += step * (self.count[i] * step - 2 * self.plain[i]);
        self.plain[i] -= self.count[i] * step;
        self.centre[i] = centre;
    }
}

static void add_patch(reduction self, norm_view norm, array gradient, patch at)
{
    _Alignas(CACHE_LINE) float plain[MOST_CHANNELS], weighted[MOST_CHANNELS];
    const size_t channel = at.channels.first, count = at.channels.count, end = at.pixel + at.pixels;
    const op *op = norm.op;
    terms all = {.input = array_at(op, norm.input, channel),
                 .gradient = gradient.start ? array_from(gradient, channel).start : NULL,
                 .centre = (gradient.start ? floats_of(op, norm.moments) : self.centre) + channel,
                 .channels = count,
                 .stride = norm.channels,
                 .plain = plain,
                 .weighted = weighted};
    if (!gradient.start && self.count[channel] == 0)
        copy_block(self.centre + channel, 0, array_from(all.input, at.pixel * norm.channels), 0, 1,
                   count, count);
    clear_block(plain, 0, 1, ROUND_UP(count, LANES));
    clear_block(weighted, 0, 1, ROUND_UP(count, LANES));
    BY_TYPE(all.input, {
        if (op->kind == OP_NORM_WEIGHT_GRADIENT && op->pooled)
            add_pooled_run(&all, op->input,
                           (const uint8_t *)host_address(op, SLOT_INDICES) + channel, at.pixel,
                           end);
        else if (all.gradient)
            add_run(&all, at.pixel, end, true);
        else
            add_run(&all, at.pixel, end, false);
    });
    for (size_t i = 0; i < count; i++)
        self.count[channel + i] += (double)at.pixels;
    for (size_t i = 0; i < count; i++)
        self.plain[channel + i] += plain[i];
    for (size_t i = 0; i < count; i++)
        self.weighted[channel + i] += weighted[i];
    /* Each time that the pixels have grown fourfold, or more. */
    const size_t pixels = (size_t)self.count[channel], before = pixels - at.pixels;
    if (!gradient.start && (before == 0 || ilogb((double)pixels) / 2 > ilogb((double)before) / 2))
        recentre(self, at.channels);
}

void reduction_add(reduction self, norm_view norm, array gradient, patch at)
{
    for (size_t pixel = 0; pixel < at.pixels; pixel += RUN)
        for (size_t channel = 0; channel < at.channels.count; channel += MOST_CHANNELS)
            add_patch(self, norm, gradient,
                      (patch){at.pixel + pixel,
                              MIN(RUN, at.pixels - pixel),
                              {at.channels.first + channel,
                               MIN(MOST_CHANNELS, at.channels.count - channel)}});
}

/* Each share's sums are moved to the centre of the first, which has a pixel of every channel. */
static void conclude_line(norm_view norm, bool of_gradient, float *memory, size_t reductions,
                          channel_range line)
{
    double count[LINE] = {0}, plain[LINE] = {0}, weighted[LINE] = {0};
    const float *centre = reduction_at(norm, memory, 0).centre;
    for (size_t index = 0; index < reductions; index++) {
        const reduction share = reduction_at(norm, memory, index);
        for (size_t i = 0, at = line.first; i < line.count; i++, at++) {
            const double moved =
                of_gradient || share.count[at] == 0 ? 0 : (double)share.centre[at] - centre[at];
            count[i] += share.count[at];
            plain[i] += share.plain[at] + moved * share.count[at];
            weighted[i] +=
                share.weighted[at] + moved * (2 * share.plain[at] + moved * share.count[at]);
        }
    }
    const size_t stride = parameter_stride((int)norm.channels);
    float *moments = floats_of(norm.op, norm.moments) + line.first;
    float *sums = of_gradient ? floats_of(norm.op, norm.sums) + line.first : NULL;
    for (size_t i = 0; sums && i < line.count; i++) {
        sums[i] = (float)(weighted[i] / sqrt((double)moments[stride + i] + norm.setting.epsilon));
        sums[stride + i] = (float)plain[i];
    }
    for (size_t i = 0; !sums && i < line.count; i++) {
        const double offset = plain[i] / count[i],
                     variance = weighted[i] / count[i] - offset * offset;
        moments[i] = (float)(centre[line.first + i] + offset);
        moments[stride + i] = variance < 0 ? 0 : (float)variance;
    }
}

void reductions_conclude(norm_view norm, bool of_gradient, float *memory, size_t count,
                         size_t first, size_t end)
{
    for (size_t line = first; line < end; line++)
        conclude_line(norm, of_gradient, memory, count,
                      channels_of_lines(norm.channels, line, line + 1));
    const size_t stride = parameter_stride((int)norm.channels);
    if (first < end && end * LINE >= norm.channels)
        clear_block(floats_of(norm.op, of_gradient ? norm.sums : norm.moments) + norm.channels,
                    stride, 2, stride - norm.channels);
}

/* ---- The ops that only take the sums ---- */

typedef struct {
    size_t pixels; /* of the gradient, if it is pooled */
    size_t shares;
} division;

static void sum_shares(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const division *plan = self->state;
    const array gradient = {host_address(op, SLOT_GRADIENT), op->tensors[SLOT_INPUT].type};
    for (size_t share = first; share < end; share++) {
        const size_t pixel = cut_at(plan->pixels, 1, plan->shares, share);
        const patch at = {pixel, cut_at(plan->pixels, 1, plan->shares, share + 1) - pixel,
                          all_channels(op->input)};
        reduction_add(reduction_open(op_norm(op), space.shared, share, at.channels), op_norm(op),
                      gradient, at);
    }
}

static void conclude(const job *self, size_t first, size_t end, workspace space)
{
    reductions_conclude(op_norm(self->op), self->op->kind == OP_NORM_WEIGHT_GRADIENT, space.shared,
                        ((const division *)self->state)->shares, first, end);
}

void prepare_norm_sums(job *self)
{
    const op *op = self->op;
    const size_t channels = (size_t)op->input.channels;
    const double cycles = streaming_cycles(op);
    division plan = {.pixels = (size_t)op->batch *
                               shape_pixels(op->pooled ? shape_pooled(op->input) : op->input)};
    plan.shares = MIN((size_t)job_threads(self, cycles), plan.pixels);
    job_reserve_shared(self, plan.shares * reduction_floats(channels));
    job_keep_state(self, &plan, sizeof plan);
    job_add_phase(self, sum_shares, plan.shares, cycles);
    job_add_phase(self, conclude, DIVIDE_UP(channels, LINE),
                  reductions_cycles(channels, plan.shares));
}
