#pragma once
#include "prelude.h"

/* From the start of 1970, which is day 719,163 of the calendar, to the start of this day. */
static double seconds_until(int year, int month, int day)
{
    static const short before[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365};
    const int is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
    if (year < 1 || month < 1 || month > 12 || day < 1 ||
        day > before[month] - before[month - 1] + (is_leap && month == 2))
        return HUGE_VAL;
    const int past = year - 1;
    const int leap_days = past / 4 - past / 100 + past / 400 + (is_leap && month > 2);
    return 86400 * (365.0 * past + leap_days + before[month - 1] + day - 719163);
}
