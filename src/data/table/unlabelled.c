/* What differs for a table whose rows or windows are to be reconstructed: it has no targets, and
 * its outputs are called as its inputs are. */
#include "data/table/table.h"

/* Beyond so many the names would outweigh the rest of a model's record. */
enum { MOST_NAMES = 10000 };

/* Not `y`, which may be one of a sensor's axes. */
static bool is_named_as_target(const column *self)
{
    return text_same_word(self->name, "target") || text_same_word(self->name, "label") ||
           text_same_word(self->name, "class");
}

static xarxa_status check_saved(const table *self, const json_t *saved)
{
    const bool reconstructs = json_is_true(json_object_get(saved, "reconstructs"));
    if (reconstructs == request_reconstructs(self->request))
        return XARXA_OK;
    return FAIL(XARXA_ERROR_USAGE,
                "%s: the model's columns were chosen %s `task=reconstruct`; leave `task` out, or "
                "train a new model",
                self->request->path, reconstructs ? "for" : "for targets, not for");
}

/* A series' targets are among its inputs, as they are in a forecast. */
xarxa_status table_drop_targets(table *self, const json_t *saved)
{
    if (saved)
        TRY(check_saved(self, saved));
    if (!request_reconstructs(self->request))
        return XARXA_OK;
    for (column *each = self->columns; each < self->columns + self->count; each++)
        if (each->role == ROLE_TARGET) {
            each->role = self->window > 0 ? ROLE_INPUT : ROLE_UNUSED;
            each->reason = "it is the `target`, and only the inputs are reconstructed";
        } else if (!saved && each->role == ROLE_INPUT && each->kind == KIND_UNKNOWN &&
                   is_named_as_target(each)) {
            each->role = ROLE_UNUSED;
            each->reason = "it is called as a target is; to keep it, name it in `numeric` or "
                           "`categorical`";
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
