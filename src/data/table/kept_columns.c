/* Copies the cells that `keep` asks for, before anything is made of them. */
#include "data/table/kept.h"
#include "data/table/table.h"

#include <string.h>

xarxa_status table_choose_kept(table *self)
{
    const char *list = self->request->options->keep;
    if (!list || self->request->purpose != DATA_FOR_PREDICTION)
        return XARXA_OK;
    TRY(ALLOCATE(self->kept, 1));
    kept_cells *kept = self->kept;
    TRY(ALLOCATE(kept->places, self->count));
    for (column *found; list;) {
        TRY(table_next_listed(&found, self, &list, "`keep`"));
        for (size_t i = 0; found && i < kept->names.count; i++)
            found = kept->places[i] == found->cell ? NULL : found;
        if (!found)
            continue;
        kept->places[kept->names.count] = found->cell;
        TRY(string_list_add(&kept->names, found->name, strlen(found->name)));
    }
    return XARXA_OK;
}

static xarxa_status keep_given_cell(table *self, size_t place)
{
    const char *const *texts = self->given->columns[place].texts;
    const char *cell = texts ? texts[self->rows] : NULL;
    if (!cell)
        TRY(given_cell(self, &(column){.cell = place}, &cell));
    return string_list_add(&self->kept->cells, cell, strlen(cell));
}

xarxa_status table_keep_row(table *self)
{
    kept_cells *kept = self->kept;
    if (self->window > 0 && self->horizon == 0)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: a window has several rows, so there is no one cell to `keep`",
                    self->request->path);
    if (self->window > 0)
        return FAIL(
            XARXA_ERROR_USAGE,
            "%s: a forecast is of rows that are yet to come, so there are no cells to `keep`",
            self->request->path);
    record_reader *verbatim = &self->verbatim;
    const bool has_record = !self->given && !self->reader.is_empty;
    if (has_record) {
        const string_list room = verbatim->cells;
        *verbatim = self->reader;
        verbatim->cells = room;
        verbatim->next = self->reader.start;
        verbatim->keeps_blanks = !self->layout.is_arff;
        TRY(record_next(verbatim));
    }
    for (size_t i = 0; i < kept->names.count; i++) {
        const char *cell = has_record ? record_cell(verbatim, kept->places[i]) : "";
        TRY(self->given ? keep_given_cell(self, kept->places[i])
                        : string_list_add(&kept->cells, cell, strlen(cell)));
    }
    return XARXA_OK;
}

xarxa_status table_give_kept(table *self)
{
    if (!self->kept)
        return XARXA_OK;
    TRY(ALLOCATE(self->data->kept, 1));
    kept_cells *given = self->data->kept;
    given->cells = self->kept->cells;
    self->kept->cells = (string_list){0};
    for (size_t i = 0; i < self->kept->names.count; i++) {
        const char *name = string_list_at(&self->kept->names, i);
        TRY(string_list_add(&given->names, name, strlen(name)));
    }
    return XARXA_OK;
}
