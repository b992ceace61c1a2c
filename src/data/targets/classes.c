/* The names of classes. Labels are matched by those, so that a part that lacks a class shifts no
 * other. */
#include "data/labels.h"

#include <string.h>

enum { MOST_LISTED = 12 };

/* Whether every word is a whole number from 0 to below `limit`. */
static bool labels_are_numbers(const string_set *words, long long limit)
{
    for (size_t i = 0; i < words->list.count; i++) {
        long long number;
        if (!text_parse_integer(string_list_at(&words->list, i), &number) || number < 0 ||
            number >= limit)
            return false;
    }
    return true;
}

static xarxa_status refuse_word(const char *word, const string_set *classes, const char *origin)
{
    error_set("%s: the class '%s' is not among those of the training data", origin, word);
    suggestion nearest = {.word = word};
    for (size_t i = 0; i < classes->list.count; i++)
        suggestion_consider(&nearest, string_list_at(&classes->list, i));
    if (suggestion_offer(&nearest))
        return XARXA_ERROR_INPUT;
    for (size_t i = 0; i < MIN(classes->list.count, MOST_LISTED); i++)
        error_append("%s%s", i ? ", " : " (", string_list_at(&classes->list, i));
    error_append("%s); rename or remove it", classes->list.count > MOST_LISTED ? ", ..." : "");
    return XARXA_ERROR_INPUT;
}

/* Without `classes`, a word is its class's number. */
static xarxa_status translate(sample_set *samples, const string_set *words,
                              const string_set *classes)
{
    int32_t *labels = samples->targets;
    for (size_t i = 0; i < samples->count; i++) {
        const char *word = string_list_at(&words->list, (size_t)labels[i]);
        labels[i] = classes ? string_set_find(classes, word) : (int32_t)strtol(word, NULL, 10);
        if (classes && labels[i] < 0)
            return refuse_word(word, classes, samples->origin);
    }
    return XARXA_OK;
}

xarxa_status labels_match(sample_set *samples, const string_set *words, data_schema *schema,
                          const read_request *request)
{
    const data_schema *expected = request->expected;
    const bool has_classes = expected && expected->task == TASK_CLASSIFY;
    samples->task = TASK_CLASSIFY;
    if (!schema->names && has_classes && expected->names)
        schema->names = json_incref(expected->names);
    if (!schema->names && has_classes && request->purpose != DATA_FOR_TRAINING) {
        samples->outputs = expected->outputs;
        if (labels_are_numbers(words, expected->outputs))
            return translate(samples, words, NULL);
        if (words->list.count != (size_t)expected->outputs)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: there are %zu classes, but the model has %d and no names for them; "
                        "call each class by its number, from 0",
                        samples->origin, words->list.count, expected->outputs);
    }
    if (!schema->names)
        TRY(string_set_sorted(&schema->names, words));
    samples->outputs = (int)json_array_size(schema->names);
    if (samples->outputs < 2 && request->purpose == DATA_FOR_TRAINING)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: every sample is of the class '%s'; training needs at least two",
                    samples->origin, string_list_at(&words->list, 0));
    string_set classes = {0};
    xarxa_status status = string_set_add_all(&classes, schema->names);
    if (status == XARXA_OK)
        status = translate(samples, words, &classes);
    string_set_free(&classes);
    return status;
}

static bool name_value(const json_t *names, size_t index, double *value)
{
    const char *name = json_string_value(json_array_get(names, index));
    return name && text_parse_real(name, value);
}

xarxa_status labels_to_quantities(xarxa_data *data, const read_request *request)
{
    json_t *names = data->schema.names;
    double value;
    bool are_numbers = names && !request->resumes_release;
    for (size_t i = 0; are_numbers && i < json_array_size(names); i++)
        are_numbers = name_value(names, i, &value);
    sample_set *const sets[] = {&data->samples, &data->test};
    for (size_t set = 0; set < COUNT_OF(sets); set++) {
        TRY(sample_set_change_task(sets[set], TASK_REGRESS));
        float *targets = sets[set]->targets;
        for (size_t i = 0; are_numbers && i < sets[set]->count; i++)
            if (name_value(names, (size_t)targets[i], &value))
                targets[i] = (float)value;
    }
    if (names && !are_numbers && request->options->task)
        TRY(note_add(&data->notes,
                     WARNING "%s: the classes' names are not numbers, so `task=regress` predicts "
                             "their places among them, from 0\n",
                     request->path));
    json_decref(names);
    data->schema.names = NULL;
    return XARXA_OK;
}

static xarxa_status split_names(json_t *names, char *text)
{
    text += text_mark_length(text);
    char *rest;
    for (char *line = strtok_r(text, "\r\n", &rest); line; line = strtok_r(NULL, "\r\n", &rest)) {
        line += strspn(line, " \t");
        for (size_t end = strlen(line); end > 0 && strchr(" \t", line[end - 1]); end--)
            line[end - 1] = '\0';
        if (*line)
            TRY(json_push(names, json_text(line)));
    }
    return XARXA_OK;
}

xarxa_status names_read(json_t **names, const char *path)
{
    enum { LIMIT = 64 << 20 };
    *names = NULL;
    file_contents contents;
    TRY(file_read(&contents, path, LIMIT));
    *names = json_array();
    const xarxa_status status = split_names(*names, (char *)contents.bytes);
    free(contents.bytes);
    return status;
}
