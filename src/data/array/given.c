/* The reader of the caller's xarxa_samples. They take the steps of an .npz's arrays, so the same
 * values give the same samples. */
#include "data/array/array.h"
#include "data/labels.h"

#include <math.h>
#include <string.h>

/* Its `values` stay the caller's. */
static xarxa_status view_array(stored_array *view, const xarxa_array *given, const char *name)
{
    *view = (stored_array){.rank = given->rank, .values = (void *)given->values};
    if (!given->values || !given->type || strlen(given->type) != 2 ||
        !array_take_type(view, given->type))
        return FAIL(XARXA_ERROR_USAGE, "%s needs its values, and a type such as f4 or i8", name);
    if (given->rank < 0 || given->rank > XARXA_MAX_RANK)
        return FAIL(XARXA_ERROR_USAGE, "%s: an array has at most %d axes", name, XARXA_MAX_RANK);
    for (int axis = 0; axis < given->rank; axis++) {
        if (given->sizes[axis] < 0)
            return FAIL(XARXA_ERROR_USAGE, "%s: the size of axis %d is negative", name, axis);
        view->sizes[axis] = (size_t)given->sizes[axis];
    }
    return XARXA_OK;
}

static short_text array_name(const char *role, const read_request *request)
{
    short_text name;
    snprintf(name.text, sizeof name.text, "%s%s", role, request->is_validation ? "_val" : "");
    return name;
}

static xarxa_status take_inputs(sample_set *samples, const xarxa_array *given,
                                const read_request *request)
{
    stored_array array;
    TRY(text_copy(&samples->origin, array_name("x", request).text));
    TRY(view_array(&array, given, samples->origin));
    const xarxa_status status = array_to_inputs(&array, samples, request);
    samples->has_lent_inputs = samples->inputs == given->values;
    return status;
}

static xarxa_status take_targets(sample_set *samples, const xarxa_array *given,
                                 const read_request *request)
{
    const short_text name = array_name("y", request);
    if (!given->values)
        return FAIL(XARXA_ERROR_USAGE, "%s: there are no targets; give %s%s", samples->origin,
                    name.text, request_other_task(request).text);
    stored_array array;
    TRY(view_array(&array, given, name.text));
    const size_t count = array_size(&array, 0);
    const xarxa_status status = array_to_targets(&array, name.text, samples);
    if (samples->targets != given->values)
        return status;
    /* The later steps write in them. */
    if (!(samples->targets = memory_allocate_aligned(count, sizeof(float))))
        return XARXA_ERROR_MEMORY;
    memcpy(samples->targets, given->values, count * sizeof(float));
    return status;
}

static xarxa_status take_lengths(xarxa_data *data, const xarxa_array *given,
                                 const read_request *request)
{
    const short_text name = array_name("lengths", request);
    if (!request_wants_steps(request) && request->hints.reading != STEPS_IF_MARKED &&
        request->hints.reading != STEPS_UNKNOWN)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s are for sequences, and this network takes none; give samples of one size",
                    name.text);
    stored_array array;
    TRY(view_array(&array, given, name.text));
    return array_to_lengths(&array, name.text, &data->samples);
}

static xarxa_status take_weights(sample_set *samples, const xarxa_array *given)
{
    const message_text name = message_spell("`sample_weights`");
    stored_array array;
    TRY(view_array(&array, given, name.text));
    if (array_size(&array, 0) != samples->count || array_size(&array, 1) != 1)
        return FAIL(XARXA_ERROR_INPUT,
                    "there are %zu `sample_weights`, but %s has %zu samples; give one number for "
                    "each",
                    array_size(&array, 0), samples->origin, samples->count);
    TRY(ALLOCATE(samples->weights, samples->count));
    for (size_t i = 0; i < samples->count; i++)
        samples->weights[i] = (float)array_value(&array, i);
    return XARXA_OK;
}

static xarxa_status list_classes(string_set *words, int32_t *numbers, const xarxa_samples *given)
{
    for (size_t i = 0; i < given->class_count; i++) {
        const char *name = given->classes[i];
        if (!name || !text_is_utf8(name))
            return FAIL(XARXA_ERROR_USAGE, "class %zu (from 0) needs a name in UTF-8", i);
        TRY(string_set_add(words, &numbers[i], name));
        if ((size_t)numbers[i] != i)
            return FAIL(XARXA_ERROR_INPUT, "two classes are called '%s'; rename one", name);
    }
    return XARXA_OK;
}

