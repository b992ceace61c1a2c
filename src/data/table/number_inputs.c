/* Says which inputs are columns of numbers, so that the review of the samples can name them. */
#include "data/table/table.h"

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
