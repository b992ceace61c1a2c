/* Which cells are missing: those that `missing` lists, or else NA and the like. */
#ifndef XARXA_DATA_TABLE_MISSING_H
#define XARXA_DATA_TABLE_MISSING_H

#include "base/string_set.h"

/* Zeros stand for the usual words. */
typedef struct {
    bool is_given;
    bool keeps_case;
    string_list words;
    double *numbers; /* the values of those words that are numbers */
    size_t number_count;
} missing_list;

/* `words` has commas between them, and may be NULL. */
xarxa_status missing_list_parse(missing_list *self, const char *words, bool keeps_case);
void missing_list_free(missing_list *self);

bool missing_has_number(const missing_list *self, double value);

/* Whether the list has the cell, or its value under the decimal `mark`; under either, for 0. */
bool missing_has_cell(const missing_list *self, const char *cell, char mark);

/* A list takes the usual words' place only among categories, since elsewhere those can mean nothing
 * else. */
bool missing_matches(const missing_list *self, const char *cell, bool among_numbers);

#endif
