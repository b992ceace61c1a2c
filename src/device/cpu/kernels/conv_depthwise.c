/* Depthwise convolution, where each channel has its own kernel. A task is a share of the bands and
 * a slice of the channels, and reads each value from memory once, for both gradients too.
 *
 * The input gradient is gathered. The input pixels of one residue, in rows and columns modulo the
 * stride, all lie under the same taps, so each residue is a stencil of stride 1 over dY. */
#include "device/cpu/kernels/stencil.h"

typedef struct {
    conv_sums sums;
    bands bands;
    size_t shares, slices;
    stencil forward;
    const stencil *residues;
    extent before, after;                  /* the padding that those need around dY */
    spacing gradient;                      /* of its copy */
    size_t input, values, weights, result; /* in a thread's own workspace */
} depthwise;

typedef struct {
    const op *op;
    const depthwise *plan;
    conv_io io;
    channel_range channels;
    const float *weights, *bias; /* from the first channel on */
    float *own;
} task;

/* Those that have a pixel. */
static extent residues_of(const op *self)
{
    return (extent){MIN(self->window.stride.height, self->input.height),
                    MIN(self->window.stride.width, self->input.width)};
}

static void convolve(const task *self, band part)
{
    const op *op = self->op;
    const depthwise *plan = self->plan;
    const size_t channels = (size_t)op->output.channels, width = (size_t)op->output.width,
                 count = self->channels.count;
    const bool is_whole = epilogue_only_clamps(op) && !op->pooled;
    float *held = self->own + plan->values;
    const accumulator result =
        op->pooled ? (accumulator){.values = held, .stride = plan->bands.pixel}
                   : accumulator_at(op, part.first_pixel * channels + self->channels.first,
                                    channels, held, plan->bands.pixel);
    const stencil_block block = {
        part.rows,
        width,
        count,
        band_input(&self->io, &plan->bands, part, self->channels, self->own + plan->input),
        result.values,
        {result.stride, width * result.stride}};
    stencil_apply(&plan->forward, &block, self->weights, self->bias,
                  is_whole ? epilogue_bounds(op) : bounds_of((activation){0}));
    if (op->pooled)
        band_finish(op, part, self->channels.first, count, held, result.stride);
    else if (is_whole)
        conv_add_to_sums(&self->io, result.first, part.pixels, count);
    else
        conv_finish(&self->io, result, part.pixels, count);
}

/* Copies a band's dY with its padding, and returns the place of the band's first pixel. */
static float *read_gradient(const task *self, band part)
{
    const depthwise *plan = self->plan;
    const spacing apart = plan->gradient;
    const size_t width = (size_t)self->op->output.width, height = (size_t)self->op->output.height;
    const size_t left = plan->before.width * apart.pixel, right = left + width * apart.pixel;
    float *to = self->own + plan->values;
    for (size_t y = part.row - (size_t)plan->before.height;
         y != part.row + part.rows + (size_t)plan->after.height; y++, to += apart.line) {
        clear_block(to, 0, 1, y < height ? left : right); /* y wraps above the image */
        clear_block(to + right, 0, 1, apart.line - right);
        if (y < height)
            conv_read_gradient(&self->io, to + left, apart.pixel,
                               (patch){(part.sample * height + y) * width, width, self->channels});
    }
    return self->own + plan->values + plan->before.height * apart.line + left;
}

