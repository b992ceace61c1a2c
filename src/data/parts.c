/* Recognises the names of parts, chooses among them, and says what was chosen. */
#include "data/parts.h"

#include "data/tasks.h"

#include <string.h>

/* A word comes before those that it begins or ends with. */
static const struct {
    const char *word;
    part_kind kind;
} part_words[] = {
    {"training", PART_TRAIN}, {"train", PART_TRAIN}, {"validation", PART_VAL},
    {"validate", PART_VAL},   {"valid", PART_VAL},   {"evaluation", PART_VAL},
    {"eval", PART_VAL},       {"val", PART_VAL},     {"dev", PART_VAL},
    {"testing", PART_TEST},   {"test", PART_TEST},
};

static const char *const empty_words[] = {"s",   "set",  "data",  "dataset",  "split", "dir",
                                          "img", "imgs", "image", "pictures", "files", "images"};

short_text name_letters(const char *name)
{
    short_text letters;
    size_t length = 0;
    for (; *name && length + 1 < sizeof letters.text; name++) {
        const char lower = text_lower(*name);
        if ((lower >= 'a' && lower <= 'z') || (unsigned char)lower > 127)
            letters.text[length++] = lower;
    }
    letters.text[length] = '\0';
    return letters;
}

part_name part_name_read(const char *name)
{
    const short_text folded = name_letters(name);
    const char *letters = folded.text;
    const size_t length = strlen(letters);
    part_name self = {PART_NONE, {""}};
    for (size_t i = 0; self.kind == PART_NONE && i < COUNT_OF(part_words); i++) {
        const size_t size = strlen(part_words[i].word);
        const bool starts = strncmp(letters, part_words[i].word, size) == 0;
        if (!starts && !text_ends_with(letters, part_words[i].word))
            continue;
        self.kind = part_words[i].kind;
        snprintf(self.rest.text, sizeof self.rest.text, "%.*s", (int)(length - size),
                 letters + (starts ? size : 0));
    }
    if (TEXT_IS_AMONG(self.rest.text, empty_words))
        self.rest.text[0] = '\0';
    return self;
}

/* With other data to validate on, `part` speaks of that. */
part_kind part_asked(const read_request *request)
{
    const xarxa_data_options *options = request->options;
    if (!options->part || (data_validates_on_path(options) && !request->is_validation))
        return PART_NONE;
    return (part_kind)choice_index(options->part, part_names);
}

static bool is_for_model(const read_request *request)
{
    return request_uses_model(request) && !request->is_validation;
}

static bool has_part(const xarxa_data *data, part_kind kind)
{
    return data->parts[kind].text[0] != '\0';
}

part_kind parts_choose_held(xarxa_data *data, const read_request *request, part_kind usual)
{
    const part_kind asked = part_asked(request);
    const part_kind first = is_for_model(request) || request->resumes_release ? usual : PART_VAL;
    const part_kind second = first == PART_VAL ? PART_TEST : PART_VAL;
    if (asked != PART_NONE)
        data->held = asked != PART_TRAIN && has_part(data, asked) ? asked : PART_NONE;
    else
        data->held = has_part(data, first) ? first : has_part(data, second) ? second : PART_NONE;
    if (data->held == PART_TEST && request_spares_test(request) && has_part(data, PART_TRAIN))
        data->held = PART_NONE;
    data->evaluates_on_test = usual == PART_TEST && has_part(data, PART_TEST);
    return data->held;
}

bool reader_needs_training_part(const xarxa_data *data, const read_request *request)
{
    return data->test.count == 0 || !request->expected || request->purpose == DATA_FOR_TRAINING ||
           (request->options->validation && !request->is_validation) ||
           part_asked(request) == PART_TRAIN;
}

/* IDX, CIFAR and the generated shapes have these two, under no names worth repeating. */
static void name_plain_parts(xarxa_data *data)
{
    if (data->test.count == 0 || data->held != PART_NONE)
        return;
    data->held = PART_TEST;
    data->parts[PART_TEST] = (short_text){"the test part"};
    data->parts[PART_TRAIN] = (short_text){"the training part"};
}

static xarxa_status refuse_part(const xarxa_data *data, const read_request *request)
{
    error_set("%s: there is no part for `part=%s`", request->path, request->options->part);
    bool has_any = false;
    for (int kind = 0; kind < PART_NONE; kind++)
        if (has_part(data, kind)) {
            error_append("%s%s", has_any ? ", " : "; the data has ", data->parts[kind].text);
            has_any = true;
        }
    if (!has_any)
        error_append("; the data is in one piece, so leave `part` out");
    return XARXA_ERROR_INPUT;
}

static xarxa_status note_parts(xarxa_data *data, const read_request *request)
{
    const xarxa_data_options *options = request->options;
    const bool is_replaced =
        options->validation && !request->is_validation && !request->is_only_measured;
    const bool uses_held = data->test.count > 0 && (!is_replaced || data->samples.count == 0 ||
                                                    request->purpose == DATA_FOR_PREDICTION);
    const bool uses_both = uses_held && data->samples.count > 0 && !is_for_model(request) &&
                           !request->is_validation && !request->is_only_measured;
    const part_kind taken = uses_held && !uses_both ? data->held : PART_TRAIN;
    text_builder *notes = &data->notes;
    TRY(text_append(notes, "%s: took %s", request->path, data->parts[taken].text));
    if (uses_both)
        TRY(text_append(notes, " to train on and %s to validate on", data->parts[data->held].text));
    const char *joint = ", not";
    for (part_kind kind = 0; kind < PART_NONE; kind++)
        if (has_part(data, kind) && kind != taken && !(uses_both && kind == data->held)) {
            TRY(text_append(notes, "%s %s", joint, data->parts[kind].text));
            joint = " or";
        }
    if (*joint == ',')
        return text_append(notes, "\n");
    return is_replaced && request->purpose != DATA_FOR_PREDICTION
               ? note_add(notes, ", since `validation` is given\n")
               : note_add(notes, "; `part` chooses\n");
}

xarxa_status parts_conclude(xarxa_data *data, const read_request *request)
{
    name_plain_parts(data);
    const part_kind asked = part_asked(request);
    if (asked != PART_NONE &&
        (!has_part(data, asked) || (asked == PART_TRAIN ? data->samples : data->test).count == 0))
        return refuse_part(data, request);
    if (asked == PART_TRAIN)
        sample_set_free(&data->test);
    const bool has_parts = has_part(data, PART_VAL) || has_part(data, PART_TEST);
    return has_parts ? note_parts(data, request) : XARXA_OK;
}
