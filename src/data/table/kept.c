/* Gives a caller the cells that `keep` has asked for. */
#include "data/table/kept.h"

void kept_cells_free(kept_cells *self)
{
    if (!self)
        return;
    string_list_free(&self->names);
    string_list_free(&self->cells);
    free(self->places);
    free(self);
}

size_t xarxa_data_kept_count(const xarxa_data *data)
{
    return data->kept ? data->kept->names.count : 0;
}

const char *xarxa_data_kept_name(const xarxa_data *data, size_t column)
{
    return column < xarxa_data_kept_count(data) ? string_list_at(&data->kept->names, column) : NULL;
}

const char *xarxa_data_kept_cell(const xarxa_data *data, size_t index, size_t column)
{
    const data_part *part = &data->training;
    const size_t count = xarxa_data_kept_count(data);
    if (column >= count || index >= part->count)
        return NULL;
    return string_list_at(&data->kept->cells,
                          part->samples->numbers[part->rows[index]] * count + column);
}
