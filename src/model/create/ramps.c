/* Places a layer's ramps. A number gets one long ramp, which is the number itself held within some
 * deviations, and a staircase between its quantiles. A category gets one for each of its values.
 * Either gets a mark for its missing cells: those arrive as the mean, which a real one hardly is.
 */
#include "model/create/ramps.h"

#include "data/offsets.h"
#include "data/stored.h"

#include <float.h>
#include <math.h>

/* The long ramp reaches so many deviations each way. */
static const double reach = 6;

typedef struct {
    float at[RAMP_ROWS];
} ramp;

typedef struct {
    const input_survey *survey;
    const scaling *scaling; /* that the network's inputs have */
    int bins, least;
    double height;
    ramp *ramps;
    size_t count, capacity;
} placement;

/* One input. Its values are as they are stored, and scale and shift make them the network's. */
typedef struct {
    size_t input;
    double scale, shift, mean;
    const float *sorted;
    size_t count;
} input_view;

static input_view view_of(const placement *self, size_t field, size_t input)
{
    const input_survey *survey = self->survey;
    const double offset = offset_at(survey->part->samples->input_offsets, input);
    return (input_view){input,
                        scaling_scale(self->scaling, input),
                        scaling_shift(self->scaling, input, offset),
                        survey->moments.mean[input] - offset,
                        survey->sorted + field * survey->rows,
                        survey->rows};
}

/* How far rounding may move a stored value on its way through the scaling. */
static double noise_at(const input_view *of, double value)
{
    return FLT_EPSILON * (fabs(value) + fabs(of->shift / of->scale)) + 1e-30;
}

