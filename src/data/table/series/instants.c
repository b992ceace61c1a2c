/* Gives each row of a series its instant: from its date and offset, and where rows share a date,
 * from the columns that go on to the month, the day or the hour. */
#include "data/table/series/series.h"

#include "base/sort.h"

#include <string.h>

typedef enum { IN_YEAR, IN_MONTH, IN_DAY, IN_HOUR } span;

/* A column that counts within a span, from `least` to `most`. */
typedef struct {
    const char *names;
    span within;
    int least, most;
    int months, seconds; /* in one; with neither, the greatest count fills a day */
} finer_part;

static const finer_part finer_parts[] = {
    {" month mon mnth mo mm monat mes mois ", IN_YEAR, 1, 12, .months = 1},
    {" quarter qtr q quartal ", IN_YEAR, 1, 4, .months = 3},
    {" week wk ", IN_YEAR, 0, 53, .seconds = 7 * DAY},
    {" day dd dy tag dia jour ", IN_MONTH, 1, 31, .seconds = DAY},
    {" day doy ", IN_YEAR, 1, 366, .seconds = DAY},
    {" hour hr hh he time stunde hora heure ", IN_DAY, 0, 25, .seconds = HOUR},
    {" minute min mn ", IN_HOUR, 0, 59, .seconds = MINUTE},
    {" period interval slot block ", IN_DAY, 0, 1440, .seconds = 0}};

/* A column's number in a row. Words such as March and Q3 have theirs. NaN if there is none. */
static double count_in_row(const table *table, size_t row, const column *of)
{
    const double value = *row_slots(table, row, of);
    if (of->kind != KIND_CATEGORY || isnan(value))
        return value;
    const char *word = string_list_at(&of->words.list, (size_t)value);
    long long number = month_number(word);
    return number > 0 || text_parse_integer(word + ((*word | 0x20) == 'q'), &number)
               ? (double)number
               : NAN;
}

/* The greatest of a column's numbers; NaN unless all are whole and in the range. */
static double greatest_within(const table *table, const column *of, int least, int most)
{
    double greatest = NAN;
    for (size_t row = 0; row < table->rows; row++) {
        const double number = count_in_row(table, row, of);
        if (!isnan(*row_slots(table, row, of)) &&
            !(number >= least && number <= most && number == floor(number)))
            return NAN;
        greatest = fmax(greatest, number);
    }
    return greatest;
}

static const column *find_input(const table *table, const char *names, int least, int most)
{
    for (const column *each = table->columns; each < table->columns + table->count; each++)
        if (each->role == ROLE_INPUT && column_is_read(each) && each->kind != KIND_DATE &&
            name_is_one_of(each->name, names) && !isnan(greatest_within(table, each, least, most)))
            return each;
    return NULL;
}

static bool all_start(const timeline *self, span within)
{
    for (const timed_row *each = self->rows; each < self->rows + self->count; each++) {
        if (isnan(each->local))
            continue;
        if (fmod(each->local, within == IN_HOUR ? HOUR : DAY) != 0)
            return false;
        const struct tm parts = within < IN_DAY ? calendar_parts(each->local) : (struct tm){0};
        if (within == IN_YEAR ? parts.tm_yday > 0 : parts.tm_mday > 1)
            return false;
    }
    return true;
}

/* `scratch` has room for a number a row. */
static bool shares_times(const timeline *self, double *scratch)
{
    const trend steps = timeline_trend(self);
    if (steps.ties > 0 || steps.rises == 0 || steps.falls == 0)
        return steps.ties > 0;
    size_t count = 0;
    for (size_t i = 0; i < self->count; i++)
        if (!isnan(self->rows[i].time))
            scratch[count++] = self->rows[i].time;
    sort_doubles(scratch, count);
    for (size_t i = 1; i < count; i++)
        if (scratch[i] == scratch[i - 1])
            return true;
    return false;
}

static void advance(timeline *self, const double *seconds)
{
    for (size_t i = 0; i < self->count; i++) {
        self->rows[i].time += seconds[i];
        self->rows[i].local += seconds[i];
    }
}

static double seconds_into(const finer_part *part, double start, double number, double greatest)
{
    if (isnan(start) || isnan(number))
        return NAN;
    if (part->months == 0)
        return (number - part->least) * (part->seconds ? part->seconds : DAY / fmax(greatest, 1));
    int day;
    calendar_day(&day, calendar_parts(start).tm_year + 1900, part->months * ((int)number - 1) + 1,
                 1);
    return (double)day * DAY - start;
}

/* Months of a financial year, or hours of a day that starts at six, are in order in the file
 * though their numbers are not. Such a column is no part of the calendar. */
