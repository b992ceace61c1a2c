/* The gradient of a lookup's weights. A category's row is its shift times the sum of the batch's
 * gradients, plus those of the few samples that have it. Rows are made in blocks that stay in
 * cache, and an optimiser takes each block at once. */
#include "device/cpu/kernels/fields.h"

enum { BLOCK_FLOATS = 4096 };

/* The shared workspace has padded rows: each sample's gradient; for each field, the sum of those
 * of the samples that lack it; and the sum of all. */
typedef struct {
    size_t stride, block_rows;
} lookup_backward;

static float *shared_row(const job *self, workspace space, size_t row)
{
    return space.shared + row * ((const lookup_backward *)self->state)->stride;
}

static void sum_gradients(const job *self, size_t first, size_t end, workspace space)
{
    const size_t stride = ((const lookup_backward *)self->state)->stride;
    const field_batch fields = field_batch_of(self->op);
    const size_t batch = (size_t)self->op->batch;
    for (size_t field = first; field < end; field++) {
        const bool takes_all = field == fields.count;
        if (!takes_all && field_is_number(&fields, field))
            continue;
        float *sum = shared_row(self, space, batch + field);
        clear_block(sum, 0, 1, stride);
        for (size_t sample = 0; sample < batch; sample++)
            if (takes_all || fields.values[sample * fields.count + field] < 0)
                add_scaled(sum, array_of_floats(shared_row(self, space, sample)), 1, stride);
    }
}

/* Writes the rows from `first` to `end`, which are all of one field. */
static void make_rows(const job *self, workspace space, float *to, size_t field, size_t first,
                      size_t end)
{
    const size_t stride = ((const lookup_backward *)self->state)->stride;
    const field_batch fields = field_batch_of(self->op);
    const size_t batch = (size_t)self->op->batch;
    const float *missing = shared_row(self, space, batch + field);
    const float *all = shared_row(self, space, batch + fields.count);
    const bool is_number = field_is_number(&fields, field);
    if (is_number)
        clear_block(to, 0, 1, stride);
    for (size_t k = first; !is_number && k < end; k++) {
        const float shift = fields.shifts[k];
        const vec share = vec_splat(fields.shares[k] * fields.scales[k]);
        for (size_t i = 0; i < stride; i += LANES)
            vec_store(to + (k - first) * stride + i,
                      vec_fma(share, vec_load(missing + i), shift * vec_load(all + i)));
    }
    for (size_t sample = 0; sample < batch; sample++) {
        const float value = fields.values[sample * fields.count + field];
        const size_t k = is_number ? first : value < 0 ? end : fields.bounds[field] + (size_t)value;
        if (k >= first && k < end)
            add_scaled(to + (k - first) * stride, array_of_floats(shared_row(self, space, sample)),
                       is_number ? value * fields.scales[k] + fields.shifts[k] : fields.scales[k],
                       stride);
    }
}

static void take_blocks(const job *self, size_t first, size_t end, workspace space)
{
    const op *op = self->op;
    const lookup_backward *plan = self->state;
    const field_batch fields = field_batch_of(op);
    const size_t inputs = op_weight_rows(op), stride = plan->stride;
    size_t field = 0;
    for (size_t block = first; block < end; block++) {
        const size_t start = block * plan->block_rows;
        const size_t stop = MIN(start + plan->block_rows, inputs + op->has_bias);
        float *rows =
            op->updates ? space.own : floats_of(op, SLOT_WEIGHT_GRADIENT) + start * stride;
        for (size_t k = start, next; k < MIN(stop, inputs); k = next) {
            while (fields.bounds[field + 1] <= k)
                field++;
            next = MIN(stop, fields.bounds[field + 1]);
            make_rows(self, space, rows + (k - start) * stride, field, k, next);
        }
        if (stop > inputs)
            memcpy(rows + (inputs - start) * stride,
                   shared_row(self, space, (size_t)op->batch + fields.count),
                   stride * sizeof(float));
        if (op->updates)
            update_weights(op, start * stride, rows, (stop - start) * stride, 1);
    }
}

void prepare_lookup_backward(job *self)
{
    const op *op = self->op;
    const size_t batch = (size_t)op->batch, fields = (size_t)op->fields;
    lookup_backward plan = {.stride = parameter_stride(op->output.channels)};
    /* Each block looks through the batch, which must not cost more than its rows. */
    plan.block_rows = DIVIDE_UP(MAX(BLOCK_FLOATS, batch), plan.stride);
    job_keep_state(self, &plan, sizeof plan);
    job_reserve_own(self, op->updates ? plan.block_rows * plan.stride : 0);
    job_reserve_shared(self, (batch + fields + 1) * plan.stride);
    self->kernel = op->updates ? "lookup backward + update" : "lookup backward";
    const double batch_cycles = (double)batch * vectors_in(plan.stride);
    job_add_phase(self, widen_gradients, batch, batch_cycles);
    job_add_phase(self, sum_gradients, fields + 1, batch_cycles + (double)(batch * fields));
    job_add_phase(self, take_blocks, DIVIDE_UP(op_weight_rows(op) + op->has_bias, plan.block_rows),
                  streaming_cycles(op) + batch_cycles * (double)fields);
}
