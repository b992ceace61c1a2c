/* Takes the offsets off a table's targets that are numbers, and keeps a series' last values. */
#include "data/offsets.h"
#include "data/stored.h"
#include "data/table/table.h"

typedef struct {
    const column *column;
    size_t field; /* in a series, that of its past */
} target_column;

typedef struct {
    const table *table;
    target_column *columns;
    size_t count;
} target_list;

static double target_at(const void *context, size_t sample, size_t output)
{
    const target_list *self = context;
    const table *table = self->table;
    const size_t row = table->data->samples.numbers[sample] +
                       output / self->count % (size_t)MAX(table->horizon, 1);
    return table->values[row * table->slots + self->columns[output % self->count].column->slot];
}

static double last_value_at(const void *context, size_t sample, size_t output)
{
    const target_list *self = context;
    const sample_set *samples = &self->table->data->samples;
    const target_column *target = &self->columns[output % self->count];
    const float *last_row = (const float *)stored_sample(samples, sample) + stored_fields(samples) -
                            samples->rows->width;
    return last_row[target->field] + target->column->offset;
}

static xarxa_status store_targets(target_list *self)
{
    const table *table = self->table;
    sample_set *samples = &table->data->samples;
    size_t field = 0;
    for (const column *each = table->columns; each < table->columns + table->count; each++) {
        if (each->role == ROLE_TARGET && column_is_read(each))
            self->columns[self->count++] = (target_column){each, field};
        field += column_field_count(each);
    }
    exact_values values = {.at = target_at,
                           .context = self,
                           .rows = samples->count,
                           .columns = (size_t)samples->outputs};
    TRY(offsets_choose(&samples->target_offsets, OFFSETS_OF_TARGETS, &values, table->request));
    if (samples->target_offsets)
        offsets_subtract(samples->targets, &values, samples->target_offsets);
    if (table->window == 0)
        return XARXA_OK;
    values.at = last_value_at;
    TRY(ALLOCATE(samples->last_values, values.rows * values.columns));
    offsets_subtract(samples->last_values, &values, samples->target_offsets);
    return XARXA_OK;
}

xarxa_status table_store_targets(const table *self)
{
    if (self->data->samples.task != TASK_REGRESS || self->request->is_multilabel)
        return XARXA_OK;
    target_list targets = {.table = self};
    TRY(ALLOCATE(targets.columns, self->count));
    const xarxa_status status = store_targets(&targets);
    free(targets.columns);
    return status;
}
