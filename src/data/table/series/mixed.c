/* Notices a file that holds several series, whose windows would mix them. */
#include "data/table/series/series.h"

#include <string.h>

/* The search takes a sort for each column, so it looks at no more rows than will show the pattern.
 */
enum { MOST_ROWS = 50000, MOST_KEY_COLUMNS = 3 };

/* A row's time, and its values in the columns chosen so far. */
typedef struct {
    double time, values[MOST_KEY_COLUMNS];
    size_t row;
} keyed_row;

typedef struct {
    const table *table;
    keyed_row *rows;
    size_t count;
} search;

static int by_values(const void *a, const void *b)
{
    const keyed_row *left = a, *right = b;
    for (size_t i = 0; i < MOST_KEY_COLUMNS; i++)
        if (left->values[i] != right->values[i])
            return left->values[i] < right->values[i] ? -1 : 1;
    return left->time < right->time ? -1 : left->time > right->time;
}

/* The series that the keys make, and the rows that still repeat a time within one. */
typedef struct {
    size_t series, repeats;
} division;

/* Puts a column at a place in the keys; NULL clears that place. */
static division divide(const search *self, const column *by, size_t place)
{
    for (keyed_row *each = self->rows; each < self->rows + self->count; each++) {
        const double value = by ? *row_slots(self->table, each->row, by) : 0;
        each->values[place] = isnan(value) ? INFINITY : value;
    }
    qsort(self->rows, self->count, sizeof *self->rows, by_values);
    division result = {.series = 1};
    for (const keyed_row *each = self->rows + 1; each < self->rows + self->count; each++) {
        keyed_row at_that_time = *each;
        at_that_time.time = each[-1].time;
        result.series += by_values(each - 1, &at_that_time) != 0;
        result.repeats += by_values(each - 1, each) == 0;
    }
    return result;
}

static bool could_name_series(const table *table, const column *self)
{
    if (self->role != ROLE_INPUT || !column_is_read(self) || self->kind == KIND_DATE ||
        name_is_of_time(self->name) ||
        name_is_one_of(self->name, " shift slot half ampm daypart weeknum season semester term "))
        return false;
    for (size_t row = 0; self->kind == KIND_NUMBER && row < table->rows; row++)
        if (*row_slots(table, row, self) > floor(*row_slots(table, row, self)))
            return false;
    return true;
}

static bool is_named_for_series(const char *name)
{
    static const char things[] = " series store shop item sku product symbol ticker sensor station "
                                 "device meter machine site country city patient subject ";
    return name_ends_in_one_of(name, things) || name_ends_in_one_of(name, " id ") ||
           (name_has_one_of(name, things) &&
            name_ends_in_one_of(name, " name code no nbr number "));
}

static xarxa_status warn_of_series(const table *table, const column *key)
{
    TRY(note_add(&table->data->notes,
                 WARNING "%s: column '%s' may tell several series apart, but the file is read as "
                         "one",
                 table->request->path, key->name));
    return table->is_saved
               ? text_append(&table->data->notes, "; give each series a file of its own\n")
               : note_add(&table->data->notes,
                          "; name it in `series`, or if it is one, `ignore` the column\n");
}

static xarxa_status refuse_series(const table *table, const column *const *keys, size_t count)
{
    error_set("%s: column%s", table->request->path, count > 1 ? "s" : "");
    for (size_t i = 0; i < count; i++)
        error_append("%s '%s'", i == 0 ? "" : i + 1 < count ? "," : " and", keys[i]->name);
    error_append(" tell%s several series apart, but the rows are read as one; ",
                 count > 1 ? "" : "s");
    if (table->is_saved)
        error_append("give each series a file of its own, or train a model with `series`");
    else
        error_append("name %s in `series`, or if it is one series, `ignore` the column%s",
                     count > 1 ? "them" : "it", count > 1 ? "s" : "");
    return XARXA_ERROR_INPUT;
}

/* The keys may be the parts of one series, which a model of release 0.1.0 has read rightly. */
static xarxa_status report_keys(const table *table, const column *const *keys, size_t count)
{
    bool is_refused = !table->is_saved || table->knows_instants;
    for (size_t i = 0; i < count; i++)
        is_refused |= is_named_for_series(keys[i]->name);
    return is_refused ? refuse_series(table, keys, count) : warn_of_series(table, keys[0]);
}

