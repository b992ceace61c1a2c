/* Reads the columns of several labels, and makes samples with a 0 or a 1 for each label. */
#include "data/table/labels/labels.h"

#include <math.h>
#include <string.h>

xarxa_status table_mark_labels(table *self)
{
    const read_request *request = self->request;
    if (request->is_multilabel && self->window > 0)
        return FAIL(XARXA_ERROR_USAGE,
                    "a series forecasts numbers; leave out `task=multilabel`, or else `window`");
    for (column *each = self->columns; each < self->columns + self->count; each++) {
        if (each->kind == KIND_LABELS && !request->is_multilabel && request_reads_targets(request))
            return FAIL(XARXA_ERROR_USAGE,
                        "%s: the model reads labels from column '%s'; leave `task` out",
                        request->path, each->name);
        if (each->role == ROLE_TARGET && request->is_multilabel)
            each->kind = KIND_LABELS;
    }
    return XARXA_OK;
}

/* An empty cell is a word like any other, since it may well mean that there is no label. */
xarxa_status column_read_labels(table *table, column *self, const char *cell, double *slot)
{
    const missing_list *missing = &table->dialect->missing;
    if (*cell && (missing_matches(missing, cell, false) ||
                  (missing->is_given && missing_has_cell(missing, cell, 0)))) {
        *slot = NAN;
        self->missing++;
        return XARXA_OK;
    }
    const size_t known = self->words.list.count;
    int32_t number;
    TRY(RESERVE(self->word_lines, self->word_lines_capacity, known + 1));
    char *plain;
    TRY(label_list_plain(&plain, cell));
    const xarxa_status status = string_set_add(&self->words, &number, plain);
    free(plain);
    TRY(status);
    if ((size_t)number == known)
        self->word_lines[known] = table->reader.start.line;
    *slot = number;
    return XARXA_OK;
}

static bool take_row(const table *self, const word_labels *meaning, size_t row, float *targets)
{
    for (column *each = next_labels(self, NULL); each; each = next_labels(self, each))
        if (isnan(*row_slots(self, row, each)))
            return false;
    for (column *each = next_labels(self, NULL); each; each = next_labels(self, each)) {
        const size_t *start = meaning->starts + (size_t)*row_slots(self, row, each);
        for (size_t i = start[0]; i < start[1]; i++)
            targets[meaning->outputs[i]] = 1;
        meaning++;
    }
    return true;
}

static xarxa_status make_samples(table *self, const word_labels *meanings)
{
    sample_set *samples = &self->data->samples;
    const size_t outputs = (size_t)samples->outputs;
    const size_t bytes = size_multiply(self->rows, outputs * sizeof(float));
    TRY(memory_check(bytes, "leave out the rare ones", "%s: %zu labels for each row",
                     samples->origin, outputs));
    samples->task = TASK_REGRESS;
    if (!(samples->targets = memory_allocate(self->rows, outputs * sizeof(float))))
        return XARXA_ERROR_MEMORY;
    TRY(ALLOCATE(samples->numbers, self->rows));
    for (size_t row = 0; row < self->rows; row++)
        if (take_row(self, meanings, row, (float *)samples->targets + samples->count * outputs))
            samples->numbers[samples->count++] = (uint32_t)row;
    const size_t lacking = self->rows - samples->count;
    if (samples->count == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: a label is missing in every row; write 0 or no for one that a row has not",
                    samples->origin);
    if (lacking == 0)
        return XARXA_OK;
    return text_append(&self->data->notes, "%s%s: left out %zu row%s whose target is missing\n",
                       lacking > samples->count ? WARNING : "", samples->origin, lacking,
                       text_plural(lacking));
}

static xarxa_status make_labels(table *self, word_labels *meanings)
{
    size_t count = 0;
    for (column *each = next_labels(self, NULL); each; each = next_labels(self, each)) {
        word_labels *meaning = &meanings[count++];
        TRY(ALLOCATE(meaning->starts, each->words.list.count + 1));
    }
    bool are_answers;
    TRY(table_has_label_answers(&are_answers, self, count));
    TRY(are_answers ? table_read_label_answers(self, meanings, count)
                    : table_read_label_lists(self, meanings));
    return make_samples(self, meanings);
}

xarxa_status table_make_labels(table *self)
{
    word_labels *meanings;
    TRY(ALLOCATE(meanings, self->count));
    const xarxa_status status = make_labels(self, meanings);
    for (size_t i = 0; i < self->count; i++) {
        free(meanings[i].starts);
        free(meanings[i].outputs);
    }
    free(meanings);
    return status;
}

xarxa_status column_summarize_labels(text_builder *text, const table *table, const column *self)
{
    const int count = table->data->samples.outputs;
    if (!self->separator)
        return text_append(text, "target, a label by yes or no%s",
                           self->has_blanks_for_no ? "; an empty cell is a no" : "");
    TRY(text_append(text, "target, lists some of %d label%s with ", count, text_plural(count)));
    TRY(self->separator == ' '    ? text_append(text, "spaces")
        : self->separator == '\n' ? text_append(text, "line breaks")
                                  : text_append(text, "'%c'", self->separator));
    TRY(note_add(text, " between, unless `label_separator` says otherwise"));
    if (!self->respelled)
        return XARXA_OK;
    return note_add(text,
                    "; spellings such as '%s' count as another, unless `exact_categories` is given",
                    self->respelled);
}
