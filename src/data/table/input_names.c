/* Names what a table's columns have become: for the review of the samples, for the importance of
 * each column, and for the outputs of an autoencoder. */
#include "data/table/table.h"

/* Beyond so many the names would outweigh the rest of a model's record. */
enum { MOST_NAMES = 10000 };

xarxa_status table_name_fields(const table *self)
{
    json_t *list = self->data->column_fields = json_array();
    TRY(json_check(list != NULL));
    size_t first = 0;
    for (int copy = 0, copies = table_stored_copies(self); copy <= copies; copy++)
        for (const column *each = self->columns; each < self->columns + self->count; each++) {
            if (!column_is_stored(each, copy))
                continue;
            json_t *name = copy > 0
                               ? json_sprintf("%s+%zu", each->name, table_copy_shift(self, copy))
                               : json_text(each->name);
            TRY(json_push(list, json_pack("{so sI sI}", "name", name, "first", (json_int_t)first,
                                          "count", (json_int_t)column_field_count(each))));
            first += column_field_count(each);
        }
    return XARXA_OK;
}

xarxa_status table_name_number_inputs(const table *self)
{
    json_t *list = self->data->number_inputs = json_array();
    TRY(json_check(list != NULL));
    /* From the end, where a window has its newest row, and then what is known of those to come. */
    size_t input = shape_size(self->data->samples.shape);
    for (const column *each = self->columns; each < self->columns + self->count; each++)
        if (column_is_stored(each, 1))
            input -= (size_t)table_known_copies(self) * column_input_count(each);
    for (size_t i = self->count; i-- > 0;) {
        const column *each = &self->columns[i];
        if (!column_is_input(self, each))
            continue;
        input -= column_input_count(each);
        if (each->kind == KIND_NUMBER)
            TRY(json_check(json_array_insert_new(list, 0,
                                                 json_pack("{so sI}", "name", json_text(each->name),
                                                           "input", (json_int_t)input)) == 0));
    }
    return XARXA_OK;
}

/* `back` is the number of rows before a window's last. */
static xarxa_status name_input(json_t *names, const column *self, size_t input, int back)
{
    static const char *const parts_of_dates[] = {"",          " year sin", " year cos", " week sin",
                                                 " week cos", " day sin",  " day cos"};
    short_text row = {""};
    if (back > 0)
        snprintf(row.text, sizeof row.text, "-%d", back);
    const bool is_category = self->kind == KIND_CATEGORY;
    char *name;
    TRY(text_format(&name, "%s%s%s%s", self->name, row.text, is_category ? "=" : "",
                    is_category ? string_list_at(&self->categories.list, input)
                                : parts_of_dates[input]));
    const xarxa_status status = json_push(names, json_text(name));
    free(name);
    return status;
}

xarxa_status table_name_inputs(const table *self)
{
    data_schema *schema = &self->data->schema;
    if (!request_reconstructs(self->request) || shape_size(self->data->samples.shape) > MOST_NAMES)
        return XARXA_OK;
    schema->names = json_array();
    for (int back = MAX(self->window, 1) - 1; back >= 0; back--)
        for (const column *each = self->columns; each < self->columns + self->count; each++)
            for (size_t i = 0; each->fill && i < column_input_count(each); i++)
                TRY(name_input(schema->names, each, i, back));
    return XARXA_OK;
}