/* A measurement tells rows apart too, but then has more values than any time has rows. */
static xarxa_status find_keys(const search *self)
{
    const table *table = self->table;
    const size_t repeats = divide(self, NULL, 0).repeats;
    size_t most_at_once = 1, left = repeats;
    for (size_t i = 1, run = 1; i < self->count; i++) {
        run = self->rows[i].time == self->rows[i - 1].time ? run + 1 : 1;
        most_at_once = MAX(most_at_once, run);
    }
    const column *keys[MOST_KEY_COLUMNS] = {0};
    for (size_t place = 0; place < MOST_KEY_COLUMNS && 10 * repeats > self->count; place++) {
        for (const column *each = table->columns; each < table->columns + table->count; each++) {
            if (!could_name_series(table, each))
                continue;
            const division found = divide(self, each, place);
            const bool has_better_kind =
                keys[place] && keys[place]->kind == KIND_NUMBER && each->kind == KIND_CATEGORY;
            if (found.series <= 2 * most_at_once && found.repeats < left + has_better_kind) {
                keys[place] = each;
                left = found.repeats;
            }
        }
        if (!keys[place])
            break;
        if (50 * left < repeats)
            return report_keys(table, keys, place + 1);
        divide(self, keys[place], place);
    }
    return XARXA_OK;
}

const column *find_step_counter(const table *table)
{
    for (const column *each = table->columns; each < table->columns + table->count; each++)
        if (each->role == ROLE_INPUT && column_is_read(each) && each->kind == KIND_NUMBER &&
            (name_is_one_of(each->name, step_words) || name_is_one_of(each->name, " cycle date ")))
            return each;
    return NULL;
}

xarxa_status check_shared_times(const table *table, const timeline *sorted)
{
    const column *counter = sorted ? NULL : find_step_counter(table);
    if (!sorted && !counter)
        return XARXA_OK;
    search self = {.table = table};
    TRY(ALLOCATE(self.rows, MIN(table->rows, MOST_ROWS)));
    /* Series may start at different times, but they are likely to end together. */
    for (size_t i = table->rows; i-- > 0 && self.count < MOST_ROWS;) {
        const double time = sorted ? sorted->rows[i].time : *row_slots(table, i, counter);
        if (!isnan(time))
            self.rows[self.count++] =
                (keyed_row){.time = time, .row = sorted ? sorted->rows[i].row : i};
    }
    const xarxa_status status = self.count > 0 ? find_keys(&self) : XARXA_OK;
    free(self.rows);
    return status;
}

static xarxa_status count_values(size_t *count, const table *table, const column *of)
{
    *count = of->words.list.count;
    if (of->kind == KIND_CATEGORY)
        return XARXA_OK;
    search self = {.table = table, .count = table->rows};
    TRY(ALLOCATE(self.rows, self.count));
    for (size_t row = 0; row < self.count; row++)
        self.rows[row].row = row;
    *count = divide(&self, of, 0).series;
    free(self.rows);
    return XARXA_OK;
}

/* Series whose times never meet show only in a column whose values take turns, or come in blocks.
 * So do weekdays and the phases of one series, which is why the name counts too. */
static xarxa_status check_pattern(const table *table, const column *of, bool is_in_order)
{
    size_t series, blocks = 1, out_of_turn = 0;
    TRY(count_values(&series, table, of));
    if (series < 2 || series * ((size_t)table->window + 1) > table->rows)
        return XARXA_OK;
    for (size_t row = 1; row < table->rows; row++) {
        const double value = *row_slots(table, row, of);
        blocks += value != *row_slots(table, row - 1, of);
        out_of_turn += row >= series && value != *row_slots(table, row - series, of);
    }
    const bool is_named = is_named_for_series(of->name);
    const bool is_in_blocks = blocks == series && !is_in_order;
    if (is_named && (is_in_blocks || out_of_turn == 0)) {
        refuse_series(table, &of, 1);
        error_append(" or rename it");
        return XARXA_ERROR_INPUT;
    }
    return is_named || is_in_blocks ? warn_of_series(table, of) : XARXA_OK;
}

xarxa_status check_series_patterns(const table *table, bool is_in_order)
{
    for (const column *each = table->columns; each < table->columns + table->count; each++)
        if (!table->is_saved && !table->is_one_of_several && !each->is_known &&
            (each->kind == KIND_CATEGORY || is_named_for_series(each->name)) &&
            could_name_series(table, each))
            TRY(check_pattern(table, each, is_in_order));
    return XARXA_OK;
}
