/* Decides whether a table's first row names its columns, and whether more rows of the header follow
 * it: units, or the further levels that pandas writes. */
#include "data/table/cells.h"
#include "data/table/layout/layout.h"

#include <string.h>

/* What stands below a cell of the first row. */
typedef struct {
    size_t values, words;
    bool repeats;       /* the first row's cell */
    bool repeats_alone; /* and not in a copy of that whole row, as files that were joined have */
} evidence;

bool record_equals(const record_reader *reader, const string_list *cells)
{
    for (size_t i = 0; i < cells->count; i++)
        if (strcmp(record_cell(reader, i), string_list_at(cells, i)) != 0)
            return false;
    return true;
}

static xarxa_status look_below(evidence *below, const string_list *first, record_reader *reader,
                               const layout_hints *hints)
{
    memset(below, 0, first->count * sizeof *below);
    const char *start = reader->next.text;
    for (size_t row = 0; row < RECORDS_READ && reader->next.text - start < BYTES_READ; row++) {
        TRY(record_next(reader));
        const bool is_copy = record_equals(reader, first);
        for (size_t i = 0; i < MIN(first->count, reader->used_count); i++) {
            const char *cell = record_cell(reader, i);
            const bool repeats = *cell && strcmp(cell, string_list_at(first, i)) == 0;
            below[i].values += cell_is_value(cell);
            below[i].words += cell_is_word(cell, hints);
            below[i].repeats |= repeats;
            below[i].repeats_alone |= repeats && !is_copy;
        }
    }
    return XARXA_OK;
}

static bool holds_values(const evidence *self)
{
    return self->values > self->words;
}

/* Numbers that the model or `target` has for names. A small whole one may be a column's place. */
static bool has_known_numbers(const string_list *first, const layout_hints *hints)
{
    size_t fractions = 0;
    for (size_t i = 0; i < first->count; i++) {
        const char *cell = string_list_at(first, i);
        long long number;
        if (!text_parse_integer(cell, &number))
            fractions += *cell && string_set_find(&hints->names, name_fold(cell).text) >= 0;
        else if (number > (long long)first->count && string_set_find(&hints->names, cell) >= 0)
            return true;
    }
    return 2 * fractions > first->count;
}

/* 0, 1, 2, as pandas calls columns that have no names. */
static bool counts_columns(const string_list *first)
{
    size_t counted = 0;
    for (size_t i = 0; i < first->count; i++) {
        long long number;
        counted +=
            text_parse_integer(string_list_at(first, i), &number) && number == (long long)counted;
    }
    return counted >= 3 && counted + (*string_list_at(first, 0) == '\0') == first->count;
}

/* As years and wavelengths do. */
static bool rises_evenly(const string_list *cells)
{
    enum { TELLING = 4 };
    size_t count = 0;
    double last = 0, step = 0, value;
    for (size_t i = 0; i < cells->count; i++) {
        if (!cell_number(string_list_at(cells, i), '.', &value))
            continue;
        step = count == 1 ? value - last : step;
        if (count++ > 0 && !(value - last > 0.9 * step && value - last < 1.1 * step))
            return false;
        last = value;
    }
    return count >= TELLING;
}

/* A header has words above numbers, or else words that never come again. */
static void guess(table_layout *self, const evidence *below, const layout_hints *hints)
{
    const string_list *first = &self->names;
    size_t names_above = 0, data_above = 0, repeated = 0, values = 0;
    for (size_t i = 0; i < first->count; i++) {
        const char *cell = string_list_at(first, i);
        const bool is_category = string_set_find(&hints->categories, cell) >= 0;
        values += cell_is_value(cell);
        repeated += below[i].repeats || is_category;
        if (holds_values(&below[i]) && !missing_matches(hints->missing, cell, true))
            ++*(cell_is_value(cell) || is_category || below[i].repeats_alone ? &data_above
                                                                             : &names_above);
    }
    if (counts_columns(first)) {
        self->has_header = true;
        self->header_doubt = HEADER_LIKELY;
    } else if (names_above + data_above > 0) {
        self->has_header = names_above >= data_above;
        self->header_doubt = self->has_header && data_above > 0 ? HEADER_LIKELY : HEADER_CLEAR;
    } else {
        self->has_header = values == 0 && 2 * repeated < first->count;
        self->header_doubt = !self->has_header ? HEADER_CLEAR
                             : repeated > 0    ? HEADER_DOUBTFUL
                                               : HEADER_LIKELY;
    }
}

/* A row with no value in it, and with words that never come again above columns of values. One such
 * word is enough only where the other columns have nothing, since it may be a faulty cell. */
static bool continues_header(const string_list *row, const evidence *below,
                             const layout_hints *hints)
{
    size_t above_values = 0, above_words = 0;
    for (size_t i = 0; i < row->count; i++) {
        const char *cell = string_list_at(row, i);
        if (cell_is_value(cell) || (below[i].repeats_alone && cell_is_word(cell, hints)))
            return false;
        if (cell_is_word(cell, hints))
            ++*(holds_values(&below[i]) ? &above_values : &above_words);
    }
    return row->count > 1 && above_values > (above_words > 0);
}

