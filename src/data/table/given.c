/* A table of the caller's own columns. Its cells are read as those of a clean file are, so the same
 * values give the same samples. */
#include "data/table/table.h"

#include "base/traps.h"

#include <math.h>
#include <string.h>
#include <time.h>

/* The years 1 to 9999. */
static const double first_second = -62135596800.0, end_second = 253402300800.0;

xarxa_status xarxa_table_create(xarxa_table **table, size_t rows)
{
    *table = NULL;
    if (rows < 1 || rows > INT32_MAX)
        return FAIL(XARXA_ERROR_USAGE, "a table has from 1 to 2^31 rows, not %zu", rows);
    TRY(ALLOCATE(*table, 1));
    (*table)->rows = rows;
    return XARXA_OK;
}

static const char *fault_of(const given_column *self, size_t row)
{
    if (self->texts)
        return !self->texts[row] || text_is_utf8(self->texts[row]) ? NULL : "is not UTF-8";
    const double time = self->numbers[row];
    return time < first_second || time >= end_second
               ? "is not a time from the years 1 to 9999, in seconds"
               : NULL;
}

static xarxa_status add_column(xarxa_table *self, const char *name, given_column added)
{
    if (!name || !text_is_utf8(name) || (!added.texts && !added.numbers))
        return FAIL(XARXA_ERROR_USAGE, "column %zu needs a name in UTF-8, and its values",
                    self->count + 1);
    if (self->count == MAX_COLUMNS)
        return FAIL(XARXA_ERROR_INPUT,
                    "the table is wider than the limit of 100,000 columns; give it as arrays");
    for (size_t row = 0; (added.texts || added.holds_times) && row < self->rows; row++)
        if (fault_of(&added, row))
            return FAIL(XARXA_ERROR_INPUT, "column '%s': the cell in row %zu (from 1) %s", name,
                        row + 1, fault_of(&added, row));
    TRY(RESERVE(self->columns, self->capacity, self->count + 1));
    TRY(text_copy(&added.name, name));
    self->columns[self->count++] = added;
    return XARXA_OK;
}

xarxa_status xarxa_table_add_numbers(xarxa_table *table, const char *name, const double *numbers)
{
    HOLD_TRAPS();
    return add_column(table, name, (given_column){.numbers = numbers});
}

xarxa_status xarxa_table_add_texts(xarxa_table *table, const char *name, const char *const *texts)
{
    return add_column(table, name, (given_column){.texts = texts});
}

xarxa_status xarxa_table_add_categories(xarxa_table *table, const char *name,
                                        const char *const *texts)
{
    return add_column(table, name, (given_column){.texts = texts, .holds_categories = true});
}

xarxa_status xarxa_table_add_times(xarxa_table *table, const char *name, const double *seconds)
{
    HOLD_TRAPS();
    return add_column(table, name, (given_column){.numbers = seconds, .holds_times = true});
}

void xarxa_table_free(xarxa_table *table)
{
    if (!table)
        return;
    for (size_t i = 0; i < table->count; i++)
        free(table->columns[i].name);
    free(table->columns);
    free(table);
}

xarxa_status given_layout(table_layout *layout, const xarxa_table *given)
{
    if (given->count == 0)
        return FAIL(XARXA_ERROR_USAGE, "the table has no columns; add some");
    *layout = (table_layout){
        .delimiter = ',', .width = given->count, .body = {NULL, 1}, .has_header = true};
    for (const given_column *each = given->columns; each < given->columns + given->count; each++) {
        TRY(string_list_add(&layout->names, each->name, strlen(each->name)));
        if (each->holds_categories)
            TRY(string_set_add(&layout->nominal, &(int32_t){0}, each->name));
    }
    return XARXA_OK;
}

void given_next_row(table *self)
{
    record_reader *reader = &self->reader;
    reader->start = reader->next;
    reader->used_count = reader->next.line++ <= self->given->rows ? self->given->count : 0;
}

const double *given_numbers(const table *self, const column *of)
{
    const given_column *source = &self->given->columns[of->cell];
    return source->holds_times ? NULL : source->numbers;
}

static short_text spell_number(double number)
{
    if (number == floor(number) && fabs(number) < 1e19) {
        short_text whole;
        snprintf(whole.text, sizeof whole.text, "%.0f", number + 0.0); /* never "-0" */
        return whole;
    }
    double parsed;
    const short_text brief = text_real(number, 15);
    return text_parse_real(brief.text, &parsed) && parsed == number ? brief : text_real(number, 17);
}

static short_text spell_time(double seconds)
{
    const struct tm parts = calendar_parts(seconds);
    short_text result;
    const int year = snprintf(result.text, sizeof result.text, "%04d", parts.tm_year + 1900);
    const size_t length =
        year + strftime(result.text + year, sizeof result.text - year, "-%m-%d %T", &parts);
    snprintf(result.text + length, sizeof result.text - length, ".%06d",
             (int)(1e6 * (seconds - floor(seconds))));
    return result;
}

xarxa_status given_cell(table *self, const column *of, const char **cell)
{
    const given_column *source = &self->given->columns[of->cell];
    const size_t row = self->reader.start.line - 1;
    short_text spelled = {""};
    if (!source->texts && !isnan(source->numbers[row]))
        spelled = (source->holds_times ? spell_time : spell_number)(source->numbers[row]);
    TRY(record_set_cell(&self->reader,
                        source->texts && source->texts[row] ? source->texts[row] : spelled.text));
    *cell = record_cell(&self->reader, 0);
    return XARXA_OK;
}
