/* Delimited text, a record at a time. */
#ifndef XARXA_DATA_TABLE_LAYOUT_RECORDS_H
#define XARXA_DATA_TABLE_LAYOUT_RECORDS_H

#include "base/string_set.h"
#include "base/text.h"

enum { MAX_COLUMNS = 100000, MAX_CELL_BYTES = 1 << 20 };

/* A place between records. */
typedef struct {
    const char *text;
    size_t line; /* from 1 */
} text_place;

/* Start it with `path`, `delimiter` and `next`. */
typedef struct {
    const char *path;
    char delimiter; /* a space stands for any run of blanks, and 0 for none */
    text_place next;
    bool is_arff;               /* which has single quotes too, and comments after % */
    bool keeps_blanks;          /* around the cells' text */
    const char *empty_rows_end; /* rows of empty cells count before this place; NULL for none */

    /* The latest record. */
    text_place start;
    string_list cells;  /* without their quotes and the blanks around them */
    size_t used_count;  /* the cells up to the last that is not empty; 0 after the last record */
    bool is_empty;      /* it is such a row, and `used_count` is 1 */
    bool is_past_limit; /* it was refused for the number of its cells, or the length of one */
} record_reader;

/* Moves to the next record that has anything in it, or is an empty row that counts. */
xarxa_status record_next(record_reader *self);
void record_reader_free(record_reader *self);

/* Makes `text` the one cell of the latest record, without the blanks around it. */
xarxa_status record_set_cell(record_reader *self, const char *text);

/* Cells past the record's end are empty. */
static inline const char *record_cell(const record_reader *self, size_t index)
{
    return index < self->cells.count ? string_list_at(&self->cells, index) : "";
}

#endif
