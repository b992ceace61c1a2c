/* Works out from a text's first records what parts its cells, and where the table starts. */
#include "data/table/layout/layout.h"

#include <string.h>

enum { MOST_TITLES = 60 };

/* The first records under one delimiter. */
typedef struct {
    struct outline {
        text_place start;
        size_t cells, used, filled, values, known;
        bool starts_with_word;
    } records[RECORDS_READ];
    size_t count;
    size_t width, fitting; /* the commonest number of cells, and the records that have it */
    double score;
} trial;

static struct outline outline_of(const record_reader *reader, const layout_hints *hints)
{
    struct outline self = {reader->start, reader->cells.count, reader->used_count, 0, 0, 0, false};
    for (size_t i = 0; i < reader->used_count; i++) {
        const char *cell = record_cell(reader, i);
        const bool holds_value = cell_is_value(cell);
        self.starts_with_word |= self.filled == 0 && cell_is_word(cell, hints);
        self.filled += *cell != '\0';
        self.values += holds_value;
        self.known += !holds_value && hints->header != HEADER_NO &&
                      string_set_find(&hints->names, name_fold(cell).text) >= 0;
    }
    return self;
}

/* A good delimiter gives every record as many cells, and many of those are numbers. */
static void judge(trial *self)
{
    double values = 0, cells = 1;
    for (const struct outline *each = self->records; each < self->records + self->count; each++) {
        size_t same = 0;
        for (size_t i = 0; i < self->count; i++)
            same += self->records[i].cells == each->cells;
        if (each->cells > 1 && same >= self->fitting) {
            self->fitting = same;
            self->width = each->cells;
        }
        values += (double)each->values;
        cells += (double)each->filled;
    }
    const double share = (double)self->fitting / (double)MAX(self->count, 1);
    self->score = share > 0.1 ? share + values / cells : 0;
}

/* A wrong delimiter can break quotes, so a failure only ends the trial. */
static xarxa_status try_delimiter(trial *self, record_reader *reader, const char *text,
                                  const layout_hints *hints)
{
    memset(self, 0, sizeof *self);
    reader->next = (text_place){text, 1};
    xarxa_status status = XARXA_OK;
    while (self->count < RECORDS_READ &&
           (self->count < 8 || reader->next.text - text < BYTES_READ) &&
           (status = record_next(reader)) == XARXA_OK && reader->used_count > 0)
        self->records[self->count++] = outline_of(reader, hints);
    judge(self);
    return status;
}

/* One name above numbers with decimal commas is one column, not two; so is a name that was
 * expected, above cells of several words. */
static bool is_one_column(const trial *whole, const trial *split, char delimiter,
                          const layout_hints *hints)
{
    size_t first = 0, values = 0;
    while (first < whole->count && whole->records[first].values == 0)
        first++;
    for (size_t i = first; i < whole->count; i++)
        values += whole->records[i].values;
    if (split->score == 0 ||
        (delimiter == ' ' && whole->records[0].known > 0 && split->records[1].known == 0))
        return true;
    if (delimiter == hints->mark && first == 0 && values == whole->count)
        return true;
    return values > 0 && 10 * values >= 9 * (whole->count - first) && first <= split->count &&
           split->records[first > 0 ? first - 1 : 0].cells == 1;
}

/* `trials` has room for two, and the first is left with the choice. */
static xarxa_status choose_delimiter(trial *trials, record_reader *reader, const char *text,
                                     const layout_hints *hints)
{
    char best = 0, too_wide = 0;
    for (const char *each = "\t;|, "; *each; each++) {
        reader->delimiter = *each;
        const xarxa_status status = try_delimiter(&trials[1], reader, text, hints);
        if (status == XARXA_ERROR_MEMORY)
            return status;
        if (status != XARXA_OK && reader->cells.count == MAX_COLUMNS && !too_wide)
            too_wide = *each;
        /* Spaces are also inside cells, so they must do clearly better. */
        if (trials[1].score > trials[0].score + (*each == ' ' ? 0.4 : 0)) {
            trials[0] = trials[1];
            best = *each;
        }
    }
    /* A long cell may have that many words or commas, but then another delimiter fits every row. */
    if (too_wide && (!best || best == ' ' || trials[0].fitting < trials[0].count)) {
        reader->delimiter = too_wide;
        return try_delimiter(&trials[1], reader, text, hints);
    }
    reader->delimiter = 0;
    const xarxa_status status = try_delimiter(&trials[1], reader, text, hints);
    if (!is_one_column(&trials[1], &trials[0], best, hints)) {
        reader->delimiter = best;
        return XARXA_OK;
    }
    trials[0] = trials[1];
    trials[0].width = 1;
    return trials[0].count > 0 ? XARXA_OK : status;
}

