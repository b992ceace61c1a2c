/* Arrays as sequences: NxTxF numbers or NxT tokens, their lengths, and a target at each step.
 *
 * Their values lie as those of a grey picture or of a list do. So they are read as such, and become
 * sequences afterwards, once the targets and the lengths have had their say. */
#include "data/sequences.h"
#include "data/array/array.h"
#include "data/masks/masks.h"
#include "data/targets.h"

#include <string.h>

bool array_is_lone_sequence(const stored_array *self, const read_request *request)
{
    const shape input = request->hints.input;
    return self->rank == 1 ||
           (self->rank == 2 && input.kind == SHAPE_SEQUENCE &&
            self->sizes[1] == (size_t)input.channels && self->sizes[1] != shape_size(input));
}

xarxa_status array_to_lengths(const stored_array *self, const char *name, sample_set *samples)
{
    if (array_size(self, 0) != samples->count || array_size(self, 1) != 1)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: there are %zu lengths, but %s has %zu samples; give one number for each",
                    name, array_size(self, 0), samples->origin, samples->count);
    TRY(ALLOCATE(samples->lengths, samples->count));
    for (size_t i = 0; i < samples->count; i++) {
        const double length = array_value(self, i);
        if (!(fabs(length) <= SHAPE_MAX_SIZE) || length != floor(length))
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: sample %zu (from 0) has the length %s, which is no number of steps; "
                        "correct it",
                        name, i, text_real(length, 9).text);
        samples->lengths[i] = (int32_t)length;
    }
    return XARXA_OK;
}

/* ---- The inputs ---- */

static bool ends_in_nan(const sample_set *samples)
{
    const size_t size = shape_size(samples->shape), width = (size_t)samples->shape.width;
    const bool could = samples->type == TYPE_F32 && samples->shape.kind == SHAPE_IMAGE;
    for (size_t row = 0; could && row < samples->count; row++) {
        const float *last = (const float *)samples->inputs + (row + 1) * size - width;
        size_t missing = 0;
        while (missing < width && isnan(last[missing]))
            missing++;
        if (missing == width)
            return true;
    }
    return false;
}

static bool looks_like_tokens(const sample_set *samples)
{
    bool all = samples->shape.kind == SHAPE_FLAT && !samples->input_offsets;
    const float *values = samples->inputs;
    const size_t size = shape_size(samples->shape);
    for (size_t i = 0; all && samples->type == TYPE_F32 && i < samples->count * size; i++)
        all = (values[i] >= 0 && values[i] < MAX_TOKENS && floorf(values[i]) == values[i]) ||
              (samples->lengths && (int64_t)(i % size) >= samples->lengths[i / size]);
    return all;
}

/* Integers of that shape that are no flags can be nothing else. */
static bool has_label_for_each(const sample_set *samples, int steps, const read_request *request)
{
    return samples->targets && steps > 1 && samples->target_rows == steps &&
           samples->outputs == steps && !samples->has_float_targets &&
           request->task != TASK_REGRESS && !targets_traits(samples).are_flags;
}

static bool is_marked(const sample_set *samples, const read_request *request)
{
    const shape steps = sequences_shape(samples);
    return samples->inputs && !samples->axes_guessed &&
           (samples->lengths || ends_in_nan(samples) ||
            has_label_for_each(samples, steps.width, request) ||
            (request_reconstructs(request) && sequences_are_likely(samples)));
}

static steps_reading choose_reading(const xarxa_data *data, const read_request *request)
{
    if (request->hints.reading != STEPS_UNKNOWN && request->hints.reading != STEPS_IF_MARKED)
        return request->hints.reading;
    if (!is_marked(&data->samples, request) && !is_marked(&data->test, request))
        return STEPS_NEVER;
    return looks_like_tokens(data->samples.inputs ? &data->samples : &data->test)
               ? STEPS_OF_TOKENS
               : STEPS_OF_FEATURES;
}

static void restore_offsets(sample_set *samples)
{
    const size_t size = shape_size(samples->shape);
    for (size_t row = 0; samples->input_offsets && row < samples->count; row++)
        sample_set_add_offsets(samples, (float *)samples->inputs + row * size);
    free(samples->input_offsets);
    samples->input_offsets = NULL;
}

/* What cannot be read so stays as it is, for the model to refuse. */
static xarxa_status make_sequences(sample_set *samples, steps_reading reading, shape input)
{
    shape steps = sequences_shape(samples);
    if (reading == STEPS_OF_FEATURES && samples->shape.kind == SHAPE_FLAT && input.channels > 1)
        steps = shape_size(steps) == shape_size(input) ? input : (shape){0};
    if (reading == STEPS_NEVER || steps.channels == 0 ||
        (reading == STEPS_OF_TOKENS && steps.channels > 1)) {
        free(samples->lengths);
        samples->lengths = NULL;
        return XARXA_OK;
    }
    restore_offsets(samples);
    samples->shape = reading == STEPS_OF_TOKENS ? shape_flat(steps.width) : steps;
    samples->tokens = reading == STEPS_OF_TOKENS; /* until they are counted */
    samples->planar = samples->axes_guessed = false;
    return sequences_settle_lengths(samples);
}