/* The values that are below this one. */
static size_t rank_of(const input_view *of, double value)
{
    size_t low = 0, high = of->count;
    while (low < high) {
        const size_t middle = (low + high) / 2;
        if (of->sorted[middle] < value)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* `risen` is the mean of how far it has risen, which is taken off. */
static xarxa_status add_ramp(placement *self, const input_view *of, double start, double end,
                             double height, double risen)
{
    TRY(RESERVE(self->ramps, self->capacity, self->count + 1));
    self->ramps[self->count++] =
        (ramp){{(float)of->input, (float)(start * of->scale + of->shift),
                (float)(end * of->scale + of->shift), (float)height, (float)(-height * risen)}};
    return XARXA_OK;
}

static xarxa_status add_step(placement *self, const input_view *of, double start, double end,
                             double height)
{
    const size_t above = rank_of(of, end);
    double risen = (double)(of->count - above);
    for (size_t i = rank_of(of, start); i < above; i++)
        risen += (of->sorted[i] - start) / (end - start);
    return add_ramp(self, of, start, end, height, risen / (double)of->count);
}

/* A caller's own floats, to which no offset applies, lose more digits than the stored ones. */
static xarxa_status add_mark(placement *self, const input_view *of, size_t missing)
{
    const double offset = offset_at(self->survey->part->samples->input_offsets, of->input);
    const double margin = 4 * noise_at(of, fabs(of->mean) + fabs(offset));
    return add_ramp(self, of, of->mean + margin, of->mean - margin, 1,
                    (double)missing / (double)of->count);
}

static xarxa_status place_category(placement *self, size_t field)
{
    const sample_set *samples = self->survey->part->samples;
    const size_t first = stored_bound(samples, field), end = stored_bound(samples, field + 1);
    for (size_t input = first; input < end; input++) {
        const input_view of = view_of(self, field, input);
        if (survey_category_rows(self->survey, input) >= self->least)
            TRY(add_ramp(self, &of, 0, 1, 1, of.mean));
    }
    input_view of = view_of(self, field, first);
    of.mean = samples->rows->shares[first];
    const size_t missing = rank_of(&of, 0);
    return missing > 0 ? add_mark(self, &of, missing) : XARXA_OK;
}

/* The deviation without the outer hundredths, so that one wild value does not flatten the rest. */
static xarxa_status add_long_ramp(placement *self, const input_view *of)
{
    const double low = of->sorted[of->count / 100];
    const double high = of->sorted[of->count - 1 - of->count / 100];
    double mean = 0, squares = 0;
    for (size_t i = 0; i < of->count; i++)
        mean += fmin(fmax(of->sorted[i], low), high) / (double)of->count;
    for (size_t i = 0; i < of->count; i++)
        squares += pow(fmin(fmax(of->sorted[i], low), high) - mean, 2) / (double)of->count;
    const double deviation = sqrt(squares) > noise_at(of, mean)
                                 ? sqrt(squares)
                                 : self->survey->moments.deviation[of->input];
    return add_step(self, of, mean - reach * deviation, mean + reach * deviation, 2 * reach);
}

/* Half of the knots are quantiles of the values, and half of the distinct values: a column that is
 * mostly zeros would otherwise have few. So a knot is passed with each `bins`th of both shares. */
static xarxa_status add_staircase(placement *self, const input_view *of, size_t distinct)
{
    const float *values = of->sorted;
    double start = values[0];
    size_t seen = 0;
    int passed = 0;
    for (size_t i = 1; i < of->count; i++) {
        seen += values[i] > values[i - 1];
        const double share =
            ((double)i / (double)(of->count - 1) + (double)seen / (double)(distinct - 1)) / 2;
        const int reached =
            distinct <= (size_t)self->bins + 1 ? (int)seen : (int)(share * self->bins);
        /* On a steeper ramp, rounding would show. */
        if (reached == passed || values[i] - start < 256 * noise_at(of, values[i]))
            continue;
        TRY(add_step(self, of, start, values[i], self->height));
        start = values[i];
        passed = reached;
    }
    return XARXA_OK;
}

static xarxa_status place_number(placement *self, size_t field, size_t input)
{
    const input_view of = view_of(self, field, input);
    size_t distinct = 1;
    for (size_t i = 1; i < of.count; i++)
        distinct += of.sorted[i] > of.sorted[i - 1];
    TRY(add_long_ramp(self, &of));
    if (self->bins > 1 && distinct > 2)
        TRY(add_staircase(self, &of, distinct));
    const double margin =
        2 * FLT_EPSILON * fabs(of.mean) + 1e-12 * self->survey->moments.deviation[input];
    const size_t first = rank_of(&of, of.mean - margin), end = rank_of(&of, of.mean + margin);
    input_view filled = of;
    filled.mean = first < end ? of.sorted[first] : 0;
    return first < end ? add_mark(self, &filled, end - first) : XARXA_OK;
}

static xarxa_status place_all(placement *self)
{
    const sample_set *samples = self->survey->part->samples;
    self->count = 0;
    for (size_t field = 0; field < stored_fields(samples); field++) {
        const size_t input = stored_bound(samples, field);
        if (stored_is_category(samples, field))
            TRY(place_category(self, field));
        else if (!scaling_ignores(&self->survey->moments, input) &&
                 !scaling_ignores(self->scaling, input))
            TRY(place_number(self, field, input));
    }
    return XARXA_OK;
}

xarxa_status ramps_count(int *count, const input_survey *survey, int bins, int least)
{
    placement counted = {.survey = survey, .scaling = &survey->moments, bins, least};
    const xarxa_status status = place_all(&counted);
    *count = (int)MIN(counted.count, INT32_MAX);
    free(counted.ramps);
    return status;
}

/* Staircases get shorter until all fit. */
static xarxa_status place_within(placement *self, const layer *ramps)
{
    const size_t room = (size_t)ramps->output.channels;
    TRY(place_all(self));
    while (self->count > room && self->bins > 1) {
        self->bins -= MAX(self->bins / 8, 1);
        TRY(place_all(self));
    }
    if (self->count <= room)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT,
                "layer %s has %zu ramps, but the numbers and the categories of %s need at least "
                "%zu; give it more, or leave out rare categories with least=ROWS",
                ramps->name, room, self->survey->part->samples->origin, self->count);
}

static xarxa_status spread_evenly(placement *self, const layer *ramps)
{
    const size_t inputs = (size_t)ramps->input.channels, room = (size_t)ramps->output.channels;
    const size_t steps = DIVIDE_UP(room, inputs);
    const double width = reach / (double)steps;
    for (size_t i = 0; i < room; i++) {
        const double start = (double)(i % steps) * width - reach / 2;
        TRY(add_ramp(self, &(input_view){.input = i / steps, .scale = 1}, start, start + width,
                     self->height, start < 0));
    }
    return XARXA_OK;
}

xarxa_status ramps_place(xarxa_model *model, const layer *ramps, const data_part *training)
{
    input_survey survey = {0};
    placement placed = {.survey = &survey,
                        .scaling = &model->inputs,
                        .bins = ramps->ramps.bins,
                        .least = ramps->ramps.least,
                        .height = ramps->ramps.height};
    xarxa_status status = training ? survey_inputs(&survey, training) : XARXA_OK;
    if (status == XARXA_OK)
        status = training ? place_within(&placed, ramps) : spread_evenly(&placed, ramps);
    for (size_t i = 0; status == XARXA_OK && i < placed.count; i++)
        for (int row = 0; row < RAMP_ROWS; row++)
            model->values[ramps->parameters[row].offset + i] = placed.ramps[i].at[row];
    free(placed.ramps);
    survey_free(&survey);
    return status;
}
