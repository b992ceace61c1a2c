/* Tells rows of totals from rows that are only called so, such as those of the brand Total: by
 * their numbers, and by where they stand. All rows under one such label get the same verdict. */
#include "data/table/table.h"

#include <math.h>
#include <string.h>

enum { LABEL_CELLS = 3 }; /* a subtotal's label may follow the names of its group */

static const char *const words[TOTALS_LABELS / 2] = {
    "total", "totals", "sum", "subtotal", "sub-total", "gesamt", "summe", "totale", "totaal"};

bool totals_end_table(const char *cell)
{
    static const char *const labels[] = {"total", "totals", "total:", "grand total", "sum"};
    return TEXT_IS_AMONG(cell, labels);
}

static int find_word(const char *text, size_t length)
{
    for (int i = 0; length >= 3 && i < (int)COUNT_OF(words); i++) {
        size_t same = 0;
        while (same < length && (text[same] | 0x20) == words[i][same])
            same++;
        if (same == length && !words[i][same])
            return i;
    }
    return -1;
}

/* Two labels a word: "Total", and "North Total" or "Total 2024". Else -1. */
static int label_of(const char *cell)
{
    if ((unsigned char)*cell < 'A' && !strchr(cell, ' '))
        return -1;
    const size_t first = strcspn(cell, " :");
    const char *gap = cell[first] ? strrchr(cell, ' ') : NULL;
    const int word = find_word(cell, first);
    if (!gap)
        return word < 0 ? -1 : 2 * word;
    const int other = word < 0 ? find_word(gap + 1, strcspn(gap + 1, ":")) : word;
    return other < 0 ? -1 : 2 * other + 1;
}

static int find_label(const record_reader *reader, size_t *cell)
{
    for (*cell = 0; *cell < MIN(reader->used_count, LABEL_CELLS); ++*cell) {
        const int label = label_of(record_cell(reader, *cell));
        if (label >= 0)
            return label;
    }
    return -1;
}

/* Of one column, over the rows that have no such label. */
typedef struct {
    double group, all; /* the sums since the last row that has one, and from the start */
    double largest;
    size_t values, words;
} column_sums;

/* Of the rows under one label. */
typedef struct {
    size_t rows, sums, large;
    size_t neighbours; /* that follow another directly */
    size_t cell;       /* of the label */
    size_t rows_above; /* the latest */
    bool opens_table;
} label_tally;

typedef struct {
    column_sums *columns;
    label_tally labels[TOTALS_LABELS];
    size_t width, rows, group_rows;
    char mark;
} running_sums;

static bool read_number(const running_sums *self, const char *cell, double *value)
{
    return cell_number(cell, self->mark, value) ||
           cell_number(cell, self->mark == '.' ? ',' : '.', value);
}

static void add_row(running_sums *self, const record_reader *reader)
{
    for (size_t i = 0; i < MIN(reader->used_count, self->width); i++) {
        column_sums *sums = &self->columns[i];
        const char *cell = record_cell(reader, i);
        double value = 0;
        if (read_number(self, cell, &value)) {
            sums->group += value;
            sums->all += value;
            sums->largest = fmax(sums->largest, fabs(value));
            sums->values++;
        } else if (i < LABEL_CELLS && !cell_is_missing(cell, true)) {
            ++*(cell_is_date(cell) ? &sums->values : &sums->words);
        }
    }
    self->rows++;
    self->group_rows++;
}

/* The cells may have been rounded after they were added up. */
static bool is_sum(double value, double sum, size_t rows)
{
    return rows >= 2 && value != 0 && fabs(value - sum) <= 0.002 * fabs(value);
}

/* Some columns of a row of totals hold a mean or a year, so a share of them is enough. */
static void compare_with_sums(running_sums *self, const record_reader *reader, label_tally *label)
{
    size_t numbers = 0, sums = 0, large = 0;
    for (size_t i = 0; i < self->width; i++) {
        column_sums *above = &self->columns[i];
        double value;
        if (read_number(self, record_cell(reader, i), &value)) {
            numbers++;
            sums += is_sum(value, above->group, self->group_rows) ||
                    is_sum(value, above->all, self->rows);
            large += above->values >= 3 && fabs(value) > 2 * above->largest;
        }
        above->group = 0;
    }
    const bool adds_up = sums > 0 && 3 * sums >= numbers;
    label->sums += adds_up;
    label->large += !adds_up && large > 0 && 3 * large >= 2 * numbers;
    label->opens_table |= self->rows == 0;
    label->rows_above = self->rows;
    label->rows++;
    self->group_rows = 0;
}

