/* Dates and times in cells, and how a column writes them. */
#ifndef XARXA_DATA_TABLE_DATES_H
#define XARXA_DATA_TABLE_DATES_H

#include "base/text.h"
#include "data/table/cells.h"

#include <time.h>

enum { MINUTE = 60, HOUR = 3600, DAY = 86400 };

/* The first of the hundred years that two digits stand for, as in POSIX's %y. */
enum { USUAL_CENTURY = 1969 };

typedef struct {
    short_text format; /* for strptime(); empty for the forms that cell_date() knows */
    bool is_guessed;   /* the format */
    bool has_short_years, has_long_years, has_days;
    int century; /* what takes the place of USUAL_CENTURY; or 0 */
} date_notation;

/* ---- dates/common_forms.c ---- */

/* A half, a quarter, a month or a week, as its first day: 2019H2, 2019Q4, Q4 2019, 4Q19, 2019M12,
 * 2019-W52. Elsewhere than in the time of a series these are categories. */
bool cell_period(const char *text, moment *result);

/* From 1; 0 unless the text is a month's name. */
int month_number(const char *text);

/* ---- dates/calendar.c. Days count from 1 January 1970, and months from 1 ---- */

/* False if there is no such day. */
bool calendar_day(int *days, int year, int month, int day);
struct tm calendar_parts(double seconds);

/* As 2024-03-05, with the time unless it is midnight. */
short_text calendar_text(double seconds);

/* ---- dates/formats.c ---- */

xarxa_status date_format_check(const char *format);

/* By strptime(), in any locale, and with %f for the digits of a fraction. "%s" is a Unix time, in
 * seconds or by its size in milli-, micro- or nanoseconds. "serial" is a spreadsheet's day. */
bool cell_formatted_date(const char *text, const char *format, moment *result);

#endif
