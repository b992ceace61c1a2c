/* What exported C has around its network: a table's rows before it, and names after it. */
#ifndef XARXA_EXPORT_C_TABLE_H
#define XARXA_EXPORT_C_TABLE_H

#include "export/c/names.h"

/* It starts zeroed but for `source`, and is closed whether or not anything worked. */
typedef struct {
    c_source *source;
    row_encoding rows;
    name_book names;
    string_list members; /* of the struct, for each column */

    /* The model that is exported in the place of the source's own, and its data. */
    const xarxa_model *model;
    xarxa_model view;
    network *resized;
    xarxa_data data;

    /* What the view's inputs and outputs are less than the model's; NULL for nothing. */
    double *input_offsets;
    const double *output_offsets;
    short_text prefix, network_prefix; /* which differ if there are either */
} c_table;

/* ---- table.c ---- */

/* Before the network is added. `*data`, which may be NULL, becomes what to calibrate that on. */
xarxa_status c_table_before_network(c_table *self, const xarxa_data **data);

/* Adds the names of any model's outputs, and all that a table's has. */
xarxa_status c_table_after_network(c_table *self);

/* After the source is written. */
void c_table_close(c_table *self);

static inline bool c_table_is_centred(const c_table *self)
{
    return self->input_offsets || self->output_offsets;
}

/* ---- table_row.c: the struct, and the functions that make its cells of texts and dates ---- */

void c_table_add_row(c_table *self);

/* ---- table_encode.c: from rows to inputs, as the network's own functions take them ---- */

void c_table_add_encoding(c_table *self);

/* "const sales_row *row" */
quotation c_table_row_parameter(const c_table *self);

static inline const char *c_table_row_argument(const c_table *self)
{
    return self->rows.window > 0 ? "rows" : "row";
}

/* Defines the rest of an array, from its opening brace on. */
void define_doubles(c_source *source, const double *values, size_t count);

/* ---- table_predict.c: the whole way ---- */

void c_table_add_prediction(c_table *self);

#endif
