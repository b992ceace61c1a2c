/* The targets of a table or a list whose rows have several labels. Either each target column says
 * yes or no to one label, or the columns list labels. Their cells are read as they stand, and what
 * they mean is settled once all are known:
 *
 *   columns.c   the cells, and the samples
 *   answers.c   which of the two they are, and yes and no
 *   syntax.c    how a cell lists labels
 *   lists.c     the numbering of those */
#ifndef XARXA_DATA_TABLE_LABELS_LABELS_H
#define XARXA_DATA_TABLE_LABELS_LABELS_H

#include "data/table/table.h"

/* The first column of labels after `previous`, which may be NULL; NULL after the last. */
static inline column *next_labels(const table *self, column *previous)
{
    for (column *each = previous ? previous + 1 : self->columns; each < self->columns + self->count;
         each++)
        if (each->kind == KIND_LABELS && column_is_read(each))
            return each;
    return NULL;
}

/* The outputs that each word of a column sets to 1. It starts zeroed, and its owner frees both. */
typedef struct {
    size_t *starts; /* of each word's in `outputs`, and then the end */
    int32_t *outputs;
    size_t count, capacity;
} word_labels;

static inline xarxa_status word_labels_add(word_labels *self, int32_t output)
{
    TRY(RESERVE(self->outputs, self->capacity, self->count + 1));
    self->outputs[self->count++] = output;
    return XARXA_OK;
}

/* The model or the training part that has fixed the labels; NULL if this table is to. */
static inline const data_schema *labels_expected(const table *self)
{
    const data_schema *expected = self->request->expected;
    return expected && expected->task == TASK_REGRESS ? expected : NULL;
}

/* ---- columns.c ---- */

/* Once the roles are assigned: gives the targets KIND_LABELS, if that is the task. */
xarxa_status table_mark_labels(table *self);
xarxa_status column_read_labels(table *table, column *self, const char *cell, double *slot);

/* In the place of table_choose_samples(). The schema gets the labels' names. */
xarxa_status table_make_labels(table *self);
xarxa_status column_summarize_labels(text_builder *text, const table *table, const column *self);

/* ---- answers.c. There are `count` columns of labels ---- */

xarxa_status table_has_label_answers(bool *are_answers, table *self, size_t count);

/* As table_read_label_lists(). */
xarxa_status table_read_label_answers(table *self, word_labels *meanings, size_t count);

/* ---- syntax.c ---- */

/* The usual separators. Those that are seldom part of a label come first. */
#define LABEL_MARKS "|;,\n\t"

typedef struct {
    const char *start, *end;
} text_span;

/* A copy of a cell with plain spaces and separators, for the caller to free. */
xarxa_status label_list_plain(char **plain, const char *cell);

/* A cell without the brackets that Python, JSON or SQL put around a list. */
text_span label_list_content(const char *cell);

/* Takes the next item off `rest`, without blanks or quotes around it; false after the last. */
bool label_list_next(text_span *item, text_span *rest, char separator);

/* The one that is given, the model's, or else the one that the cells show. */
xarxa_status table_choose_separator(const table *table, char *separator);

/* For a column of classes, if no task was asked for. */
xarxa_status column_warn_of_lists(const table *table, const column *self);

/* ---- lists.c ---- */

/* Fills `meanings`, which has an item with room for its `starts` for each column of labels, and
 * sets the samples' `outputs`. */
xarxa_status table_read_label_lists(table *self, word_labels *meanings);

#endif