/* A dash is also the unit of a plain number. Where dashes mark missing cells, more of them follow.
 */
static bool has_no_units(const string_list *row, const evidence *below, const layout_hints *hints)
{
    size_t above_values = 0;
    for (size_t i = 0; i < row->count; i++) {
        const char *cell = string_list_at(row, i);
        if (*cell && (cell[strspn(cell, "-")] || below[i].repeats ||
                      missing_has_cell(hints->missing, cell, 0)))
            return false;
        above_values += *cell && holds_values(&below[i]);
    }
    return hints->allows_dashes && above_values > 1;
}

/* A lower row names a column that has no name, and tells apart those that share one. A name alone
 * below several levels is the one that pandas has for the first column. */
static xarxa_status join_names(string_list *joined, const string_list *names,
                               const string_list *lower, string_set *seen, string_set *shared,
                               bool has_levels)
{
    int32_t number;
    bool is_alone = has_levels;
    for (size_t i = 0; i < names->count; i++) {
        const char *name = string_list_at(names, i);
        TRY(string_set_add(string_set_find(seen, name) < 0 ? seen : shared, &number, name));
        is_alone &= (i == 0) == (*string_list_at(lower, i) != '\0');
    }
    for (size_t i = 0; i < names->count; i++) {
        const char *name = is_alone && i == 0 ? "" : string_list_at(names, i);
        const char *more =
            !*name || string_set_find(shared, name) >= 0 ? string_list_at(lower, i) : "";
        char *text;
        TRY(text_format(&text, "%s%s%s", name, *name && *more ? " " : "", more));
        const xarxa_status status = string_list_add(joined, text, strlen(text));
        free(text);
        TRY(status);
    }
    return XARXA_OK;
}

static xarxa_status take_lower_row(table_layout *self, const string_list *lower)
{
    string_list joined = {0};
    string_set seen = {0}, shared = {0};
    const xarxa_status status =
        join_names(&joined, &self->names, lower, &seen, &shared, self->lower_header_rows > 0);
    string_set_free(&seen);
    string_set_free(&shared);
    string_list_free(&self->names);
    self->names = joined;
    self->lower_header_rows++;
    return status;
}

/* The next record's cells, as many as the table has columns. */
static xarxa_status copy_next(string_list *row, const table_layout *self, record_reader *reader)
{
    reader->next = self->body;
    TRY(record_next(reader));
    row->count = row->size = 0;
    for (size_t i = 0; i < self->width; i++)
        TRY(string_list_add(row, record_cell(reader, i), strlen(record_cell(reader, i))));
    return XARXA_OK;
}

static xarxa_status find_lower_rows(table_layout *self, record_reader *reader, evidence *below,
                                    string_list *row, const layout_hints *hints)
{
    enum { MOST_LOWER_ROWS = 3 };
    while (hints->allows_lower_rows && self->lower_header_rows < MOST_LOWER_ROWS) {
        TRY(copy_next(row, self, reader));
        const text_place after = reader->next;
        bool has_value = false;
        for (size_t i = 0; i < row->count && !has_value; i++)
            has_value = cell_is_value(string_list_at(row, i));
        if (has_value || reader->used_count > self->width || record_equals(reader, &self->names))
            break;
        TRY(look_below(below, row, reader, hints));
        if (!continues_header(row, below, hints) && !has_no_units(row, below, hints))
            break;
        for (size_t i = 0; i < row->count; i++)
            self->may_hide_row |=
                below[i].words > below[i].values && cell_is_word(string_list_at(row, i), hints);
        TRY(take_lower_row(self, row));
        self->body = after;
    }
    return XARXA_OK;
}

static xarxa_status decide(table_layout *self, record_reader *reader, evidence *below,
                           string_list *row, const layout_hints *hints)
{
    self->has_header =
        hints->header != HEADER_NO &&
        (self->has_header || hints->header == HEADER_YES || has_known_numbers(&self->names, hints));
    if (hints->header == HEADER_GUESSED && !self->has_header) {
        TRY(look_below(below, &self->names, reader, hints));
        guess(self, below, hints);
        TRY(copy_next(row, self, reader));
        if (!self->has_header && rises_evenly(&self->names) && !rises_evenly(row))
            self->header_doubt = HEADER_DOUBTFUL;
    }
    return self->has_header ? find_lower_rows(self, reader, below, row, hints) : XARXA_OK;
}

xarxa_status header_find(table_layout *self, record_reader *reader, const layout_hints *hints)
{
    evidence *below;
    TRY(ALLOCATE(below, self->width));
    string_list row = {0};
    const xarxa_status status = decide(self, reader, below, &row, hints);
    string_list_free(&row);
    free(below);
    return status;
}
