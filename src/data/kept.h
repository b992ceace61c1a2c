/* The cells of a table that go with its predictions, as its file had them. */
#ifndef XARXA_DATA_KEPT_H
#define XARXA_DATA_KEPT_H

#include "data/data.h"
#include "data/string_set.h"

struct kept_cells {
    string_list names;
    string_list cells; /* row by row */
    size_t *places;    /* of each column in a record */
};

void kept_cells_free(kept_cells *self);

#endif
