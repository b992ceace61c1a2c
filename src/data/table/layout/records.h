/* Delimited text: its encoding, its records, and where in it the table lies. */
#ifndef XARXA_DATA_TABLE_LAYOUT_RECORDS_H
#define XARXA_DATA_TABLE_LAYOUT_RECORDS_H

#include "base/string_set.h"
#include "base/text.h"
#include "data/files/source.h"

enum { MAX_COLUMNS = 100000, MAX_CELL_BYTES = 1 << 20, MAX_CATEGORIES = 10000 };

typedef struct {
    const char *name; /* iconv's, or NULL. Reading sets it, if the text is not UTF-8 */
    bool is_given;    /* or else it is only for text that is not Unicode */

    /* What reading found. */
    size_t stray_line;   /* the first that is not UTF-8, where that decided the encoding; else 0 */
    bool is_mostly_utf8; /* though it was not read as that */
} text_encoding;

/* Reads a file, gzipped or not, as UTF-8 without a byte-order mark. The caller frees it, after a
 * failure too. */
xarxa_status text_file_read_as(file_contents *text, const char *path, text_encoding *encoding);

static inline xarxa_status text_file_read(file_contents *text, const char *path)
{
    return text_file_read_as(text, path, &(text_encoding){0});
}

/* The same for the first rows of a large file. Any other gives no bytes. */
xarxa_status text_file_read_start(file_contents *text, const char *path, text_encoding *encoding);

/* The line, from 1, that has the byte at `offset`. */
size_t text_line_at(const char *text, size_t offset);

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

/* ---- fold.c ---- */

typedef struct {
    char text[1024];
} folded_name;

/* A column's name without its case, and without what parts its words. */
folded_name name_fold(const char *name);

/* A model keeps the range that it was trained with: a wider one could merge two of its categories.
 */
typedef enum { FOLD_ALL, FOLD_LATIN, FOLD_NONE } fold_range;

/* A category without its case, a full stop after it, or the way its accents are encoded; a whole
 * number without its ".0". */
const char *word_fold(folded_name *storage, const char *word, fold_range range);

/* One text for all spellings of a number, with every digit kept. False for any other word. */
bool code_fold(short_text *key, const char *word);

/* The next item of a list with commas, without the blanks around it; NULL after the last. */
const char *list_next_item(const char *list, folded_name *item);

#endif
