/* A depthwise convolution with the 1x1 convolutions around it. A band of rows goes through all
 * three while it is in cache, so the wide tensors between them never reach memory.
 *
 * A task is a share of the output's rows and a group of the wide channels, which it takes a chunk
 * at a time. Shares expand the rows at their edges twice, and groups must add up their projections
 * in a last phase; but a group reads only its own weights. */
#include "device/cpu/kernels/stencil.h"

/* With fewer channels in a chunk, loading and storing the projection's sums would show. */
enum { MOST_CHUNK = 192 };

typedef struct {
    size_t shares, groups;
    size_t chunk, rows; /* the channels and the output's rows of a band */
    bool sums_later;
    spacing wide; /* of the expanded rows; the filtered ones have its `pixel` too */
    clipped_stencil window;
    offsets input_pixels, wide_pixels, consecutive;
    size_t widened, expanded, filters, filtered; /* in a thread's own workspace */
} separable;

/* A chunk of a task. */
typedef struct {
    const job *job;
    const separable *plan;
    workspace space;
    size_t group;
    channel_range channels, next; /* which is empty after the last */
    bool is_first;
} chunk;

/* Some output rows of one image. */
typedef struct {
    size_t sample, row, rows;
    size_t kept;       /* of the rows under them, those that the band before has left */
    bool begins, ends; /* the task's rows */
} wide_band;

static size_t wide_stride(const op *self)
{
    return parameter_stride(self->separable.channels);
}

static region expansion_of(const op *self, channel_range channels)
{
    if (!op_has(self, SLOT_EXPANSION) || channels.count == 0)
        return (region){0};
    return region_of(array_at(self, SLOT_EXPANSION, channels.first),
                     (size_t)self->input.channels + self->has_bias, channels.count,
                     wide_stride(self));
}

static region projection_of(const op *self, channel_range channels)
{
    const size_t stride = parameter_stride(self->output.channels);
    if (!op_has(self, SLOT_PROJECTION))
        return (region){0};
    return region_of(array_at(self, SLOT_PROJECTION, channels.first * stride), channels.count,
                     stride, stride);
}

static array bias_of(const op *self, op_slot slot, size_t index)
{
    return self->has_bias ? array_at(self, slot, index) : (array){0};
}

static void activate_wide(const chunk *self, activation function, float *values, size_t pixels)
{
    if (!is_clamp(function))
        activation_map(function, values, values, NULL,
                       (pixels - 1) * self->plan->wide.pixel + self->channels.count);
}

static void expand_pixels(const chunk *self, wide_band part, float *to, size_t pixel, size_t pixels)
{
    const op *op = self->job->op;
    const separable *plan = self->plan;
    const size_t inputs = (size_t)op->input.channels, width = ROUND_UP(self->channels.count, LANES);
    const array input = array_at(op, SLOT_INPUT, pixel * inputs);
    if (!op_has(op, SLOT_EXPANSION)) {
        copy_block(to, plan->wide.pixel, array_from(input, self->channels.first), inputs, pixels,
                   self->channels.count, width);
        return;
    }
    const activation function = op->separable.expanded;
    const product task = {.m = pixels,
                          .n = width,
                          .k = inputs,
                          .a = as_floats(input, pixels * inputs, self->space.own + plan->widened),
                          .rows = plan->input_pixels,
                          .depths = plan->consecutive,
                          .b_stride = wide_stride(op),
                          .c = to,
                          .c_stride = plan->wide.pixel,
                          .clamp = function,
                          .streams = self->is_first && part.begins,
                          .next = {part.begins ? projection_of(op, self->channels) : (region){0},
                                   part.ends && !op_has(op, SLOT_PROJECTION)
                                       ? expansion_of(op, self->next)
                                       : (region){0}}};
    multiply_weights(self->job, task, array_at(op, SLOT_EXPANSION, self->channels.first),
                     bias_of(op, SLOT_EXPANSION, inputs * task.b_stride + self->channels.first));
    activate_wide(self, function, to, pixels);
}

