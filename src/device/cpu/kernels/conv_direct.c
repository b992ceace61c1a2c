/* Direct convolution, forward: for each band, one product of its windows with the weights. A task
 * is a share of the bands and a part of the output channels. */
#include "device/cpu/kernels/conv.h"

typedef struct {
    conv_sums sums;
    bands bands;
    size_t shares, parts;
    bool streams_weights, streams_values; /* they are beyond the cache */
    offsets pixels, taps;
    size_t input, result, bias; /* in a thread's own workspace */
    size_t result_stride;
} direct;

/* Whole groups, or whole cache lines of the only one. */
static channel_range part_of(const op *self, size_t parts, size_t index)
{
    const size_t channels = (size_t)self->output.channels;
    const size_t unit = self->groups > 1 ? channels / self->groups : LINE;
    const size_t first = cut_at(channels, unit, parts, index);
    return (channel_range){first, cut_at(channels, unit, parts, index + 1) - first};
}

/* `task` brings A, and what to fetch. `outputs` lie within one group. */
static void convolve(const job *self, const conv_io *io, product task, band part,
                     channel_range outputs, float *own)
{
    const op *op = self->op;
    const direct *plan = self->state;
    const size_t channels = (size_t)op->output.channels;
    const short_epilogue fused = short_epilogue_of(op);
    /* A group's last vector may reach past the weights, into the row that is kept for the bias. */
    const array weights = array_at(op, SLOT_WEIGHTS, outputs.first);
    float *held = own + plan->result, *bias = op->has_bias ? own + plan->bias : NULL;
    const accumulator result = op->pooled
                                   ? (accumulator){.values = held, .stride = plan->result_stride}
                                   : accumulator_at(op, part.first_pixel * channels + outputs.first,
                                                    channels, held, plan->result_stride);
    task.m = part.pixels;
    task.n = outputs.count;
    task.c = result.values;
    task.c_stride = result.stride;
    task.residual = fused.residual ? fused.residual + result.first : NULL;
    task.clamp = fused.clamp;
    task.streams_result = plan->streams_values && result.values != held;
    if (op_has(op, SLOT_UNACTIVATED))
        task.next[1] =
            region_of(array_at(op, SLOT_UNACTIVATED, result.first), task.m, task.n, channels);
    if (bias)
        copy_block(bias, 0, array_from(weights, task.k * task.b_stride), 0, 1, task.n,
                   ROUND_UP(task.n, LANES));
    multiply_weights(self, task, weights, array_of_floats(bias));
    if (op->pooled)
        band_finish(op, part, outputs.first, task.n, held, plan->result_stride);
    else if (fused.is_whole)
        conv_add_to_sums(io, result.first, task.m, task.n);
    else
        conv_finish(io, result, task.m, task.n);
}

static void run_task(const job *self, size_t share, channel_range outputs, workspace space)
{
    const op *op = self->op;
    const direct *plan = self->state;
    const channel_range inputs = all_channels(op->input);
    const size_t group_inputs = inputs.count / op->groups,
                 group_outputs = (size_t)(op->output.channels / op->groups);
    const conv_io io = conv_io_open(self, space, share, inputs, outputs);
    product task = {.k = op_weight_rows(op),
                    .rows = plan->pixels,
                    .depths = plan->taps,
                    .b_stride = parameter_stride(op->output.channels),
                    .streams = plan->streams_weights};
    const size_t stop = cut_at(plan->bands.count, 1, plan->shares, share + 1);
    for (size_t index = cut_at(plan->bands.count, 1, plan->shares, share); index < stop; index++) {
        const band part = band_at(op, &plan->bands, index);
        const float *input = band_input(&io, &plan->bands, part, inputs, space.own + plan->input);
        if (plan->streams_values && index + 1 < plan->bands.count)
            task.next[0] =
                region_of_patch(op, SLOT_INPUT, op->input.channels,
                                band_under(op, band_at(op, &plan->bands, index + 1), inputs));
        for (size_t done = 0; done < outputs.count; done += group_outputs) {
            task.a = input + (outputs.first + done) / group_outputs * group_inputs;
            convolve(self, &io, task, part,
                     (channel_range){outputs.first + done, MIN(group_outputs, outputs.count)},
                     space.own);
            task.next[0] = (region){0};
        }
    }
}

static void run_tasks(const job *self, size_t first, size_t end, workspace space)
{
    const direct *plan = self->state;
    for (size_t item = first; item < end; item++)
        run_task(self, item % plan->shares, part_of(self->op, plan->parts, item / plan->shares),
                 space);
}

/* The time of the slowest thread. Each part of the channels reads the input again, and each share
 * the weights; or each band does, if they do not stay in cache. */
