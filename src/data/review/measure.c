/* Finds how each variable of a part's inputs or targets spreads, in one pass. */
#include "data/review/review.h"

#include "base/sort.h"
#include "data/sequences.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum {
    /* Every row of a table is read, since one bad cell is enough, and the pass costs a tenth of
     * the parsing. Of wider samples so many values are, which takes some ten milliseconds. */
    WIDEST_READ_WHOLE = 256,
    VALUES_READ = 1 << 21,
    LEAST_ROWS = 16,
    PILOT_ROWS = 31, /* that place the centres */
    MOST_VARIABLES =
        4096, /* more inputs with no names are pixels or their like, and one variable */
};

static size_t sample_size(const measurement *self)
{
    const sample_set *samples = self->part->samples;
    return self->of_targets ? sample_set_target_size(samples) : shape_size(samples->shape);
}

static xarxa_status list_variables(measurement *self, const xarxa_data *data)
{
    const sample_set *samples = self->part->samples;
    const json_t *columns = self->of_targets ? NULL : data->number_inputs;
    const size_t size = sample_size(self), channels = (size_t)samples->shape.channels;
    const size_t outputs = (size_t)samples->outputs;
    const size_t wanted = !self->of_targets ? channels : outputs <= WIDEST_READ_WHOLE ? outputs : 1;
    const bool planar = samples->planar && !(self->of_targets && samples->target_steps > 0);
    const size_t count = columns ? json_array_size(columns) : wanted <= MOST_VARIABLES ? wanted : 1;
    TRY(ALLOCATE(self->variables, count));
    for (self->variable_count = 0; self->variable_count < count; self->variable_count++) {
        const size_t i = self->variable_count;
        const json_t *column = json_array_get(columns, i);
        variable *each = &self->variables[i];
        each->count = column ? 1 : size / count;
        each->step = planar ? 1 : count;
        each->first = column ? (size_t)number_at(column, "input") : planar ? i * each->count : i;
        each->offset = offset_at(
            self->of_targets ? samples->target_offsets : samples->input_offsets, each->first);
        each->name = column ? text_at(column, "name") : NULL;
        if (self->of_targets && each->count == 1)
            each->name = json_string_value(json_array_get(data->schema.names, i));
    }
    return XARXA_OK;
}

static size_t affordable_rows(const measurement *self)
{
    const sample_set *samples = self->part->samples;
    if (!self->of_targets && samples->files && !samples->inputs) /* each must be decoded */
        return LEAST_ROWS;
    /* A value that is only copied, such as the zeros of a category, costs far less. */
    size_t cost = sample_size(self) / 16;
    for (size_t i = 0; i < self->variable_count; i++)
        cost += self->variables[i].count;
    return cost <= WIDEST_READ_WHOLE ? SIZE_MAX : MAX(VALUES_READ / cost, LEAST_ROWS);
}

/* From the first row to the last. */
static size_t spread_row(const data_part *part, size_t index, size_t count)
{
    return part->rows[count > 1 ? index * (part->count - 1) / (count - 1) : 0];
}

static bool read_values(measurement *self, size_t row)
{
    const sample_set *samples = self->part->samples;
    const size_t size = sample_size(self);
    if (self->of_targets) {
        memcpy(self->values, sample_set_numbers(samples, row), size * sizeof(float));
        return true;
    }
    uint8_t *bytes = (uint8_t *)(self->values + size);
    if (samples->type != TYPE_U8)
        return sample_set_read(samples, row, self->values) == XARXA_OK;
    const bool is_read = sample_set_read(samples, row, bytes) == XARXA_OK;
    for (size_t i = 0; i < size; i++)
        self->values[i] = bytes[i];
    return is_read;
}

/* False for a broken picture, which is reported when training meets it. The steps that a sequence
 * lacks, or whose targets are ignored, become NaN. */
static bool read_row(measurement *self, size_t row)
{
    const sample_set *samples = self->part->samples;
    if (!read_values(self, row))
        return false;
    const size_t steps = (size_t)(self->of_targets   ? samples->target_steps
                                  : samples->lengths ? sequences_room(samples)
                                                     : 0);
    for (size_t step = 0; step < steps; step++) {
        const size_t width = sample_size(self) / steps;
        const bool exists = self->of_targets ? sample_set_counts(samples, row, step)
                                             : step < (size_t)samples->lengths[row];
        for (size_t i = 0; !exists && i < width; i++)
            self->values[step * width + i] = NAN;
    }
    return true;
}

/* A variable's value at `index`, or else the nearest before or after it; 0 if it has none. */
static float value_near(const measurement *self, const variable *of, size_t index)
{
    for (size_t i = 0; i < of->count; i++) {
        const float value = self->values[of->first + (i <= index ? index - i : i) * of->step];
        if (!isnan(value))
            return value;
    }
    return 0;
}

