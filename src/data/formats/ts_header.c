/* The lines and the header of a .ts file. */
#include "data/formats/ts_file.h"

#include <string.h>

#define BLANKS " \t"

typedef enum {
    TAG_NAME,
    TAG_TIMESTAMPS,
    TAG_MISSING,
    TAG_UNIVARIATE,
    TAG_DIMENSIONS,
    TAG_DIMENSION,
    TAG_EQUAL_LENGTH,
    TAG_SERIES_LENGTH,
    TAG_CLASS_LABEL,
    TAG_TARGET_LABEL,
    TAG_DATA,
    TAG_UNKNOWN
} tag_kind;

static const char *const tag_names[TAG_UNKNOWN] = {
    "@problemName", "@timeStamps",   "@missing",    "@univariate",  "@dimensions", "@dimension",
    "@equalLength", "@seriesLength", "@classLabel", "@targetLabel", "@data"};

static tag_kind tag_of(const char *line)
{
    short_text word;
    snprintf(word.text, sizeof word.text, "%.*s", (int)MIN(strcspn(line, BLANKS "\r\n"), 32), line);
    tag_kind kind = 0;
    while (kind < TAG_UNKNOWN && !text_same_word(word.text, tag_names[kind]))
        kind++;
    return kind;
}

/* Files that were converted from ARFF keep its sign. */
static bool is_comment(const char *line)
{
    return *line == '#' || *line == '%';
}

bool ts_starts_text(const char *text, bool *is_open)
{
    text += text_mark_length(text);
    for (text += strspn(text, BLANKS "\r\n"); is_comment(text); text += strspn(text, BLANKS "\r\n"))
        text += strcspn(text, "\r\n");
    *is_open = !strpbrk(text, "\r\n");
    return tag_of(text) < TAG_DATA;
}

char *ts_next_line(ts_lines *self)
{
    while (*self->rest) {
        char *line = self->rest + strspn(self->rest, BLANKS), *end = line + strcspn(line, "\r\n");
        self->rest = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        self->number++;
        while (end > line && strchr(BLANKS, end[-1]))
            end--;
        *end = '\0';
        if (*line && !is_comment(line))
            return line;
    }
    return NULL;
}

/* An empty one after the last. */
static char *next_word(char **rest)
{
    char *word = *rest + strspn(*rest, BLANKS), *end = word + strcspn(word, BLANKS);
    *rest = end + (*end != '\0');
    *end = '\0';
    return word;
}

static xarxa_status read_size(int *size, tag_kind kind, const char *word)
{
    long long number;
    /* Writers put -1 for the length of series that have none in common. */
    if (!text_parse_integer(word, &number) || number > SHAPE_MAX_SIZE ||
        (number < 1 && kind != TAG_SERIES_LENGTH))
        return FAIL(XARXA_ERROR_INPUT, "%s needs a whole number from 1 to 2^30, not '%.40s'",
                    tag_names[kind], word);
    *size = (int)MAX(number, 0);
    return XARXA_OK;
}

static xarxa_status read_flag(ts_header *self, tag_kind kind, const char *word, char *rest)
{
    const bool is_set = text_same_word(word, "true");
    if (!is_set && !text_same_word(word, "false"))
        return FAIL(XARXA_ERROR_INPUT, "%s needs true or false, not '%.40s'", tag_names[kind],
                    word);
    if (!is_set || kind == TAG_MISSING)
        return XARXA_OK;
    if (kind == TAG_TIMESTAMPS)
        return FAIL(XARXA_ERROR_INPUT,
                    "the values have timestamps, and xarxa reads evenly spaced steps; resample "
                    "them, and save the values alone, with @timeStamps false");
    self->has_equal_lengths |= kind == TAG_EQUAL_LENGTH;
    self->channels = kind == TAG_UNIVARIATE && self->channels == 0 ? 1 : self->channels;
    if (kind != TAG_CLASS_LABEL && kind != TAG_TARGET_LABEL)
        return XARXA_OK;
    if (self->task != TASK_NONE)
        return FAIL(XARXA_ERROR_INPUT, "only one @classLabel or @targetLabel can be true");
    self->task = kind == TAG_CLASS_LABEL ? TASK_CLASSIFY : TASK_REGRESS;
    while (kind == TAG_CLASS_LABEL && *(word = next_word(&rest)))
        TRY(string_set_add(&self->classes, &(int32_t){0}, word));
    return XARXA_OK;
}

static xarxa_status refuse_line(const char *word)
{
    if (*word != '@')
        return FAIL(XARXA_ERROR_INPUT, "this is no tag of the header; put a line '@data' before "
                                       "the sequences, or a # before a comment");
    suggestion closest = {.word = word};
    for (size_t i = 0; i < COUNT_OF(tag_names); i++)
        suggestion_consider(&closest, tag_names[i]);
    error_set("'%.40s' is no tag of a .ts file", word);
    if (!suggestion_offer(&closest))
        error_append("; put a # before it");
    return XARXA_ERROR_INPUT;
}

static xarxa_status read_tag(ts_header *self, tag_kind kind, char *line)
{
    const char *tag = next_word(&line), *value = next_word(&line);
    switch (kind) {
    case TAG_NAME:
        return XARXA_OK;
    case TAG_DATA:
        return *value ? FAIL(XARXA_ERROR_INPUT, "the sequences begin on the line after @data")
                      : XARXA_OK;
    case TAG_DIMENSIONS:
    case TAG_DIMENSION:
        return read_size(&self->channels, kind, value);
    case TAG_SERIES_LENGTH:
        return read_size(&self->steps, kind, value);
    case TAG_UNKNOWN:
        return refuse_line(tag);
    default:
        return read_flag(self, kind, value, line);
    }
}

xarxa_status ts_read_header(ts_header *self, ts_lines *lines)
{
    for (char *line; (line = ts_next_line(lines));) {
        const tag_kind kind = tag_of(line);
        const xarxa_status status = read_tag(self, kind, line);
        if (status != XARXA_OK)
            error_prefix("%s:%zu", lines->path, lines->number);
        if (status != XARXA_OK || kind == TAG_DATA)
            return status;
    }
    return FAIL(XARXA_ERROR_INPUT, "%s: there is no line '@data'; the file may be truncated",
                lines->path);
}
