/* A linear layer on ramps. Once a batch, each staircase's weights are summed up to each of its
 * ramps, and the shifts' product joins the bias. A sample then blends two of those sums for each
 * staircase, and skips one that it has not begun to climb, as with most categories. */
#include "device/cpu/kernels/ramps.h"

/* The vectors of a sample that stay in registers: with a factor, half of AVX2's. */
enum { STRIP = 8 };

typedef struct {
    uint32_t offset; /* of a row of sums */
    float factor;
} term;

/* The shared workspace: padded rows, and then the staircases. */
typedef struct {
    size_t stride, width; /* of a row, and its whole vectors */
    size_t blocks;
    size_t shifts, bias, staircases; /* offsets: the sums come first, and the shifts' by block */
    size_t terms;                    /* and in a thread's own, after a row */
} blend;

static void sum_blocks(const job *self, size_t first, size_t end, workspace space)
{
    const blend *plan = self->state;
    const ramp_table ramps = ramp_table_of(self->op);
    const size_t stride = plan->stride, width = plan->width;
    array weights = array_at(self->op, SLOT_WEIGHTS, 0);
    for (size_t block = first; block < end; block++) {
        float *shifted = space.shared + plan->shifts + block * stride;
        clear_block(shifted, 0, 1, width);
        const size_t stop = next_staircase(&ramps, (block + 1) * RAMP_BLOCK);
        for (size_t k = next_staircase(&ramps, block * RAMP_BLOCK); k < stop; k++) {
            const vec height = vec_splat(ramps.heights[k]), shift = vec_splat(ramps.shifts[k]);
            const bool continues = ramp_continues(&ramps, k);
            float *sums = space.shared + k * stride;
            BY_TYPE(weights, {
                for (size_t i = 0; i < width; i += LANES) {
                    const vec weight = array_load(weights, k * stride + i, LANES);
                    const vec below = continues ? vec_load(sums + i - stride) : vec_zero();
                    vec_store(sums + i, vec_fma(height, weight, below));
                    vec_store(shifted + i, vec_fma(shift, weight, vec_load(shifted + i)));
                }
            });
        }
    }
}

static void merge_blocks(const job *self, size_t first, size_t end, workspace space)
{
    (void)first;
    (void)end;
    const op *op = self->op;
    const blend *plan = self->state;
    float *bias = space.shared + plan->bias;
    add_partial_sums(bias, space.shared + plan->shifts, plan->stride, plan->blocks, plan->width);
    if (op->has_bias)
        add_scaled(bias, array_at(op, SLOT_WEIGHTS, op_weight_rows(op) * plan->stride), 1,
                   plan->width);
    list_staircases(op, (staircase *)(space.shared + plan->staircases));
}

/* Each term is written, and kept only if it counts. */
INLINE size_t list_terms(term *terms, const staircase *list, const ramp_table *ramps,
                         const float *fields, size_t stride)
{
    size_t count = 0;
    for (const staircase *each = list; each->end > 0; each++) {
        float risen;
        const size_t k = staircase_climb(each, ramps, fields, &risen);
        terms[count] = (term){(uint32_t)(k * stride), risen};
        count += risen != 0;
        terms[count] = (term){(uint32_t)((k - 1) * stride), 1 - risen};
        count += (k > each->first) & (risen != 1);
    }
    return count;
}

INLINE void blend_strip(float *to, const float *sums, size_t bias, const term *terms, size_t count,
                        size_t vectors)
{
    vec totals[STRIP];
    for (size_t v = 0; v < vectors; v++)
        totals[v] = vec_load(sums + bias + v * LANES);
    for (const term *each = terms; each < terms + count; each++)
        for (size_t v = 0; v < vectors; v++)
            totals[v] = vec_fma(vec_splat(each->factor), vec_load(sums + each->offset + v * LANES),
                                totals[v]);
    for (size_t v = 0; v < vectors; v++)
        vec_store(to + v * LANES, totals[v]);
}

static void blend_samples(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const blend *plan = self->state;
    const ramp_table ramps = ramp_table_of(op);
    const size_t outputs = (size_t)op->output.channels, strip = (size_t)STRIP * LANES;
    term *terms = (term *)(space.own + plan->terms);
    for (size_t sample = first; sample < end; sample++) {
        const size_t count =
            list_terms(terms, (const staircase *)(space.shared + plan->staircases), &ramps,
                       floats_of(op, SLOT_INPUT) + sample * (size_t)op->fields, plan->stride);
        size_t i = 0;
        for (; i + strip <= plan->width; i += strip)
            blend_strip(space.own + i, space.shared + i, plan->bias, terms, count, STRIP);
        for (; i + strip / 2 <= plan->width; i += strip / 2)
            blend_strip(space.own + i, space.shared + i, plan->bias, terms, count, STRIP / 2);
        for (; i < plan->width; i += LANES)
            blend_strip(space.own + i, space.shared + i, plan->bias, terms, count, 1);
        epilogue_apply(op, array_of_floats(space.own), sample * outputs, outputs);
    }
}

void prepare_blend(job *self)
{
    const op *op = self->op;
    const size_t count = op_weight_rows(op), stride = parameter_stride(op->output.channels);
    const size_t blocks = DIVIDE_UP(count, RAMP_BLOCK);
    const blend plan = {.stride = stride,
                        .width = ROUND_UP((size_t)op->output.channels, LANES),
                        .blocks = blocks,
                        .shifts = count * stride,
                        .bias = (count + blocks) * stride,
                        .staircases = (count + blocks + 1) * stride,
                        .terms = stride};
    job_keep_state(self, &plan, sizeof plan);
    job_reserve_shared(self, plan.staircases + (count + 1) * STAIRCASE_FLOATS);
    job_reserve_own(self, stride + (count + 1) * (sizeof(term) / sizeof(float)));
    const double row_cycles = 2 * vectors_in(plan.width);
    job_add_phase(self, sum_blocks, blocks, 2 * (double)count * row_cycles);
    job_add_phase(self, merge_blocks, 1, 0);
    job_add_phase(self, blend_samples, (size_t)op->batch,
                  (double)op->batch * op->fields * (2 * row_cycles + 30));
}