/* The input's row at the top of a band's windows. */
static ptrdiff_t top_of(const op *self, size_t row)
{
    return (ptrdiff_t)row * self->window.stride.height - self->window.pad_top;
}

static void expand(const chunk *self, wide_band part)
{
    const op *op = self->job->op;
    const size_t line = self->plan->wide.line, width = (size_t)op->input.width;
    const ptrdiff_t top = top_of(op, part.row), rows = (ptrdiff_t)rows_under(op, part.rows);
    const size_t first = (size_t)MIN(MAX(-top, (ptrdiff_t)part.kept), rows);
    const size_t end = (size_t)MAX(MIN(op->input.height - top, rows), (ptrdiff_t)first);
    float *expanded = self->space.own + self->plan->expanded;
    clear_block(expanded + part.kept * line, 0, 1, (first - part.kept) * line);
    clear_block(expanded + end * line, 0, 1, ((size_t)rows - end) * line);
    if (first < end)
        expand_pixels(self, part, expanded + first * line,
                      (part.sample * op->input.height + (size_t)top + first) * width,
                      (end - first) * width);
}

static size_t first_output(const op *self, wide_band part)
{
    return (part.sample * self->output.height + part.row) * self->output.width *
           self->output.channels;
}

static void filter(const chunk *self, wide_band part, accumulator to, bounds clamp)
{
    const op *op = self->job->op;
    const separable *plan = self->plan;
    const float *filters = self->space.own + plan->filters;
    const stencil_block block = {part.rows,
                                 (size_t)op->output.width,
                                 self->channels.count,
                                 self->space.own + plan->expanded,
                                 to.values,
                                 {to.stride, op->output.width * to.stride}};
    clipped_stencil_apply(&plan->window, &block, filters,
                          op->has_bias ? filters + op_weight_rows(op) * plan->wide.pixel : NULL,
                          clamp);
}

static void filter_into_output(const chunk *self, wide_band part)
{
    const op *op = self->job->op;
    const accumulator result = accumulator_at(
        op, first_output(op, part) + self->channels.first, (size_t)op->output.channels,
        self->space.own + self->plan->filtered, self->plan->wide.pixel);
    filter(self, part, result, epilogue_bounds(op));
    if (!epilogue_only_clamps(op))
        accumulator_finish(op, result, part.rows * op->output.width, self->channels.count);
}

/* About what the band after this one expands. */
static region input_after(const op *self, wide_band part)
{
    const size_t height = (size_t)self->input.height, width = (size_t)self->input.width;
    const size_t below =
        (size_t)MAX(top_of(self, part.row) + (ptrdiff_t)rows_under(self, part.rows), 0);
    const size_t first = part.sample * height + MIN(below, height);
    const size_t rows = MIN(part.rows * self->window.stride.height, self->batch * height - first);
    return region_of_patch(self, SLOT_INPUT, self->input.channels,
                           (patch){first * width, rows * width, all_channels(self->input)});
}

