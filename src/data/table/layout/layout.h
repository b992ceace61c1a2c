/* Where in a text the table lies. */
#ifndef XARXA_DATA_TABLE_LAYOUT_LAYOUT_H
#define XARXA_DATA_TABLE_LAYOUT_LAYOUT_H

#include "data/files/encoding.h"
#include "data/pictures.h"
#include "data/spelling.h"
#include "data/table/cells.h"
#include "data/table/layout/records.h"
#include "data/table/missing.h"

/* The most that a guess looks at. */
enum { RECORDS_READ = 200, BYTES_READ = 4 << 20 };

typedef enum { HEADER_GUESSED, HEADER_YES, HEADER_NO } header_choice;

/* What the options and the model say of a table before it is seen. */
typedef struct {
    header_choice header;
    char mark;             /* the decimal one, or 0 */
    string_set names;      /* folded, that the header is expected to have */
    string_set categories; /* that rows are expected to have */
    const missing_list *missing;
    bool keeps_rows;        /* nothing that could be a row is taken for a title */
    bool allows_lower_rows; /* of the header */
    bool allows_dashes;     /* as one of those, for no units at all */
} layout_hints;

typedef struct {
    char delimiter;
    size_t width;             /* cells in a row */
    size_t title_lines;       /* above the table */
    size_t lower_header_rows; /* below the header's first */
    bool may_hide_row; /* one of those has a word above words, as a faulty row of data would */
    text_place body;
    bool has_header;
    enum { HEADER_CLEAR, HEADER_LIKELY, HEADER_DOUBTFUL } header_doubt;
    bool is_arff;
    bool is_past_limit; /* a record was, and so there is no layout */
    string_list names;  /* one a column: the header's as they are, or empty */
    string_set nominal; /* the names that the file declares to be of categories */
} table_layout;

/* What would not name a column. */
static inline bool cell_is_value(const char *cell)
{
    return cell_is_number(cell) || cell_is_date(cell) || pictures_named_so(cell);
}

static inline bool cell_is_word(const char *cell, const layout_hints *hints)
{
    return !cell_is_value(cell) && !missing_matches(hints->missing, cell, true);
}

/* ---- layout.c. A layout is freed after a failure too ---- */

xarxa_status layout_find(table_layout *self, const char *text, const char *path,
                         const layout_hints *hints);
void layout_free(table_layout *self);

/* ---- header.c ---- */

/* Starts with the first row in `names`, `body` and `reader` after it, and `has_header` set if it
 * has a word that was expected there. */
xarxa_status header_find(table_layout *self, record_reader *reader, const layout_hints *hints);

bool record_equals(const record_reader *reader, const string_list *cells);

/* ---- declared.c ---- */

/* Reads the layout of an ARFF file, leaves that of a plain table empty, and refuses other text that
 * says what it is. */
xarxa_status layout_read_declared(table_layout *self, const char *text, const char *path);

#endif
