/* Sets of samples, however they are stored: reading one, and matching them with a network's input.
 */
#include "data/array_stream.h"
#include "data/forecast.h"
#include "data/masks/masks.h"
#include "data/sequences.h"
#include "data/stored.h"

#include <string.h>

xarxa_status sample_set_view(const sample_set *self, shape input, bool *planar)
{
    *planar = false;
    if (input.kind == SHAPE_SEQUENCE)
        return sequences_view(self, input, &(int){0});
    const shape own = self->shape;
    const shape other_axes = shape_with_other_axes(own, self->planar);
    const bool in_order = self->planar || self->axes_guessed || !shape_order_matters(own);
    /* An array of N,C,L, as PyTorch's Conv1d takes, has been read as N,H,W. */
    const bool is_rows = own.channels == 1 && input.height == 1 && own.height == input.channels;
    if (shape_equal(own, input))
        *planar = self->planar;
    else if (self->axes_guessed && shape_equal(other_axes, input))
        *planar = !self->planar;
    else if (shape_size(own) == shape_size(input) &&
             (own.kind == SHAPE_FLAT || is_rows || (input.kind == SHAPE_FLAT && in_order)))
        *planar = true;
    else
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the samples are %s, but the network's input is %s; use data of that "
                    "shape, or a network with 'input %s'",
                    self->origin, shape_text(own).text, shape_text(input).text,
                    shape_text(own).text);
    return XARXA_OK;
}

xarxa_status sample_set_read(const sample_set *self, size_t row, void *values)
{
    const size_t bytes = shape_size(self->shape) * type_size(self->type);
    if (self->inputs) {
        memcpy(values, (const char *)self->inputs + row * bytes, bytes);
        return XARXA_OK;
    }
    if (self->rows) {
        stored_expand(self, row, values);
        return XARXA_OK;
    }
    if (self->stream)
        return array_stream_read(self, values, row, 1);
    picture scratch = {0};
    const xarxa_status status = pictures_read(self, row, values, &scratch);
    free(scratch.pixels);
    return status;
}

void sample_set_add_offsets(const sample_set *self, float *values)
{
    for (size_t i = 0; self->input_offsets && i < shape_size(self->shape); i++)
        values[i] = (float)(values[i] + self->input_offsets[i]);
}

size_t sample_set_name(const sample_set *self, size_t row, char *name, size_t capacity)
{
    if (self->files)
        return (size_t)snprintf(name, capacity, "%s", string_list_at(&self->files->paths, row));
    /* A window that forecasts nothing is known by its last row. */
    const size_t back = self->series && self->series->horizon == 0;
    return (size_t)snprintf(name, capacity, "%s:%zu", self->origin,
                            self->numbers ? self->first_number + self->numbers[row] - back : row);
}

xarxa_status sample_set_own_inputs(sample_set *self)
{
    if (!self->has_lent_inputs)
        return XARXA_OK;
    const size_t bytes = shape_size(self->shape) * type_size(self->type);
    void *copy = memory_allocate_aligned(self->count, bytes);
    if (!copy)
        return XARXA_ERROR_MEMORY;
    self->inputs = memcpy(copy, self->inputs, self->count * bytes);
    self->has_lent_inputs = false;
    return XARXA_OK;
}

void sample_set_free(sample_set *self)
{
    if (!self->borrowed) {
        free(self->has_lent_inputs ? NULL : self->inputs);
        free(self->targets);
        free(self->lengths);
        free(self->weights);
    }
    picture_files_free(self->files);
    mask_files_free(self->masks);
    free(self->numbers);
    free(self->is_one_hot);
    stored_rows_free(self->rows);
    free(self->input_offsets);
    free(self->target_offsets);
    free(self->exact_targets);
    free(self->last_values);
    series_rows_free(self->series);
    array_stream_free(self->stream);
    free(self->origin);
    *self = (sample_set){0};
}

double data_part_weight(const data_part *self)
{
    if (self->count == 0 || !self->samples->weights)
        return (double)self->count;
    double sum = 0;
    for (size_t i = 0; i < self->count; i++)
        sum += self->samples->weights[self->rows[i]];
    return sum;
}
