/* Tries ways of reading a column as times, on the table's first rows. */
#include "data/table/series/first_rows.h"

#include <string.h>

enum { MOST_ROWS = 1000, MOST_CELLS = 200000 };

static bool read_cell(const char *text, reading way, moment *result)
{
    *result = (moment){0};
    if (way.format)
        return cell_formatted_date(text, way.format, result);
    if (way.is_number)
        return cell_any_number(text, &result->second);
    return cell_date(text, way.is_day_first, result) || cell_period(text, result);
}

xarxa_status first_rows_take(first_rows *self)
{
    table *table = self->table;
    table->reader.next = table->layout.body;
    for (; self->rows < MOST_ROWS && (self->rows < ENOUGH || self->cells.count < MOST_CELLS);
         self->rows++) {
        TRY(table_next_row(table));
        if (table->reader.used_count == 0)
            break;
        for (const column *each = table->columns; each < table->columns + table->count; each++) {
            const char *cell = "";
            if (each->cell != NOT_IN_FILE)
                TRY(table_cell(table, each, &cell));
            const bool is_missing = missing_matches(&table->dialect->missing, cell, true);
            TRY(string_list_add(&self->cells, cell, is_missing ? 0 : strlen(cell)));
        }
    }
    return XARXA_OK;
}

fit try_reading(const first_rows *self, const column *of, reading way)
{
    const size_t place = (size_t)(of - self->table->columns);
    fit result = {.least = INFINITY, .most = -INFINITY};
    double last_step = 0;
    for (size_t row = 0; row < self->rows && result.misses < result.fits + ENOUGH; row++) {
        const char *cell = string_list_at(&self->cells, row * self->table->count + place);
        moment date;
        if (!*cell || !read_cell(cell, way, &date)) {
            result.misses += *cell != '\0';
            continue;
        }
        const double time = (double)date.day * DAY + date.second;
        const double step = time - result.steps.last;
        result.even_steps += fabs(step - last_step) < fabs(step) / 8;
        last_step = step != 0 ? step : last_step;
        result.whole_minutes += fmod(time, MINUTE) == 0;
        trend_add(&result.steps, time);
        result.fits++;
        result.numbers += cell_is_number(cell);
        result.least = MIN(result.least, time);
        result.most = MAX(result.most, time);
        result.has_day |= date.has_day;
        result.has_time |= date.second > 0;
    }
    return result;
}

/* By the first of their runs of digits that differ. */
static int compare_digits(const char *left, const char *right)
{
    static const char digits[] = "0123456789";
    while ((left = strpbrk(left, digits)) && (right = strpbrk(right, digits))) {
        char *left_end, *right_end;
        const unsigned long long one = strtoull(left, &left_end, 10);
        const unsigned long long other = strtoull(right, &right_end, 10);
        if (one != other)
            return one < other ? -1 : 1;
        left = left_end;
        right = right_end;
    }
    return 0;
}

bool digits_count_down(const first_rows *self, const column *of)
{
    const size_t width = self->table->count, place = (size_t)(of - self->table->columns);
    size_t falls = 0;
    for (size_t row = 1; row < self->rows; row++)
        falls += compare_digits(string_list_at(&self->cells, row * width + place),
                                string_list_at(&self->cells, (row - 1) * width + place)) < 0;
    /* The first digits may be those of a month or a day, which start again. */
    return self->rows >= ENOUGH && 8 * falls >= 7 * (self->rows - 1);
}

fit try_format(const first_rows *self, const column *of, const char *format)
{
    return try_reading(self, of, (reading){.format = format});
}

fit try_dates(const first_rows *self, const column *of)
{
    if (*of->dates.format.text)
        return try_format(self, of, of->dates.format.text);
    const fit one = try_reading(self, of, (reading){.is_day_first = true});
    const fit other = try_reading(self, of, (reading){.is_day_first = false});
    return other.fits > one.fits ? other : one;
}
