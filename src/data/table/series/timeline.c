/* Puts the rows of a series in the order of their instants, unless the dates leave that in doubt.
 */
#include "data/table/series/series.h"

#include <string.h>

xarxa_status end_time_note(const table *self, const char *purpose)
{
    text_builder *notes = &self->data->notes;
    return self->is_saved ? text_append(notes, "\n")
                          : note_add(notes, "; %s, `ignore` what gives the time\n", purpose);
}

xarxa_status warn_of_released_windows(const table *self, const column *of, const char *fault)
{
    return note_add(&self->data->notes,
                    WARNING "%s: column '%s' %s, but a model of release 0.1.0 goes on with the "
                            "windows that it had; train a new one\n",
                    self->request->path, of->name, fault);
}

static xarxa_status reorder(table *self, const timeline *times)
{
    size_t same = 0;
    while (same < times->count && times->rows[same].row == same)
        same++;
    if (same == times->count)
        return XARXA_OK;
    double *values;
    TRY(ALLOCATE(values, self->rows * self->slots));
    for (size_t i = 0; i < self->rows; i++)
        memcpy(values + i * self->slots, self->values + times->rows[i].row * self->slots,
               self->slots * sizeof *values);
    free(self->values);
    self->values = values;
    TRY(note_add(&self->data->notes, "%s: sorted the rows by column '%s'", self->request->path,
                 times->source->name));
    return end_time_note(self, "to keep the file's order");
}

static void reverse(timeline *self)
{
    for (size_t i = 0, j = self->count - 1; i < j; i++, j--) {
        const timed_row kept = self->rows[i];
        self->rows[i] = self->rows[j];
        self->rows[j] = kept;
    }
}

static int by_time(const void *a, const void *b)
{
    const timed_row *left = a, *right = b;
    if (left->time != right->time)
        return left->time < right->time ? -1 : 1;
    return left->row < right->row ? -1 : 1;
}

/* Rows that share a time keep their order, and a row without one stays after the one above it. */
static xarxa_status sort_copy(timeline *sorted, const timeline *times)
{
    *sorted = *times;
    TRY(ALLOCATE(sorted->rows, times->count));
    double time = -INFINITY;
    for (size_t i = 0; i < times->count; i++) {
        time = isnan(times->rows[i].time) ? time : times->rows[i].time;
        sorted->rows[i] = (timed_row){.time = time, .row = i};
    }
    if (timeline_trend(times).falls > 0)
        qsort(sorted->rows, sorted->count, sizeof *sorted->rows, by_time);
    for (size_t i = 0; i < times->count; i++)
        sorted->rows[i] = times->rows[sorted->rows[i].row];
    return XARXA_OK;
}

/* Where a file that is otherwise in order leaps back by many years, their two digits were more
 * likely the day, as in 20-07-31 and Jul-31, or there are more than a hundred of them. */
static xarxa_status check_short_years(const table *self, const timeline *times)
{
    const date_notation *dates = &times->source->dates;
    const double leap = (*dates->format.text ? 50 : 20) * 365.0 * DAY;
    if (!dates->has_short_years || !trend_is_clear(timeline_trend(times)))
        return XARXA_OK;
    for (const timed_row *each = times->rows + 1; each < times->rows + times->count; each++)
        if (each[-1].time - each->time > leap)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: the two-digit years of column '%s' leave the rows' order in doubt: "
                        "what reads as %s is next to %s; give `date_format`, write the years in "
                        "full, or `ignore` the column if the oldest row is first",
                        self->request->path, times->source->name,
                        calendar_text(each[-1].local).text, calendar_text(each->local).text);
    return XARXA_OK;
}

static xarxa_status warn_of_repeats(const table *self, const timeline *sorted, size_t repeats)
{
    const timed_row *first = sorted->rows;
    while (first + 2 < sorted->rows + sorted->count && first[0].time != first[1].time)
        first++;
    return note_add(&self->data->notes,
                    WARNING "%s: %zu row%s a time in column '%s', first %s, but all rows are read "
                            "as the steps of one series; keep one row for each time, or name "
                            "what tells several series apart in `series`\n",
                    self->request->path, repeats, repeats == 1 ? " repeats" : "s repeat",
                    sorted->source->name, calendar_text(first->local).text);
}

