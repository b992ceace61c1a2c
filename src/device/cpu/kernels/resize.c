/* Resizing and its gradient. In both, a pixel of the result is a weighted sum over a rectangle of
 * the source, whose rows and columns come from tables. An item is such a pixel. */
#include "device/cpu/kernels/channels.h"

/* Along an axis, output i lies at input (slope * i + offset) / divisor, or at the nearer end. */
typedef struct {
    int64_t slope, offset, divisor;
} resize_rule;

static resize_rule resize_rule_of(resize_kind kind, int64_t inputs, int64_t outputs)
{
    if (kind == RESIZE_LINEAR)
        return (resize_rule){2 * inputs, inputs - outputs, 2 * outputs};
    return kind == RESIZE_NEAREST ? (resize_rule){inputs, 0, outputs}
                                  : (resize_rule){inputs - 1, 0, MAX(outputs - 1, 1)};
}

/* Some neighbouring sources along an axis, and the share of each. */
typedef struct {
    size_t first, count;
    const float *shares;
} reach;

typedef struct {
    const reach *rows, *columns; /* of each row and column of the result */
    op_slot source;
    size_t channels, source_width, source_size;
} resizing;

/* The input at or before an output; and the share of the one after that. */
static size_t locate(resize_kind kind, int inputs, int outputs, int output, float *next)
{
    const resize_rule rule = resize_rule_of(kind, inputs, outputs);
    const int64_t at = MAX(rule.slope * output + rule.offset, 0), input = at / rule.divisor;
    const bool blends = kind != RESIZE_NEAREST && input + 1 < inputs;
    *next = blends ? (float)((double)(at % rule.divisor) / (double)rule.divisor) : 0;
    return (size_t)input;
}

static const reach *tabulate_inputs(job *self, int inputs, int outputs)
{
    reach *table = job_allocate(self, (size_t)outputs, sizeof *table);
    float *shares = job_allocate(self, 2 * (size_t)outputs, sizeof *shares);
    for (int i = 0; table && shares && i < outputs; i++, shares += 2) {
        table[i].first = locate(self->op->resize, inputs, outputs, i, &shares[1]);
        table[i].count = 1 + (shares[1] > 0);
        table[i].shares = shares;
        shares[0] = 1 - shares[1];
    }
    return table;
}

/* The same table, transposed. */
static const reach *tabulate_outputs(job *self, int inputs, int outputs)
{
    const reach *forward = tabulate_inputs(self, inputs, outputs);
    reach *table = job_allocate(self, (size_t)inputs, sizeof *table);
    float *shares = job_allocate(self, 2 * (size_t)outputs, sizeof *shares);
    if (self->status != XARXA_OK || !forward || !table || !shares)
        return NULL;
    for (size_t input = 0, first = 0; input < (size_t)inputs; input++) {
        while (first < (size_t)outputs && forward[first].first + forward[first].count <= input)
            first++;
        table[input] = (reach){first, 0, shares};
        for (size_t i = first; i < (size_t)outputs && forward[i].first <= input; i++)
            shares[table[input].count++] = forward[i].shares[input - forward[i].first];
        shares += table[input].count;
    }
    return table;
}

INLINE void blend_block(float *to, array from, const resizing *plan, reach rows, reach columns,
                        size_t vectors, size_t n)
{
    vec sums[BLOCK_VECTORS] = {0};
    for (size_t y = 0; y < rows.count; y++) {
        size_t at = ((rows.first + y) * plan->source_width + columns.first) * plan->channels;
        for (size_t x = 0; x < columns.count; x++, at += plan->channels) {
            const vec share = vec_splat(rows.shares[y] * columns.shares[x]);
            UNROLL
            for (size_t v = 0; v < vectors; v++)
                sums[v] = vec_fma(share, array_load(from, at + v * LANES, n), sums[v]);
        }
    }
    UNROLL
    for (size_t v = 0; v < vectors; v++)
        vec_store_n(to + v * LANES, sums[v], n);
}

/* Most pixels of a smooth enlargement have two by two sources, and those loops then unroll. */
INLINE void blend_pixel(float *to, array from, const resizing *plan, reach rows, reach columns)
{
    if (rows.count == 2 && columns.count == 2) {
        rows.count = columns.count = 2;
        FOR_VECTORS(i, n, plan->channels,
                    { blend_block(to + i, array_from(from, i), plan, rows, columns, 1, n); });
    } else {
        FOR_BLOCKS(i, vectors, n, 0, plan->channels,
                   { blend_block(to + i, array_from(from, i), plan, rows, columns, vectors, n); });
    }
}

static void resize_pixels(const job *self, size_t pixel, size_t end, workspace space)
{
    const op *op = self->op;
    const resizing plan = *(const resizing *)self->state;
    const shape image = op_result_shape(op);
    const size_t width = (size_t)image.width, height = (size_t)image.height,
                 run = run_pixels((size_t)op->input.channels);
    while (pixel < end) {
        const size_t row = pixel / width, x = pixel % width;
        const size_t count = MIN(MIN(end - pixel, width - x), run);
        const accumulator result = accumulator_run(op, pixel * plan.channels, space.own);
        const reach rows = plan.rows[row % height];
        array from = array_at(op, plan.source, row / height * plan.source_size);
        BY_TYPE(from, {
            for (size_t i = 0; i < count; i++)
                blend_pixel(result.values + i * plan.channels, from, &plan, rows,
                            plan.columns[x + i]);
        });
        accumulator_finish(op, result, 1, count * plan.channels);
        pixel += count;
    }
}

void prepare_resize(job *self)
{
    const op *op = self->op;
    const bool is_forward = op->kind == OP_RESIZE;
    const shape source = is_forward ? op->input : op->output;
    const reach *(*tabulate)(job *, int, int) = is_forward ? tabulate_inputs : tabulate_outputs;
    const resizing plan = {tabulate(self, op->input.height, op->output.height),
                           tabulate(self, op->input.width, op->output.width),
                           is_forward ? SLOT_INPUT : SLOT_GRADIENT,
                           (size_t)source.channels,
                           (size_t)source.width,
                           shape_size(source)};
    job_keep_state(self, &plan, sizeof plan);
    accumulator_reserve(self, run_pixels((size_t)op->input.channels) * plan.channels);
    job_add_phase(self, resize_pixels, (size_t)op->batch * shape_pixels(op_result_shape(op)),
                  streaming_cycles(op));
}