static xarxa_status add_up_rows(running_sums *self, record_reader *reader)
{
    for (int previous = -1, label;; previous = label) {
        TRY(record_next(reader));
        if (reader->used_count == 0)
            return XARXA_OK;
        size_t cell;
        label = find_label(reader, &cell);
        if (label >= 0) {
            self->labels[label].cell = MIN(cell, self->width - 1);
            self->labels[label].neighbours += label == previous;
            compare_with_sums(self, reader, &self->labels[label]);
        } else if (reader->used_count >= MIN(self->width, 3)) { /* a remark is shorter */
            add_row(self, reader);
        }
    }
}

/* A label in a column of numbers or dates can be nothing else. */
static bool stands_among_values(const table *table, const running_sums *self,
                                const label_tally *label)
{
    const column *holder = table_column_at(table, label->cell);
    const column_sums *others = &self->columns[label->cell];
    return (!holder || (holder->kind != KIND_CATEGORY && holder->kind != KIND_LABELS)) &&
           others->values > label->rows && others->words == 0;
}

static totals_verdict verdict_on(const table *table, const running_sums *self, int index)
{
    const label_tally *label = &self->labels[index];
    if (label->rows == 0)
        return TOTALS_NONE;
    if (2 * label->sums > label->rows || stands_among_values(table, self, label))
        return TOTALS_ARE_SUMS;
    /* Totals open or close the table, and have rows between them but for a grand total. */
    const bool is_placed_so = (label->opens_table || label->rows_above == self->rows) &&
                              label->neighbours <= 1 && 2 * label->rows <= self->rows;
    if (is_placed_so && 2 * (label->sums + label->large) > label->rows)
        return TOTALS_ARE_LARGE;
    if (is_placed_so && index % 2 == 0)
        return TOTALS_MAY_BE;
    return label->rows > 1 ? TOTALS_ARE_NAMES : TOTALS_NONE;
}

static xarxa_status judge_labels(table *self)
{
    const char delimiter = self->layout.delimiter, mark = self->dialect->mark;
    running_sums sums_so_far = {.width = self->layout.width,
                                .mark = (char)(mark               ? mark
                                               : delimiter == ';' ? ','
                                                                  : '.')};
    TRY(ALLOCATE(sums_so_far.columns, sums_so_far.width));
    record_reader reader = {
        .path = self->reader.path, .delimiter = delimiter, .next = self->layout.body};
    const xarxa_status status = add_up_rows(&sums_so_far, &reader);
    for (int i = 0; i < TOTALS_LABELS; i++) {
        self->totals[i] = verdict_on(self, &sums_so_far, i);
        self->totals_recur[i] = sums_so_far.labels[i].rows > 1;
    }
    self->has_judged_totals = true;
    record_reader_free(&reader);
    free(sums_so_far.columns);
    return status;
}

bool totals_label_recurs(const table *self)
{
    size_t cell;
    const int label = find_label(&self->reader, &cell);
    return label >= 0 && self->totals_recur[label];
}

xarxa_status totals_judge(table *self, totals_verdict *verdict)
{
    size_t cell;
    const bool keeps_all = self->is_released && !table_answers_rows(self); /* as its run did */
    const int label = keeps_all ? -1 : find_label(&self->reader, &cell);
    *verdict = TOTALS_NONE;
    if (label < 0 || table_text_is_cut(self)) /* totals are looked for in a table's last piece */
        return XARXA_OK;
    if (!self->has_judged_totals)
        TRY(judge_labels(self));
    *verdict = self->totals[label];
    /* A model has no category from rows that were passed over. A run that resumes must end its
     * table where it did before. */
    const bool is_open = *verdict == TOTALS_MAY_BE && self->request->purpose == DATA_FOR_TRAINING;
    if (!is_open && table_knows_word(self, cell, record_cell(&self->reader, cell)))
        *verdict = TOTALS_ARE_NAMES;
    return XARXA_OK;
}