static xarxa_status keep_file_order(const table *self)
{
    /* A model's column of numbers cannot become one of dates. */
    const message_text other_way =
        message_spell(self->is_saved ? "" : ", or if it holds whole dates give `date_format`");
    if (self->runs_backwards)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: column '%s' runs backwards, but a series needs its oldest row first; sort "
                    "the rows%s",
                    self->request->path, self->unread_time->name, other_way.text);
    TRY(check_shared_times(self, NULL));
    TRY(check_series_patterns(self, false));
    if (self->unread_time)
        return note_add(&self->data->notes,
                        WARNING "%s: column '%s' may be the time, but was not read as dates, so "
                                "the file's first row counts as the oldest; if that is wrong, "
                                "sort the rows%s\n",
                        self->request->path, self->unread_time->name, other_way.text);
    TRY(check_step_counter(self));
    if (self->is_saved)
        return XARXA_OK;
    return note_add(&self->data->notes,
                    "%s: no column dates each row, so the first counts as the oldest; "
                    "`date_format` reads dates of other forms\n",
                    self->request->path);
}

/* Times of day alone are no dates. */
static xarxa_status keep_times(table *self, const timeline *times)
{
    if (times->source->kind == KIND_DATE && !times->source->dates.has_days)
        return XARXA_OK;
    self->time_source = times->source;
    TRY(ALLOCATE(self->times, times->count));
    for (size_t i = 0; i < times->count; i++)
        self->times[i] = times->rows[i].local;
    return XARXA_OK;
}

static xarxa_status put_in_order(table *self, timeline *times, timeline *sorted)
{
    const trend in_file = timeline_trend(times);
    if (in_file.falls > in_file.rises)
        reverse(times);
    timeline_undo_clock_changes(times);
    TRY(sort_copy(sorted, times));
    const size_t repeats = timeline_trend(sorted).ties;
    const bool are_many = 10 * repeats > times->count;
    if (are_many)
        TRY(check_shared_times(self, sorted));
    /* Years alone do not say how their rows follow each other. */
    if (are_many && times->source->role != ROLE_ORDER)
        return keep_file_order(self);
    TRY(check_series_patterns(self, timeline_trend(times).falls == 0));
    TRY(check_short_years(self, times));
    if (repeats > 0)
        TRY(warn_of_repeats(self, sorted, repeats));
    /* Sorting would shuffle series that stand one after another, or mornings with afternoons. */
    const timeline *chosen = are_many && trend_is_clear(in_file) ? times : sorted;
    TRY(reorder(self, chosen));
    TRY(keep_times(self, chosen));
    return table_find_gaps(self, chosen);
}

/* Release 0.1.0 sorted by the clock of one column, and took every window. */
static xarxa_status put_in_released_order(table *self, timeline *times, timeline *sorted)
{
    const column *source = times->source;
    if (!source || source->role != ROLE_ORDER || !source->dates.has_days)
        return self->unread_time
                   ? warn_of_released_windows(self, self->unread_time, "may be out of order")
                   : XARXA_OK;
    for (size_t i = 0; i < times->count; i++) {
        const double *slots = row_slots(self, i, source);
        times->rows[i].time = times->rows[i].local = slots[0] * DAY + (float)slots[1];
    }
    TRY(sort_copy(sorted, times));
    TRY(reorder(self, sorted));
    if (timeline_trend(sorted).ties > 0)
        return warn_of_released_windows(self, source, "repeats its times");
    return table_find_gaps(self, sorted);
}

bool table_keeps_released_windows(const table *self)
{
    const read_request *request = self->request;
    return self->is_saved && !self->knows_instants &&
           (request->purpose == DATA_FOR_TRAINING || request->is_validation);
}

xarxa_status table_order_rows(table *self)
{
    timeline times = {0}, sorted = {0};
    xarxa_status status = timeline_make(&times, self);
    if (status == XARXA_OK && table_keeps_released_windows(self))
        status = put_in_released_order(self, &times, &sorted);
    else if (status == XARXA_OK)
        status = times.source ? put_in_order(self, &times, &sorted) : keep_file_order(self);
    free(times.rows);
    free(sorted.rows);
    return status;
}