/* A band makes the input rows from its own first, times the stride, up to the next band's. */
static void input_gradient(const task *self, band part, const float *gradient)
{
    const op *op = self->op;
    const extent stride = op->window.stride;
    const size_t height = (size_t)op->input.height, width = (size_t)op->input.width,
                 channels = (size_t)op->input.channels;
    const size_t top = MIN(part.row * stride.height, height);
    const size_t end = part.row + part.rows == (size_t)op->output.height
                           ? height
                           : MIN((part.row + part.rows) * stride.height, height);
    const accumulator result =
        accumulator_at(op, (part.sample * height + top) * width * channels + self->channels.first,
                       channels, self->own + self->plan->result, self->channels.count);
    for (size_t y = 0; y < MIN((size_t)stride.height, end - top); y++)
        for (size_t x = 0; x < MIN((size_t)stride.width, width); x++) {
            const stencil_block block = {
                DIVIDE_UP(end - top - y, stride.height),
                DIVIDE_UP(width - x, stride.width),
                self->channels.count,
                gradient,
                result.values + (y * width + x) * result.stride,
                {stride.width * result.stride, stride.height * width * result.stride}};
            stencil_apply(&self->plan->residues[y * residues_of(op).width + x], &block,
                          self->weights, NULL, bounds_of((activation){0}));
        }
    conv_finish(&self->io, result, (end - top) * width, self->channels.count);
}

static void convolve_backward(const task *self, band part, float *sums)
{
    const op *op = self->op;
    const depthwise *plan = self->plan;
    float *gradient = read_gradient(self, part);
    if (sums) {
        const stencil_block block = {
            part.rows,
            (size_t)op->output.width,
            self->channels.count,
            band_input(&self->io, &plan->bands, part, self->channels, self->own + plan->input),
            gradient,
            plan->gradient};
        stencil_add_gradient(&plan->forward, &block, sums,
                             self->bias ? sums + (self->bias - self->weights) : NULL);
    }
    if (op_has(op, SLOT_OUTPUT))
        input_gradient(self, part, gradient);
}

static void run_tasks(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const depthwise *plan = self->state;
    const size_t all = (size_t)op->input.channels, stride = parameter_stride((int)all),
                 taps = plan->forward.count;
    const float *weights = weights_as_floats(op, space.own + plan->weights);
    for (size_t item = first; item < end; item++) {
        const size_t share = item / plan->slices,
                     channel = cut_at(all, LINE, plan->slices, item % plan->slices);
        const channel_range channels = {
            channel, cut_at(all, LINE, plan->slices, item % plan->slices + 1) - channel};
        const task each = {op,
                           plan,
                           conv_io_open(self, space, share, channels, channels),
                           channels,
                           weights + channel,
                           op->has_bias ? weights + taps * stride + channel : NULL,
                           space.own};
        float *sums =
            op_has(op, SLOT_WEIGHT_GRADIENT) ? weight_sums_of(self, share, space) + channel : NULL;
        if (sums)
            clear_block(sums, stride, taps + op->has_bias, ROUND_UP(channels.count, LANES));
        const size_t stop = cut_at(plan->bands.count, 1, plan->shares, share + 1);
        for (size_t index = cut_at(plan->bands.count, 1, plan->shares, share); index < stop;
             index++)
            if (op->kind == OP_CONV)
                convolve(&each, band_at(op, &plan->bands, index));
            else
                convolve_backward(&each, band_at(op, &plan->bands, index), sums);
    }
}

/* A band has at least four rows, since its neighbours' are read again, and its copy takes at most a
 * quarter of the cache. Threads that bands cannot keep busy get slices. */
static depthwise divide_work(const job *self, double cycles)
{
    const op *op = self->op;
    const size_t threads = (size_t)job_threads(self, cycles),
                 lines = DIVIDE_UP((size_t)op->input.channels, LINE);
    const size_t row_bytes = (size_t)op->input.width * lines * CACHE_LINE,
                 room = self->cache_bytes / 4;
    const size_t height = (size_t)op->output.height,
                 fitting = room / (2 * row_bytes * op->window.stride.height);
    const size_t shared = DIVIDE_UP(height, DIVIDE_UP(threads, (size_t)op->batch));
    const size_t rows = MIN(MAX(MIN(fitting, shared), 4), height);
    depthwise plan = {.bands = bands_cut(op, rows * op->output.width, 1)};
    plan.slices =
        MIN(MAX(DIVIDE_UP(rows_under(op, rows) * row_bytes, 2 * room), threads / plan.bands.count),
            lines);
    plan.shares = shares_for(self, MAX(threads / plan.slices, 1), plan.bands.count, 8);
    bands_lay_out(&plan.bands, op, parameter_stride((int)(DIVIDE_UP(lines, plan.slices) * LINE)));
    return plan;
}

