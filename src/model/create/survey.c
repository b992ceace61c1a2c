/* Surveys the inputs of the training rows, for the ramps that will be placed on them. */
#include "model/create/ramps.h"

#include "base/sort.h"
#include "data/stored.h"

#include <math.h>

/* Quantiles of so many rows are good to a hundredth of the rank. A wide table has few ramps a
 * column, and gets fewer rows, so that the sorting stays within a second. */
enum { MOST_ROWS = 1 << 14, LEAST_ROWS = 64, MOST_CELLS = 1 << 21 };

xarxa_status survey_inputs(input_survey *self, const data_part *training)
{
    const sample_set *samples = training->samples;
    if (samples->shape.kind != SHAPE_FLAT || samples->lengths || !stored_values(samples))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: ramps are for a table or an array of rows, and these samples are %s; "
                    "leave the layer out",
                    samples->origin, shape_text(samples->shape).text);
    const size_t fields = stored_fields(samples);
    const size_t rows = MIN(training->count, MAX(MIN(MOST_CELLS / fields, MOST_ROWS), LEAST_ROWS));
    *self = (input_survey){.part = training, .rows = rows};
    TRY(scaling_for_inputs(&self->moments, NORMALIZE_STANDARD, samples->shape, training));
    TRY(ALLOCATE(self->sorted, size_multiply(fields, rows)));
    for (size_t row = 0; row < rows; row++) {
        const void *values = stored_sample(samples, training->rows[row * training->count / rows]);
        for (size_t field = 0; field < fields; field++)
            self->sorted[field * rows + row] = stored_value(values, samples->type, field);
    }
    for (size_t field = 0; field < fields; field++) {
        sort_floats(self->sorted + field * rows, rows);
        self->numbers += !stored_is_category(samples, field) &&
                         !scaling_ignores(&self->moments, stored_bound(samples, field));
    }
    return XARXA_OK;
}

double survey_category_rows(const input_survey *self, size_t input)
{
    return round(self->moments.mean[input] * (double)self->part->count);
}

void survey_free(input_survey *self)
{
    scaling_free(&self->moments);
    free(self->sorted);
}
