/* Finds, from a table's first rows, the columns that `date_format` is for and those that order a
 * series. Numbers are taken for times only where both they and the column's name speak for it. */
#include "data/table/series/first_rows.h"

#include <limits.h>
#include <string.h>

/* A released model left out some columns that give the time. One in `ignore` has no kind. */
static bool is_candidate(const table *table, const column *self)
{
    if (!table->is_saved)
        return self->role == ROLE_INPUT && self->kind == KIND_UNKNOWN;
    return self->cell != NOT_IN_FILE &&
           (self->role == ROLE_ORDER ||
            (self->role == ROLE_UNUSED && self->kind != KIND_UNKNOWN && !table->knows_instants));
}

static void set_format(const table *table, column *self, const char *format, fit found)
{
    snprintf(self->dates.format.text, sizeof self->dates.format.text, "%s", format);
    self->date_order = ORDER_UNKNOWN;
    if (!table->is_saved) {
        self->kind = KIND_DATE;
        self->has_time = found.has_time;
    }
}

/* 0 if the format is not for this column. Many numbers fit %Y or %s, so those rank lowest. */
static int format_rank(const first_rows *self, const column *of, const char *format)
{
    const table *table = self->table;
    if (!is_candidate(table, of) && !(column_is_read(of) && of->kind == KIND_DATE))
        return 0;
    const fit found = try_format(self, of, format);
    if (!suits(found))
        return 0;
    return found.numbers == 0 || of->kind == KIND_DATE || name_is_of_time(of->name) ? 3
           : trend_is_clear(found.steps)                                            ? 2
                                                                                    : 1;
}

static xarxa_status apply_format(const first_rows *self, const char *format)
{
    table *table = self->table;
    column *best = NULL;
    int best_rank = 0;
    bool is_known = false;
    for (column *each = table->columns; each < table->columns + table->count; each++) {
        const int rank = format_rank(self, each, format);
        is_known |= strcmp(each->dates.format.text, format) == 0;
        if (rank == 3)
            set_format(table, each, format, try_format(self, each, format));
        best = rank > best_rank ? each : best;
        best_rank = MAX(rank, best_rank);
    }
    if (best)
        set_format(table, best, format, try_format(self, best, format));
    if (best || is_known || self->rows == 0)
        return XARXA_OK;
    error_set("%s: `date_format` is '%s', which fits no column%s; the first row has",
              table->request->path, format, table->is_saved ? " of the model's dates" : "");
    for (size_t i = 0; i < MIN(table->count, ENOUGH); i++)
        error_append("%s '%.40s'", i ? "," : "", string_list_at(&self->cells, i));
    return XARXA_ERROR_INPUT;
}

/* Those that are `telling` are too long to fit by chance. */
typedef struct {
    const char *format;
    bool is_telling;
    int first_year, last_year;
} compact_format;

static const compact_format compact_formats[] = {
    {"%Y%m%d", true, 1700, 2200},        {"%Y%m%d%H", true, 1900, 2200},
    {"%Y%m%d%H%M", true, 1900, 2200},    {"%Y%m%d%H%M%S", true, 1900, 2200},
    {"%Y%m%dT%H%M%S", true, 1900, 2200}, {"%Y%m%dT%H%M%S%z", true, 1900, 2200},
    {"%Y%m%dT%H%M", true, 1900, 2200},   {"%Y%m%d %H%M%S", true, 1900, 2200},
    {"%Y%m%d %H%M", true, 1900, 2200},   {"%Y%m%d %H:%M:%S", true, 1900, 2200},
    {"%Y%m%d %H:%M", true, 1900, 2200},  {"%Y%m%d:%H%M", true, 1900, 2200},
    {"%Y%m", false, 1700, 2200},         {"%Y", false, 1000, 2200},
    {"%s", false, 1973, 2100},           {"serial", false, 1930, 2100}};

static const compact_format *find_compact_format(const first_rows *self, const column *of,
                                                 fit *found)
{
    for (const compact_format *each = compact_formats;
         each < compact_formats + COUNT_OF(compact_formats); each++) {
        *found = try_format(self, of, each->format);
        if (found->fits > 50 * found->misses &&
            calendar_parts(found->least).tm_year + 1900 >= each->first_year &&
            calendar_parts(found->most).tm_year + 1900 <= each->last_year)
            return each;
    }
    return NULL;
}

/* Prices can look like years, and revenues like Unix times, even under a name such as per_day. */
static bool is_surely_time(const column *self, const compact_format *way, fit found)
{
    const char *name = self->name;
    const bool is_clear = trend_is_clear(found.steps), are_enough = found.fits >= ENOUGH;
    const bool is_even = 2 * found.even_steps > found.steps.rises + found.steps.falls;
    const bool is_named = name_is_of_time(name);
    if (way->is_telling || self->role == ROLE_ORDER)
        return is_named || self->role == ROLE_ORDER || (is_clear && are_enough);
    /* A year that several rows share stays an input, and instants.c looks for the rest. */
    if (strcmp(way->format, "%Y") == 0)
        return found.steps.ties == 0 && ((is_named && is_even) || name_is_one_of(name, year_words));
    if (strcmp(way->format, "serial") == 0)
        return name_has_one_of(name, day_words) && (is_clear || name_is_one_of(name, day_words));
    if (name_is_one_of(name, date_words) || (is_named && is_even))
        return true;
    if (strcmp(way->format, "%s") != 0)
        return name_is_one_of(name, step_words);
    return (is_clear && (name_has_one_of(name, date_words) || name_has_one_of(name, " time t "))) ||
           (is_even && are_enough && found.whole_minutes == found.fits);
}