static void prepare_tasks(job *self, depthwise *plan, double cycles)
{
    const op *op = self->op;
    plan->sums = conv_sums_create(self, plan->shares, plan->shares);
    plan->forward =
        stencil_of_window(self, &op->window, (spacing){plan->bands.pixel, plan->bands.line},
                          parameter_stride(op->output.channels));
    plan->input = job_reserve_own(self, plan->bands.input_floats);
    plan->weights = weights_reserve(self);
    self->kernel = "depthwise";
    job_keep_state(self, plan, sizeof *plan);
    job_add_phase(self, run_tasks, plan->shares * plan->slices, cycles);
    conv_sums_add_phase(self, &plan->sums);
}

static double cycles_of(const op *self)
{
    return op_flops(self) / (2 * LANES) + streaming_cycles(self);
}

void prepare_depthwise(job *self)
{
    const op *op = self->op;
    depthwise plan = divide_work(self, cycles_of(op));
    const size_t held = band_pixels(op, &plan.bands) * plan.bands.pixel;
    plan.values = op->pooled ? job_reserve_own(self, held) : accumulator_reserve(self, held);
    prepare_tasks(self, &plan, cycles_of(op));
}

/* Tap t of input `residue + i * stride` belongs to output i + (residue + pad - t) / stride, if that
 * is whole. */
static const stencil *stencils_of_residues(job *self, spacing gradient)
{
    const window *w = &self->op->window;
    const size_t stride = parameter_stride(self->op->output.channels);
    const int count = w->kernel.height * w->kernel.width;
    const extent all = residues_of(self->op);
    stencil *residues = job_allocate(self, (size_t)all.height * all.width, sizeof *residues);
    tap *next = job_allocate(self, (size_t)count, sizeof *next); /* each has one residue */
    for (int index = 0; residues && next && index < all.height * all.width; index++) {
        residues[index] = (stencil){next, 0, gradient};
        for (int t = 0; t < count; t++) {
            const int y = index / all.width + w->pad_top - t / w->kernel.width * w->dilation.height;
            const int x = index % all.width + w->pad_left - t % w->kernel.width * w->dilation.width;
            if (y % w->stride.height != 0 || x % w->stride.width != 0)
                continue;
            *next++ = (tap){y / w->stride.height * (ptrdiff_t)gradient.line +
                                x / w->stride.width * (ptrdiff_t)gradient.pixel,
                            t * (ptrdiff_t)stride};
            residues[index].count++;
        }
    }
    return residues;
}

void prepare_depthwise_backward(job *self)
{
    const op *op = self->op;
    const window *w = &op->window;
    depthwise plan = divide_work(self, cycles_of(op));
    if (op_has(op, SLOT_OUTPUT)) {
        const extent reach = {(w->kernel.height - 1) * w->dilation.height,
                              (w->kernel.width - 1) * w->dilation.width};
        plan.before = (extent){MAX(reach.height - w->pad_top, 0) / w->stride.height,
                               MAX(reach.width - w->pad_left, 0) / w->stride.width};
        plan.after = (extent){
            MAX(DIVIDE_UP(w->pad_top, w->stride.height),
                (op->input.height - 1 + w->pad_top) / w->stride.height + 1 - op->output.height),
            MAX(0, (op->input.width - 1 + w->pad_left) / w->stride.width + 1 - op->output.width)};
    }
    plan.gradient = (spacing){plan.bands.pixel,
                              (size_t)(plan.before.width + op->output.width + plan.after.width) *
                                  plan.bands.pixel};
    plan.residues = stencils_of_residues(self, plan.gradient);
    plan.values = job_reserve_own(self, (plan.before.height + plan.bands.rows + plan.after.height) *
                                            plan.gradient.line);
    plan.result = accumulator_reserve(self, (rows_under(op, plan.bands.rows) + w->stride.height) *
                                                op->input.width * plan.bands.pixel);
    prepare_tasks(self, &plan, cycles_of(op));
}
