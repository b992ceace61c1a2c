/* Reserves the sums of a convolution's shares, and adds them up in a last phase. */
#include "device/cpu/kernels/conv_sums.h"

conv_sums conv_sums_create(job *self, size_t weight_shares, size_t reduction_shares)
{
    const op *op = self->op;
    conv_sums sums = {.weight_shares = weight_shares,
                      .weight_floats = op_elements(op, SLOT_WEIGHT_GRADIENT),
                      .reduction_shares = takes_sums(op) ? reduction_shares : 0};
    sums.weights = job_reserve_shared(self, (weight_shares - 1) * sums.weight_floats);
    sums.reductions = job_reserve_shared(self, sums.reduction_shares *
                                                   reduction_floats(reduced_norm(op).channels));
    if (op_has(op, SLOT_BEFORE_WEIGHTS))
        sums.before = job_reserve_own(self, coefficients_floats((size_t)op->input.channels));
    if (op_has(op, SLOT_AFTER_WEIGHTS))
        sums.after = job_reserve_own(self, coefficients_floats((size_t)op->output.channels));
    return sums;
}

float *weight_sums_of(const job *self, size_t share, workspace space)
{
    const conv_sums *sums = self->state;
    return share == 0 ? floats_of(self->op, SLOT_WEIGHT_GRADIENT)
                      : space.shared + sums->weights + (share - 1) * sums->weight_floats;
}

/* Also zeroes the padding of each row, which the algorithms leave alone. */
static void add_weight_sums(const job *self, size_t first, size_t end, workspace space)
{
    const conv_sums *sums = self->state;
    const size_t columns = (size_t)self->op->output.channels,
                 stride = parameter_stride((int)columns);
    for (size_t at = first * stride; at < end * stride; at += stride) {
        float *to = floats_of(self->op, SLOT_WEIGHT_GRADIENT) + at;
        for (size_t share = 1; share < sums->weight_shares; share++) {
            const float *from = weight_sums_of(self, share, space) + at;
            FOR_VECTORS(i, n, columns, {
                vec_store_n(to + i, vec_load_n(to + i, n) + vec_load_n(from + i, n), n);
            });
        }
        clear_block(to + columns, 0, 1, stride - columns);
    }
}

/* The last phase has as many items as the longest of these lists, and each takes its part of all.
 */
typedef struct {
    size_t weight_rows, reduced_lines, running_lines;
    size_t items;
} conclusion;

static conclusion conclusion_of(const op *self, const conv_sums *sums)
{
    const size_t stride = parameter_stride(self->output.channels);
    const bool has_work = sums->weight_shares > 1 || stride > (size_t)self->output.channels;
    conclusion all = {
        .weight_rows = has_work ? sums->weight_floats / stride : 0,
        .reduced_lines = takes_sums(self) ? DIVIDE_UP(reduced_norm(self).channels, LINE) : 0,
        .running_lines =
            op_has(self, SLOT_RUNNING) ? DIVIDE_UP((size_t)self->input.channels, LINE) : 0};
    all.items = MAX(all.weight_rows, MAX(all.reduced_lines, all.running_lines));
    return all;
}

static void conclude(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const conv_sums *sums = self->state;
    conclusion all = conclusion_of(op, sums);
    all.items = self->phases[self->phase_count - 1].items;
    add_weight_sums(self, cut_at(all.weight_rows, 1, all.items, first),
                    cut_at(all.weight_rows, 1, all.items, end), space);
    reductions_conclude(reduced_norm(op), op->kind == OP_CONV_BACKWARD,
                        space.shared + sums->reductions, sums->reduction_shares,
                        cut_at(all.reduced_lines, 1, all.items, first),
                        cut_at(all.reduced_lines, 1, all.items, end));
    const size_t line = cut_at(all.running_lines, 1, all.items, first),
                 stop = cut_at(all.running_lines, 1, all.items, end);
    if (line < stop)
        update_running_statistics(op_norm_before(op),
                                  channels_of_lines((size_t)op->input.channels, line, stop));
}

void conv_sums_add_phase(job *self, const conv_sums *sums)
{
    const conclusion all = conclusion_of(self->op, sums);
    if (all.items > 0)
        job_add_phase(
            self, conclude, all.items,
            (double)((sums->weight_shares - 1) * sums->weight_floats) / 2 +
                20.0 * (double)all.weight_rows +
                reductions_cycles(reduced_norm(self->op).channels, sums->reduction_shares));
}