/* The first record that is not a title: the one with most known names, if any has one. */
static size_t find_start(const trial *self)
{
    const struct outline *records = self->records;
    const size_t count = MIN(self->count, MOST_TITLES);
    size_t named = 0, most_filled = 0;
    for (size_t i = 0; i < count; i++) {
        most_filled = MAX(most_filled, MIN(records[i].filled, self->width));
        if (records[i].known * records[i].filled > records[named].known * records[named].filled)
            named = i;
    }
    if (records[named].known > 0 && records[named].filled >= most_filled / 2)
        return named;
    for (size_t i = 0; i < count; i++) {
        const struct outline *each = &records[i];
        const size_t filled = each->filled + (each->used == each->filled + 1);
        const bool fits = each->used <= self->width + (*each->start.text == '#') &&
                          each->cells + 1 >= self->width;
        const bool is_title = self->width == 1 ? i + 2 < count && records[i + 1].starts_with_word &&
                                                     records[count - 1].values
                                               : !fits || 2 * filled <= most_filled;
        if (!each->starts_with_word || !is_title)
            return i;
    }
    return 0;
}

/* R leaves the name of its row names out, and NumPy writes its header as a comment. */
static xarxa_status copy_names(table_layout *self, const record_reader *reader,
                               const struct outline *next)
{
    const size_t hash = self->delimiter == ' ' && strcmp(record_cell(reader, 0), "#") == 0 &&
                        reader->cells.count > self->width;
    if (reader->cells.count + 1 == self->width && next && next->used == self->width &&
        reader->start.text[0] == '"' && next->start.text[0] == '"')
        TRY(string_list_add(&self->names, "", 0));
    const size_t given = self->names.count + reader->cells.count - hash;
    for (size_t i = hash; self->names.count < self->width; i++) {
        const char *cell = record_cell(reader, i);
        cell += i == 0 && strncmp(cell, "# ", 2) == 0 ? 2 : 0;
        TRY(string_list_add(&self->names, cell, strlen(cell)));
    }
    if (reader->used_count - hash > self->width || (next && given < MIN(next->used, self->width)))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s:%zu: this line has %zu cells, but the rows below have %zu; name every "
                    "column, and put quotes around cells that hold the delimiter",
                    reader->path, reader->start.line, reader->cells.count, self->width);
    return XARXA_OK;
}

/* Without a header, the rows start where lines have their width, however little is in them. */
static void keep_first_rows(table_layout *self, const trial *rows, const char *text)
{
    while (self->title_lines > 0 && rows->records[self->title_lines - 1].cells == self->width &&
           *rows->records[self->title_lines - 1].start.text != '#')
        self->title_lines--;
    self->body =
        self->title_lines > 0 ? rows->records[self->title_lines].start : (text_place){text, 1};
}

static xarxa_status find(table_layout *self, trial *trials, record_reader *reader, const char *text,
                         const layout_hints *hints)
{
    TRY(choose_delimiter(trials, reader, text, hints));
    if (trials->count == 0)
        return FAIL(XARXA_ERROR_INPUT, "%s: the file has no rows", reader->path);
    self->delimiter = reader->delimiter;
    self->width = trials->width;
    self->title_lines = find_start(trials);
    const struct outline *first = &trials->records[self->title_lines];
    reader->next = first->start;
    TRY(record_next(reader));
    self->body = reader->next;
    TRY(copy_names(self, reader, self->title_lines + 1 < trials->count ? first + 1 : NULL));

    self->has_header = first->known > 0;
    TRY(header_find(self, reader, hints));
    if (self->has_header)
        return XARXA_OK;
    for (size_t i = 0; i < self->width; i++)
        self->names.text[self->names.starts[i]] = '\0';
    self->body = first->start;
    if (hints->keeps_rows || hints->header == HEADER_NO)
        keep_first_rows(self, trials, text);
    return XARXA_OK;
}

xarxa_status layout_find(table_layout *self, const char *text, const char *path,
                         const layout_hints *hints)
{
    trial *trials;
    TRY(ALLOCATE(trials, 2));
    record_reader reader = {.path = path};
    const xarxa_status status = find(self, trials, &reader, text, hints);
    self->is_past_limit = status != XARXA_OK && reader.is_past_limit;
    record_reader_free(&reader);
    free(trials);
    return status;
}

void layout_free(table_layout *self)
{
    string_list_free(&self->names);
    string_set_free(&self->nominal);
}
