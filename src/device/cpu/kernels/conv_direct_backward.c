/* Direct convolution, backward. A task is a share of the bands and a slice of the input channels,
 * and gives both gradients from one reading of each band:
 *
 *   dW[tap, channel][output]   += X[pixel + tap][channel]' dY[pixel][output]
 *   dX[pixel + tap][channel]   += dY[pixel][output] W[tap, channel][output]'
 *
 * Where many slices would each work out dY again, a first phase does so once for them all. A share
 * can then take some columns of dW over all the bands, and needs no sums of its own. */
#include "device/cpu/kernels/conv_spread.h"

/* The rows of dY W' that are made at a time, so that they are still near when they are spread. */
enum { SPREAD_PIXELS = 48 };

typedef struct {
    conv_sums sums;
    bands bands;
    size_t taps, inputs, outputs; /* channels in a group */
    size_t slice, slices;         /* channels in a slice, and slices in a group */
    size_t shares;
    bool shares_gradient, splits_outputs;
    size_t gradient_stride, transposed_stride;
    offsets pixels, window,
        last_window; /* each (tap, channel) of a slice, and of a narrower last */
    offsets gradient_rows, consecutive;
    size_t gradient;                        /* in the shared workspace, or a thread's own */
    size_t input, transposed, rows, result; /* in a thread's own */
} backward;

typedef struct {
    const job *job;
    const backward *plan;
    workspace space;
    conv_io io;
    channel_range inputs, outputs;
    size_t channel; /* the first of `inputs`, within its group */
    offsets window;
    spread spread;
} task;

static const float *gradient_of(const task *self, band part)
{
    const backward *plan = self->plan;
    if (plan->shares_gradient)
        return self->space.shared + plan->gradient + part.first_pixel * plan->gradient_stride;
    float *copy = self->space.own + plan->gradient;
    conv_read_gradient(&self->io, copy, plan->gradient_stride,
                       (patch){part.first_pixel, part.pixels, self->outputs});
    return copy;
}

/* What a band will read, for the band before it to fetch. */
static void fetch_band(product *work, const task *self, size_t index)
{
    const op *op = self->job->op;
    if (index == self->plan->bands.count)
        return;
    const band part = band_at(op, &self->plan->bands, index);
    const patch outputs = {part.first_pixel, part.pixels, self->outputs};
    work->next[0] =
        region_of_patch(op, SLOT_INPUT, op->input.channels, band_under(op, part, self->inputs));
    if (self->plan->shares_gradient)
        return;
    work->next[1] =
        op->pooled ? (region){0} : region_of_patch(op, SLOT_GRADIENT, op->output.channels, outputs);
    work->next[2] = region_of_patch(op, SLOT_AFTER_INPUT, op->output.channels, outputs);
}

/* What the epilogue of a band will read. */
static void fetch_epilogue(product *work, const task *self, band part)
{
    static const op_slot slots[MOST_REGIONS] = {SLOT_RESIDUAL, SLOT_SAVED, SLOT_BEFORE_INPUT};
    const op *op = self->job->op;
    for (size_t i = 0; i < MOST_REGIONS; i++)
        work->next[i] =
            region_of_patch(op, slots[i], op->input.channels, band_under(op, part, self->inputs));
}

/* dY W' of a band, into `work`'s C. */
static product input_product(const task *self, const float *gradient)
{
    const backward *plan = self->plan;
    return (product){.n = plan->taps * self->inputs.count,
                     .k = plan->outputs,
                     .a = gradient,
                     .rows = plan->gradient_rows,
                     .depths = plan->consecutive,
                     .b = self->space.own + plan->transposed,
                     .b_stride = plan->transposed_stride};
}

static void pointwise_gradient(const task *self, band part, const float *gradient)
{
    const op *op = self->job->op;
    const size_t channels = (size_t)op->input.channels;
    const accumulator result =
        accumulator_at(op, part.first_pixel * channels + self->inputs.first, channels,
                       self->space.own + self->plan->result, self->inputs.count);
    product work = input_product(self, gradient);
    work.m = part.pixels;
    work.c = result.values;
    work.c_stride = result.stride;
    work.streams_result = !op_is_narrow(op, SLOT_OUTPUT);
    fetch_epilogue(&work, self, part);
    multiply(self->job, &work);
    conv_finish(&self->io, result, work.m, work.n);
}