static void add_part(timeline *self, const table *table, const finer_part *part, double *scratch)
{
    const column *found = find_input(table, part->names, part->least, part->most);
    if (!found || !all_start(self, part->within) || !shares_times(self, scratch))
        return;
    const double greatest = greatest_within(table, found, part->least, part->most);
    trend after = {0};
    for (size_t i = 0; i < self->count; i++) {
        scratch[i] =
            seconds_into(part, self->rows[i].local, count_in_row(table, i, found), greatest);
        trend_add(&after, self->rows[i].time + scratch[i]);
    }
    const trend before = timeline_trend(self);
    const bool wraps = before.falls == 0 && after.falls > 0 && after.falls <= before.rises + 1 &&
                       2 * after.falls >= before.rises && after.rises > after.falls;
    if (!wraps)
        advance(self, scratch);
}

/* A row without an offset has that of the row above. */
static void apply_offsets(timeline *self, const table *table, const column *of)
{
    double offset = NAN;
    for (size_t i = 0; isnan(offset) && i < self->count; i++)
        offset = isnan(row_slots(table, i, of)[0]) ? NAN : row_slots(table, i, of)[2];
    self->has_offsets |= !isnan(offset);
    for (size_t i = 0; !isnan(offset) && i < self->count; i++) {
        const double *slots = row_slots(table, i, of);
        offset = isnan(slots[0]) || isnan(slots[2]) ? offset : slots[2];
        self->rows[i].time -= offset;
    }
}

/* Times alone start again each day, in whichever direction most of them go. */
static void count_days(timeline *self)
{
    const trend steps = timeline_trend(self);
    const double turn = steps.rises > steps.falls ? DAY : -DAY;
    double last = NAN, days = 0;
    for (timed_row *each = self->rows; each < self->rows + self->count; each++) {
        days += turn * (each->local - last) < 0 ? turn : 0;
        last = isnan(each->local) ? last : each->local;
        each->time = each->local += days;
    }
    if (!trend_is_clear(steps))
        self->source = NULL;
}

static double start_of(const table *table, size_t row, const column *source)
{
    const double *slots = row_slots(table, row, source);
    if (source->kind == KIND_DATE)
        return slots[0] * DAY + slots[1];
    const double year = count_in_row(table, row, source);
    int day;
    return !isnan(year) && calendar_day(&day, (int)year, 1, 1) ? (double)day * DAY : NAN;
}

static xarxa_status refine(timeline *self, const table *table, const column *clock)
{
    double *scratch;
    TRY(ALLOCATE(scratch, self->count));
    if (clock && shares_times(self, scratch)) {
        for (size_t i = 0; i < self->count; i++)
            scratch[i] = start_of(table, i, clock);
        advance(self, scratch);
        apply_offsets(self, table, clock);
    }
    for (size_t i = 0; i < COUNT_OF(finer_parts); i++)
        add_part(self, table, &finer_parts[i], scratch);
    free(scratch);
    return XARXA_OK;
}

static bool has_any_time(const table *table, const column *of)
{
    size_t row = 0;
    while (row < table->rows && isnan(*row_slots(table, row, of)))
        row++;
    return row < table->rows;
}

xarxa_status timeline_make(timeline *self, const table *table)
{
    const column *date = NULL, *clock = NULL;
    for (const column *each = table->columns; each < table->columns + table->count; each++)
        if (each->role == ROLE_ORDER && column_is_read(each) && has_any_time(table, each))
            *(each->dates.has_days ? &date : &clock) = each;
    date = date ? date : find_input(table, year_words, 1000, 2200);
    *self = (timeline){.source = date ? date : clock, .count = table->rows};
    if (!self->source)
        return XARXA_OK;
    TRY(ALLOCATE(self->rows, self->count));
    for (size_t i = 0; i < self->count; i++) {
        const double start = start_of(table, i, self->source);
        self->rows[i] = (timed_row){start, start, i};
    }
    if (!date) {
        count_days(self);
        return XARXA_OK;
    }
    if (date->kind == KIND_DATE)
        apply_offsets(self, table, date);
    return refine(self, table, clock);
}

/* By how much the clock was put forward between two rows that are `step` apart. In spring that
 * looks like a gap, and in hourly rows in autumn like a repeated row, so those must fall on the
 * kind of night on which clocks change. */
static double clock_change(double before, double after, double step)
{
    const double excess = after - before - step;
    if (!(step > 0 && step <= HOUR && fabs(fabs(excess) - HOUR) < step / 2))
        return 0;
    const struct tm parts = calendar_parts(after + HOUR);
    const int month = parts.tm_mon + 1;
    const bool is_usual = parts.tm_wday == 0 && (month == 3 || month == 4 || month >= 9);
    return parts.tm_hour <= 5 && (is_usual || after < before) ? copysign(HOUR, excess) : 0;
}

void timeline_undo_clock_changes(timeline *self)
{
    enum { LEAST_APART = 60 * DAY };
    timed_row *rows = self->rows;
    double ahead = 0, changed = -INFINITY;
    for (size_t i = 2; !self->has_offsets && i < self->count; i++) {
        const double step = rows[i - 1].local - rows[i - 2].local;
        const double change = clock_change(rows[i - 1].local, rows[i].local, step);
        if (change != 0 && rows[i].local - changed > LEAST_APART) {
            ahead += change;
            changed = rows[i].local;
        }
        rows[i].time -= ahead;
    }
}
