/* How a cell lists labels: as cat|dog, cat dog, or ['cat', 'dog']. */
#include "data/table/labels/labels.h"

#include <string.h>

#define BLANKS " \t\r\n"

/* As word processors, web pages and East Asian keyboards write them. */
static const struct {
    const char *written;
    char plain;
} spellings[] = {{"\u00A0", ' '}, {"\u202F", ' '}, {"\u3000", ' '}, {"\u3001", ','},
                 {"\uFF0C", ','}, {"\uFF1B", ';'}, {"\uFF5C", '|'}};

xarxa_status label_list_plain(char **plain, const char *cell)
{
    TRY(text_copy(plain, cell));
    char *end = *plain;
    for (; *cell; end++) {
        size_t length = 1;
        *end = *cell;
        for (size_t i = 0; *cell & 0x80 && i < COUNT_OF(spellings); i++)
            if (strncmp(cell, spellings[i].written, strlen(spellings[i].written)) == 0) {
                *end = spellings[i].plain;
                length = strlen(spellings[i].written);
            }
        cell += length;
    }
    *end = '\0';
    return XARXA_OK;
}

static text_span trimmed(text_span self)
{
    while (self.start < self.end && strchr(BLANKS, *self.start))
        self.start++;
    while (self.start < self.end && strchr(BLANKS, self.end[-1]))
        self.end--;
    return self;
}

text_span label_list_content(const char *cell)
{
    static const char opening[] = "[({", closing[] = "])}";
    const text_span all = trimmed((text_span){cell, cell + strlen(cell)});
    const char *kind = all.end - all.start >= 2 ? strchr(opening, *all.start) : NULL;
    if (!kind || all.end[-1] != closing[kind - opening])
        return all;
    const text_span inside = trimmed((text_span){all.start + 1, all.end - 1});
    /* "(a) b (c)" is not in brackets. */
    const bool is_quoted = *inside.start == '\'' || *inside.start == '"';
    return is_quoted || strchr(all.start, all.end[-1]) == all.end - 1 ? inside : all;
}

/* The quote that closes an item which opens at `start`; NULL if it is not in quotes. */
static const char *closing_quote(const char *start, const char *end)
{
    const char *found = *start == '\'' || *start == '"'
                            ? memchr(start + 1, *start, (size_t)(end - start - 1))
                            : NULL;
    return found && (found + 1 == end || strchr(LABEL_MARKS " ", found[1])) ? found : NULL;
}

bool label_list_next(text_span *item, text_span *rest, char separator)
{
    *rest = trimmed(*rest);
    if (rest->start == rest->end)
        return false;
    const char *quote = closing_quote(rest->start, rest->end);
    const char *end =
        quote ? quote : memchr(rest->start, separator, (size_t)(rest->end - rest->start));
    *item = trimmed((text_span){rest->start + (quote != NULL), end ? end : rest->end});
    rest->start = end ? end + 1 : rest->end;
    rest->start += quote && rest->start < rest->end;
    return true;
}

/* Blanks part the items in quotes too, so these leave the choice of a separator open. */
static bool has_separator(const char *cell, char separator)
{
    text_span rest = label_list_content(cell), item;
    const char *end = rest.end;
    while (label_list_next(&item, &rest, separator))
        if (memchr(item.end, separator, (size_t)(MIN(rest.start, end) - item.end)))
            return true;
    return false;
}

/* Counts the different cells that have the separator. */
static size_t count_separated(const table *self, char separator)
{
    size_t count = 0;
    for (column *each = next_labels(self, NULL); each; each = next_labels(self, each))
        for (size_t i = 0; i < each->words.list.count; i++)
            count += has_separator(string_list_at(&each->words.list, i), separator);
    return count;
}

/* Of one column, and only those whose last part also stands alone: "Action/Comedy" beside "Comedy"
 * is a list, but "tcp/ip" is not. A cell with a usual separator says nothing of another. */
static size_t count_lists(const column *self, char separator)
{
    size_t count = 0;
    for (size_t i = 0; i < self->words.list.count; i++) {
        const char *cell = string_list_at(&self->words.list, i), *last = strrchr(cell, separator);
        if (last && last[1] && (strchr(LABEL_MARKS, separator) || !strpbrk(cell, LABEL_MARKS)))
            count += string_set_find(&self->words, last + 1 + (last[1] == ' ')) >= 0;
    }
    return count;
}

/* Spaces and slashes are often part of a label, so they must show that they are not. */
static char guess_separator(const table *self)
{
    column *first = next_labels(self, NULL);
    const char *mark = LABEL_MARKS;
    while (*mark && count_separated(self, *mark) == 0)
        mark++;
    if (next_labels(self, first)) /* several columns may have a label each */
        return (char)(*mark ? *mark : *LABEL_MARKS);
    const size_t slashes = count_lists(first, '/'), spaces = count_lists(first, ' ');
    if (*mark && count_separated(self, *mark) >= MAX(slashes, spaces))
        return *mark;
    const bool has_only_slashes = count_separated(self, '/') > 0 && count_separated(self, ' ') == 0;
    return (slashes > 0 && slashes >= spaces) || has_only_slashes ? '/' : ' ';
}

xarxa_status table_choose_separator(const table *table, char *separator)
{
    const char *given = table->dialect->label_separator;
    if (given && !text_same_word(given, "space") && (!*given || given[1] || *given & 0x80))
        return FAIL(XARXA_ERROR_USAGE,
                    "`label_separator` must be one ASCII character or 'space', not '%.60s'", given);
    if (given) {
        *separator = (char)(given[1] ? ' ' : *given);
        return XARXA_OK;
    }
    /* A later file may have another, or have only one label in each cell. */
    const char own = next_labels(table, NULL)->separator;
    const char guess = guess_separator(table);
    const bool keeps_own =
        own && (!strchr(LABEL_MARKS, guess) || (own != ' ' && count_separated(table, own) > 0));
    *separator = (char)(keeps_own ? own : guess);
    return XARXA_OK;
}

xarxa_status column_warn_of_lists(const table *table, const column *self)
{
    enum { TELLING_CELLS = 3 };
    const read_request *request = table->request;
    if (request->task != TASK_NONE || request->purpose != DATA_FOR_TRAINING)
        return XARXA_OK;
    for (const char *mark = LABEL_MARKS; *mark; mark++)
        if (count_lists(self, *mark) >= TELLING_CELLS)
            return note_add(&table->data->notes,
                            WARNING
                            "%s: column '%s' seems to list labels, but each of its different cells "
                            "is one class; give `task=multilabel`, or else `task=classify`\n",
                            request->path, self->name);
    return XARXA_OK;
}
