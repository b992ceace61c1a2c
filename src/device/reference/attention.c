/* Scaled dot-product attention, a query of a head at a time. */
#include "device/reference/reference.h"

#include <math.h>
#include <string.h>

enum { QUERY, KEY, VALUE };

typedef struct {
    const op *op;
    size_t sample, head;
    size_t size, channels;      /* of a head, and of them all */
    size_t padded_steps, steps; /* that every sequence takes, and that this one has */
} head;

static head head_at(const op *self, size_t index)
{
    const size_t heads = (size_t)self->attention.heads, channels = (size_t)self->output.channels;
    return (head){self,
                  index / heads,
                  index % heads,
                  channels / heads,
                  channels,
                  (size_t)self->input.width,
                  reference_steps(self, index / heads)};
}

static size_t count_heads(const op *self)
{
    return (size_t)self->batch * (size_t)self->attention.heads;
}

static size_t input_index(head of, size_t part, size_t step, size_t i)
{
    return ((of.sample * of.padded_steps + step) * 3 + part) * of.channels + of.head * of.size + i;
}

static size_t output_index(head of, size_t step, size_t i)
{
    return (of.sample * of.padded_steps + step) * of.channels + of.head * of.size + i;
}

static size_t cache_index(head of, size_t part, size_t step, size_t i)
{
    const size_t stride = parameter_stride(of.op->attention.capacity);
    const size_t channel = of.head * of.size + i;
    return part == KEY ? channel * stride + step : (stride + step) * of.channels + channel;
}

static double value_of(head of, size_t part, size_t step, size_t i)
{
    if (part != QUERY && op_has(of.op, SLOT_STATE))
        return reference_load(of.op, SLOT_STATE, cache_index(of, part, step, i));
    return reference_load(of.op, SLOT_INPUT, input_index(of, part, step, i));
}

static double score_of(head of, size_t query, size_t key)
{
    double sum = 0;
    for (size_t i = 0; i < of.size; i++)
        sum += value_of(of, QUERY, query, i) * value_of(of, KEY, key, i);
    return sum / sqrt((double)of.size);
}

/* What dropout multiplies a probability by. */
static double kept_of(head of, size_t query, size_t key)
{
    const float probability = of.op->attention.dropout;
    if (probability == 0)
        return 1;
    const uint64_t mask = dropout_key(of.op, host_address(of.op, SLOT_STEP), of.sample);
    uint32_t bits = (uint32_t)((of.head * of.padded_steps + query) * of.padded_steps + key);
    RANDOM_SCRAMBLE(bits, mask);
    return bits < dropout_threshold(probability) ? 0 : 1 / (1.0 - probability);
}

static size_t keys_seen(head of, size_t query)
{
    return query >= of.steps ? 0 : of.op->attention.causal ? query + 1 : of.steps;
}

/* Writes a query's output, and returns its log sum. */
static double attend(head of, size_t query, size_t keys, double *probabilities)
{
    double greatest = -INFINITY, sum = 0;
    for (size_t key = 0; key < keys; key++) {
        probabilities[key] = score_of(of, query, key);
        greatest = fmax(greatest, probabilities[key]);
    }
    for (size_t key = 0; key < keys; key++)
        sum += exp(probabilities[key] - greatest);
    const double log_sum = keys > 0 ? greatest + log(sum) : 0;
    for (size_t key = 0; key < keys; key++)
        probabilities[key] = exp(probabilities[key] - log_sum) * kept_of(of, query, key);
    for (size_t i = 0; i < of.size; i++) {
        double mean = 0;
        for (size_t key = 0; key < keys; key++)
            mean += probabilities[key] * value_of(of, VALUE, key, i);
        reference_finish(of.op, output_index(of, query, i), mean);
    }
    return log_sum;
}

size_t reference_attention_scratch(const op *self)
{
    return MAX((size_t)self->attention.capacity,
               shape_size(self->input) / (size_t)self->attention.heads);
}

void reference_attention(const op *self, double *scratch)
{
    for (size_t index = 0; index < count_heads(self); index++) {
        const head of = head_at(self, index);
        for (size_t query = 0; query < of.padded_steps; query++)
            reference_store(self, SLOT_LOG_SUMS, index * of.padded_steps + query,
                            attend(of, query, keys_seen(of, query), scratch));
    }
}

void reference_cached_attention(const op *self, double *scratch)
{
    const size_t past = ((const step_state *)host_address(self, SLOT_STEP))->position;
    for (size_t index = 0; index < count_heads(self); index++) {
        const head of = head_at(self, index);
        for (size_t step = 0; step < of.steps; step++) {
            for (size_t part = KEY; part <= VALUE; part++)
                for (size_t i = 0; i < of.size; i++)
                    reference_store(
                        self, SLOT_STATE, cache_index(of, part, past + step, i),
                        reference_load(self, SLOT_INPUT, input_index(of, part, step, i)));
            attend(of, step, past + step + 1, scratch);
        }
    }
}

/* `sums` are the head's gradients, as [steps][part][size]. */
static void add_gradients(head of, size_t query, double log_sum, double *sums)
{
    const op *self = of.op;
    double mean = 0; /* of the probabilities' gradients, weighed by the probabilities */
    for (size_t i = 0; i < of.size; i++)
        mean += reference_load(self, SLOT_GRADIENT, output_index(of, query, i)) *
                reference_load(self, SLOT_OTHER, output_index(of, query, i));
    for (size_t key = 0; key < keys_seen(of, query); key++) {
        const double probability = exp(score_of(of, query, key) - log_sum);
        const double kept = kept_of(of, query, key);
        double of_probability = 0;
        for (size_t i = 0; i < of.size; i++) {
            const double gradient = reference_load(self, SLOT_GRADIENT, output_index(of, query, i));
            of_probability += kept * gradient * value_of(of, VALUE, key, i);
            sums[(3 * key + VALUE) * of.size + i] += kept * probability * gradient;
        }
        const double of_product = probability * (of_probability - mean) / sqrt((double)of.size);
        for (size_t i = 0; i < of.size; i++) {
            sums[(3 * query + QUERY) * of.size + i] += of_product * value_of(of, KEY, key, i);
            sums[(3 * key + KEY) * of.size + i] += of_product * value_of(of, QUERY, query, i);
        }
    }
}

void reference_attention_backward(const op *self, double *scratch)
{
    for (size_t index = 0; index < count_heads(self); index++) {
        const head of = head_at(self, index);
        memset(scratch, 0, 3 * of.padded_steps * of.size * sizeof *scratch);
        for (size_t query = 0; query < of.steps; query++)
            add_gradients(of, query,
                          reference_load(self, SLOT_LOG_SUMS, index * of.padded_steps + query),
                          scratch);
        for (size_t row = 0; row < 3 * of.padded_steps; row++)
            for (size_t i = 0; i < of.size; i++)
                reference_finish(self, input_index(of, row % 3, row / 3, i),
                                 scratch[row * of.size + i]);
    }
}
