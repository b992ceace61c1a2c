/* What the text of one cell means. */
#ifndef XARXA_DATA_TABLE_CELLS_H
#define XARXA_DATA_TABLE_CELLS_H

#include <stdbool.h>

/* Empty, NA and the like. Words such as "none" and "-" count only `among_numbers`. */
bool cell_is_missing(const char *text, bool among_numbers);

/* A number with `mark` as its decimal mark, and perhaps grouped thousands, a currency sign, a
 * per cent sign, or brackets for a minus. */
bool cell_number(const char *text, char mark, double *value);

typedef enum { CURRENCY_NONE, CURRENCY_BEFORE, CURRENCY_AFTER } currency_place;

/* Where a number has its currency sign. */
currency_place cell_currency(const char *number);

/* A number with either mark; where both fit, with the point. */
static inline bool cell_any_number(const char *text, double *value)
{
    return cell_number(text, '.', value) || cell_number(text, ',', value);
}

static inline bool cell_is_number(const char *text)
{
    return cell_any_number(text, &(double){0});
}

typedef struct {
    int day;       /* from 1 January 1970; 0 for a time alone */
    double second; /* of the day, as the clock showed it */
    int offset;    /* of that clock from UTC, in seconds */
    bool has_day, has_time, has_offset, has_short_year;
} moment;

/* A date, a time or both. `day_first` settles how 01/02/2024 is read. */
bool cell_date(const char *text, bool day_first, moment *result);

static inline bool cell_is_date(const char *text)
{
    moment result;
    return cell_date(text, true, &result) || cell_date(text, false, &result);
}

#endif
