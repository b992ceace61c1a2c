/* Says when a model is about to be trained on inputs that it ignores. */
#include "base/message.h"
#include "model/model.h"

static size_t count_ignored(const scaling *own, const scaling *now, size_t *first)
{
    size_t count = 0;
    for (size_t i = 0; i < (size_t)own->count; i++)
        if (scaling_ignores(own, i) && !scaling_ignores(now, i) && count++ == 0)
            *first = i;
    return count;
}

xarxa_status model_note_ignored_inputs(const xarxa_model *self, const data_part *training)
{
    scaling now = {0};
    size_t first = 0;
    if (count_ignored(&self->inputs, &now, &first) == 0)
        return XARXA_OK;
    const xarxa_status status =
        training ? scaling_for_inputs(&now, NORMALIZE_STANDARD, self->network->input, training)
                 : XARXA_OK;
    const size_t count = status == XARXA_OK ? count_ignored(&self->inputs, &now, &first) : 0;
    scaling_free(&now);
    if (count == 0)
        return status;
    short_text others = {""};
    if (count > 1)
        snprintf(others.text, sizeof others.text, " and %zu more", count - 1);
    call_note("%sthe model ignores %s %zu of %d%s, which never varied in the data that it was made "
              "for%s; to learn from all, start from its `weights` with `normalize=standard`\n",
              training ? WARNING : "",
              self->network->input.kind == SHAPE_FLAT ? "input" : "channel", first + 1,
              self->inputs.count, others.text, training ? ", unlike in this" : "");
    return XARXA_OK;
}