static void spread_gradient(task *self, band part, const float *gradient)
{
    const backward *plan = self->plan;
    spread_begin(&self->spread, part);
    product work = input_product(self, gradient);
    work.c = self->space.own + plan->rows;
    work.c_stride = plan->transposed_stride;
    const size_t block = even_block(part.pixels, SPREAD_PIXELS, 1);
    for (size_t pixel = 0; pixel < part.pixels; pixel += block) {
        work.m = MIN(block, part.pixels - pixel);
        work.a = gradient + pixel * plan->gradient_stride;
        multiply(self->job, &work);
        for (size_t i = 0; i < work.m; i++)
            spread_add(&self->spread, plan->pixels.at[pixel + i], self->window.at,
                       work.c + i * work.c_stride);
    }
}

/* A share that begins within an image needs what the rows above it spread into its own. */
static void spread_rows_above(task *self, band first)
{
    const op *op = self->job->op;
    const size_t width = (size_t)op->output.width;
    for (size_t above = MIN(spread_halo(op), first.row); above > 0; above--) {
        const band row = {first.sample, 1, first.row - above, 1, first.first_pixel - above * width,
                          width};
        spread_gradient(self, row, gradient_of(self, row));
    }
}

static void add_bias_gradient(float *bias, const product *work)
{
    FOR_VECTORS(i, n, work->n, {
        vec even = work->accumulates ? vec_load_n(bias + i, n) : vec_zero();
        vec odd = vec_zero();
        for (size_t pixel = 0; pixel + 1 < work->k; pixel += 2) {
            even += vec_load(work->b + pixel * work->b_stride + i);
            odd += vec_load(work->b + (pixel + 1) * work->b_stride + i);
        }
        odd += work->k % 2 ? vec_load(work->b + (work->k - 1) * work->b_stride + i) : vec_zero();
        vec_store_n(bias + i, even + odd, n);
    });
}

/* `work` brings dY as B, its width, whether to accumulate, and what to fetch. The rows of a slice's
 * taps lie apart in the gradient, unless the slice has all the channels. */
static void weight_gradient(const task *self, product work, band part, float *sums)
{
    const backward *plan = self->plan;
    const op *op = self->job->op;
    const size_t runs = plan->slices == 1 ? 1 : plan->taps;
    work.m = plan->taps / runs * self->inputs.count;
    work.k = part.pixels;
    work.a = band_input(&self->io, &plan->bands, part, self->inputs, self->space.own + plan->input);
    work.depths = plan->pixels;
    work.b_stride = plan->gradient_stride;
    work.c_stride = parameter_stride(op->output.channels);
    work.scale = 1;
    work.streams_result = !work.accumulates || plan->shares_gradient;
    for (size_t run = 0; run < runs; run++) {
        work.rows = (offsets){self->window.at + run * work.m, self->window.step};
        work.c = sums + (run * plan->inputs + self->channel) * work.c_stride;
        work.streams = plan->shares_gradient && run == 0;
        multiply(self->job, &work);
        memset(work.next, 0, sizeof work.next);
    }
    if (op->has_bias && self->channel == 0)
        add_bias_gradient(sums + op_weight_rows(op) * work.c_stride, &work);
}

static void sum_columns(const task *self, size_t share)
{
    const backward *plan = self->plan;
    const size_t first = cut_at(plan->outputs, LINE, plan->shares, share);
    const size_t count = cut_at(plan->outputs, LINE, plan->shares, share + 1) - first;
    for (size_t index = 0; index < plan->bands.count; index++) {
        const band part = band_at(self->job->op, &plan->bands, index);
        product work = {.n = count, .b = gradient_of(self, part) + first, .accumulates = index > 0};
        fetch_band(&work, self, index + 1);
        weight_gradient(self, work, part, weight_sums_of(self->job, 0, self->space) + first);
    }
}

static void run_task(task *self, size_t share)
{
    const op *op = self->job->op;
    const backward *plan = self->plan;
    const bool to_input = op_has(op, SLOT_OUTPUT), spreads = to_input && !op_is_pointwise(op);
    const size_t stride = parameter_stride(op->output.channels), count = self->inputs.count;
    for (size_t tap = 0; to_input && tap < plan->taps; tap++)
        transpose_block(
            self->space.own + plan->transposed + tap * count, plan->transposed_stride,
            array_at(op, SLOT_WEIGHTS,
                     (tap * plan->inputs + self->channel) * stride + self->outputs.first),
            stride, count, plan->outputs, true);
    const size_t first = cut_at(plan->bands.count, 1, plan->shares, share);
    if (spreads)
        spread_rows_above(self, band_at(op, &plan->bands, first));
    for (size_t index = first; index < cut_at(plan->bands.count, 1, plan->shares, share + 1);
         index++) {
        const band part = band_at(op, &plan->bands, index);
        const float *gradient = gradient_of(self, part);
        if (op_has(op, SLOT_WEIGHT_GRADIENT) && !plan->splits_outputs) {
            product work = {.n = plan->outputs, .b = gradient, .accumulates = index > first};
            fetch_band(&work, self, index + 1);
            weight_gradient(self, work, part,
                            weight_sums_of(self->job, share, self->space) + self->outputs.first);
        }
        if (spreads) {
            spread_gradient(self, part, gradient);
            spread_finish(&self->spread, &self->io, part);
        } else if (to_input) {
            pointwise_gradient(self, part, gradient);
        }
    }
}

