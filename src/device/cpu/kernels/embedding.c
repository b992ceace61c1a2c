/* Looks tokens up in a table, and adds their gradients up in one, but for the padding's.
 *
 * Backward, a thread owns a part of the table and passes over all the tokens, so sums keep their
 * order with no copy of the table for each thread. */
#include "device/cpu/kernels/kernels.h"

INLINE size_t token_at(const op *self, const float *tokens, size_t step)
{
    const float last = (float)(self->table.rows - 1), given = tokens[step];
    return given > 0 ? (size_t)MIN(given, last) : 0;
}

static void look_up(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const size_t channels = (size_t)op->output.channels;
    const size_t stride = parameter_stride(op->table.by_columns ? op->table.rows : (int)channels);
    const float *table = floats_of(op, SLOT_WEIGHTS), *tokens = floats_of(op, SLOT_INPUT);
    for (size_t step = first; step < end; step++) {
        const size_t token = token_at(op, tokens, step);
        const array to = array_at(op, SLOT_OUTPUT, step * channels);
        if (!op->table.by_columns) {
            store_block(to, 0, table + token * stride, 0, 1, channels);
            continue;
        }
        const accumulator result = accumulator_run(op, step * channels, space.own);
        for (size_t i = 0; i < channels; i++)
            result.values[i] = table[i * stride + token];
        accumulator_finish(op, result, 1, channels);
    }
}

/* An item is a token. */
static void add_to_rows(const job *self, size_t first, size_t end, workspace space)
{
    (void)space;
    const op *op = self->op;
    const size_t channels = (size_t)op->output.channels, stride = parameter_stride((int)channels);
    const float *tokens = floats_of(op, SLOT_INPUT);
    float *table = floats_of(op, SLOT_WEIGHT_GRADIENT);
    memset(table + first * stride, 0, (end - first) * stride * sizeof *table);
    for (size_t step = 0, steps = op_elements(op, SLOT_INPUT); step < steps; step++) {
        const size_t token = token_at(op, tokens, step);
        if (token < first || token >= end || token + 1 == (size_t)op->table.padding)
            continue;
        const array gradient = array_at(op, SLOT_GRADIENT, step * channels);
        float *row = table + token * stride;
        FOR_VECTORS(i, n, channels,
                    { vec_store(row + i, vec_load(row + i) + array_load(gradient, i, n)); });
    }
}

/* An item is a channel. */
static void add_to_columns(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const size_t channels = (size_t)op->output.channels, stride = parameter_stride(op->table.rows);
    const float *tokens = floats_of(op, SLOT_INPUT);
    float *table = floats_of(op, SLOT_WEIGHT_GRADIENT) + first * stride;
    memset(table, 0, (end - first) * stride * sizeof *table);
    for (size_t step = 0, steps = op_elements(op, SLOT_INPUT); step < steps; step++) {
        const size_t token = token_at(op, tokens, step);
        if (token + 1 == (size_t)op->table.padding)
            continue;
        const float *gradient =
            as_floats(array_at(op, SLOT_GRADIENT, step * channels + first), end - first, space.own);
        float *column = table + token;
        for (size_t i = 0; i < end - first; i++)
            column[i * stride] += gradient[i];
    }
}

void prepare_embedding(job *self)
{
    const op *op = self->op;
    const size_t steps = op_elements(op, SLOT_INPUT), channels = (size_t)op->output.channels;
    const bool by_columns = op->table.by_columns;
    const double cycles = streaming_cycles(op) + (by_columns ? (double)(steps * channels) : 0);
    job_reserve_own(self, channels);
    if (op->kind == OP_EMBEDDING) {
        job_add_phase(self, look_up, steps, cycles);
        return;
    }
    const size_t items = by_columns ? channels : (size_t)op->table.rows;
    job_add_phase(self, by_columns ? add_to_columns : add_to_rows, items, cycles);
    job_coarsen_phase(self, items); /* each call passes over all the tokens */
}
