/* The C library's calendar, in the units of a table's dates. */
#include "data/table/dates.h"

#include <math.h>

static int first_day(int months)
{
    struct tm parts = {.tm_year = months / 12 - 1900, .tm_mon = months % 12, .tm_mday = 1};
    return (int)(timegm(&parts) / DAY);
}

/* timegm() takes a lock and searches for its answer, and most rows are of a month seen before. */
bool calendar_day(int *days, int year, int month, int day)
{
    static _Thread_local struct known_month {
        int months, first, length;
    } known[64];
    *days = 0;
    if (year < 1 || month < 1 || month > 12)
        return false;
    const int months = 12 * year + month - 1;
    struct known_month *found = &known[(size_t)months % COUNT_OF(known)];
    if (found->months != months) {
        const int first = first_day(months);
        *found = (struct known_month){months, first, first_day(months + 1) - first};
    }
    *days = found->first + day - 1;
    return day >= 1 && day <= found->length;
}

struct tm calendar_parts(double seconds)
{
    struct tm parts = {0};
    gmtime_r(&(time_t){(time_t)floor(seconds)}, &parts);
    return parts;
}

short_text calendar_text(double seconds)
{
    const struct tm parts = calendar_parts(seconds);
    short_text result = {""};
    strftime(result.text, sizeof result.text, fmod(seconds, DAY) == 0 ? "%F" : "%F %T", &parts);
    return result;
}
