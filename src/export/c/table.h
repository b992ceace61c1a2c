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

    /* The model with a network for its rows, which owns only a fold; and that less the offsets. */
    xarxa_model view, centred;
    network *resized;

    /* NULL for none. Those of the inputs are a row's, or of arrays one for each channel. */
    double *input_offsets;
    size_t input_offset_count;
    const double *output_offsets;
    short_text prefix, network_prefix; /* which differ if there are either */
} c_table;

/* ---- table.c ---- */

/* Before the network is added. The source's models may be this one's from then on. */
xarxa_status c_table_before_network(c_table *self);

/* Adds the names of any model's outputs, and all that a table's has. */
xarxa_status c_table_after_network(c_table *self);

/* After the source is written. */
void c_table_close(c_table *self);

/* ---- centring.c ---- */

/* Chooses the offsets. If there are any, the source gets the centred model, and a prefix for it. */
xarxa_status c_table_centre(c_table *self);

/* Those in the data's own units, around a centred network's. */
void c_table_add_usual_functions(const c_table *self);

/* Defines a loop that makes `outputs` of the centred ones in `from`. */
void c_table_restore_outputs(const c_table *self, const char *from, bool as_floats);

static inline bool c_table_is_centred(const c_table *self)
{
    return self->input_offsets || self->output_offsets;
}

/* ---- table_row.c: the struct, and the functions that make its cells of texts and dates ---- */

void c_table_add_row(c_table *self);

/* ---- table_encode.c: from rows to inputs, as the network's own functions take them ---- */

void c_table_add_encoding(c_table *self);

/* And on to the answers. */
void c_table_add_prediction(c_table *self);

/* "const sales_row *row" */
quotation c_table_row_parameter(const c_table *self);

static inline const char *c_table_row_argument(const c_table *self)
{
    return self->rows.window > 0 ? "rows" : "row";
}

/* Defines the rest of an array, from its opening brace on. */
void define_doubles(c_source *source, const double *values, size_t count);

#endif