static void take_as_order(column *self, fit found)
{
    self->role = ROLE_ORDER;
    self->kind = KIND_DATE;
    if (!self->fill) /* a model's inputs stay what they were */
        self->has_time = found.has_time;
}

/* Times alone rank lowest, and then years. Of the rest, what the file is sorted by comes first. */
static int order_rank(const first_rows *self, const column *of, fit *found,
                      const compact_format **way)
{
    *way = NULL;
    *found = try_dates(self, of);
    if (!suits(*found)) {
        *way = find_compact_format(self, of, found);
        if (!*way || !is_surely_time(of, *way, *found))
            return 0;
    }
    if (!found->has_day)
        return 1;
    const bool is_year = *way && strcmp((*way)->format, "%Y") == 0;
    if (of->role == ROLE_ORDER) /* a model's */
        return INT_MAX;
    const trend steps = found->steps;
    const int sortedness = !trend_is_clear(steps) ? 0 : steps.rises && steps.falls ? 1 : 2;
    return is_year ? 2 : 3 + !*way + 2 * sortedness;
}

/* The time of day may have a column of its own: beside the date, or named so. */
static void find_clock(const first_rows *self, const column *date)
{
    const table *table = self->table;
    for (column *each = table->columns; each < table->columns + table->count; each++) {
        if (!is_candidate(table, each) || each == date ||
            !(each == date + 1 || each + 1 == date || name_is_of_time(each->name)))
            continue;
        const fit found = try_dates(self, each);
        if (suits(found) && !found.has_day) {
            take_as_order(each, found);
            return;
        }
    }
}

static bool find_order(const first_rows *self)
{
    table *table = self->table;
    column *best = NULL;
    const compact_format *way;
    fit found;
    int best_rank = 0;
    for (column *each = table->columns; each < table->columns + table->count; each++) {
        const int rank = is_candidate(table, each) ? order_rank(self, each, &found, &way) : 0;
        best = rank > best_rank ? each : best;
        best_rank = MAX(rank, best_rank);
    }
    if (!best)
        return false;
    order_rank(self, best, &found, &way);
    if (way)
        set_format(table, best, way->format, found);
    best->dates.is_guessed = way != NULL;
    take_as_order(best, found);
    if (found.has_day && !found.has_time)
        find_clock(self, best);
    return true;
}

/* Any number of five digits is some spreadsheet's day. */
static bool looks_like_time(const first_rows *self, const column *of)
{
    fit found;
    const compact_format *way = find_compact_format(self, of, &found);
    return way && strcmp(way->format, "serial") != 0;
}

/* With no dates to go by, the file's order must do. A column may show that it will not. */
static void look_for_doubt(const first_rows *self, const column *each)
{
    table *table = self->table;
    const fit found = try_reading(self, each, (reading){.is_number = true});
    const bool is_date = name_has_one_of(each->name, day_words);
    const bool falls = found.fits >= ENOUGH && found.steps.rises == 0 && found.steps.falls > 0;
    const bool is_unread = suits(found) ? found.steps.falls > 0 : found.misses > 0;
    /* The time is mostly the first column, under whatever name and in whatever form. */
    const bool opens_falling =
        each->cell == 0 && (suits(found) ? falls && 2 * found.even_steps > found.steps.falls
                                         : digits_count_down(self, each));
    if (falls && (is_date || name_is_one_of(each->name, step_words) ||
                  name_is_one_of(each->name, year_words))) {
        table->unread_time = each;
        table->runs_backwards = true;
    } else if (!table->unread_time && each->kind != KIND_CATEGORY &&
               (opens_falling || (is_date && is_unread) ||
                (falls && (name_is_of_time(each->name) || looks_like_time(self, each))))) {
        table->unread_time = each;
    }
}

static xarxa_status find_times(first_rows *self)
{
    table *table = self->table;
    const char *format = table->request->options->date_format;
    TRY(first_rows_take(self));
    if (format)
        TRY(apply_format(self, format));
    /* A model's other files may write their dates in a way that needs no format. */
    for (column *each = table->columns; each < table->columns + table->count; each++) {
        const fit found = *each->dates.format.text ? try_dates(self, each) : (fit){0};
        if (found.fits == 0 && found.misses > 0)
            *each->dates.format.text = '\0';
    }
    if (table->window == 0 || (!table_keeps_released_windows(table) && find_order(self)))
        return XARXA_OK;
    for (column *each = table->columns; each < table->columns + table->count; each++)
        if (column_is_read(each) && each->role != ROLE_TARGET)
            look_for_doubt(self, each);
    return XARXA_OK;
}

xarxa_status table_find_times(table *self)
{
    const char *format = self->request->options->date_format;
    bool is_needed = format || self->window > 0;
    for (size_t i = 0; i < self->count; i++)
        is_needed |= *self->columns[i].dates.format.text != '\0';
    if (format)
        TRY(date_format_check(format));
    if (!is_needed || self->is_plain)
        return XARXA_OK;
    first_rows rows = {.table = self};
    const xarxa_status status = find_times(&rows);
    string_list_free(&rows.cells);
    return status;
}