static void filter_and_project(const chunk *self, wide_band part)
{
    const op *op = self->job->op;
    const separable *plan = self->plan;
    const size_t outputs = (size_t)op->output.channels, first = first_output(op, part);
    const size_t pixels = part.rows * op->output.width, stride = parameter_stride((int)outputs);
    float *filtered = self->space.own + plan->filtered;
    filter(self, part, (accumulator){.values = filtered, .stride = plan->wide.pixel},
           bounds_of(op->separable.filtered));
    activate_wide(self, op->separable.filtered, filtered, pixels);

    const bool is_last = !plan->sums_later && self->next.count == 0;
    const short_epilogue fused = plan->sums_later ? (short_epilogue){0} : short_epilogue_of(op);
    float *sums = plan->sums_later ? self->space.shared + self->group * op_elements(op, SLOT_OUTPUT)
                                   : floats_of(op, SLOT_OUTPUT);
    const product task = {
        .m = pixels,
        .n = outputs,
        .k = self->channels.count,
        .a = filtered,
        .rows = plan->wide_pixels,
        .depths = plan->consecutive,
        .b_stride = stride,
        .c = sums + first,
        .c_stride = outputs,
        .accumulates = !self->is_first,
        .scale = 1,
        .residual = self->is_first && fused.residual ? fused.residual + first : NULL,
        .clamp = is_last ? fused.clamp : (activation){0},
        .streams_result = self->is_first,
        .next = {part.ends ? expansion_of(op, self->next) : input_after(op, part)}};
    multiply_weights(self->job, task, array_at(op, SLOT_PROJECTION, self->channels.first * stride),
                     self->channels.first == 0
                         ? bias_of(op, SLOT_PROJECTION, op->separable.channels * stride)
                         : (array){0});
    if (is_last && !fused.is_whole)
        accumulator_finish(op, (accumulator){task.c, outputs, first, outputs}, pixels, outputs);
}

/* `first` and `end` count the output's rows through the batch. */
static void run_chunk(const chunk *self, size_t first, size_t end)
{
    const op *op = self->job->op;
    const separable *plan = self->plan;
    const size_t height = (size_t)op->output.height, step = (size_t)op->window.stride.height;
    const size_t overlap = MAX(rows_under(op, 1), step) - step, line = plan->wide.line;
    float *expanded = self->space.own + plan->expanded;
    copy_block(self->space.own + plan->filters, plan->wide.pixel,
               array_at(op, SLOT_WEIGHTS, self->channels.first), wide_stride(op),
               op_weight_rows(op) + op->has_bias, self->channels.count,
               ROUND_UP(self->channels.count, LANES));
    wide_band part = {0};
    for (size_t at = first; at < end; at += part.rows) {
        const size_t row = at % height, left = MIN(end - at, height - row);
        const size_t kept = at > first && row > 0 ? overlap : 0;
        memmove(expanded, expanded + part.rows * step * line, kept * line * sizeof(float));
        const size_t rows = even_block(left, plan->rows, 1);
        part = (wide_band){at / height, row, rows, kept, at == first, at + rows == end};
        expand(self, part);
        (op_has(op, SLOT_PROJECTION) ? filter_and_project : filter_into_output)(self, part);
    }
}

static void run_tasks(const job *self, size_t first, size_t end, workspace space)
{
    const separable *plan = self->state;
    const size_t channels = (size_t)self->op->separable.channels;
    const size_t rows = (size_t)self->op->batch * self->op->output.height;
    for (size_t item = first; item < end; item++) {
        const size_t share = item % plan->shares, group = item / plan->shares;
        const size_t start = cut_at(channels, LINE, plan->groups, group);
        const size_t stop = cut_at(channels, LINE, plan->groups, group + 1);
        chunk each = {self, plan, space, group, .next = {start, MIN(plan->chunk, stop - start)}};
        while (each.next.count > 0) {
            const size_t next = each.next.first + each.next.count;
            each.channels = each.next;
            each.next = (channel_range){next, MIN(plan->chunk, stop - next)};
            each.is_first = each.channels.first == start;
            run_chunk(&each, cut_at(rows, 1, plan->shares, share),
                      cut_at(rows, 1, plan->shares, share + 1));
        }
    }
}

static void add_groups(const job *self, size_t first, size_t end, workspace space)
{
    const separable *plan = self->state;
    finish_partial_outputs(self->op, space.shared, plan->groups, first, end);
}

