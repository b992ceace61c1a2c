/* Finds where a series breaks off. A step is a gap if it is well beyond the usual one, and no pause
 * that the series always makes, such as a weekend or a night. */
#include "data/table/series/series.h"

#include "base/sort.h"

/* Easter and the turn of the year close markets for up to four working days. */
enum { MOST_HOLIDAYS = 4 };

/* The next row with a time after `row`, which may be NULL to start; NULL after the last. */
static const timed_row *next_timed(const timeline *times, const timed_row *row)
{
    for (row = row ? row + 1 : times->rows; row < times->rows + times->count; row++)
        if (!isnan(row->time))
            return row;
    return NULL;
}

/* Rows without a time share the step around them. */
static double step_between(const timed_row *from, const timed_row *to)
{
    return (to->time - from->time) / (double)(to - from);
}

static xarxa_status measure_steps(spacing *self, const timeline *times)
{
    double *steps;
    TRY(ALLOCATE(steps, times->count));
    size_t count = 0;
    for (const timed_row *from = next_timed(times, NULL), *to;
         from && (to = next_timed(times, from)); from = to)
        if (to->time > from->time)
            steps[count++] = step_between(from, to);
    sort_doubles(steps, count);
    self->step = count > 0 ? steps[(count - 1) / 2] : INFINITY;
    /* Months differ by a ninth, and a missing row doubles a step. */
    self->limit = 1.6 * self->step;
    /* Of events at random, one step in a hundred thousand is that long. */
    self->uneven_limit = count > 0 ? 5 * steps[(count - 1) * 9 / 10] : INFINITY;
    free(steps);
    return XARXA_OK;
}

static void find_pauses(spacing *self, const timeline *times)
{
    enum { DAYS_TO_TELL = 15 }; /* with fewer, only Saturday and Sunday can count as closed */
    size_t rows[WEEK] = {0}, busiest = 0, days = 1, long_steps = 0;
    for (const timed_row *from = NULL, *to; (to = next_timed(times, from)); from = to) {
        const size_t on_that_day = ++rows[weekday_of(day_of(to))];
        busiest = MAX(busiest, on_that_day);
        days += from && day_of(from) != day_of(to);
        long_steps += from && step_between(from, to) > self->limit;
    }
    for (size_t i = 0; i < WEEK; i++) {
        self->is_closed[i] = 4 * rows[i] < busiest && (days >= DAYS_TO_TELL || i == 0 || i == 6);
        self->has_closed_days |= self->is_closed[i];
    }
    self->has_closed_days &= self->step < 2 * DAY;
    self->has_daily_pauses = self->limit < DAY && days > 1 && 5 * long_steps >= 4 * (days - 1);
    /* A few days around the clock do not show that anything ever closes. */
    if (self->limit >= DAY || self->has_daily_pauses || days >= DAYS_TO_TELL)
        self->holidays = MOST_HOLIDAYS;
}

xarxa_status spacing_measure(spacing *self, const timeline *times)
{
    TRY(measure_steps(self, times));
    find_pauses(self, times);
    return XARXA_OK;
}

static bool is_gap(const spacing *self, const timed_row *from, const timed_row *to)
{
    const double step = step_between(from, to), skipped = day_of(to) - day_of(from) - 1;
    if (step <= self->limit)
        return step < 0;
    if (skipped < 1 || !self->has_closed_days)
        return skipped >= 1 || !self->has_daily_pauses;
    int open_days = 0;
    for (int i = 1; i <= skipped && i <= WEEK * (MOST_HOLIDAYS + 1); i++)
        open_days += !self->is_closed[weekday_of(day_of(from) + i)];
    return open_days > self->holidays || skipped > WEEK * MOST_HOLIDAYS;
}

typedef struct {
    size_t count, windows;      /* that lie between them */
    const timed_row *from, *to; /* around the longest */
} gap_list;

/* Steps up to `tolerated` are passed over. */
static gap_list mark_gaps(table *self, const timeline *times, const spacing *rule, double tolerated)
{
    gap_list gaps = {0};
    for (const timed_row *from = next_timed(times, NULL), *to;
         from && (to = next_timed(times, from)); from = to) {
        const double step = step_between(from, to);
        const bool is_one = (step < 0 || step > tolerated) && is_gap(rule, from, to);
        self->follows_gap[to - times->rows] = is_one;
        if (is_one && (gaps.count++ == 0 || step > step_between(gaps.from, gaps.to))) {
            gaps.from = from;
            gaps.to = to;
        }
    }
    for (size_t row = 0, run = 0; row < self->rows; row++) {
        run = self->follows_gap[row] ? 1 : run + 1;
        gaps.windows += run >= (size_t)self->window + (size_t)self->horizon;
    }
    return gaps;
}

