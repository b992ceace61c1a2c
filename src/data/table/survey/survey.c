/* Decides what each column holds and how it writes that, from the table's first rows: as many as
 * it takes to leave no doubt. */
#include "data/table/survey/survey.h"

#include "data/targets.h"

#include <string.h>

enum { SURVEY_BYTES = 8 << 20, SURVEY_ROWS = 1000 };

void ambiguity_add(ambiguity *self, const bool *valid, bool same, const char *cell, size_t line)
{
    if (valid[0] != valid[1])
        self->only[valid[1]]++;
    if (valid[0] && valid[1] && !same && self->either++ == 0) {
        self->line = line;
        snprintf(self->example.text, sizeof self->example.text, "%s", cell);
    }
}

/* The "kg" of "12.5 kg"; NULL for any other word. */
static const char *unit_of(const char *word)
{
    const char *digits = word + (*word == '-');
    const char *unit = digits + strspn(digits, "0123456789., ");
    return *digits >= '0' && *digits <= '9' && *unit && strlen(word) < sizeof(short_text) ? unit
                                                                                          : NULL;
}

static void count_word(column_counts *self, const char *word)
{
    const char *unit = unit_of(word);
    if (unit && self->measures == 0)
        snprintf(self->measure.text, sizeof self->measure.text, "%s", word);
    const char *first = unit ? unit_of(self->measure.text) : NULL;
    self->measures += first && strcmp(unit, first) == 0;
    self->words++;
}

static xarxa_status count_cell(column_counts *self, const char *cell, size_t line,
                               const missing_list *missing)
{
    if (missing->is_given && missing_has_cell(missing, cell, 0))
        return XARXA_OK;
    const bool is_value = count_number(self, cell, line) || count_date(self, cell, line);
    if (!is_value && cell_is_missing(cell, true))
        return XARXA_OK;
    if (!is_value)
        count_word(self, cell);
    int32_t number;
    return !is_value || self->named_as_identifier ? string_set_add(&self->distinct, &number, cell)
                                                  : XARXA_OK;
}

static bool is_open(const ambiguity *self)
{
    return self->either > 0 && self->only[0] == self->only[1];
}

/* Whether more rows could change the verdict on a column. */
static bool is_unsettled(const column_counts *self)
{
    return self->numbers + self->dates + self->words == 0 || is_open(&self->marks) ||
           is_open(&self->orders);
}

static xarxa_status count_cells(table *self, column_counts *counts)
{
    record_reader *reader = &self->reader;
    for (size_t i = 0; self->layout.has_header && i < self->count; i++)
        if (column_is_read(&self->columns[i]))
            count_name(&counts[i], string_list_at(&self->layout.names, self->columns[i].cell));
    reader->next = self->layout.body;
    bool goes_on = true;
    for (size_t row = 0; goes_on; row++) {
        TRY(table_next_row(self));
        if (reader->used_count == 0)
            break;
        const size_t bytes = self->given ? row * self->layout.width * sizeof(double)
                                         : (size_t)(reader->next.text - self->layout.body.text);
        const bool is_early = row < SURVEY_ROWS || bytes < SURVEY_BYTES;
        goes_on = is_early;
        for (size_t i = 0; i < self->count; i++)
            if (column_is_read(&self->columns[i]) && (is_early || is_unsettled(&counts[i]))) {
                const char *cell;
                TRY(table_cell(self, &self->columns[i], &cell));
                TRY(count_cell(&counts[i], cell, reader->start.line, &self->dialect->missing));
                goes_on = true;
            }
    }
    return XARXA_OK;
}

void column_leave_out(column *self, const char *reason)
{
    if (self->role != ROLE_INPUT)
        return;
    self->role = ROLE_UNUSED;
    self->reason = reason;
}

/* Words among numbers are mistakes, which rows.c reports: a few of any kind, or one however often.
 */
static column_kind commonest_kind(const column_counts *count)
{
    const size_t values = count->numbers + count->dates;
    if (count->words > values && (count->distinct.list.count > 1 || values < 3))
        return KIND_CATEGORY;
    return count->dates > count->numbers ? KIND_DATE : KIND_NUMBER;
}

