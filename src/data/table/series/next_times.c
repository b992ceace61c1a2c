/* The times that follow a series' last row: by its usual step, in calendar months where that is
 * what it counts, and past the nights and the days of the week on which it has no rows. */
#include "data/table/series/series.h"

/* Enough to show a week's pauses, even at a row a minute. */
enum { MOST_ROWS = 25000 };

/* The same day of the month, as far as it has that; or with `to_end` its last. */
static double months_after(double time, int months, bool to_end)
{
    const struct tm parts = calendar_parts(time);
    const int month = parts.tm_mon + months;
    int day = 0, wanted = to_end ? 31 : parts.tm_mday;
    while (wanted > 0 &&
           !calendar_day(&day, parts.tm_year + 1900 + month / 12, month % 12 + 1, wanted))
        wanted--;
    return (double)day * DAY + time - floor(time / DAY) * DAY;
}

static bool ends_month(const timed_row *row)
{
    return calendar_parts(row->local + DAY).tm_mday == 1;
}

/* 0 unless the step is one of months. Four weeks are none, and they never keep the day. */
static int months_in_step(const timeline *past, double step)
{
    const double months = round(step / (30.44 * DAY));
    const timed_row *last = past->rows + past->count - 1;
    const bool keeps_day =
        calendar_parts(last->local).tm_mday == calendar_parts(last[-1].local).tm_mday;
    const bool is_weeks = fmod(step, WEEK * DAY) == 0 && !keeps_day && !ends_month(last);
    return months >= 1 && months <= 1200 && fabs(step - months * 30.44 * DAY) < 3 * DAY && !is_weeks
               ? (int)months
               : 0;
}

/* The seconds of the day between which there are rows. */
typedef struct {
    double first, last;
} opening_hours;

static double next_open_time(double time, const spacing *rule, opening_hours hours)
{
    time += rule->step;
    if (rule->has_daily_pauses) {
        const double day = floor(time / DAY) * DAY;
        time = time - day > hours.last ? day + DAY + hours.first : fmax(time, day + hours.first);
    }
    for (int i = 0; rule->has_closed_days && i < WEEK; i++)
        time += rule->is_closed[weekday_of(floor(time / DAY))] ? DAY : 0;
    return time;
}

/* `skipped` rows without a time follow the last of `past`. */
static xarxa_status go_on(double *next, size_t wanted, const timeline *past, size_t skipped)
{
    spacing rule = {0};
    TRY(spacing_measure(&rule, past));
    if (!isfinite(rule.step))
        return XARXA_OK;
    opening_hours hours = {DAY, 0};
    for (const timed_row *each = past->rows; each < past->rows + past->count; each++) {
        hours.first = fmin(hours.first, each->local - day_of(each) * DAY);
        hours.last = fmax(hours.last, each->local - day_of(each) * DAY);
    }
    const timed_row *last = past->rows + past->count - 1;
    const int months = months_in_step(past, rule.step);
    const bool to_end = ends_month(last) && ends_month(last - 1);
    /* A weekend that was never reached is not known to be closed. */
    rule.has_closed_days &= last->local - past->rows->local >= WEEK * DAY;
    double time = last->local;
    for (size_t i = 0; i < skipped + wanted && (size_t)months * i < 120000; i++) {
        time = months > 0 ? months_after(last->local, months * (int)(i + 1), to_end)
                          : next_open_time(time, &rule, hours);
        if (i >= skipped)
            next[i - skipped] = time;
    }
    return XARXA_OK;
}

xarxa_status times_continue(double *next, size_t wanted, const double *times, size_t count)
{
    for (size_t i = 0; i < wanted; i++)
        next[i] = NAN;
    timeline past = {0};
    TRY(ALLOCATE(past.rows, MIN(count, MOST_ROWS)));
    size_t skipped = 0;
    for (size_t row = count - MIN(count, MOST_ROWS); row < count; row++) {
        skipped = isnan(times[row]) ? skipped + 1 : 0;
        if (skipped == 0)
            past.rows[past.count++] = (timed_row){times[row], times[row], row};
    }
    const xarxa_status status = past.count > 1 ? go_on(next, wanted, &past, skipped) : XARXA_OK;
    free(past.rows);
    return status;
}