static void run_tasks(const job *self, size_t first, size_t end, workspace space)
{
    const backward *plan = self->state;
    const size_t all_slices = plan->slices * self->op->groups;
    for (size_t item = first; item < end; item++) {
        const size_t share = item / all_slices, group = item % all_slices / plan->slices;
        task each = {.job = self,
                     .plan = plan,
                     .space = space,
                     .channel = item % plan->slices * plan->slice};
        each.inputs = (channel_range){group * plan->inputs + each.channel,
                                      MIN(plan->slice, plan->inputs - each.channel)};
        each.outputs = (channel_range){group * plan->outputs, plan->outputs};
        each.io = conv_io_open(self, space, share, each.inputs,
                               plan->shares_gradient ? (channel_range){0} : each.outputs);
        each.window = each.inputs.count == plan->slice ? plan->window : plan->last_window;
        each.spread = (spread){self->op, &plan->bands, each.inputs, space.own + plan->result, 0};
        run_task(&each, share);
        if (plan->splits_outputs)
            sum_columns(&each, share);
    }
}

static void share_gradient(const job *self, size_t first, size_t end, workspace space)
{
    const backward *plan = self->state;
    const patch rows = {first, end - first, all_channels(self->op->output)};
    const conv_io io = conv_io_open(self, space, NO_SHARE, (channel_range){0}, rows.channels);
    conv_read_gradient(&io, space.shared + plan->gradient + first * plan->gradient_stride,
                       plan->gradient_stride, rows);
}

/* The time of the slowest thread. A task transposes its weights and has its sums added up, and a
 * band reads dY. */
static double time_of(const job *owner, const backward *plan, size_t threads)
{
    const op *self = owner->op;
    const size_t pixels = band_pixels(self, &plan->bands), rows = plan->taps * plan->slice;
    const size_t runs = plan->slices == 1 ? 1 : plan->taps,
                 bands = DIVIDE_UP(plan->bands.count, plan->shares);
    const size_t columns =
        plan->splits_outputs ? DIVIDE_UP(plan->outputs, LINE * plan->shares) * LINE : plan->outputs;
    const double vectors = vectors_in(plan->outputs), weights = (double)rows * vectors;
    const double to_input =
        op_has(self, SLOT_OUTPUT) ? product_cycles(pixels, rows, plan->outputs) : 0;
    const double to_weights = (double)runs * product_cycles(rows / runs, columns, pixels) +
                              FETCH_CYCLES * (double)pixels * vectors_in(plan->slice);
    const double reading =
        (plan->shares_gradient ? 1 : 2) * FETCH_CYCLES * (double)pixels * vectors;
    const double halo = plan->shares > (size_t)self->batch
                            ? to_input * (double)spread_halo(self) / (double)plan->bands.rows
                            : 0;
    const size_t sums =
        plan->splits_outputs ? 0 : (plan->shares - 1) * op_bytes(self, SLOT_WEIGHT_GRADIENT);
    /* A division whose sums would grow with the threads must be twice as fast to be taken. */
    const double penalty =
        sums > MAX(2 * owner->cache_bytes, op_bytes(self, SLOT_GRADIENT) / 4) ? 2 : 1;
    const size_t rounds = DIVIDE_UP(plan->shares * plan->slices * self->groups, threads);
    return penalty * (double)rounds *
           ((to_input + reading) * (double)bands +
            to_weights * (double)(plan->splits_outputs ? plan->bands.count : bands) + halo +
            (sums > 0 ? 5 : 2) * FETCH_CYCLES * weights);
}

static backward divided(const job *self, backward plan, size_t slice, size_t sharers)
{
    const op *op = self->op;
    const size_t all_pixels = (size_t)op->batch * shape_pixels(op->output);
    plan.slice = slice;
    plan.slices = DIVIDE_UP(plan.inputs, slice);
    plan.shares_gradient = op->groups == 1 && plan.slices > 2;
    /* The band's X, dX and own dY take a quarter of the cache. Longer ones add to dW less often. */
    const size_t stride = (size_t)op->window.stride.height * op->window.stride.width;
    const size_t fitting =
        self->cache_bytes / (4 * sizeof(float) * (2 * stride * slice + plan.gradient_stride));
    const size_t wanted = MIN(MAX(fitting, plan.shares_gradient ? 200 : 96), 256);
    const size_t rounds = DIVIDE_UP(all_pixels, sharers * wanted);
    plan.bands = bands_cut(op, DIVIDE_UP(all_pixels, sharers * rounds), 1);
    plan.shares = MAX(MIN(sharers, plan.bands.count), 1);
    plan.splits_outputs = plan.shares_gradient && op_has(op, SLOT_WEIGHT_GRADIENT) &&
                          plan.shares > 1 && plan.outputs >= plan.shares * LINE;
    return plan;
}

