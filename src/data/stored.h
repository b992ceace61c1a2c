/* Samples as they are stored, and as they go to a device. Those of a table with categories, and of
 * a series, are runs of rows, with a field for each number and for each category. Neither a one-hot
 * column nor a window is ever written out. Any other sample is its inputs, a field each. */
#ifndef XARXA_DATA_STORED_H
#define XARXA_DATA_STORED_H

#include "data/data.h"

#define MISSING_CATEGORY (-1.0f)

struct stored_rows {
    float *values; /* a number, or a category's place among its column's inputs */
    size_t count, width;
    size_t steps;     /* the rows of a sample */
    uint32_t *starts; /* each sample's first row; NULL where that is the row of its number */

    /* Of a whole sample; NULL without categories. */
    int32_t *bounds; /* each field's first input, and then the end */
    float *shares;   /* each input's value where its category is missing */
};

void stored_rows_free(stored_rows *self);

/* One of some values of a sample set's `type`. */
static inline float stored_value(const void *values, element_type type, size_t index)
{
    return type == TYPE_U8 ? (float)((const uint8_t *)values)[index]
                           : ((const float *)values)[index];
}

/* The values of all samples, and their number; NULL for those that are streamed. */
static inline void *stored_values(const sample_set *self)
{
    return self->rows ? self->rows->values : self->inputs;
}

static inline size_t stored_count(const sample_set *self)
{
    return self->rows ? self->rows->count * self->rows->width
                      : self->count * shape_size(self->shape);
}

static inline size_t stored_fields(const sample_set *self)
{
    return self->rows ? self->rows->steps * self->rows->width : shape_size(self->shape);
}

static inline const void *stored_sample(const sample_set *self, size_t row)
{
    const stored_rows *rows = self->rows;
    if (rows)
        return rows->values + (rows->starts ? rows->starts[row] : row) * rows->width;
    return (const char *)self->inputs + row * shape_size(self->shape) * type_size(self->type);
}

/* The first input of a field. For the field after the last, it is the number of inputs. */
static inline size_t stored_bound(const sample_set *self, size_t field)
{
    return self->rows && self->rows->bounds ? (size_t)self->rows->bounds[field] : field;
}

static inline bool stored_is_category(const sample_set *self, size_t field)
{
    return stored_bound(self, field + 1) - stored_bound(self, field) > 1;
}

/* Whether the fields are anything but the inputs' own values. */
static inline bool stored_is_encoded(const sample_set *self)
{
    return self->input_offsets || (self->rows && self->rows->bounds);
}

/* One of the inputs that a field of a sample of floats stands for. */
static inline float stored_input(const sample_set *self, size_t row, size_t field, size_t input)
{
    const float value = ((const float *)stored_sample(self, row))[field];
    if (!stored_is_category(self, field))
        return value;
    return value == MISSING_CATEGORY ? self->rows->shares[input]
                                     : (float)(stored_bound(self, field) + (size_t)value == input);
}

/* Refuses what is not finite. Cells always are, so it comes from a model's record. */
xarxa_status stored_check_rows(const sample_set *self);

/* Writes out the inputs of a sample that is stored as rows. */
void stored_expand(const sample_set *self, size_t row, float *inputs);

#endif
