/* How a model makes inputs of its table's cells, as data for those who write that out as a program.
 *
 * A row has the inputs of each column in turn. In a series, `copies` more runs of those of the
 * known columns follow, each from a later row, and a sample is `window` such rows. A missing cell
 * takes its column's `fill`; in a series it repeats the cell before it, if there is one. */
#ifndef XARXA_DATA_TABLE_ROW_ENCODING_H
#define XARXA_DATA_TABLE_ROW_ENCODING_H

#include "base/string_set.h"
#include "data/data.h"

typedef enum {
    ENCODED_NUMBER,   /* one input */
    ENCODED_CATEGORY, /* an input for each, of which one is 1. One that is not listed is missing */
    ENCODED_DATE,     /* its day from 1970, and a sine and a cosine for each period that it has */
} encoded_kind;

/* A year, a week and a day, in days. */
extern const double date_periods[3];

typedef struct {
    char *name;
    encoded_kind kind;
    size_t first, count;      /* its inputs in a row */
    size_t first_known;       /* and in a copy, if it `is_known` */
    bool is_known;            /* in advance, for the rows that are forecast too */
    bool has_time;            /* or else a date's day is rounded down */
    bool has_missing_numbers; /* the table's stand for a missing cell here */
    double offset;            /* taken off its first input, in double: see data/offsets.h */
    float *fill;              /* less that */

    /* Texts that the reader takes for a category: first the `count` categories themselves, in the
     * order of their inputs, and then their usual other spellings. */
    string_set spellings;
    int32_t *meanings; /* the category of each */
    size_t meanings_capacity;
} encoded_column;

/* It starts zeroed. */
typedef struct {
    encoded_column *columns; /* only those that have inputs */
    size_t count;            /* 0 for a model that is not of a table */
    size_t window;           /* 0 unless it is a series */
    size_t ahead;            /* the rows after the window whose known cells are read */
    size_t copies;
    size_t own_inputs, known_inputs; /* in a row */
    bool is_exact;                   /* spellings that differ at all are different categories */
    bool has_offsets;
    double *missing_numbers;
    size_t missing_count;
} row_encoding;

/* Of a model's schema. It is to be freed after a failure too. */
xarxa_status row_encoding_make(row_encoding *self, const data_schema *schema);
void row_encoding_free(row_encoding *self);

static inline size_t row_encoding_width(const row_encoding *self)
{
    return size_add(self->own_inputs, size_multiply(self->copies, self->known_inputs));
}

/* The inputs of a sample. */
static inline size_t row_encoding_size(const row_encoding *self)
{
    return size_multiply(row_encoding_width(self), MAX(self->window, 1));
}

/* How many rows later the cells of a copy are, from 0. */
static inline size_t row_encoding_shift(const row_encoding *self, size_t copy)
{
    return self->ahead - copy * self->window;
}

/* Allocates what is taken off each input of a sample; NULL if that is nothing. */
xarxa_status row_encoding_offsets(const row_encoding *self, double **offsets);

#endif
