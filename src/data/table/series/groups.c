/* Several series in one table: puts the rows of each together, in the order in which the series
 * first appear, and has each ordered as if it were a file of its own. */
#include "data/forecast.h"
#include "data/table/series/series.h"

#include <string.h>

/* Thousands of series may each have the same to say. */
enum { MOST_SERIES_NOTED = 3 };

short_text series_name(const table *self, size_t series)
{
    short_text name = {""};
    for (const column *each = self->columns; each < self->columns + self->count; each++) {
        if (each->role != ROLE_SERIES)
            continue;
        const size_t word = (size_t)*row_slots(self, self->series_starts[series], each);
        const size_t length = strlen(name.text);
        snprintf(name.text + length, sizeof name.text - length, "%s%s", length ? ", " : "",
                 string_list_at(&each->words.list, word));
    }
    text_repair_utf8(name.text);
    return name;
}

/* Divides the series so far by one more column. */
static xarxa_status divide(table *self, const column *key, uint32_t *numbers)
{
    if (key->missing > 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: column '%s' is missing in %zu row%s, whose series is then unknown; fill "
                    "it in, or if a word such as NA names a series, give `missing=''`",
                    self->request->path, key->name, key->missing, text_plural(key->missing));
    string_set pairs = {0};
    xarxa_status status = XARXA_OK;
    for (size_t row = 0; status == XARXA_OK && row < self->rows; row++) {
        int32_t number = 0;
        const int64_t pair[] = {numbers[row], (int64_t)*row_slots(self, row, key)};
        status = string_set_add(&pairs, &number, text_sizes(2, pair).text);
        numbers[row] = (uint32_t)number;
    }
    self->series_count = pairs.list.count;
    string_set_free(&pairs);
    return status;
}

static xarxa_status gather(table *self, uint32_t *numbers)
{
    for (const column *each = self->columns; each < self->columns + self->count; each++)
        if (each->role == ROLE_SERIES)
            TRY(divide(self, each, numbers));
    /* Each start lies one place on while it serves as its series' next free row. */
    TRY(ALLOCATE(self->series_starts, self->series_count + 2));
    uint32_t *starts = self->series_starts;
    for (size_t row = 0; row < self->rows; row++)
        starts[numbers[row] + 2]++;
    for (size_t i = 2; i < self->series_count + 2; i++)
        starts[i] += starts[i - 1];
    double *values;
    TRY(ALLOCATE(values, self->rows * self->slots));
    for (size_t row = 0; row < self->rows; row++)
        memcpy(values + starts[numbers[row] + 1]++ * self->slots, self->values + row * self->slots,
               self->slots * sizeof *values);
    free(self->values);
    self->values = values;
    return XARXA_OK;
}

static xarxa_status take_back(table *self, const table *view, size_t start)
{
    memcpy(self->values + start * self->slots, view->values,
           view->rows * self->slots * sizeof *self->values);
    for (size_t i = 0; i < view->rows; i++)
        self->follows_gap[start + i] = i == 0 || follows_gap(view, i);
    if (!view->times)
        return XARXA_OK;
    if (!self->times) {
        TRY(ALLOCATE(self->times, self->rows));
        for (size_t row = 0; row < self->rows; row++)
            self->times[row] = NAN;
    }
    self->time_source = view->time_source;
    memcpy(self->times + start, view->times, view->rows * sizeof *self->times);
    return XARXA_OK;
}

/* The view's notes go to `scratch`. */
static xarxa_status order_one(table *self, size_t series, xarxa_data *scratch)
{
    const size_t start = self->series_starts[series];
    table view = *self;
    view.data = scratch;
    view.rows = self->series_starts[series + 1] - start;
    view.follows_gap = NULL;
    view.times = NULL;
    view.is_one_of_several = true;
    TRY(ALLOCATE(view.values, view.rows * self->slots));
    memcpy(view.values, self->values + start * self->slots,
           view.rows * self->slots * sizeof *view.values);
    xarxa_status status = table_order_rows(&view);
    if (status == XARXA_OK)
        status = take_back(self, &view, start);
    else
        error_prefix("series '%s'", series_name(self, series).text);
    free(view.values);
    free(view.follows_gap);
    free(view.times);
    return status;
}

typedef struct {
    string_set seen;
    size_t counts[2]; /* of notes, and of warnings */
} note_filter;

/* Each different line is given once, for the first series that has it, and only the first few. */
static xarxa_status pass_on(table *self, size_t series, char *lines, note_filter *filter)
{
    for (char *rest, *line = strtok_r(lines, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        if (string_set_find(&filter->seen, line) >= 0)
            continue;
        TRY(string_set_add(&filter->seen, &(int32_t){0}, line));
        const bool warns = strncmp(line, WARNING, strlen(WARNING)) == 0;
        if (filter->counts[warns]++ < MOST_SERIES_NOTED)
            TRY(text_append(&self->data->notes, "%s (first in series '%s')\n", line,
                            series_name(self, series).text));
    }
    return XARXA_OK;
}

static xarxa_status order_each(table *self)
{
    TRY(ALLOCATE(self->follows_gap, self->rows));
    xarxa_data scratch = {0};
    note_filter filter = {0};
    xarxa_status status = XARXA_OK;
    for (size_t i = 0; status == XARXA_OK && i < self->series_count; i++) {
        scratch.notes.length = 0;
        status = order_one(self, i, &scratch);
        if (status == XARXA_OK && scratch.notes.length > 0)
            status = pass_on(self, i, scratch.notes.text, &filter);
    }
    const size_t more = filter.seen.list.count - MIN(filter.counts[0], MOST_SERIES_NOTED) -
                        MIN(filter.counts[1], MOST_SERIES_NOTED);
    if (status == XARXA_OK && more > 0)
        status = text_append(&self->data->notes, "%s: other series have %zu more such note%s\n",
                             self->request->path, more, text_plural(more));
    free(scratch.notes.text);
    string_set_free(&filter.seen);
    return status;
}

xarxa_status table_arrange_rows(table *self)
{
    table_settle_centuries(self);
    if (self->window == 0)
        return XARXA_OK;
    bool has_keys = false;
    for (size_t i = 0; i < self->count; i++)
        has_keys |= self->columns[i].role == ROLE_SERIES;
    self->series_count = 1;
    if (!has_keys) {
        TRY(ALLOCATE(self->series_starts, 2));
        self->series_starts[1] = (uint32_t)self->rows;
        return table_order_rows(self);
    }
    uint32_t *numbers;
    TRY(ALLOCATE(numbers, self->rows));
    const xarxa_status status = gather(self, numbers);
    free(numbers);
    TRY(status);
    return order_each(self);
}

xarxa_status table_list_training_rows(table *self)
{
    const data_part *part = &self->data->training;
    if (self->series_count < 2)
        return XARXA_OK;
    TRY(ALLOCATE(self->training_rows, self->rows));
    for (size_t i = 0, next = 0; i < part->count; i++) {
        const size_t end = part->samples->numbers[part->rows[i]];
        for (next = MAX(next, end - (size_t)self->window); next < end; next++)
            self->training_rows[self->training_row_count++] = (uint32_t)next;
    }
    return XARXA_OK;
}
