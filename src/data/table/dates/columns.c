/* A column of dates: its cells as days and seconds, the century of its two-digit years, and what a
 * model and the user are told of its notation. */
#include "data/table/series/series.h"

#include <string.h>

bool column_read_date(column *self, const char *cell, double *slots)
{
    date_notation *dates = &self->dates;
    moment date;
    if (*dates->format.text ? !cell_formatted_date(cell, dates->format.text, &date)
                            : !cell_date(cell, self->date_order == DAY_FIRST, &date) &&
                                  !(self->role == ROLE_ORDER && cell_period(cell, &date)))
        return false;
    slots[0] = date.day;
    slots[1] = date.second;
    if (self->role == ROLE_ORDER)
        slots[2] = date.has_offset ? (double)date.offset : NAN;
    dates->has_days |= date.has_day;
    dates->has_short_years |= date.has_short_year;
    dates->has_long_years |= date.has_day && !date.has_short_year;
    return true;
}

/* Years such as 60 to 79 lie on both sides of the usual century's start. The century then starts
 * in the middle of the longest run of years that no row has. */
static int choose_century(const table *table, const column *self)
{
    enum { CLEAR_BREAK = 20 }; /* years without rows */
    bool is_used[100] = {0};
    for (size_t row = 0; row < table->rows; row++) {
        const double day = row_slots(table, row, self)[0];
        if (!isnan(day) && day != 0)
            is_used[(calendar_parts(day * DAY).tm_year + 1900 - USUAL_CENTURY) % 100] = true;
    }
    int first = -1, last = -1, longest = 0, middle = 0;
    for (int year = 0; year < 100; year++) {
        if (!is_used[year])
            continue;
        if (last >= 0 && year - last > longest) {
            longest = year - last;
            middle = (year + last + 1) / 2;
        }
        first = first < 0 ? year : first;
        last = year;
    }
    const int around = first + 100 - last;
    return around < CLEAR_BREAK && longest > around ? USUAL_CENTURY + middle - 100 : USUAL_CENTURY;
}

static void move_to_century(const table *table, const column *self)
{
    for (size_t row = 0; row < table->rows; row++) {
        double *day = row_slots(table, row, self);
        if (isnan(*day))
            continue;
        const struct tm parts = calendar_parts(*day * DAY);
        int moved;
        if (parts.tm_year + 1900 >= self->dates.century + 100) {
            calendar_day(&moved, parts.tm_year + 1800, parts.tm_mon + 1, parts.tm_mday);
            *day = moved;
        }
    }
}

void table_settle_centuries(table *self)
{
    for (column *each = self->columns; each < self->columns + self->count; each++) {
        date_notation *dates = &each->dates;
        if (!dates->has_short_years || dates->has_long_years)
            continue;
        /* An input must mean what it did in training. An order need only be right in itself. */
        if (!self->is_saved || (each->role == ROLE_ORDER && !table_keeps_released_windows(self)))
            dates->century = choose_century(self, each);
        if (dates->century != 0 && dates->century != USUAL_CENTURY)
            move_to_century(self, each);
    }
}

xarxa_status column_save_dates(const column *self, json_t *object)
{
    if (*self->dates.format.text)
        TRY(json_put(object, "date_format", json_text(self->dates.format.text)));
    if (self->dates.century != 0 && self->dates.century != USUAL_CENTURY)
        TRY(json_put(object, "century", json_integer(self->dates.century)));
    return XARXA_OK;
}

bool column_load_dates(column *self, const json_t *object)
{
    const char *format = NULL;
    int century = USUAL_CENTURY;
    if (json_unpack((json_t *)object, "{s?s s?i}", "date_format", &format, "century", &century) !=
            0 ||
        (format && date_format_check(format) != XARXA_OK))
        return false;
    snprintf(self->dates.format.text, sizeof self->dates.format.text, "%s", format ? format : "");
    self->dates.century = century;
    return century <= USUAL_CENTURY && century > USUAL_CENTURY - 100;
}

xarxa_status column_summarize_dates(text_builder *text, const column *self)
{
    const date_notation *dates = &self->dates;
    const bool is_clock = self->has_time && !dates->has_days;
    TRY(text_append(text, "%s",
                    is_clock         ? "time of day"
                    : self->has_time ? "date and time"
                                     : "date"));
    if (*dates->format.text)
        TRY(text_append(text, ", as %s%s", dates->format.text,
                        strcmp(dates->format.text, "%s") == 0 ? ", a Unix time" : ""));
    else if (self->date_order != ORDER_UNKNOWN)
        TRY(text_append(text, ", %s first", self->date_order == DAY_FIRST ? "day" : "month"));
    if (dates->is_guessed || self->date_order != ORDER_UNKNOWN)
        TRY(note_add(text, " (or give `date_format`)"));
    const int century = dates->century ? dates->century : USUAL_CENTURY;
    if (dates->has_short_years)
        TRY(text_append(text, ", with two digits for the years %d to %d", century, century + 99));
    return XARXA_OK;
}