static xarxa_status report_gaps(table *self, const column *source, gap_list gaps, size_t windows)
{
    const short_text from = calendar_text(gaps.from->local), to = calendar_text(gaps.to->local);
    if (gaps.windows == 0 && !self->is_one_of_several)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: column '%s' has a gap from %s to %s, and no window fits between its gaps; "
                    "add the rows that are missing, or train with a smaller `window`",
                    self->request->path, source->name, from.text, to.text);
    const size_t lost = windows - gaps.windows;
    TRY(note_add(&self->data->notes,
                 "%s: column '%s' has %zu gap%s from %s to %s; left out the %zu window%s across %s",
                 self->request->path, source->name, gaps.count,
                 gaps.count == 1 ? "," : "s, the longest", from.text, to.text, lost,
                 text_plural(lost), gaps.count == 1 ? "it" : "them"));
    return end_time_note(self, "to take the rows as evenly spaced");
}

static xarxa_status warn_of_uneven_steps(const table *self, const column *source, size_t count)
{
    TRY(note_add(&self->data->notes,
                 WARNING "%s: the times of column '%s' are uneven, with %zu steps well beyond the "
                         "usual one, but each row counts as one step; resample the rows",
                 self->request->path, source->name, count));
    return end_time_note(self, "or to take them as they are");
}

xarxa_status table_find_gaps(table *self, const timeline *times)
{
    spacing rule = {0};
    TRY(spacing_measure(&rule, times));
    TRY(ALLOCATE(self->follows_gap, self->rows));
    const size_t length = (size_t)self->window + (size_t)self->horizon;
    const size_t windows = self->rows >= length ? self->rows - length + 1 : 0;
    const bool is_forecast = self->request->purpose == DATA_FOR_PREDICTION && self->horizon > 0;
    gap_list gaps = mark_gaps(self, times, &rule, 0);
    if (table_keeps_released_windows(self)) {
        free(self->follows_gap);
        self->follows_gap = NULL;
        return gaps.count > 0 ? warn_of_released_windows(self, times->source, "has gaps")
                              : XARXA_OK;
    }
    /* Where short gaps are the rule, leaving their windows out would leave little to learn from. */
    const size_t all = gaps.count;
    if (all > 2 && (5 * all > self->rows || (2 * gaps.windows < windows && !is_forecast)))
        gaps = mark_gaps(self, times, &rule, rule.uneven_limit);
    if (is_forecast || windows == 0)
        return XARXA_OK;
    if (all > gaps.count)
        TRY(warn_of_uneven_steps(self, times->source, all - gaps.count));
    return gaps.count > 0 ? report_gaps(self, times->source, gaps, windows) : XARXA_OK;
}

static double count_step(const table *table, const column *counter, size_t row)
{
    return *row_slots(table, row, counter) - *row_slots(table, row - 1, counter);
}

/* Weeks and months start again, and a `time` may be one that was measured. So a count is shuffled
 * only if it is whole and about as wide as the table is long, and leaps only if it is else even. */
xarxa_status check_step_counter(const table *table)
{
    enum { LEAP = 5, LEAST_ROWS = 20 };
    const column *counter = find_step_counter(table);
    if (!counter || counter->missing > 0 || table->rows < LEAST_ROWS)
        return XARXA_OK;
    double least = *row_slots(table, 0, counter), most = least, shortest = INFINITY;
    size_t falls = 0, even = 0, longest_at = 1;
    bool is_whole = true;
    for (size_t row = 1; row < table->rows; row++) {
        const double value = *row_slots(table, row, counter),
                     step = count_step(table, counter, row);
        least = MIN(least, value);
        most = MAX(most, value);
        is_whole &= value == floor(value);
        falls += step < 0;
        shortest = MIN(shortest, step);
        longest_at = step > count_step(table, counter, longest_at) ? row : longest_at;
    }
    for (size_t row = 1; row < table->rows; row++)
        even += count_step(table, counter, row) < 1.6 * shortest;
    if (falls > 0 && is_whole && most - least + 1 == (double)table->rows)
        return note_add(&table->data->notes,
                        WARNING "%s: column '%s' is out of order, but the rows are read as they "
                                "stand; if it counts the steps, sort them by it\n",
                        table->request->path, counter->name);
    if (10 * even < 9 * table->rows || count_step(table, counter, longest_at) <= LEAP * shortest)
        return XARXA_OK;
    return note_add(&table->data->notes,
                    WARNING "%s: column '%s' leaps from %s to %s, but each row counts as one step; "
                            "add the rows that are missing, or keep one side of the gap\n",
                    table->request->path, counter->name,
                    text_real(*row_slots(table, longest_at - 1, counter), 15).text,
                    text_real(*row_slots(table, longest_at, counter), 15).text);
}