static xarxa_status place_centres(measurement *self)
{
    enum { OCTAVES_BELOW = 4, SPARSE_EXPONENT = -4 };
    const size_t rows = MIN(self->part->count, PILOT_ROWS);
    float(*pilots)[PILOT_ROWS];
    TRY(ALLOCATE(pilots, self->variable_count));
    for (size_t i = 0; i < rows && read_row(self, spread_row(self->part, i, rows)); i++)
        for (size_t j = 0; j < self->variable_count; j++) {
            const variable *each = &self->variables[j];
            pilots[j][i] = value_near(self, each, i * each->count / rows);
        }
    for (size_t j = 0; j < self->variable_count; j++) {
        sort_floats(pilots[j], rows);
        const double middle_half = (double)pilots[j][rows * 3 / 4] - pilots[j][rows / 4];
        self->variables[j].centre = pilots[j][rows / 2];
        self->variables[j].least_octave =
            (middle_half > 0 ? ilogb(middle_half) : SPARSE_EXPONENT) - OCTAVES_BELOW;
    }
    free(pilots);
    return XARXA_OK;
}

static void add_to_extreme(extreme *self, float value, bool is_beyond, size_t row)
{
    if (is_beyond || self->count == 0)
        *self = (extreme){value, 1, row};
    else if (value == self->value)
        self->count++;
}

/* As ilogbf(), which as a call would take most of the pass. */
static int exponent_of(float magnitude)
{
    uint32_t bits;
    memcpy(&bits, &magnitude, sizeof bits);
    return (int)(bits >> (FLT_MANT_DIG - 1)) - (FLT_MAX_EXP - 1);
}

static void add_to_octave(variable *self, float value)
{
    const float distance = fabsf(value - self->centre);
    if (!(distance > 0))
        return;
    const int exponent = MIN(exponent_of(distance), self->least_octave + OCTAVES - 1);
    octave *own = &self->octaves[MAX(exponent - self->least_octave, 0)];
    if (own->count++ == 0)
        own->nearest = distance;
    own->nearest = MIN(own->nearest, distance);
    own->farthest = MAX(own->farthest, distance);
}

/* `value` is `rows` after the start, and the latest one was `earlier_rows` after it. */
static void follow_trend(variable *self, float value, size_t rows, size_t earlier_rows)
{
    if (rows == 0) {
        self->start = value;
        self->rises = self->falls = self->has_whole_steps = self->is_linear = self->count == 1;
    } else if (self->rises || self->falls) {
        const double step = (double)value - self->latest, way = (double)value - self->start;
        const double slope = way / (double)rows;
        self->rises &= step > 0;
        self->falls &= step < 0;
        self->has_whole_steps &= step == floor(step);
        self->is_linear &= fabs(step - slope * (double)(rows - earlier_rows)) < fabs(slope) / 4;
    }
    self->latest = value;
}

static void add_row(measurement *self, size_t row, size_t earlier_row, bool finds_octaves)
{
    const size_t start = self->part->rows[0];
    for (variable *each = self->variables; each < self->variables + self->variable_count; each++) {
        follow_trend(each, self->values[each->first], row - start, earlier_row - start);
        for (size_t i = 0; i < each->count; i++) {
            const float value = self->values[each->first + i * each->step];
            if (isnan(value))
                continue;
            add_to_extreme(&each->least, value, value < each->least.value, row);
            add_to_extreme(&each->greatest, value, value > each->greatest.value, row);
            if (finds_octaves)
                add_to_octave(each, value);
        }
    }
}

xarxa_status measurement_take(measurement *self, const xarxa_data *data, bool reads_all)
{
    const data_part *part = self->part;
    const size_t size = sample_size(self);
    TRY(list_variables(self, data));
    TRY(ALLOCATE(self->values, size + DIVIDE_UP(size, sizeof(float)))); /* and as bytes */
    TRY(ALLOCATE(self->first_values, size));
    /* No byte is far from another. */
    const bool finds_octaves = self->of_targets || part->samples->type != TYPE_U8;
    if (finds_octaves)
        TRY(place_centres(self));
    const size_t wanted = reads_all ? part->count : MIN(affordable_rows(self), part->count);
    self->are_alike = true;
    for (size_t i = 0, earlier_row = part->rows[0]; i < wanted; i++) {
        const size_t row = spread_row(part, i, wanted);
        if (!read_row(self, row))
            continue;
        if (self->rows++ == 0)
            memcpy(self->first_values, self->values, size * sizeof(float));
        for (size_t j = 0; self->are_alike && j < size; j++)
            self->are_alike = self->values[j] == self->first_values[j] ||
                              (isnan(self->values[j]) && isnan(self->first_values[j]));
        add_row(self, row, earlier_row, finds_octaves);
        earlier_row = row;
    }
    return XARXA_OK;
}

void measurement_free(measurement *self)
{
    free(self->variables);
    free(self->values);
    free(self->first_values);
    *self = (measurement){.part = self->part, .of_targets = self->of_targets};
}
