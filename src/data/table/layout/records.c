/* Splits text into records and cells, as RFC 4180 says and as spreadsheets bend it: any line
 * ending, blanks around cells, and quotes that mean nothing inside a cell. */
#include "data/table/layout/records.h"

#include <string.h>

static bool ends_line(char byte)
{
    return byte == '\n' || byte == '\r' || byte == '\0';
}

/* The length of the blank at `text`: a space, a tab, a no-break space or a stray byte-order mark.
 */
static size_t blank_at(const char *text, char delimiter)
{
    if (*text == ' ' || (*text == '\t' && delimiter != '\t'))
        return 1;
    if (text[0] == '\xC2' && text[1] == '\xA0')
        return 2;
    return text_mark_length(text);
}

static size_t blank_before(const char *text, const char *end)
{
    if (end > text && (end[-1] == ' ' || end[-1] == '\t'))
        return 1;
    return end - text > 1 && end[-1] == '\xA0' && end[-2] == '\xC2' ? 2 : 0;
}

static const char *skip_blanks(const char *text, char delimiter)
{
    for (size_t length; (length = blank_at(text, delimiter)) > 0;)
        text += length;
    return text;
}

static const char *cell_end(const char *text, char delimiter)
{
    const char other = (char)(delimiter == ' ' ? '\t' : delimiter);
    for (;; text++) {
        while ((unsigned char)*text > '\r' && *text != delimiter)
            text++;
        if (*text == delimiter || *text == other || ends_line(*text))
            return text;
    }
}

static xarxa_status add_cell(record_reader *self, const char *text, const char *end)
{
    while (!self->keeps_blanks && blank_before(text, end))
        end -= blank_before(text, end);
    self->is_past_limit = end - text > MAX_CELL_BYTES || self->cells.count == MAX_COLUMNS;
    if (self->is_past_limit)
        return FAIL(XARXA_ERROR_INPUT, "%s:%zu: %s", self->path, self->start.line,
                    end - text > MAX_CELL_BYTES
                        ? "a cell is longer than the limit of 1 MiB; is a quote left open?"
                        : "the row is wider than the limit of 100,000 columns; save it as an .npz");
    TRY(string_list_add(&self->cells, text, (size_t)(end - text)));
    if (end > text)
        self->used_count = self->cells.count;
    return XARXA_OK;
}

/* In the latest cell, a doubled quote becomes one, and any line ending a line feed. */
static void unescape(string_list *cells)
{
    char *to = cells->text + cells->starts[cells->count - 1];
    for (const char *from = to; *from; from++) {
        from += (from[0] == '"' && from[1] == '"') || (from[0] == '\r' && from[1] == '\n');
        *to++ = (char)(*from == '\r' ? '\n' : *from);
    }
    *to = '\0';
}

/* `*text` moves from the opening quote to the cell's end. */
static xarxa_status add_quoted_cell(record_reader *self, const char **text)
{
    const char *end = *text + 1;
    size_t lines = 0;
    for (; *end && (end[0] != '"' || end[1] == '"'); end += 1 + (*end == '"'))
        lines += *end == '\n' || (end[0] == '\r' && end[1] != '\n');
    const char *after = *end ? cell_end(end + 1, self->delimiter) : end;
    const bool is_closed = *end && skip_blanks(end + 1, self->delimiter) >= after;
    if (!is_closed && (!*end || lines > 0)) {
        self->is_past_limit = end - *text - 1 > MAX_CELL_BYTES;
        return FAIL(XARXA_ERROR_INPUT,
                    "%s:%zu: a quote opens a cell and is not closed %s; close it, and double any "
                    "quote inside",
                    self->path, self->next.line,
                    self->is_past_limit ? "within the limit of 1 MiB" : "at its end");
    }
    /* A quoted word that only begins the cell stays as it is. */
    TRY(is_closed ? add_cell(self, self->keeps_blanks ? *text + 1 : skip_blanks(*text + 1, 0), end)
                  : add_cell(self, *text, after));
    if (is_closed)
        unescape(&self->cells);
    self->next.line += lines;
    *text = after;
    return XARXA_OK;
}

/* ARFF's, in which a backslash escapes, and which stays on its line. */
static xarxa_status add_single_quoted_cell(record_reader *self, const char **text)
{
    const char *end = *text + 1;
    while (!ends_line(*end) && *end != '\'')
        end += 1 + (*end == '\\' && !ends_line(end[1]));
    const char *after = *end == '\'' ? cell_end(end + 1, self->delimiter) : end;
    const bool is_closed = *end == '\'' && skip_blanks(end + 1, self->delimiter) >= after;
    TRY(is_closed ? add_cell(self, *text + 1, end) : add_cell(self, *text, after));
    *text = after;
    char *to = self->cells.text + self->cells.starts[self->cells.count - 1];
    for (const char *from = to; *from; from++) {
        from += from[0] == '\\' && from[1] && strchr("\\'\"%", from[1]);
        *to++ = *from;
    }
    *to = '\0';
    return XARXA_OK;
}

