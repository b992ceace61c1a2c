/* How a cell lists labels: as cat|dog, cat dog, or ['cat', 'dog']. */
#include "data/table/label_columns.h"

#include <string.h>

#define BLANKS " \t\r\n"

static text_span trimmed(text_span self)
{
    static const char unbreakable[] = "\xC2\xA0";
    for (size_t before = SIZE_MAX; (size_t)(self.end - self.start) < before;) {
        before = (size_t)(self.end - self.start);
        if (before >= 1 && strchr(BLANKS, *self.start))
            self.start++;
        else if (before >= 1 && strchr(BLANKS, self.end[-1]))
            self.end--;
        else if (before >= 2 && memcmp(self.start, unbreakable, 2) == 0)
            self.start += 2;
        else if (before >= 2 && memcmp(self.end - 2, unbreakable, 2) == 0)
            self.end -= 2;
    }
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

static bool any_has_separator(const table *self, char separator)
{
    for (column *each = next_labels(self, NULL); each; each = next_labels(self, each))
        for (size_t i = 0; i < each->words.list.count; i++)
            if (has_separator(string_list_at(&each->words.list, i), separator))
                return true;
    return false;
}

/* "Action/Comedy" beside "Comedy" is a list, but "tcp/ip java" has two labels. */
static bool has_slashes_between(const table *self)
{
    for (column *each = next_labels(self, NULL); each; each = next_labels(self, each))
        for (size_t i = 0; i < each->words.list.count; i++) {
            const char *slash = strrchr(string_list_at(&each->words.list, i), '/');
            if (slash && slash[1] &&
                string_set_find(&each->words, slash + 1 + (slash[1] == ' ')) >= 0)
                return true;
        }
    return !any_has_separator(self, ' ') && any_has_separator(self, '/');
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
    column *first = next_labels(table, NULL);
    const char own = first->separator;
    *separator = own;
    if (own && own != ' ' && any_has_separator(table, own))
        return XARXA_OK;
    for (const char *mark = LABEL_MARKS; *mark; mark++)
        if (any_has_separator(table, *mark)) {
            *separator = *mark;
            return XARXA_OK;
        }
    /* Several columns may have a label each, and those may have spaces. */
    if (!own)
        *separator = (char)(next_labels(table, first)    ? *LABEL_MARKS
                            : has_slashes_between(table) ? '/'
                                                         : ' ');
    return XARXA_OK;
}