/* A slice's weights and their gradient take at most half of the cache. */
static backward divide_work(const job *self, backward plan, size_t threads)
{
    const size_t fitting = self->cache_bytes / (4 * sizeof(float) * plan.taps * plan.outputs);
    backward best = divided(self, plan, plan.inputs, 1);
    double least = INFINITY;
    for (size_t most = MIN(MAX(fitting / LINE, 1), DIVIDE_UP(plan.inputs, LINE)) * LINE; most > 0;
         most -= LINE) {
        const size_t slice = MIN(plan.inputs, even_block(plan.inputs, most, LINE));
        const size_t all_slices = DIVIDE_UP(plan.inputs, slice) * self->op->groups;
        const backward tried = divided(self, plan, slice, MAX(threads / all_slices, 1));
        const double time = time_of(self, &tried, threads);
        if (time < least) {
            least = time;
            best = tried;
        }
    }
    /* A task of a thousand pixels spends a hundredth of its time on its weights. */
    const size_t pixels = (size_t)self->op->batch * shape_pixels(self->op->output);
    if (!best.splits_outputs)
        best.shares =
            shares_for(self, best.shares, best.bands.count, pixels / (1000 * best.shares));
    return best;
}

void prepare_direct_backward(job *self)
{
    const op *op = self->op;
    const bool to_input = op_has(op, SLOT_OUTPUT), spreads = to_input && !op_is_pointwise(op);
    backward plan = {.taps = (size_t)op->window.kernel.height * op->window.kernel.width,
                     .inputs = (size_t)(op->input.channels / op->groups),
                     .outputs = (size_t)(op->output.channels / op->groups)};
    plan.gradient_stride = parameter_stride((int)plan.outputs);
    const double cycles = op_flops(op) / 2 / (double)plan.outputs * vectors_in(plan.outputs);
    plan = divide_work(self, plan, (size_t)job_threads(self, cycles));
    plan.sums = conv_sums_create(self, plan.splits_outputs ? 1 : plan.shares, plan.shares);
    bands_lay_out(&plan.bands, op,
                  plan.slice < LINE ? plan.slice : parameter_stride((int)plan.slice));

    const size_t pixels = band_pixels(op, &plan.bands),
                 all_pixels = (size_t)op->batch * shape_pixels(op->output);
    plan.transposed_stride = parameter_stride((int)(plan.taps * plan.slice) +
                                              (plan.inputs % LANES && plan.taps > 1 ? LANES : 0));
    plan.pixels = offsets_of_pixels(self, &plan.bands);
    plan.window = offsets_of_window(self, &plan.bands, plan.slice);
    plan.last_window =
        offsets_of_window(self, &plan.bands, plan.inputs - (plan.slices - 1) * plan.slice);
    plan.gradient_rows = offsets_spaced(self, pixels, plan.gradient_stride);
    plan.consecutive = offsets_spaced(self, plan.outputs, 1);
    plan.gradient = plan.shares_gradient
                        ? job_reserve_shared(self, all_pixels * plan.gradient_stride)
                        : job_reserve_own(self, pixels * plan.gradient_stride);
    plan.input = job_reserve_own(self, plan.bands.input_floats);
    plan.transposed = job_reserve_own(self, to_input * plan.outputs * plan.transposed_stride);
    plan.rows = job_reserve_own(self, spreads * SPREAD_PIXELS * plan.transposed_stride);
    plan.result = spreads ? job_reserve_own(self, spread_floats(op, &plan.bands))
                          : accumulator_reserve(self, pixels * plan.slice);
    if (product_allow_pairs(self))
        self->kernel = op->pooled ? "unpool + direct in pairs" : "direct in pairs";
    else
        self->kernel = op->pooled ? "unpool + direct" : "direct";
    job_keep_state(self, &plan, sizeof plan);
    if (plan.shares_gradient)
        job_add_phase(self, share_gradient, all_pixels,
                      FETCH_CYCLES * (double)all_pixels * vectors_in(plan.outputs));
    job_add_phase(self, run_tasks, plan.shares * plan.slices * op->groups, cycles);
    conv_sums_add_phase(self, &plan.sums);
}
