/* The column that says how much each row counts. */
#include "data/table/table.h"

#include <float.h>
#include <math.h>

static xarxa_status refuse_role(const column *self)
{
    return FAIL(XARXA_ERROR_USAGE,
                "column '%s' is %s, and so cannot be the `sample_weights`; copy it into another",
                self->name, self->role == ROLE_TARGET ? "a target" : "one that the model reads");
}

xarxa_status table_assign_weights(table *self)
{
    const char *name = self->request->options->sample_weights;
    if (!name)
        return XARXA_OK;
    column *found;
    TRY(table_find_column(&found, self, name, "`sample_weights`"));
    if (found->role == ROLE_TARGET)
        return refuse_role(found);
    found->role = ROLE_WEIGHT;
    found->kind = KIND_NUMBER;
    return XARXA_OK;
}

/* `own` is among the file's columns. It takes the place of the model's weights. */
static xarxa_status take_column(const column *own, column *wanted, size_t *count)
{
    column *taken = wanted + *count;
    for (column *each = wanted; each < wanted + *count; each++)
        if (each->cell == own->cell)
            taken = each;
        else if (each->role == ROLE_WEIGHT)
            each->role = ROLE_UNUSED;
    if (taken == wanted + *count) {
        *taken = (column){.role = ROLE_UNUSED, .cell = own->cell};
        TRY(text_copy(&taken->name, own->name));
        ++*count;
    }
    if (taken->role == ROLE_WEIGHT)
        return XARXA_OK;
    if (taken->role != ROLE_UNUSED)
        return refuse_role(taken);
    taken->role = ROLE_WEIGHT;
    taken->kind = KIND_NUMBER;
    taken->mark = 0;
    return XARXA_OK;
}

static xarxa_status take_named(table *self, column *wanted, size_t *count)
{
    const read_request *request = self->request;
    const char *name = request->options->sample_weights;
    /* A file to validate on need not have it; the model's record then says where it would be. */
    if (request->is_validation && table_column_named(self, name) == NOT_IN_FILE)
        return XARXA_OK;
    column *found;
    TRY(table_find_column(&found, self, name, "`sample_weights`"));
    return take_column(found, wanted, count);
}

xarxa_status table_adopt_weights(table *self, column *wanted, size_t *count)
{
    const read_request *request = self->request;
    const bool has_loss = request->purpose != DATA_FOR_PREDICTION;
    if (has_loss && request->options->sample_weights)
        TRY(take_named(self, wanted, count));
    for (column *each = wanted; !has_loss && each < wanted + *count; each++)
        if (each->role == ROLE_WEIGHT)
            each->cell = NOT_IN_FILE;
    return XARXA_OK;
}

const column *table_weight_column(const table *self)
{
    for (const column *each = self->columns; each < self->columns + self->count; each++)
        if (each->role == ROLE_WEIGHT && column_is_read(each) &&
            self->request->purpose != DATA_FOR_PREDICTION)
            return each;
    return NULL;
}

xarxa_status table_check_weight(const table *self, const column *weights, const double *row)
{
    const double weight = row[weights->slot];
    if (weight == 0 || weight >= FLT_MIN)
        return XARXA_OK;
    /* A row without its target is no sample. */
    for (const column *each = self->columns; isnan(weight) && each < self->columns + self->count;
         each++)
        if (each->role == ROLE_TARGET && column_is_read(each) && isnan(row[each->slot]))
            return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT,
                "%s:%zu: the weight in column '%s' is %s; write 0 for a row that is not to count, "
                "and 1 for an ordinary one",
                self->reader.path, self->reader.start.line, weights->name,
                isnan(weight) ? "missing"
                : weight < 0  ? "negative"
                              : "too small for a 32-bit float");
}

static xarxa_status note_weights(const table *self, const column *read)
{
    text_builder *notes = &self->data->notes;
    const char *path = self->request->path;
    if (read)
        return note_add(notes, "%s: each row counts as column '%s' says\n", path, read->name);
    for (const column *each = self->columns; each < self->columns + self->count; each++)
        if (each->role == ROLE_WEIGHT)
            TRY(note_add(notes, "%s: there is no column '%s' of weights, so all rows count alike\n",
                         path, each->name));
    return XARXA_OK;
}

/* A window of a series has the weight of the first row that it forecasts, or else of its last. */
xarxa_status table_make_weights(const table *self)
{
    sample_set *samples = &self->data->samples;
    const column *weights = table_weight_column(self);
    if (self->is_saved && self->request->purpose != DATA_FOR_PREDICTION)
        TRY(note_weights(self, weights));
    if (!weights)
        return XARXA_OK;
    TRY(ALLOCATE(samples->weights, samples->count));
    const size_t back = self->window > 0 && self->horizon == 0;
    for (size_t i = 0; i < samples->count; i++)
        samples->weights[i] = (float)*row_slots(self, samples->numbers[i] - back, weights);
    return XARXA_OK;
}