/* Of one task, when there is one for each thread. */
static double time_of(const op *self, size_t shares, size_t groups)
{
    const size_t rows = DIVIDE_UP((size_t)self->batch * self->output.height, shares);
    const size_t input_rows =
        (size_t)self->batch % shares == 0
            ? rows * self->window.stride.height
            : rows_under(self, rows) - (shares == 2 ? (size_t)self->window.pad_top : 0);
    const double input_pixels = (double)(input_rows * self->input.width),
                 pixels = (double)(rows * self->output.width);
    const size_t channels = DIVIDE_UP(self->separable.channels, LINE * groups) * LINE;
    const double inputs = op_has(self, SLOT_EXPANSION) ? self->input.channels : 1;
    const size_t outputs = op_has(self, SLOT_PROJECTION) ? (size_t)self->output.channels : 0;
    const double expansion = inputs * vectors_in(channels),
                 projection = (double)channels * vectors_in(outputs);
    const double moved = expansion + projection + input_pixels * vectors_in((size_t)inputs) +
                         (groups > 1 ? 2 : 1) * pixels * vectors_in(outputs);
    return input_pixels * expansion +
           pixels * ((double)op_weight_rows(self) * vectors_in(channels) + projection) +
           FETCH_CYCLES * moved;
}

static separable divide_work(const job *self, size_t threads)
{
    const op *op = self->op;
    const size_t batch = (size_t)op->batch, height = (size_t)op->output.height;
    const size_t lines = DIVIDE_UP((size_t)op->separable.channels, LINE);
    separable plan = {.shares = MIN(threads, batch * height), .groups = 1};
    for (size_t groups = 2; groups <= MIN(threads, lines); groups++) {
        const size_t shares = MIN(threads / groups, batch * height);
        if (time_of(op, shares, groups) < time_of(op, plan.shares, plan.groups))
            plan = (separable){.shares = shares, .groups = groups};
    }
    plan.shares = shares_for(self, plan.shares, MAX(plan.shares, batch), 8);
    plan.chunk = even_block(DIVIDE_UP(lines, plan.groups) * LINE, MOST_CHUNK, LINE);
    /* A quarter of the cache. A half or an eighth made no difference on a Zen 4. */
    plan.wide = (spacing){plan.chunk, op->input.width * plan.chunk};
    const size_t row_floats =
        op->window.stride.height * plan.wide.line + op->output.width * plan.chunk;
    plan.rows = MIN(MAX(self->cache_bytes / (4 * sizeof(float) * row_floats), 1), height);
    return plan;
}

void prepare_separable(job *self)
{
    const op *op = self->op;
    const double cycles = op_flops(op) / (2 * LANES);
    separable plan = divide_work(self, (size_t)job_threads(self, cycles));
    const size_t inputs = (size_t)op->input.channels, total = op_elements(op, SLOT_OUTPUT);
    const size_t input_pixels = rows_under(op, plan.rows) * op->input.width,
                 pixels = plan.rows * op->output.width;
    plan.sums_later =
        op_has(op, SLOT_PROJECTION) && (plan.groups > 1 || op_is_narrow(op, SLOT_OUTPUT));
    plan.window = clipped_stencil_of(self, plan.wide, plan.wide.pixel);
    plan.input_pixels = offsets_spaced(self, input_pixels, inputs);
    plan.wide_pixels = offsets_spaced(self, pixels, plan.wide.pixel);
    plan.consecutive = offsets_spaced(self, MAX(inputs, plan.chunk), 1);
    const bool widens = op_has(op, SLOT_EXPANSION) && op_is_narrow(op, SLOT_INPUT);
    plan.widened = job_reserve_own(self, widens ? input_pixels * inputs : 0);
    plan.expanded = job_reserve_own(self, input_pixels * plan.wide.pixel);
    plan.filters = job_reserve_own(self, (op_weight_rows(op) + 1) * plan.wide.pixel);
    plan.filtered = job_reserve_own(self, pixels * plan.wide.pixel);
    self->kernel = product_allow_pairs(self) ? "separable in pairs" : "separable";
    job_keep_state(self, &plan, sizeof plan);
    job_add_phase(self, run_tasks, plan.shares * plan.groups, cycles);
    if (plan.sums_later) {
        job_reserve_shared(self, plan.groups * total);
        job_add_phase(self, add_groups, DIVIDE_UP(total, LINE), (double)(plan.groups * total) / 2);
    }
}
