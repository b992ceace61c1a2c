/* The survey's verdicts on numbers: a column's decimal mark, and whether it only tells rows apart.
 */
#include "data/table/survey/survey.h"

#include "data/table/series/series.h"

#include <math.h>
#include <string.h>

bool count_number(column_counts *self, const char *cell, size_t line)
{
    double values[2] = {0};
    const bool valid[] = {cell_number(cell, '.', &values[0]), cell_number(cell, ',', &values[1])};
    if (!valid[0] && !valid[1])
        return false;
    ambiguity_add(&self->marks, valid, values[0] == values[1], cell, line);
    const double value = values[!valid[0]];
    self->has_fraction |= value != floor(value);
    self->has_groups |= fabs(value) >= 1000 && strchr(cell, valid[0] ? ',' : '.');
    if (self->numbers > 0) {
        self->skips |= value != self->last + 1;
        self->rises |= value > self->last;
        self->rises_of_one += value == self->last + 1;
        self->falls_of_one += value == self->last - 1;
        self->falls |= value < self->last;
        self->repeats |= value == self->last;
    }
    self->first = self->numbers++ == 0 ? value : self->first;
    self->last = value;
    self->greatest = fmax(self->greatest, fabs(value));
    return true;
}

/* ---- Counters and identifiers ---- */

/* As programs call the row numbers that they add. pandas appends ".1" each time that it saves its
 * index again. */
static bool names_an_index(const char *folded)
{
    static const char *const names[] = {"", "#", "index", "idx", "row", "unnamed: 0", "level 0"};
    return TEXT_IS_AMONG(folded, names) || text_starts_with(folded, "unnamed: 0 ");
}

void count_name(column_counts *self, const char *name)
{
    const folded_name folded = name_fold(name);
    const size_t length = strlen(name);
    self->named_as_index = names_an_index(folded.text);
    self->named_as_identifier = self->named_as_index || strcmp(folded.text, "id") == 0 ||
                                strcmp(folded.text, "no") == 0 || strcmp(folded.text, "nr") == 0 ||
                                text_ends_with(folded.text, " id") ||
                                strncmp(folded.text, "id ", 3) == 0 ||
                                (length > 2 && name[length - 2] == 'I' && name[length - 3] >= 'a' &&
                                 text_ends_with(name, "id"));
}

/* A first column that counts from 0 or 1 needs one of the first few as its whole name. */
enum { PLAIN_QUANTITIES = 9 };
static const char *const quantities[] = {
    "x",         "t",    "time",  "step", "hour",  "day",     "week",   "month",
    "age",       "year", "years", "days", "hours", "minute",  "second", "seconds",
    "timestamp", "date", "unix",  "ts",   "epoch", "quarter", "period", "datetime"};

bool column_names_a_quantity(const char *name)
{
    if (name_has_one_of(name, year_words))
        return true;
    folded_name folded = name_fold(name);
    char *rest;
    for (char *word = strtok_r(folded.text, " ()[]", &rest); word;
         word = strtok_r(NULL, " ()[]", &rest))
        if (TEXT_IS_AMONG(word, quantities))
            return true;
    return false;
}

static bool opens_with_count(const table *table, const column *self, const column_counts *count)
{
    if (self->cell > 0 || count->skips || count->numbers < FEW)
        return false;
    if (table->window > 0)
        return table->count > 1;
    return !text_is_among(self->name, quantities, PLAIN_QUANTITIES) && table->count > 2 &&
           (count->first == 0 || count->first == 1);
}

/* Up or down by one, but for rows that were taken out. An index also starts again where files were
 * joined, which under another name may be a quantity's cycle. */
static bool counts_rows(const column *self, const column_counts *count)
{
    const size_t ones = MAX(count->rises_of_one, count->falls_of_one);
    const bool is_steady = !count->repeats && count->rises != count->falls;
    return self->kind == KIND_NUMBER && !count->has_fraction && count->numbers >= FEW &&
           10 * ones >= 9 * (count->numbers - 1) && (is_steady || count->named_as_index) &&
           !column_names_a_quantity(self->name);
}

static bool predicts_quantities(const table *self, const column_counts *counts)
{
    for (size_t i = 0; i < self->count; i++)
        if (self->columns[i].role == ROLE_TARGET && self->columns[i].kind == KIND_NUMBER &&
            (counts[i].has_fraction || counts[i].greatest >= FEW))
            return self->request->task != TASK_CLASSIFY && self->window == 0;
    return false;
}

/* A quantity may be measured at each degree or each nanometre. Rows are counted from 0 or 1, or
 * from thousands, or under a name that says so. */
static bool may_be_sweep(const column *self, const column_counts *count)
{
    const double least = MIN(count->first, count->last);
    return least != 0 && least != 1 && least < 1000 && !count->named_as_identifier &&
           !name_has_one_of(self->name, " column sample record obs observation case row line entry "
                                        "n no nr num number serial seq index counter key rank ");
}