/* Splits a line that has nothing quoted or to trim, without a branch on where its cells end. It
 * leaves no cells for any other line. `*text` moves to the line's end. */
static xarxa_status split_plain_line(record_reader *self, const char **text)
{
    const size_t length = strcspn(*text, "\n\r\"");
    string_list *cells = &self->cells;
    if ((*text)[length] == '"' || length >= MAX_COLUMNS)
        return XARXA_OK;
    TRY(RESERVE(cells->text, cells->text_capacity, length + 1));
    TRY(RESERVE(cells->starts, cells->starts_capacity, length + 2));
    const char *line = *text, delimiter = self->delimiter;
    char *copy = cells->text;
    size_t *starts = cells->starts, count = 1;
    for (size_t i = 0; i < length; i++)
        copy[i] = (char)(line[i] == delimiter ? '\0' : line[i]);
    copy[length] = '\0';
    starts[0] = 0;
    for (size_t i = 0; i < length; i++) {
        starts[count] = i + 1;
        count += line[i] == delimiter;
    }
    starts[count] = length + 1;
    size_t used = 0;
    for (size_t i = 0; i < count; i++) {
        const char *first = copy + starts[i], *end = copy + starts[i + 1] - 1;
        if (first < end && (blank_at(first, delimiter) || blank_before(first, end)))
            return XARXA_OK;
        used = first < end ? i + 1 : used;
    }
    cells->count = count;
    cells->size = length + 1;
    self->used_count = used;
    *text += length;
    return XARXA_OK;
}

/* `*end` moves from the record's start to its end. */
static xarxa_status split_record(record_reader *self, const char **end)
{
    const char delimiter = self->delimiter;
    const char *text = *end;
    for (;; text++) {
        const char *padded = text;
        text = skip_blanks(text, delimiter);
        if (delimiter == ' ' && ends_line(*text))
            break;
        text += text[0] == '=' && text[1] == '"'; /* how Excel is told to keep leading zeros */
        if (*text == '"') {
            TRY(add_quoted_cell(self, &text));
        } else if (*text == '\'' && self->is_arff) {
            TRY(add_single_quoted_cell(self, &text));
        } else {
            const char *start = self->keeps_blanks && delimiter != ' ' ? padded : text;
            text = cell_end(text, delimiter);
            TRY(add_cell(self, start, text));
        }
        if (ends_line(*text))
            break;
    }
    *end = text;
    return XARXA_OK;
}

static xarxa_status read_record(record_reader *self)
{
    const char *text = self->next.text;
    const bool is_comment = self->is_arff && *skip_blanks(text, 0) == '%';
    if (is_comment)
        text += strcspn(text, "\r\n");
    else if (self->delimiter != ' ' && !self->is_arff)
        TRY(split_plain_line(self, &text));
    if (self->cells.count == 0 && !is_comment)
        TRY(split_record(self, &text));
    /* Python's csv module ends lines so on Windows, unless it is told not to. */
    text += text[0] == '\r' && text[1] == '\r' && text[2] == '\n';
    self->next.text = text + (text[0] != '\0') + (text[0] == '\r' && text[1] == '\n');
    self->next.line++;
    return XARXA_OK;
}

/* A blank line is a row only where rows have one cell. */
static bool counts_as_row(const record_reader *self)
{
    return self->empty_rows_end && self->start.text < self->empty_rows_end &&
           self->cells.count > (self->delimiter ? 1u : 0u);
}

xarxa_status record_next(record_reader *self)
{
    do {
        self->cells.count = self->cells.size = self->used_count = 0;
        self->is_past_limit = self->is_empty = false;
        self->start = self->next;
        if (!*self->next.text)
            break;
        TRY(read_record(self));
        self->is_empty = self->used_count == 0 && counts_as_row(self);
        self->used_count += self->is_empty;
    } while (self->used_count == 0);
    return XARXA_OK;
}

xarxa_status record_set_cell(record_reader *self, const char *text)
{
    self->cells.count = self->cells.size = 0;
    text = skip_blanks(text, 0);
    return add_cell(self, text, text + strlen(text));
}

void record_reader_free(record_reader *self)
{
    string_list_free(&self->cells);
}
