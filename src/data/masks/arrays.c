/* Arrays whose targets are NxHxW: a class for each pixel. */
#include "data/array.h"
#include "data/masks/masks.h"

#include <math.h>
#include <string.h>

/* Whole numbers that fill more of a byte than this are rather a picture's own levels. */
enum { MOST_GUESSED_CLASSES = 192 };

/* Zeros unless the targets have two axes, beside any of one channel. */
static shape mask_of(const sample_set *samples)
{
    const int *axes = samples->target_axes, rows = samples->target_rows;
    if (!samples->targets || !samples->inputs || !shape_is_picture(samples->shape))
        return (shape){0};
    if (axes[0] == 1 || axes[2] == 1)
        return (shape){1, axes[axes[0] == 1], axes[1 + (axes[0] == 1)], SHAPE_IMAGE};
    return rows > 1 && samples->outputs > rows
               ? (shape){1, rows, samples->outputs / rows, SHAPE_IMAGE}
               : (shape){0};
}

static bool covers(shape mask, shape picture)
{
    return mask.height == picture.height && mask.width == picture.width;
}

/* The masks say which of the inputs' axes are the channels. */
static bool settle_axes(sample_set *samples, shape mask)
{
    const shape other = shape_with_other_axes(samples->shape, samples->planar);
    if (samples->axes_guessed && !covers(mask, samples->shape) && covers(mask, other)) {
        samples->shape = other;
        samples->planar = !samples->planar;
    }
    samples->axes_guessed &= !covers(mask, samples->shape);
    return covers(mask, samples->shape);
}

typedef struct {
    int distinct; /* of a byte's values */
    bool has[UINT8_MAX + 1], has_larger, has_other;
} label_census;

static label_census take_census(const sample_set *samples)
{
    label_census self = {0};
    const float *values = samples->targets;
    for (size_t i = 0, count = samples->count * (size_t)samples->outputs; i < count; i++)
        if (values[i] >= 0 && values[i] <= UINT8_MAX && (float)(int)values[i] == values[i])
            self.has[(int)values[i]] = true;
        else if (values[i] > UINT8_MAX && floorf(values[i]) == values[i])
            self.has_larger = true;
        else
            self.has_other |= values[i] != XARXA_IGNORE;
    for (int i = 0; i <= UINT8_MAX; i++)
        self.distinct += self.has[i];
    return self;
}

/* Floats are quantities to a network that is given, as they were in release 0.1.0. */
static bool has_masks(sample_set *samples, const read_request *request)
{
    const shape mask = mask_of(samples);
    if (mask.channels == 0 || request->task == TASK_REGRESS || request->is_multilabel ||
        !request_reads_targets(request) || request->resumes_release ||
        request_wants_steps(request) || samples->lengths)
        return false;
    const network_wish *wish = &request->wish;
    result_kind result = wish->result;
    if (result == RESULT_UNKNOWN && wish->find_result)
        result = wish->find_result(wish->context, samples, 2);
    const shape other = shape_with_other_axes(samples->shape, samples->planar);
    const bool fits =
        covers(mask, samples->shape) || (samples->axes_guessed && covers(mask, other));
    if (result == RESULT_OF_STEPS || (result != RESULT_OF_PIXELS && !fits))
        return false;
    const char *loss = request->options->loss;
    const bool is_asked = request->task == TASK_CLASSIFY || (loss && text_same_word(loss, "ce"));
    const label_census found = take_census(samples);
    if (is_asked)
        return result != RESULT_OF_SAMPLE || !samples->has_float_targets;
    if (samples->has_float_targets)
        return wish->reading == STEPS_IF_MARKED && !wish->context && !found.has_other &&
               !found.has_larger && found.distinct == 2 && found.has[0] && found.has[1];
    if (result == RESULT_OF_SAMPLE && found.distinct == found.has[0] + found.has[1])
        return false;
    return found.distinct <= MOST_GUESSED_CLASSES;
}