/* Counters stay where nothing else is left to predict from, or in a series to predict. */
void survey_identifiers(table *self, const column_counts *counts)
{
    bool has_other = false;
    for (size_t i = 0; i < self->count; i++) {
        column *each = &self->columns[i];
        const column_counts *count = &counts[i];
        const bool is_whole =
            count->is_guessed && each->kind == KIND_NUMBER && !count->has_fraction;
        const size_t filled = count->numbers + count->dates + count->words;
        if (is_whole && opens_with_count(self, each, count))
            column_leave_out(each, "it only counts the rows; to keep it, name it in `numeric`");
        if (is_whole && count->named_as_identifier && count->distinct.list.count == filled)
            column_leave_out(each, "it is an identifier; to keep it, name it in `numeric`");
        has_other |= column_is_input(self, each) && !counts_rows(each, count) &&
                     (self->window == 0 || each->kind == KIND_NUMBER);
    }
    const bool has_curve = predicts_quantities(self, counts);
    for (size_t i = 0; has_other && i < self->count; i++)
        if (counts[i].is_guessed && counts_rows(&self->columns[i], &counts[i]) &&
            !(has_curve && may_be_sweep(&self->columns[i], &counts[i])))
            column_leave_out(&self->columns[i],
                             "it only counts the rows; to keep it, name it in `numeric`");
}

/* ---- The decimal mark, where every number with a `separator` has three digits after it ---- */

static char other_mark(char mark)
{
    return mark == '.' ? ',' : '.';
}

/* Programs that part cells with commas write points, whatever the model's file did. */
static void follow_model(const table *table, column *self, char separator)
{
    const char remembered = self->mark;
    const bool has_commas = table->layout.delimiter == ',';
    if (has_commas && separator == '.' && !table->dialect->mark)
        self->mark = '.';
    const bool groups_anew =
        self->mark != separator && !self->has_groups && !(has_commas && separator == ',');
    /* Such a fraction is below 1,000. */
    const bool is_too_small =
        self->mark == separator && !has_commas && self->fill && fabs(self->fill[0]) >= 1000;
    self->mark_doubt =
        self->mark != remembered || groups_anew || is_too_small ? MARK_DOUBTFUL : MARK_CLEAR;
}

static xarxa_status guess_mark(const table *table, column *self, const column_counts *count,
                               char separator)
{
    const char delimiter = table->layout.delimiter;
    const char usual = delimiter == ';' ? ',' : '.';
    const currency_place currency = cell_currency(count->marks.example.text);
    const bool is_mixed = count->marks.either < count->numbers;
    /* Money seldom has three decimals, and $1,234 and 1.234 € are how each is grouped. */
    if (delimiter == ',' || currency == (separator == ',' ? CURRENCY_BEFORE : CURRENCY_AFTER)) {
        self->mark = (char)(delimiter == ',' ? '.' : other_mark(separator));
        self->mark_doubt = self->mark == separator ? MARK_CLEAR
                           : self->mark == usual   ? MARK_LIKELY
                                                   : MARK_DOUBTFUL;
        return XARXA_OK;
    }
    if (is_mixed && separator != usual)
        return refuse_ambiguity(table, self, &count->marks,
                                "that is a fraction or thousands; give `decimal=point` or "
                                "`decimal=comma`");
    self->mark = separator;
    self->mark_doubt =
        separator != usual || is_mixed || currency != CURRENCY_NONE ? MARK_DOUBTFUL : MARK_LIKELY;
    return XARXA_OK;
}

/* By the option; else by the column's own cells, by the other columns', by the model, or by the
 * delimiter. */
static xarxa_status choose_mark(const table *table, column *self, const column_counts *count,
                                const ambiguity *file)
{
    const ambiguity *own = &count->marks, *best = own->only[0] != own->only[1] ? own : file;
    const char separator = strchr(own->example.text, ',') ? ',' : '.';
    const char said = table->dialect->mark;
    self->mark = (char)(said ? said : self->mark);
    if (table->given && given_numbers(table, self))
        self->mark = '.';
    else if (table->request->options->decimal)
        self->mark = said;
    else if (best->only[0] != best->only[1])
        self->mark = best->only[1] > best->only[0] ? ',' : '.';
    else if (own->either == 0)
        self->mark =
            (char)(!self->mark || (table->layout.delimiter == ',' && !said) ? '.' : self->mark);
    else if (self->mark)
        follow_model(table, self, separator);
    else
        TRY(guess_mark(table, self, count, separator));
    self->has_groups |= count->has_groups || (own->either > 0 && self->mark != separator);
    self->doubted = own->example;
    self->doubted_line = own->line;
    return XARXA_OK;
}

xarxa_status survey_marks(table *self, const column_counts *counts)
{
    ambiguity marks = {0};
    for (size_t i = 0; i < self->count; i++) {
        const column *each = &self->columns[i];
        if (column_is_read(each) && each->kind == KIND_NUMBER &&
            !(self->given && given_numbers(self, each)))
            for (int way = 0; way < 2; way++)
                marks.only[way] += counts[i].marks.only[way];
    }
    for (size_t i = 0; i < self->count; i++)
        if (column_is_read(&self->columns[i]) && self->columns[i].kind == KIND_NUMBER)
            TRY(choose_mark(self, &self->columns[i], &counts[i], &marks));
    return XARXA_OK;
}
