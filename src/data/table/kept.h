/* The cells of a table that go with its predictions, as its file had them. */
#ifndef XARXA_DATA_TABLE_KEPT_H
#define XARXA_DATA_TABLE_KEPT_H

#include "base/string_set.h"
#include "data/data.h"

struct kept_cells {
    string_list names;
    string_list cells; /* row by row */
    size_t *places;    /* of each column in a record */
};

void kept_cells_free(kept_cells *self);

#endif