/* What 255 stands for: the second of two classes, pixels to ignore, or itself. */
static xarxa_status choose_255(int32_t *label, xarxa_data *data, const sample_set *samples,
                               const read_request *request)
{
    const data_schema *model = request->expected;
    const bool has_model = model && model->task != TASK_NONE;
    const label_census found = take_census(samples);
    const bool may_ignore = !request->options->missing && !found.has_larger;
    mask_code code = {.classes = 2, .values = {mask_value_of_level(0), mask_value_of_level(255)}};
    const bool is_recorded = has_model && json_object_get(model->reader, "masks");
    if (is_recorded)
        TRY(mask_code_restore(&code, model->reader, model->outputs));
    const bool is_binary = is_recorded ? code.classes == 2 && code.values[1].number == UINT8_MAX
                                       : found.distinct == 2 && found.has[0] &&
                                             found.has[UINT8_MAX] && !found.has_larger &&
                                             (!has_model || masks_expected_classes(model) == 2);
    *label = is_binary ? 1 : may_ignore ? XARXA_IGNORE : UINT8_MAX;
    if (!is_binary && may_ignore && found.has[UINT8_MAX])
        TRY(note_add(
            &data->notes,
            "%s: pixels of 255 are left out, as in Pascal VOC; `missing=none` makes them a "
            "class\n",
            samples->origin));
    if (!is_binary)
        return XARXA_OK;
    TRY(json_check((data->schema.reader = json_object()) != NULL));
    TRY(json_check((data->schema.names = json_pack("[ss]", "0", "255")) != NULL));
    return mask_code_save(&code, data->schema.reader);
}

static xarxa_status make_labels(sample_set *samples, int32_t label_of_255)
{
    const shape mask = mask_of(samples);
    const size_t pixels = shape_pixels(mask), width = (size_t)mask.width;
    if (mask.channels == 0)
        return FAIL(XARXA_ERROR_INPUT, "%s: the targets are not NxHxW, as the other part's are",
                    samples->origin);
    settle_axes(samples, mask);
    for (size_t i = 0; i < samples->count * pixels; i++) {
        const float value = ((const float *)samples->targets)[i];
        const bool counts = value != XARXA_IGNORE && !isnan(value);
        if (counts && !(value >= 0 && value < MAX_CLASSES && floorf(value) == value))
            return FAIL(
                XARXA_ERROR_INPUT,
                "%s: the pixel at x=%zu, y=%zu of sample %zu (from 0) has the label %s, but "
                "classes are whole numbers from 0, and -100 ignores a pixel; if it marks "
                "such pixels, name it in `missing`, or for quantities give `task=regress`",
                samples->origin, i % width, i % pixels / width, i / pixels,
                text_real(value, 8).text);
        const int32_t label = !counts              ? XARXA_IGNORE
                              : value == UINT8_MAX ? label_of_255
                                                   : (int32_t)value;
        memcpy((int32_t *)samples->targets + i, &label, sizeof label);
    }
    free(samples->exact_targets);
    samples->exact_targets = NULL;
    memset(samples->target_axes, 0, sizeof samples->target_axes);
    samples->mask = mask;
    samples->target_steps = (int)pixels;
    samples->task = TASK_CLASSIFY;
    samples->outputs = 0;
    TRY(sample_set_check_targets(samples));
    samples->outputs = MAX(samples->outputs, 2);
    return XARXA_OK;
}

xarxa_status array_settle_masks(xarxa_data *data, const read_request *request)
{
    sample_set *const sets[] = {&data->samples, &data->test};
    sample_set *first = sets[!data->samples.targets];
    if (!has_masks(first, request))
        return XARXA_OK;
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (sets[i]->targets)
            array_clear_marked(sets[i], request->options->missing);
    int32_t label_of_255;
    TRY(choose_255(&label_of_255, data, first, request));
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        if (sets[i]->targets)
            TRY(make_labels(sets[i], label_of_255));
    data->schema.has_pixels = true;
    return XARXA_OK;
}
