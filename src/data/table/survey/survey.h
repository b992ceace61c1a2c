/* What the survey of a table's first rows counts in each column. */
#ifndef XARXA_DATA_TABLE_SURVEY_SURVEY_H
#define XARXA_DATA_TABLE_SURVEY_SURVEY_H

#include "data/table/table.h"

enum { FEW = 20 };

/* Cells that can be read in one of two ways, or in both: marks, or the orders of a date. */
typedef struct {
    size_t only[2], either;
    size_t line; /* of the first that can be read in both */
    short_text example;
} ambiguity;

typedef struct {
    size_t numbers, dates, words;
    string_set distinct; /* the words, and all cells of a column that is named like an identifier */
    bool named_as_identifier, has_fraction, has_time, skips, rises;
    double first, last; /* of the numbers, which `skips` unless they count up by one */
    double greatest;    /* in size */
    ambiguity marks, orders;

    bool is_guessed; /* the column's kind */
    bool named_as_index, has_groups, falls, repeats;
    size_t rises_of_one, falls_of_one;
    size_t measures;    /* words that are a number and the unit of the first such */
    short_text measure; /* that first one */
} column_counts;

/* ---- survey.c ---- */

void ambiguity_add(ambiguity *self, const bool *valid, bool same, const char *cell, size_t line);
xarxa_status refuse_ambiguity(const table *table, const column *self, const ambiguity *open,
                              const char *question);

/* Only an input is. */
void column_leave_out(column *self, const char *reason);

/* ---- numbers.c ---- */

void count_name(column_counts *self, const char *name);

/* False if the cell is no number. */
bool count_number(column_counts *self, const char *cell, size_t line);

/* These two follow once the kinds are known. */
void survey_identifiers(table *self, const column_counts *counts);
xarxa_status survey_marks(table *self, const column_counts *counts);

/* ---- times.c ---- */

/* False if the cell is no date. */
bool count_date(column_counts *self, const char *cell, size_t line);

/* Once the kinds are known: how dates are written, and which column orders a series. */
xarxa_status survey_times(table *self, const column_counts *counts);

#endif
