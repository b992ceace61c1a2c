/* What differs for a table whose rows or windows are to be reconstructed: it has no targets. */
#include "data/table/table.h"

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
