/* .ts files as data: one by itself, or NAME_TRAIN.ts with the NAME_TEST.ts beside it. */
#include "data/array/array.h"
#include "data/files/encoding.h"
#include "data/formats/ts_file.h"
#include "data/labels.h"
#include "data/parts.h"

#include <string.h>

/* It starts zeroed. */
typedef struct {
    char *path; /* NULL for a part that is not there */
    ts_header header;
    string_set words;
} ts_part;

/* The length of `name` before TRAIN.ts or TRAIN.ts.gz, in any case; -1 if it does not end so. */
static int stem_length(const char *name)
{
    const size_t length = strlen(name) - (text_ends_with(name, ".gz") ? 3 : 0);
    const size_t ending = strlen("train.ts");
    return length >= ending && text_starts_with(name + length - ending, "train.ts")
               ? (int)(length - ending)
               : -1;
}

static bool is_training_file(const struct folder_entry *entry)
{
    return !entry->is_folder && stem_length(entry->name) >= 0;
}

/* The name decides where the start says nothing: in UTF-16, or in a long comment. */
static bool recognizes(const read_request *request)
{
    for (size_t i = 0; i < request->listing.count; i++)
        if (is_training_file(&request->listing.entries[i]))
            return true;
    const file_head *head = request->head;
    bool is_open;
    return ts_starts_text((const char *)head->bytes, &is_open) ||
           (is_open && head->size > 0 && head_is_text(head) &&
            (text_ends_with(request->path, ".ts") || text_ends_with(request->path, ".ts.gz")));
}

static xarxa_status find_in_folder(char **path, const read_request *request)
{
    const char *found = NULL;
    for (size_t i = 0; i < request->listing.count; i++) {
        const struct folder_entry *entry = &request->listing.entries[i];
        if (!is_training_file(entry))
            continue;
        if (found)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: this folder holds both %s and %s; give the one to read", request->path,
                        found, entry->name);
        found = entry->name;
    }
    return path_join(path, request->path, found);
}

static xarxa_status find_test(char **path, const char *training)
{
    static const char *const endings[] = {"TEST.ts", "test.ts", "Test.ts", "TEST.TS"};
    const char *name = path_name(training);
    for (size_t i = 0; !*path && stem_length(name) >= 0 && i < COUNT_OF(endings); i++) {
        char *wanted;
        TRY(text_format(&wanted, "%.*s%s", stem_length(name), name, endings[i]));
        const xarxa_status status = path_beside(path, training, wanted);
        free(wanted);
        TRY(status);
    }
    return XARXA_OK;
}

/* A model that is given one file is measured or run on that. */
static xarxa_status find_parts(xarxa_data *data, ts_part *training, ts_part *test,
                               const read_request *request)
{
    const bool is_folder = request->listing.count > 0;
    TRY(is_folder ? find_in_folder(&training->path, request)
                  : text_copy(&training->path, request->path));
    const bool is_for_model = request->is_only_measured || request_uses_model(request);
    if (is_folder || !is_for_model || part_asked(request) != PART_NONE)
        TRY(find_test(&test->path, training->path));
    for (part_kind kind = PART_TRAIN; test->path && kind <= PART_TEST; kind += PART_TEST) {
        short_text *name = &data->parts[kind];
        snprintf(name->text, sizeof name->text, "%s",
                 path_name(kind == PART_TRAIN ? training->path : test->path));
        text_repair_utf8(name->text);
    }
    return XARXA_OK;
}

static xarxa_status parse(sample_set *samples, ts_part *part, const file_contents *file,
                          const read_request *request)
{
    ts_lines lines = {part->path, (char *)file->bytes, 0};
    if (strlen(lines.rest) != file->size)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: there is a zero byte, so the file is damaged; fetch it "
                    "again",
                    part->path);
    TRY(text_copy(&samples->origin, part->path));
    TRY(ts_read_header(&part->header, &lines));
    return ts_read_samples(samples, &part->words, &part->header, &lines,
                           request_reads_targets(request));
}

static xarxa_status read_part(sample_set *samples, ts_part *part, const read_request *request)
{
    file_contents file;
    xarxa_status status = text_file_read(&file, part->path);
    if (status == XARXA_OK)
        status = parse(samples, part, &file, request);
    free(file.bytes);
    return status;
}

/* New classes are in the order of the header's list. */
static xarxa_status match_classes(xarxa_data *data, sample_set *samples, const ts_part *part,
                                  const read_request *request)
{
    if (samples->task != TASK_CLASSIFY)
        return XARXA_OK;
    const string_list *listed = &part->header.classes.list;
    const bool are_known = request->expected && request->expected->task == TASK_CLASSIFY;
    if (!data->schema.names && !are_known && listed->count > 0) {
        data->schema.names = json_array();
        for (size_t i = 0; i < listed->count; i++)
            TRY(json_push(data->schema.names, json_text(string_list_at(listed, i))));
    }
    return labels_match(samples, &part->words, &data->schema, request);
}

/* A competition's test part comes without its answers, and is only to predict on. */
static xarxa_status drop_unlabelled_test(xarxa_data *data, const read_request *request)
{
    if (data->samples.task == TASK_NONE || data->test.count == 0 || data->test.task != TASK_NONE ||
        request->is_only_measured || part_asked(request) == PART_TEST)
        return XARXA_OK;
    TRY(text_append(&data->notes, "%s: left out, since it has no labels\n", data->test.origin));
    sample_set_free(&data->test);
    data->parts[PART_TEST] = (short_text){""};
    data->held = PART_NONE;
    data->evaluates_on_test = false;
    return XARXA_OK;
}

static xarxa_status read_parts(xarxa_data *data, ts_part *training, ts_part *test,
                               const read_request *request)
{
    TRY(find_parts(data, training, test, request));
    if (parts_choose_held(data, request, PART_TEST) == PART_TEST)
        TRY(read_part(&data->test, test, request));
    if (reader_needs_training_part(data, request))
        TRY(read_part(&data->samples, training, request));
    TRY(drop_unlabelled_test(data, request));
    const task_kind own = data->samples.task, other = data->test.task;
    if (own != other && own != TASK_NONE && other != TASK_NONE)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s and %s: one has @classLabel and the other @targetLabel; give them the same",
                    training->path, test->path);
    if (own == TASK_REGRESS || other == TASK_REGRESS)
        return array_settle_targets(data, request);
    TRY(match_classes(data, &data->samples, training, request));
    return match_classes(data, &data->test, test, request);
}

static xarxa_status read_ts(xarxa_data *data, const read_request *request)
{
    ts_part parts[2] = {{0}};
    const xarxa_status status = read_parts(data, &parts[0], &parts[1], request);
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        free(parts[i].path);
        string_set_free(&parts[i].header.classes);
        string_set_free(&parts[i].words);
    }
    return status;
}

const data_reader ts_reader = {"ts", recognizes, read_ts};
