/* The reader of plain text: for `context`, and for a model that was trained with it. */
#include "data/files/encoding.h"
#include "data/text/text.h"

#include <string.h>

static bool recognizes(const read_request *request)
{
    return request->options->context != 0 || schema_is_text(request->expected);
}

/* In Shakespeare and in the GPL these are 1% to 3% of the bytes. */
bool head_looks_like_prose(const file_head *head)
{
    size_t tabular = 0;
    for (size_t i = 0; i < head->size; i++)
        tabular += head->bytes[i] && strchr("0123456789,;\t", head->bytes[i]);
    return head_is_text(head) && tabular < head->size / 12;
}

static xarxa_status check_file(const char *path, const file_head *head, const char *encoding)
{
    if (head->size == 0)
        return FAIL(XARXA_ERROR_INPUT, "%s: the file is empty", path);
    if (!encoding && !head_is_text(head))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: this is a binary file, and `context` and its models are for plain text; "
                    "save it as UTF-8 text, or if it is text, give `encoding=NAME`",
                    path);
    return XARXA_OK;
}

/* A table's few stray bytes spoil a few cells, but here each wrong character becomes a token. */
static xarxa_status check_encoding(text_builder *notes, const char *path,
                                   const text_encoding *encoding)
{
    if (encoding->is_mostly_utf8 && encoding->stray_line > 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s:%zu: this line is not UTF-8, though others are; correct it, or give "
                    "`encoding=NAME`",
                    path, encoding->stray_line);
    return text_encoding_note(notes, path, encoding, true);
}

/* The caller frees `text`, after a failure too. */
static xarxa_status read_file(file_contents *text, text_builder *notes, const char *path,
                              const char *encoding_name)
{
    *text = (file_contents){0};
    if (file_is_folder(path))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: this is a folder, and a text is one file; join its files with cat", path);
    file_head *head;
    TRY(ALLOCATE(head, 1));
    xarxa_status status = source_read_head(head, path);
    if (status == XARXA_OK)
        status = check_file(path, head, encoding_name);
    free(head);
    TRY(status);
    text_encoding encoding = {encoding_name, .is_given = encoding_name != NULL};
    TRY(text_file_read_as(text, path, &encoding));
    return check_encoding(notes, path, &encoding);
}

/* A new model also knows the characters that only its validation text has. */
static xarxa_status find_alphabet(alphabet *self, const read_request *request, const char *text)
{
    const xarxa_data_options *options = request->options;
    if (schema_is_text(request->expected))
        return alphabet_restore(self, request->expected);
    TRY(alphabet_add(self, text));
    if (self->count == 1)
        return FAIL(XARXA_ERROR_INPUT, "%s: it is all one character; training needs at least two",
                    request->path);
    if (!data_validates_on_path(options))
        return XARXA_OK;
    file_contents other;
    text_builder notes = {0}; /* they come when it is read for its samples */
    xarxa_status status = read_file(&other, &notes, options->validation, options->encoding);
    if (status == XARXA_OK)
        status = alphabet_add(self, (const char *)other.bytes);
    free(other.bytes);
    free(notes.text);
    return status;
}

static xarxa_status check_request(const read_request *request)
{
    const xarxa_data_options *options = request->options;
    if (options->context < 0)
        return FAIL(XARXA_ERROR_USAGE, "`context` must be at least 1");
    if (options->task && request->task == TASK_REGRESS)
        return FAIL(XARXA_ERROR_USAGE, "%s: a text's targets are its characters; leave `task` out",
                    request->path);
    if (options->loss && !text_same_word(options->loss, "ce"))
        return FAIL(XARXA_ERROR_USAGE, "%s: a text is learned with `loss=ce`; leave `loss` out",
                    request->path);
    const bool trains = request->purpose == DATA_FOR_TRAINING && !request->is_only_measured;
    if (options->part && (trains || choice_index(options->part, part_names) == PART_TEST))
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: a text has no parts of its own; to train, give `validation`, and to "
                    "measure its last tenth, `part=val`",
                    request->path);
    if (request_has_model(request) && !schema_is_text(request->expected))
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: `context` is for text, and the model was not trained on any; leave it out",
                    request->path);
    return XARXA_OK;
}

static xarxa_status read_text(xarxa_data *data, const read_request *request)
{
    TRY(check_request(request));
    file_contents text;
    alphabet alphabet = {0};
    xarxa_status status = read_file(&text, &data->notes, request->path, request->options->encoding);
    if (status == XARXA_OK)
        status = find_alphabet(&alphabet, request, (const char *)text.bytes);
    if (status == XARXA_OK)
        status = text_make_windows(data, request, (const char *)text.bytes, &alphabet);
    if (status == XARXA_OK)
        status = alphabet_record(&alphabet, &data->schema);
    free(text.bytes);
    free(alphabet.codes);
    return status;
}

const data_reader text_reader = {"text", recognizes, read_text};
