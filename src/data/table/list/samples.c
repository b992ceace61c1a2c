/* Makes samples of the files that a list of pictures names. */
#include "data/table/list/list.h"

#include "data/masks/masks.h"

#include <string.h>

static xarxa_status locate(char **path, bool *exists, const char *list, const char *cell)
{
    TRY(text_format(path, "%.*s%s", *cell == '/' ? 0 : (int)(path_name(list) - list), list, cell));
    *exists = file_exists(*path);
    if (*exists || !file_exists(cell))
        return XARXA_OK;
    *exists = true;
    free(*path);
    return text_copy(path, cell);
}

xarxa_status list_locate(char **path, bool *exists, const table *self, const char *cell)
{
    TRY(locate(path, exists, self->request->path, cell));
    if (*exists || !strchr(cell, '\\'))
        return XARXA_OK;
    /* The list was written on Windows. */
    free(*path);
    *path = NULL;
    char *with_slashes;
    TRY(text_copy(&with_slashes, cell));
    for (char *slash = with_slashes; (slash = strchr(slash, '\\'));)
        *slash = '/';
    const xarxa_status status = locate(path, exists, self->request->path, with_slashes);
    free(with_slashes);
    return status;
}

xarxa_status list_read_path(table *self)
{
    picture_list *list = &self->list;
    const char *cell;
    TRY(table_cell(self, list->paths, &cell));
    TRY(RESERVE(list->lines, list->lines_capacity, list->cells.count + 1));
    list->lines[list->cells.count] = self->reader.start.line;
    TRY(string_list_add(&list->cells, cell, strlen(cell)));
    if (!list->masks)
        return XARXA_OK;
    TRY(table_cell(self, list->masks, &cell));
    return string_list_add(&list->mask_cells, cell, strlen(cell));
}

static xarxa_status add_file(const table *self, size_t row, bool is_mask)
{
    const char *cell = string_list_at(is_mask ? &self->list.mask_cells : &self->list.cells, row);
    char *path = NULL;
    bool exists;
    xarxa_status status = list_locate(&path, &exists, self, cell);
    if (status == XARXA_OK && !(exists && *cell) && !self->request->options->skip_bad)
        status =
            FAIL(XARXA_ERROR_INPUT, "%s:%zu: there is no %s%s; correct the path, or use `skip_bad`",
                 self->request->path, self->list.lines[row],
                 *cell     ? "file "
                 : is_mask ? "mask's path"
                           : "picture's path",
                 *cell ? path : "");
    if (status == XARXA_OK)
        status = is_mask ? masks_add(&self->data->samples, path)
                         : pictures_add(&self->data->samples, path, NULL);
    free(path);
    return status;
}

/* A list of paths and labels alone leaves the model that its folder would. */
static xarxa_status describe_list(json_t *record, const table *self)
{
    const json_t *kept = json_object_get(request_record(self->request, "list"), "options");
    if (kept)
        TRY(json_put(record, "options", json_deep_copy(kept)));
    TRY(dialect_save(self->request->options, record));
    if (self->count <= 2 || self->list.masks)
        return XARXA_OK;
    json_t *targets = json_array();
    TRY(json_put(record, "targets", targets));
    for (const column *each = self->columns; each < self->columns + self->count; each++)
        if (each->role == ROLE_TARGET)
            TRY(json_push(targets, json_text(each->name)));
    return XARXA_OK;
}

static xarxa_status save(const table *self)
{
    json_t *record = json_object(), *reader = self->data->schema.reader;
    TRY(json_put(reader, "list", record));
    TRY(describe_list(record, self));
    if (json_object_size(record) == 0)
        json_object_del(reader, "list");
    return XARXA_OK;
}

xarxa_status list_make_samples(table *self)
{
    xarxa_data *data = self->data;
    sample_set *samples = &data->samples;
    const size_t count = samples->count;
    samples->count = 0;
    for (size_t i = 0; i < count; i++) {
        TRY(add_file(self, samples->numbers[i], false));
        if (self->list.masks)
            TRY(add_file(self, samples->numbers[i], true));
    }
    /* Scripts know a list's one quantity by the name that it has without one. */
    if (samples->task != TASK_CLASSIFY && samples->outputs <= 1 && !self->request->is_multilabel) {
        json_decref(data->schema.names);
        data->schema.names = NULL;
    }
    data->format = self->list.masks ? "mask-list" : "picture-list";
    TRY(pictures_load(data, self->request));
    TRY(table_store_targets(self));
    return save(self);
}
