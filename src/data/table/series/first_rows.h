/* A table's first rows, kept as text so that ways of reading a column as times can be tried. */
#ifndef XARXA_DATA_TABLE_SERIES_FIRST_ROWS_H
#define XARXA_DATA_TABLE_SERIES_FIRST_ROWS_H

#include "data/table/series/series.h"

enum { ENOUGH = 10 }; /* cells, for a pattern in them to count */

typedef struct {
    table *table;
    string_list cells; /* row after row, and empty where missing */
    size_t rows;
} first_rows;

/* How well one way of reading suits a column. */
typedef struct {
    size_t fits, misses, numbers, whole_minutes;
    size_t even_steps; /* about as long as the one before */
    trend steps;
    double least, most;
    bool has_day, has_time;
} fit;

/* A format, or where that is NULL one of the ways that need none. */
typedef struct {
    const char *format;
    bool is_day_first, is_number;
} reading;

/* The caller frees `cells`. */
xarxa_status first_rows_take(first_rows *self);

fit try_reading(const first_rows *self, const column *of, reading way);
fit try_format(const first_rows *self, const column *of, const char *format);

/* In the column's format, or else in the forms that need none. */
fit try_dates(const first_rows *self, const column *of);

static inline bool suits(fit self)
{
    return self.fits > self.misses;
}

/* Whether the numbers within a column's words fall from row to row, as in FY2020 above FY2019. */
bool digits_count_down(const first_rows *self, const column *of);

#endif
