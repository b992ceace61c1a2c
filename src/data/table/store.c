/* Writes a table's rows as the fields of data/stored.h. */
#include "data/stored.h"
#include "data/table/table.h"

#include <math.h>
#include <string.h>

int table_stored_copies(const table *self)
{
    for (size_t i = 0; i < self->count; i++)
        if (column_is_stored(&self->columns[i], 1))
            return table_known_copies(self);
    return 0;
}

/* Writes one copy of a row, whose cells are `values`, or NULL if all are missing. `previous` holds
 * the fields of the row before, or is NULL. Returns their number. */
static size_t store_row(const table *self, int copy, const double *values, float *fields,
                        const float *previous)
{
    size_t first = 0;
    for (const column *each = self->columns; each < self->columns + self->count; each++) {
        if (!column_is_stored(each, copy))
            continue;
        const double *slots = values ? values + each->slot : NULL;
        const size_t count = column_field_count(each);
        if (slots && !isnan(slots[0]))
            column_encode(each, slots, fields + first);
        else if (previous)
            memcpy(fields + first, previous + first, count * sizeof *fields);
        else if (each->kind == KIND_CATEGORY)
            fields[first] = MISSING_CATEGORY;
        else
            for (size_t i = 0; i < count; i++)
                fields[first + i] = (float)(each->fill[i] - (i == 0 ? each->offset : 0));
        first += count;
    }
    return first;
}

/* Nothing passes from one series to the next. */
static void store_series(const table *self, float *fields, size_t width)
{
    const int copies = table_stored_copies(self);
    for (size_t series = 0; series < self->series_count; series++) {
        const size_t start = self->series_starts[series], end = self->series_starts[series + 1];
        for (size_t row = start; row < end; row++)
            for (int copy = 0; copy <= copies; copy++) {
                const size_t source = row + table_copy_shift(self, copy);
                fields +=
                    store_row(self, copy, source < end ? self->values + source * self->slots : NULL,
                              fields, row > start ? fields - width : NULL);
            }
    }
}

/* What the set says of one column, whose first field and input in a sample these are. */
static void describe_column(sample_set *samples, const column *self, size_t field, size_t input)
{
    stored_rows *rows = samples->rows;
    if (samples->input_offsets)
        samples->input_offsets[input] = self->offset;
    for (size_t i = 0; rows && rows->bounds && i < column_field_count(self); i++)
        rows->bounds[field + i] = (int32_t)(input + i);
    for (size_t i = 0; rows && self->kind == KIND_CATEGORY && i < column_input_count(self); i++) {
        samples->is_one_hot[input + i] = true;
        rows->shares[input + i] = (float)self->fill[i];
    }
}

static xarxa_status describe_inputs(const table *self, bool has_categories)
{
    sample_set *samples = &self->data->samples;
    const size_t size = shape_size(samples->shape), fields = stored_fields(samples);
    TRY(ALLOCATE(samples->is_one_hot, size));
    if (has_categories) {
        TRY(ALLOCATE(samples->rows->shares, size));
        TRY(ALLOCATE(samples->rows->bounds, fields + 1));
        samples->rows->bounds[fields] = (int32_t)size;
    }
    for (size_t i = 0; !samples->input_offsets && i < self->count; i++)
        if (self->columns[i].offset != 0)
            TRY(ALLOCATE(samples->input_offsets, size));
    const size_t copies = (size_t)table_stored_copies(self) + 1;
    for (size_t field = 0, input = 0, round = 0; input < size; round++)
        for (const column *each = self->columns; each < self->columns + self->count; each++)
            if (column_is_stored(each, (int)(round % copies))) {
                describe_column(samples, each, field, input);
                field += column_field_count(each);
                input += column_input_count(each);
            }
    return XARXA_OK;
}

static xarxa_status check_size(const table *self, size_t size, size_t stored)
{
    const char *origin = self->data->samples.origin;
    const size_t bytes = size_multiply(size_add(stored, size), sizeof(float));
    if (size == 0 && request_reconstructs(self->request))
        return FAIL(XARXA_ERROR_INPUT, "%s: no column is left to reconstruct", origin);
    if (size == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: no column is left to predict from; for a series, give `window=N`", origin);
    if (size > SHAPE_MAX_SIZE)
        return FAIL(XARXA_ERROR_MEMORY,
                    "%s: a sample has %zu inputs, beyond the limit of 2^30; `ignore` columns of "
                    "many categories, or use a smaller `window`",
                    origin, size);
    return memory_check(bytes, "`ignore` some columns, or use part of the rows", "%s: the samples",
                        origin);
}

static xarxa_status make_rows(const table *self, size_t count, size_t width)
{
    sample_set *samples = &self->data->samples;
    TRY(ALLOCATE(samples->rows, 1));
    stored_rows *rows = samples->rows;
    *rows = (stored_rows){.count = count, .width = width, .steps = MAX((size_t)self->window, 1)};
    if (self->window > 0)
        TRY(ALLOCATE(rows->starts, samples->count));
    for (size_t i = 0; rows->starts && i < samples->count; i++)
        rows->starts[i] = samples->numbers[i] - (uint32_t)self->window;
    return ALLOCATE_ALIGNED(rows->values, count * width);
}

xarxa_status table_store_inputs(const table *self)
{
    sample_set *samples = &self->data->samples;
    const bool is_series = self->window > 0;
    size_t width = 0, inputs = 0;
    for (const column *each = self->columns; each < self->columns + self->count; each++) {
        const size_t copies = each->is_known ? 1 + (size_t)table_known_copies(self) : 1;
        width += copies * column_field_count(each);
        inputs += each->fill ? copies * column_input_count(each) : 0;
    }
    const size_t count = is_series ? self->rows : samples->count;
    const size_t size = size_multiply(inputs, MAX((size_t)self->window, 1));
    TRY(check_size(self, size, size_multiply(count, width)));
    samples->shape = shape_flat((int)size);
    samples->type = TYPE_F32;
    if (is_series || inputs > width)
        TRY(make_rows(self, count, width));
    else if (!(samples->inputs = memory_allocate_aligned(count, width * sizeof(float))))
        return XARXA_ERROR_MEMORY;
    float *fields = stored_values(samples);
    if (is_series)
        store_series(self, fields, width);
    for (size_t i = 0; !is_series && i < count; i++, fields += width)
        store_row(self, 0, self->values + samples->numbers[i] * self->slots, fields, NULL);
    TRY(table_name_fields(self));
    return describe_inputs(self, inputs > width);
}