/* Gives each of the caller's classes its output. Without a model's, they keep their order. */
static xarxa_status match_classes(sample_set *classes, xarxa_data *data, const xarxa_samples *given,
                                  const read_request *request)
{
    string_set words = {0};
    xarxa_status status = list_classes(&words, classes->targets, given);
    /* Further training must not give a model's outputs other meanings than they have in a test. */
    read_request matching = *request;
    if (request->expected && request->expected->task == TASK_CLASSIFY) {
        matching.purpose = DATA_FOR_EVALUATION;
    } else if (status == XARXA_OK) {
        data->schema.names = json_array();
        for (size_t i = 0; status == XARXA_OK && i < given->class_count; i++)
            status = json_push(data->schema.names, json_string(given->classes[i]));
    }
    if (status == XARXA_OK)
        status = labels_match(classes, &words, &data->schema, &matching);
    string_set_free(&words);
    return status;
}

static xarxa_status renumber(sample_set *samples, const sample_set *classes)
{
    float *labels = samples->targets;
    for (size_t i = 0; i < sample_set_target_count(samples); i++) {
        const float label = labels[i];
        if (label == XARXA_IGNORE && sample_set_target_size(samples) == 1)
            labels[i] = NAN;
        else if (label >= 0 && label < (float)classes->count && label == floorf(label))
            labels[i] = (float)((const int32_t *)classes->targets)[(size_t)label];
        else if (label != XARXA_IGNORE)
            return FAIL(XARXA_ERROR_INPUT, "%s: the label %s is no place among the %zu classes",
                        samples->origin, text_real(label, 8).text, classes->count);
    }
    free(samples->exact_targets);
    samples->exact_targets = NULL;
    samples->has_float_targets = false;
    return XARXA_OK;
}

/* Once they are the outputs' numbers, the labels are read as those of a model without names. */
static xarxa_status settle_named(xarxa_data *data, const xarxa_samples *given,
                                 const read_request *request)
{
    if (request->task != TASK_NONE && request->task != TASK_CLASSIFY)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the targets are names of classes, but numbers are wanted",
                    array_name("y", request).text);
    if (given->class_count < 1 || given->class_count > MAX_CLASSES)
        return FAIL(XARXA_ERROR_INPUT, "%s: there must be from 1 to 2^24 classes, not %zu",
                    array_name("y", request).text, given->class_count);
    short_text name = array_name("y", request);
    sample_set classes = {.origin = name.text, .count = given->class_count};
    if (!(classes.targets = memory_allocate(classes.count, sizeof(int32_t))))
        return XARXA_ERROR_MEMORY;
    xarxa_status status = match_classes(&classes, data, given, request);
    if (status == XARXA_OK)
        status = renumber(&data->samples, &classes);
    free(classes.targets);
    TRY(status);
    read_request numbered = *request;
    const data_schema unnamed = {.task = TASK_CLASSIFY, .outputs = classes.outputs};
    numbered.task = TASK_CLASSIFY;
    TRY(array_settle_sequences(data, &numbered));
    numbered.expected = &unnamed;
    TRY(array_settle_targets(data, &numbered));
    data->samples.outputs = classes.outputs;
    return XARXA_OK;
}

static xarxa_status read_given(xarxa_data *data, const read_request *request)
{
    xarxa_samples given;
    TRY(options_adopt(&given, sizeof given, request->samples));
    sample_set *samples = &data->samples;
    TRY(take_inputs(samples, &given.x, request));
    if (given.lengths.values)
        TRY(take_lengths(data, &given.lengths, request));
    if (given.sample_weights.values)
        TRY(take_weights(samples, &given.sample_weights));
    if (request_reads_targets(request))
        TRY(take_targets(samples, &given.y, request));
    if (samples->targets && given.classes)
        return settle_named(data, &given, request);
    TRY(array_settle_sequences(data, request));
    return array_settle_targets(data, request);
}

const data_reader given_samples_reader = {"arrays", NULL, read_given};