/* Pictures of digits come with those of signs or letters, and a word that recurs is no slip. Among
 * larger numbers it more likely stands for a missing quantity. */
static bool mixes_classes(const table *table, const column *self, const column_counts *count)
{
    const task_kind task = table->request->task;
    if (!table->list.paths || self->role != ROLE_TARGET || count->words == 0 ||
        task == TASK_REGRESS)
        return false;
    const size_t distinct = count->distinct.list.count;
    return task == TASK_CLASSIFY ||
           (!count->has_fraction && count->words >= 2 * distinct &&
            (count->greatest < FEW || distinct > 2 || target_is_named_as_class(self->name)));
}

/* "3+", "5more", "<2" */
static bool is_open_ended(const char *word)
{
    static const char *const endings[] = {"+", "more", "or more", "plus", "or less"};
    const size_t bound = strspn(word, "<>= "), digits = strspn(word + bound, "0123456789 ");
    const char *ending = word + bound + digits;
    return digits > 0 && ((bound > 0 && !*ending) || TEXT_IS_AMONG(ending, endings));
}

/* Small counts whose first or last level is open, as a form asks for them. */
static bool are_levels(const column_counts *count)
{
    const string_list *words = &count->distinct.list;
    bool all = count->words > 0 && !count->has_fraction && count->greatest < FEW;
    for (size_t i = 0; all && i < words->count; i++)
        all = is_open_ended(string_list_at(words, i));
    return all;
}

static void choose_kind(const table *table, column *self, column_counts *count)
{
    const size_t filled = count->numbers + count->dates + count->words;
    const size_t distinct = count->distinct.list.count;
    const bool is_mixed =
        mixes_classes(table, self, count) || (self->role == ROLE_INPUT && are_levels(count));
    self->kind = is_mixed ? KIND_CATEGORY : commonest_kind(count);
    self->has_time = count->has_time;
    if (filled == 0)
        column_leave_out(self, "it is empty");
    if (table->is_plain && self->role == ROLE_INPUT) {
        self->kind = KIND_NUMBER;
        return;
    }
    /* Codes such as ticket numbers are whole numbers mixed with many different words. */
    const bool is_whole = self->kind == KIND_NUMBER && !count->has_fraction;
    const bool are_unique = distinct == filled && filled >= FEW / 2;
    const bool are_varied =
        distinct > FEW && 2 * distinct > count->words && 10 * count->words > filled;
    if (count->words > 0 && (is_whole || self->kind == KIND_CATEGORY) && (are_unique || are_varied))
        column_leave_out(self,
                         "it holds identifiers or free text; to keep it, name it in `categorical`");
    self->has_units = self->kind == KIND_CATEGORY && distinct >= FEW / 2 &&
                      10 * count->measures >= 9 * count->words;
    self->doubted = count->measure;
    count->is_guessed = true;
}

xarxa_status refuse_ambiguity(const table *table, const column *self, const ambiguity *open,
                              const char *question)
{
    return FAIL(XARXA_ERROR_INPUT, "%s:%zu: column '%s' has '%s', and no cell shows whether %s",
                table->request->path, open->line, self->name, open->example.text,
                message_spell(question).text);
}

static xarxa_status decide(table *self, column_counts *counts)
{
    for (size_t i = 0; i < self->count; i++)
        if (column_is_read(&self->columns[i]) && self->columns[i].kind == KIND_UNKNOWN)
            choose_kind(self, &self->columns[i], &counts[i]);
    survey_identifiers(self, counts);
    TRY(survey_times(self, counts));
    return survey_marks(self, counts);
}

xarxa_status table_survey(table *self)
{
    column_counts *counts;
    TRY(ALLOCATE(counts, self->count));
    xarxa_status status = count_cells(self, counts);
    if (status == XARXA_OK)
        status = decide(self, counts);
    for (size_t i = 0; i < self->count; i++)
        string_set_free(&counts[i].distinct);
    free(counts);
    return status;
}