static double time_of(const job *self, const direct *plan, size_t threads)
{
    const op *op = self->op;
    const size_t columns = part_of(op, plan->parts, plan->parts - 1).count,
                 depth = op_weight_rows(op);
    const size_t groups = MAX(columns / (size_t)(op->output.channels / op->groups), 1);
    const size_t pixels = band_pixels(op, &plan->bands);
    const size_t rounds = DIVIDE_UP(plan->shares * plan->parts, threads);
    const size_t each = plan->shares >= 2 * threads
                            ? DIVIDE_UP(plan->bands.count * plan->parts, threads)
                            : rounds * DIVIDE_UP(plan->bands.count, plan->shares);
    const double weights = (double)depth * vectors_in(columns);
    const double input = vectors_in(plan->bands.images * rows_under(op, plan->bands.rows) *
                                    op->input.width * op->input.channels);
    const bool heavy = weights * sizeof(vec) > (double)self->cache_bytes / 2;
    return (double)each * (product_cycles(pixels, columns / groups, depth) * (double)groups +
                           FETCH_CYCLES * input) +
           FETCH_CYCLES * weights * (double)(heavy ? each : 1);
}

/* A band's result should stay in the first-level cache, unless the weights are so many that passing
 * over them less often matters more. */
static void divide_work(const job *self, direct *plan, size_t threads)
{
    const op *op = self->op;
    const size_t channels = (size_t)op->output.channels,
                 all_pixels = (size_t)op->batch * shape_pixels(op->output);
    const size_t most_parts =
        MIN(threads, op->groups > 1 ? (size_t)op->groups : DIVIDE_UP(channels, LINE));
    const size_t fitting = self->cache_bytes / (3 * sizeof(float) * op->input.channels *
                                                op->window.stride.height * op->window.stride.width);
    double best = INFINITY;
    for (direct tried = {.parts = 1}; tried.parts <= most_parts; tried.parts++) {
        const bool heavy = op_bytes(op, SLOT_WEIGHTS) / tried.parts > self->cache_bytes / 2;
        const size_t wanted = MAX(4096 / ROUND_UP(channels / tried.parts, LANES),
                                  heavy ? MIN(MAX(fitting, 96), 256) : 96);
        const size_t sharers = threads / tried.parts,
                     rounds = DIVIDE_UP(all_pixels, sharers * wanted);
        tried.bands = bands_cut(op, DIVIDE_UP(all_pixels, sharers * rounds), 1);
        tried.shares = op_has(op, SLOT_AFTER_MOMENTS)
                           ? shares_for(self, sharers, tried.bands.count, 8)
                           : tried.bands.count;
        const double time = time_of(self, &tried, threads);
        if (time < best) {
            best = time;
            *plan = tried;
        }
    }
}

void prepare_direct(job *self)
{
    const op *op = self->op;
    const size_t outputs = (size_t)(op->output.channels / op->groups);
    const double cycles = (double)op->batch * (double)shape_pixels(op->output) *
                          (double)(op_weight_rows(op) + 4) * op->groups * vectors_in(outputs);
    const size_t threads = (size_t)job_threads(self, cycles);
    direct plan = {.parts = 1};
    divide_work(self, &plan, threads);
    if (op_has(op, SLOT_BEFORE_WEIGHTS)) /* each task finds the coefficients */
        plan.shares =
            MIN(plan.shares, shares_for(self, DIVIDE_UP(threads, plan.parts), plan.bands.count, 8));
    plan.sums = conv_sums_create(self, 1, plan.shares);
    bands_lay_out(&plan.bands, op, 0);
    const size_t weight_bytes = op_bytes(op, SLOT_WEIGHTS) / plan.parts;
    plan.streams_weights =
        weight_bytes > self->cache_bytes / 2 || plan.bands.count * plan.parts <= 4 * threads;
    plan.streams_values =
        op_bytes(op, SLOT_INPUT) + op_bytes(op, SLOT_OUTPUT) > threads * self->cache_bytes / 4;
    plan.pixels = offsets_of_pixels(self, &plan.bands);
    plan.taps = offsets_of_window(self, &plan.bands, (size_t)(op->input.channels / op->groups));
    plan.input = job_reserve_own(self, plan.bands.input_floats);
    plan.result_stride = ROUND_UP(
        MIN(outputs, DIVIDE_UP(op->output.channels, LINE * plan.parts) * LINE * op->groups), LANES);
    const size_t held = band_pixels(op, &plan.bands) * plan.result_stride;
    plan.result = op->pooled ? job_reserve_own(self, held) : accumulator_reserve(self, held);
    plan.bias = job_reserve_own(self, plan.result_stride);
    if (product_allow_pairs(self))
        self->kernel = op->pooled ? "direct in pairs + pool" : "direct in pairs";
    else
        self->kernel = op->pooled ? "direct + pool" : "direct";
    job_keep_state(self, &plan, sizeof plan);
    job_add_phase(self, run_tasks, plan.shares * plan.parts, cycles);
    conv_sums_add_phase(self, &plan.sums);
}
