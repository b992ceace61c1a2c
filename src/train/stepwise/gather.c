/* Copies some of the samples of any data into a batch, as a caller would have made it. */
#include "train/stepwise/batch.h"

#include "data/offsets.h"
#include "data/sequences.h"

#include <string.h>

static xarxa_status check(const data_part *part, size_t first, size_t count)
{
    const sample_set *samples = part->samples;
    if (count == 0 || first > part->count || count > part->count - first)
        return FAIL(XARXA_ERROR_USAGE,
                    "a step needs some of the %zu samples, and %zu from %zu on were asked for",
                    part->count, count, first);
    if (samples->task == TASK_NONE || !part->rows)
        return FAIL(XARXA_ERROR_INPUT, "%s: the samples have no labels or targets",
                    samples->origin);
    if (samples->masks || samples->is_text)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: a trainer cuts no crops and no windows of text; give it arrays",
                    samples->origin);
    return XARXA_OK;
}

static xarxa_status describe(xarxa_arrays *batch, const sample_set *samples, const network *network)
{
    const shape input = network->input;
    if (network->tokens > 0) {
        batch->steps = (int)shape_size(samples->shape);
        return XARXA_OK;
    }
    batch->channels = input.channels;
    if (input.kind == SHAPE_SEQUENCE)
        return sequences_view(samples, input, &batch->steps);
    bool planar;
    TRY(sample_set_view(samples, input, &planar));
    if (input.kind == SHAPE_IMAGE) {
        batch->height = input.height;
        batch->width = input.width;
        batch->channels_last = !planar;
    }
    return XARXA_OK;
}

static void add_offsets(float *values, size_t count, const double *offsets, size_t period)
{
    for (size_t i = 0; offsets && i < count; i++)
        values[i] = (float)(values[i] + offsets[i % period]);
}

static xarxa_status copy_inputs(xarxa_arrays *batch, const sample_set *samples,
                                const uint32_t *rows)
{
    const size_t size = shape_size(samples->shape), bytes = size * type_size(samples->type);
    void *inputs = memory_allocate_aligned(batch->count, bytes);
    if (!inputs)
        return XARXA_ERROR_MEMORY;
    if (samples->type == TYPE_U8)
        batch->bytes = inputs;
    else
        batch->floats = inputs;
    for (size_t i = 0; i < batch->count; i++)
        TRY(sample_set_read(samples, rows[i], (char *)inputs + i * bytes));
    if (batch->floats)
        add_offsets(inputs, batch->count * size, samples->input_offsets, size);
    return XARXA_OK;
}

/* Labels, lengths and weights all take four bytes, as floats do. NULL stays NULL. */
static xarxa_status copy_rows(void **copy, const void *values, size_t size, const uint32_t *rows,
                              size_t count)
{
    const size_t bytes = size * sizeof(float);
    *copy = values ? memory_allocate(count, bytes) : NULL;
    for (size_t i = 0; *copy && i < count; i++)
        memcpy((char *)*copy + i * bytes, (const char *)values + rows[i] * bytes, bytes);
    return *copy || !values ? XARXA_OK : XARXA_ERROR_MEMORY;
}

xarxa_status batch_gather(xarxa_arrays *batch, const xarxa_model *model, const data_part *part,
                          size_t first, size_t count)
{
    const sample_set *samples = part->samples;
    *batch = (xarxa_arrays){XARXA_ARRAYS_DEFAULTS, .count = count, .outputs = samples->outputs,
                            .target_steps = samples->target_steps};
    TRY(check(part, first, count));
    TRY(describe(batch, samples, model->network));
    const uint32_t *rows = part->rows + first;
    TRY(copy_inputs(batch, samples, rows));
    void *copy;
    TRY(copy_rows(&copy, samples->lengths, 1, rows, count));
    batch->lengths = copy;
    TRY(copy_rows(&copy, samples->weights, 1, rows, count));
    batch->sample_weights = copy;
    const size_t size = sample_set_target_size(samples);
    TRY(copy_rows(&copy, samples->targets, size, rows, count));
    if (samples->task == TASK_CLASSIFY) {
        batch->labels = copy;
    } else if (copy) {
        batch->targets = copy;
        add_offsets(copy, count * size, samples->target_offsets, (size_t)samples->outputs);
    }
    return XARXA_OK;
}

void batch_free(xarxa_arrays *batch)
{
    free((void *)batch->floats);
    free((void *)batch->bytes);
    free((void *)batch->labels);
    free((void *)batch->targets);
    free((void *)batch->lengths);
    free((void *)batch->sample_weights);
}