static xarxa_status note_reading(xarxa_data *data, const read_request *request)
{
    const sample_set *samples = &data->samples;
    const shape own = samples->shape;
    if (request->hints.input.channels > 0 || sequences_room(samples) == 0)
        return XARXA_OK;
    if (samples->tokens > 0)
        return note_add(&data->notes, "%s: took the samples for sequences of %d tokens\n",
                        samples->origin, own.channels);
    const bool is_suspect = own.channels > own.width && !samples->lengths;
    return note_add(&data->notes,
                    "%s%s: took the samples for sequences of %d steps with %d feature%s%s\n",
                    is_suspect ? WARNING : "", samples->origin, own.width, own.channels,
                    text_plural(own.channels),
                    is_suspect ? "; if they are NxFxT, put the steps first with "
                                 "x.transpose(0, 2, 1)"
                               : "");
}

/* ---- The targets ---- */

static bool has_step_targets(const sample_set *samples, const read_request *request)
{
    const network_hints *hints = &request->hints;
    if (!samples->targets || samples->target_rows == 0)
        return false;
    result_kind result = hints->result;
    if (result == RESULT_UNKNOWN && hints->find_result)
        result =
            hints->find_result(hints->context, samples, samples->outputs / samples->target_rows);
    const int room =
        request_wants_steps(request) ? sequences_shape(samples).width : sequences_room(samples);
    if (result == RESULT_OF_SAMPLE ||
        result == RESULT_OF_PIXELS) /* so that the model can say what is amiss */
        return has_label_for_each(samples, room, request);
    if (samples->target_rows == 1 && room != 1)
        return false;
    return result == RESULT_OF_STEPS || samples->target_rows == room;
}

xarxa_status array_settle_sequences(xarxa_data *data, const read_request *request)
{
    TRY(array_settle_masks(data, request));
    if (data->schema.has_pixels)
        return XARXA_OK;
    const steps_reading reading = choose_reading(data, request);
    sample_set *const sets[] = {&data->samples, &data->test};
    for (size_t i = 0; i < COUNT_OF(sets); i++) {
        sample_set *samples = sets[i];
        if (!samples->inputs)
            continue;
        TRY(make_sequences(samples, reading, request->hints.input));
        const bool follows_training = i > 0 && data->samples.targets;
        if (follows_training ? data->samples.target_steps > 0 && samples->target_rows > 0
                             : has_step_targets(samples, request)) {
            samples->target_steps = samples->target_rows;
            samples->outputs /= samples->target_rows;
        }
    }
    return note_reading(data, request);
}

static xarxa_status make_labels(sample_set *samples)
{
    const size_t places = sample_set_places(samples);
    for (size_t i = 0; i < samples->count * places; i++) {
        const float value = ((const float *)samples->targets)[i];
        const bool counts =
            value != XARXA_IGNORE && sample_set_counts(samples, i / places, i % places);
        if (counts && !(value >= 0 && value < MAX_CLASSES && floorf(value) == value))
            return FAIL(
                XARXA_ERROR_INPUT,
                "%s: step %zu of sample %zu (both from 0) has the label %s, but classes are "
                "whole numbers from 0, and -100 ignores a step; if it marks such steps, "
                "name it in `missing`, or for quantities give `task=regress`",
                samples->origin, i % places, i / places, text_real(value, 8).text);
        memcpy((int32_t *)samples->targets + i, &(int32_t){counts ? (int32_t)value : XARXA_IGNORE},
               sizeof(int32_t));
    }
    samples->task = TASK_CLASSIFY;
    samples->outputs = 0;
    return sample_set_check_targets(samples);
}

static bool are_flags(const sample_set *samples)
{
    const size_t outputs = (size_t)samples->outputs, size = sample_set_target_size(samples);
    for (size_t i = 0; i < samples->count * size; i++) {
        const float value = ((const float *)samples->targets)[i];
        if (value != 0 && value != 1 && sample_set_counts(samples, i / size, i % size / outputs))
            return false;
    }
    return true;
}

xarxa_status array_settle_steps(xarxa_data *data, sample_set *samples, const read_request *request)
{
    free(samples->exact_targets);
    samples->exact_targets = NULL;
    if (samples->outputs > 1 && request->task == TASK_CLASSIFY)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: a step has %d targets, but a class is one number; save y.argmax(-1)",
                    samples->origin, samples->outputs);
    const bool is_open = request->task == TASK_NONE;
    if (is_open ? samples->outputs > 1 || samples->has_float_targets
                : request->task == TASK_REGRESS) {
        data->has_flags |= is_open && are_flags(samples);
        return XARXA_OK;
    }
    if (is_open && request->purpose == DATA_FOR_TRAINING)
        TRY(note_add(&data->notes, "the labels are integers, so each step has a class; for "
                                   "quantities, give `task=regress`\n"));
    return make_labels(samples);
}
