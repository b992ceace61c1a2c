/* Tells a table's rows from the other lines in its body: comments, repeated headers, totals and the
 * remarks below it. Whatever could be a row to predict on is one. */
#include "data/table/table.h"

#include <string.h>

enum { MOST_FOOTER_LINES = 10 };

const column *table_column_at(const table *self, size_t cell)
{
    for (const column *each = self->columns; each < self->columns + self->count; each++)
        if (each->cell == cell && column_is_read(each))
            return each;
    return NULL;
}

bool table_knows_word(const table *self, size_t cell, const char *word)
{
    const column *holder = self->is_saved ? table_column_at(self, cell) : NULL;
    return holder && string_set_find(&holder->categories, word) >= 0;
}

/* Whether the model would take the record's cell. */
static bool fits_column(const table *self, size_t cell)
{
    const column *holder = table_column_at(self, cell);
    const char *text = record_cell(&self->reader, cell);
    return !holder ||
           (!self->is_plain && holder->kind != KIND_NUMBER && holder->kind != KIND_DATE) ||
           cell_is_value(text) || missing_matches(&self->dialect->missing, text, true);
}

/* Files that were joined end to end repeat it. */
static bool repeats_header(const table *self)
{
    if (!self->layout.has_header || !record_equals(&self->reader, &self->layout.names))
        return false;
    for (size_t i = 0; table_answers_rows(self) && i < self->layout.width; i++) {
        const char *name = record_cell(&self->reader, i);
        if (!cell_is_value(name) && !table_knows_word(self, i, name))
            return true;
    }
    return !table_answers_rows(self);
}

static bool is_comment(const table *self)
{
    const record_reader *reader = &self->reader;
    return *reader->start.text == '#' && reader->cells.count < self->layout.width;
}

/* Several words in the first cell or two. */
static bool is_remark(const table *self)
{
    const char *first = record_cell(&self->reader, 0);
    const size_t used = self->reader.used_count, width = self->layout.width;
    const bool is_short = self->layout.delimiter == ' '      ? self->reader.cells.count != width
                          : self->reader.cells.count < width ? used <= 2
                                                             : used == 1 && width > 2;
    return is_short && (*first == '#' || *first == '`' || strpbrk(first, " :")) &&
           !cell_is_date(first);
}

/* Whether the record could stand below the table. */
static xarxa_status check_footer(table *self, bool *is_footer)
{
    const record_reader *reader = &self->reader;
    const char *first = record_cell(reader, 0);
    *is_footer = !(*first >= '+' && *first <= '9') &&
                 reader->start.text != self->layout.body.text &&
                 (totals_end_table(first) || is_remark(self));
    if (*is_footer && table_answers_rows(self)) {
        *is_footer = !table_knows_word(self, 0, first) &&
                     (reader->cells.count < self->layout.width || !fits_column(self, 0) ||
                      reader->used_count > self->layout.width);
    } else if (*is_footer) {
        totals_verdict verdict;
        TRY(totals_judge(self, &verdict));
        *is_footer = verdict != TOTALS_ARE_NAMES &&
                     !(verdict == TOTALS_MAY_BE && totals_label_recurs(self) && !is_remark(self));
    }
    return XARXA_OK;
}

/* Ends the table if only lines of a footer are left. */
static xarxa_status skip_footer(table *self)
{
    record_reader *reader = &self->reader;
    const text_place start = reader->start;
    size_t lines = 0;
    for (bool is_footer; reader->used_count > 0 && lines < MOST_FOOTER_LINES; lines++) {
        TRY(check_footer(self, &is_footer));
        if (!is_footer)
            break;
        do
            TRY(record_next(reader));
        while (reader->is_empty);
    }
    if (lines == 0)
        return XARXA_OK;
    if (reader->used_count == 0) {
        self->passed.footer = (line_tally){lines, start.line};
        return XARXA_OK;
    }
    reader->next = start;
    return record_next(reader);
}

/* Moves to the next record, or past a footer to the end. */
static xarxa_status next_line(table *self, bool *is_passed)
{
    record_reader *reader = &self->reader;
    *is_passed = false;
    if (table_piece_is_full(self)) {
        reader->used_count = 0;
        return XARXA_OK;
    }
    TRY(record_next(reader));
    if (reader->used_count == 0 || reader->is_empty || self->layout.is_arff)
        return XARXA_OK;
    if (repeats_header(self) || is_comment(self)) {
        count_line(&self->passed.comments, reader->start.line);
        *is_passed = true;
        return XARXA_OK;
    }
    TRY(skip_footer(self));
    if (reader->used_count == 0)
        return XARXA_OK;
    totals_verdict verdict;
    TRY(totals_judge(self, &verdict));
    if (table_answers_rows(self) && verdict > TOTALS_MAY_BE)
        verdict = TOTALS_MAY_BE;
    *is_passed = verdict == TOTALS_ARE_SUMS || verdict == TOTALS_ARE_LARGE;
    if (*is_passed || verdict == TOTALS_MAY_BE)
        count_line(verdict == TOTALS_ARE_SUMS    ? &self->passed.sums
                   : verdict == TOTALS_ARE_LARGE ? &self->passed.large
                                                 : &self->passed.kept,
                   reader->start.line);
    return XARXA_OK;
}

static xarxa_status check_width(const table *self)
{
    const record_reader *reader = &self->reader;
    const size_t width = self->layout.width;
    if (reader->used_count > width)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s:%zu: this row has %zu cells, but the table has %zu columns; put quotes "
                    "around cells that hold the delimiter",
                    reader->path, reader->start.line, reader->used_count, width);
    /* A last column that has no name may be no more than a delimiter at the end of some lines. */
    const bool ends_unnamed =
        self->layout.has_header && !*string_list_at(&self->layout.names, width - 1);
    if (reader->cells.count + ends_unnamed < width)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s:%zu: this row has %zu cell%s, but the table has %zu columns; complete it, "
                    "with empty cells for what is missing, or remove it",
                    reader->path, reader->start.line, reader->cells.count,
                    text_plural(reader->cells.count), width);
    return XARXA_OK;
}

xarxa_status table_next_row(table *self)
{
    if (self->given) {
        given_next_row(self);
        return XARXA_OK;
    }
    for (bool is_passed = true; is_passed;)
        TRY(next_line(self, &is_passed));
    return self->reader.used_count == 0 || self->reader.is_empty ? XARXA_OK : check_width(self);
}

/* A model that cannot fill cells in has no answer for empty rows, and those at the end of the file
 * put no other out of its place. */
void table_start_lines(table *self)
{
    const char delimiter = self->layout.delimiter;
    self->reader = (record_reader){
        .path = self->request->path, .delimiter = delimiter, .is_arff = self->layout.is_arff};
    if (self->given || self->list.paths || !table_answers_rows(self))
        return;
    const char *start = (const char *)self->text.bytes, *end = start + self->text.size;
    while (end > start && (end[-1] == delimiter && delimiter != ' '
                               ? !self->is_saved
                               : strchr(self->is_saved ? " \t\r\n" : " \t\r\n\"", end[-1]) != NULL))
        end--;
    self->reader.empty_rows_end = end;
}
