/* The targets of arrays: those that are missing, their task, and the order of their axes. */
#include "data/targets.h"
#include "data/array/array.h"
#include "data/offsets.h"

#include <math.h>
#include <string.h>

/* `marks` are words with commas between, of which only numbers can be in an array. */
void array_clear_marked(sample_set *samples, const char *marks)
{
    float *targets = samples->targets;
    for (short_text word; text_next_word(&word, &marks);) {
        double mark;
        if (!text_parse_real(word.text, &mark))
            continue;
        for (size_t i = 0; i < sample_set_target_count(samples); i++)
            targets[i] = targets[i] == (float)mark ? NAN : targets[i];
    }
}

static bool lacks_target(const sample_set *samples, size_t row)
{
    const float *targets = (const float *)samples->targets + row * (size_t)samples->outputs;
    bool lacks = false;
    for (int i = 0; i < samples->outputs; i++)
        lacks |= isnan(targets[i]);
    return lacks;
}

static xarxa_status leave_out_unlabelled(sample_set *samples, text_builder *notes)
{
    const size_t count = samples->count, outputs = (size_t)samples->outputs,
                 targets = outputs * sizeof(float);
    const size_t inputs = shape_size(samples->shape) * type_size(samples->type);
    size_t kept = 0;
    while (kept < count && !lacks_target(samples, kept))
        kept++;
    if (kept == count)
        return XARXA_OK;
    TRY(sample_set_own_inputs(samples));
    TRY(ALLOCATE(samples->numbers, count));
    kept = 0;
    for (size_t row = 0; row < count; row++) {
        if (lacks_target(samples, row))
            continue;
        memmove((char *)samples->inputs + kept * inputs, (char *)samples->inputs + row * inputs,
                inputs);
        memmove((char *)samples->targets + kept * targets, (char *)samples->targets + row * targets,
                targets);
        if (samples->exact_targets)
            memmove(samples->exact_targets + kept * outputs, samples->exact_targets + row * outputs,
                    outputs * sizeof(double));
        if (samples->lengths)
            samples->lengths[kept] = samples->lengths[row];
        if (samples->weights)
            samples->weights[kept] = samples->weights[row];
        samples->numbers[kept++] = (uint32_t)row;
    }
    samples->count = kept;
    if (kept == 0)
        return FAIL(XARXA_ERROR_INPUT, "%s: the target is missing (NaN) in every sample",
                    samples->origin);
    return text_append(notes, "%s: left out %zu sample%s whose target is missing\n",
                       samples->origin, count - kept, text_plural(count - kept));
}

static xarxa_status settle(xarxa_data *data, sample_set *samples, const read_request *request)
{
    array_clear_marked(samples, request->options->missing);
    if (samples->target_steps > 0)
        return array_settle_steps(data, samples, request);
    TRY(leave_out_unlabelled(samples, &data->notes));
    TRY(sample_set_check_targets(samples));
    const target_source source = {TARGETS_IN_ARRAY, .are_floats = samples->has_float_targets,
                                  .exact = samples->exact_targets};
    return targets_settle(data, samples, source, request);
}

static xarxa_status centre_targets(sample_set *samples, const read_request *request)
{
    const size_t outputs = (size_t)samples->outputs;
    if (samples->exact_targets && samples->task == TASK_REGRESS)
        TRY(offsets_apply(samples, OFFSETS_OF_TARGETS,
                          (double_matrix){samples->exact_targets, samples->count, outputs, outputs},
                          request));
    free(samples->exact_targets);
    samples->exact_targets = NULL;
    return XARXA_OK;
}

xarxa_status array_settle_targets(xarxa_data *data, const read_request *request)
{
    read_request held = *request;
    data_schema trained;
    if (data->schema.has_pixels)
        return XARXA_OK;
    if (data->samples.targets) {
        TRY(settle(data, &data->samples, request));
        trained = (data_schema){.task = data->samples.task,
                                .outputs = data->samples.outputs,
                                .names = data->schema.names};
        held.task = trained.task;
        held.expected = &trained;
    }
    if (data->test.targets)
        TRY(settle(data, &data->test, &held));
    TRY(centre_targets(&data->samples, request));
    return centre_targets(&data->test, request);
}

bool sample_set_targets_need_ordering(const sample_set *self, shape input, shape output)
{
    const int *axes = self->target_axes;
    if (self->task != TASK_REGRESS || !shape_order_matters(output) ||
        !shape_equal((shape){axes[2], axes[0], axes[1], SHAPE_IMAGE}, output))
        return false;
    /* Where the sizes fit either way, the targets are as the inputs are. */
    bool planar = true;
    return !shape_equal((shape){axes[0], axes[1], axes[2], SHAPE_IMAGE}, output) ||
           (sample_set_view(self, input, &planar) == XARXA_OK && !planar);
}

static void put_channels_first(void *values, void *scratch, shape image, size_t width)
{
    const size_t size = shape_size(image), pixels = shape_pixels(image);
    memcpy(scratch, values, size * width);
    for (size_t i = 0; i < size; i++)
        memcpy((char *)values + i * width,
               (char *)scratch + (i % pixels * (size_t)image.channels + i / pixels) * width, width);
}

static xarxa_status order_targets(sample_set *self, shape output)
{
    const size_t size = shape_size(output);
    double *stored;
    TRY(ALLOCATE(stored, size));
    for (size_t i = 0; i < self->count; i++)
        put_channels_first((float *)self->targets + i * size, stored, output, sizeof(float));
    if (self->target_offsets)
        put_channels_first(self->target_offsets, stored, output, sizeof(double));
    free(stored);
    memset(self->target_axes, 0, sizeof self->target_axes);
    return XARXA_OK;
}

xarxa_status data_order_targets(xarxa_data *self, shape input, shape output)
{
    sample_set *const sets[] = {&self->samples, &self->test};
    bool any = false;
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (sample_set_targets_need_ordering(sets[i], input, output)) {
            TRY(order_targets(sets[i], output));
            any = true;
        }
    return any ? text_append(&self->notes,
                             "the targets have their channels last; the network's outputs are in "
                             "C,H,W order: %s\n",
                             shape_text(output).text)
               : XARXA_OK;
}
