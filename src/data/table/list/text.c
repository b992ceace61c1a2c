/* Rewrites a list that was typed or printed loosely as a proper table, line for line. Paths and
 * labels may both hold spaces, so a path ends where a picture's name does. */
#include "data/pictures.h"
#include "data/table/list/list.h"

#include <limits.h>
#include <string.h>

#define BLANKS " \t"
#define SEPARATORS ",;|" BLANKS

enum { LINES_READ = 20 };

typedef struct {
    const char *start, *end; /* without the line's ending */
    char path[PATH_MAX];     /* empty unless the line starts with one */
    char separator;          /* the one after it; 0 for none */
    const char *rest;        /* after that */
} list_line;

static void find_path(list_line *self)
{
    const char *start = self->start + strspn(self->start, BLANKS), *end;
    const bool is_quoted = *start == '"';
    end = start += is_quoted;
    for (; end < self->end && *end != '"' && *end != '\t'; end++) {
        end += strcspn(end, is_quoted ? "\"\r\n" : SEPARATORS "\"\r\n");
        if ((size_t)(end - start) >= sizeof self->path)
            break;
        snprintf(self->path, sizeof self->path, "%.*s", (int)(end - start), start);
        if (pictures_named_so(self->path) && (*end == '"') == is_quoted) {
            end += is_quoted;
            const char *next = end + strspn(end, " ");
            self->separator = (char)(next == self->end           ? 0
                                     : strchr(SEPARATORS, *next) ? *next
                                                                 : ' ');
            self->rest = next + (self->separator == *next && next < self->end);
            if (next > end || self->separator != ' ')
                return;
        }
        if (*end == '"' || *end == '\t')
            break;
    }
    self->path[0] = '\0';
}

/* False after the last line. Start with `end` at the text, and no `start`. */
static bool next_line(list_line *self)
{
    self->start = self->start ? self->end + strspn(self->end, "\r\n") : self->end;
    self->end = self->start + strcspn(self->start, "\r\n");
    find_path(self);
    return *self->start != '\0';
}

/* Moves to a line whose path is plainly one: "3,cat.png" is more likely two cells. */
static xarxa_status find_first(list_line *line, bool *found, list_line *above, const table *self)
{
    *found = false;
    for (int i = 0; !*found && i < LINES_READ && next_line(line); i++) {
        char *path = NULL;
        *found = *line->path && !strpbrk(line->path, SEPARATORS);
        const xarxa_status status =
            *line->path && !*found ? list_locate(&path, found, self, line->path) : XARXA_OK;
        free(path);
        TRY(status);
        if (!*line->path)
            *above = *line;
    }
    return XARXA_OK;
}

/* Returns the number of words. */
static size_t count_words(const char *text, const char *end, bool *are_numbers)
{
    size_t count = 0;
    for (*are_numbers = true; (text += strspn(text, BLANKS)) < end; count++) {
        const size_t length = strcspn(text, BLANKS "\r\n");
        *are_numbers &= strspn(text, "0123456789.-+eE") >= length;
        text += length;
    }
    return count;
}

static xarxa_status append_words(text_builder *tidy, const char *text, const char *end)
{
    for (const char *joint = ""; (text += strspn(text, BLANKS)) < end; joint = "\t") {
        const size_t length = strcspn(text, BLANKS "\r\n");
        TRY(text_append(tidy, "%s%.*s", joint, (int)length, text));
        text += length;
    }
    return XARXA_OK;
}

typedef struct {
    char delimiter[2];  /* empty for a list of paths alone */
    bool splits_labels; /* at their blanks */
    const char *header; /* the line that is one, if blanks part its names */
    const char *first;  /* line with a path */
} list_form;

static list_form choose_form(const list_line *first, const list_line *above, const table *self)
{
    const bool has_blanks = first->separator == ' ';
    list_form form = {{(char)(has_blanks ? '\t' : first->separator)}, .first = first->start};
    if (!has_blanks)
        return form;
    bool are_numbers, unused;
    const size_t labels = count_words(first->rest, first->end, &are_numbers);
    if (self->request->is_multilabel) /* other numbers are a list of labels */
        are_numbers = first->rest + strspn(first->rest, "01.-" BLANKS) >= first->end;
    const bool is_named = above->start && *above->start != '#';
    const size_t names = is_named ? count_words(above->start, above->end, &unused) : 0;
    form.splits_labels =
        labels > 1 && (are_numbers || names == labels + 1) && !self->request->resumes_release;
    form.header = names == (form.splits_labels ? labels + 1 : 2) ? above->start : NULL;
    return form;
}

static xarxa_status append_line(text_builder *tidy, const list_line *line, const list_form *form)
{
    if (line->start == form->header)
        return append_words(tidy, line->start, line->end);
    if (!*line->path) {
        const bool is_comment =
            *line->start == '#' && (line->start > form->first || *form->delimiter == '\t');
        return text_append(tidy, "%.*s", is_comment ? 0 : (int)(line->end - line->start),
                           line->start);
    }
    /* In a list of paths alone, anything after one is left to be seen. */
    const bool keeps_separator = !*form->delimiter && line->separator;
    TRY(text_append(tidy, "\"%s\"%s", line->path, keeps_separator ? "\t" : form->delimiter));
    return form->splits_labels
               ? append_words(tidy, line->rest, line->end)
               : text_append(tidy, "%.*s", (int)(line->end - line->rest), line->rest);
}

static xarxa_status rewrite(text_builder *tidy, const char *text, const list_form *form)
{
    for (list_line line = {.end = text}; next_line(&line);) {
        TRY(append_line(tidy, &line, form));
        TRY(text_append(tidy, "%.*s", (int)strspn(line.end, "\r\n"), line.end));
    }
    return XARXA_OK;
}

xarxa_status list_tidy_text(table *self)
{
    if (self->given || self->window > 0)
        return XARXA_OK;
    const char *text = (const char *)self->text.bytes;
    list_line first = {.end = text}, above = {0};
    bool found;
    TRY(find_first(&first, &found, &above, self));
    if (!found || self->text.size > INT_MAX)
        return XARXA_OK;
    const list_form form = choose_form(&first, &above, self);
    text_builder tidy = {0};
    const xarxa_status status = rewrite(&tidy, text, &form);
    free(self->text.bytes);
    self->text = (file_contents){.bytes = (void *)tidy.text, .size = tidy.length};
    return status;
}
