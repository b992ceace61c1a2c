/* Gives the samples of a series what they keep of its table: see data/forecast.h. */
#include "data/forecast.h"
#include "data/table/series/series.h"

#include <string.h>

static xarxa_status list_names(json_t *names, const char *key, const table *self, column_role role)
{
    json_t *list = json_array();
    TRY(json_put(names, key, list));
    for (const column *each = self->columns; each < self->columns + self->count; each++)
        if (each->role == role)
            TRY(json_push(list, json_text(each->name)));
    return XARXA_OK;
}

static xarxa_status record_names(series_rows *series, const table *self)
{
    json_t *keys = json_array();
    series->names = json_pack("{so so}", "keys", keys, "time",
                              json_text(self->times ? self->time_source->name : NULL));
    TRY(json_check(series->names != NULL));
    TRY(list_names(series->names, "targets", self, ROLE_TARGET));
    TRY(list_names(series->names, "series", self, ROLE_SERIES));
    series->targets = json_array_size(json_object_get(series->names, "targets"));
    for (size_t i = 0; i < self->series_count; i++) {
        json_t *words = json_array();
        TRY(json_push(keys, words));
        for (const column *each = self->columns; each < self->columns + self->count; each++)
            if (each->role == ROLE_SERIES)
                TRY(json_push(words, json_text(string_list_at(
                                         &each->words.list,
                                         (size_t)*row_slots(self, self->series_starts[i], each)))));
    }
    return XARXA_OK;
}

static xarxa_status record_values(series_rows *series, const table *self)
{
    TRY(ALLOCATE(series->values, self->rows * series->targets));
    TRY(ALLOCATE(series->history, self->rows));
    double *value = series->values;
    for (size_t row = 0; row < self->rows; row++) {
        series->history[row] =
            row == 0 || follows_gap(self, row) ? 0 : series->history[row - 1] + 1;
        for (const column *each = self->columns; each < self->columns + self->count; each++)
            if (each->role == ROLE_TARGET)
                *value++ = column_is_read(each) ? *row_slots(self, row, each) : NAN;
    }
    return XARXA_OK;
}

/* The file's own rows to come have the first word, since they know of holidays. */
static xarxa_status date_forecasts(series_rows *series, const table *self)
{
    const sample_set *samples = &self->data->samples;
    TRY(ALLOCATE(series->next_times, samples->count * series->horizon));
    for (size_t sample = 0; sample < samples->count; sample++) {
        const uint32_t *bounds = series->starts + series_of_sample(samples, sample);
        double *next = series->next_times + sample * series->horizon;
        size_t row = samples->numbers[sample], given = 0;
        while (given < series->horizon && row < bounds[1] && !isnan(series->times[row]) &&
               !follows_gap(self, row))
            next[given++] = series->times[row++];
        TRY(times_continue(next + given, series->horizon - given, series->times + bounds[0],
                           row - bounds[0]));
    }
    return XARXA_OK;
}

xarxa_status table_record_series(table *self)
{
    if (self->window == 0)
        return XARXA_OK;
    TRY(ALLOCATE(self->data->samples.series, 1));
    series_rows *series = self->data->samples.series;
    *series = (series_rows){.count = self->rows,
                            .horizon = (size_t)self->horizon,
                            .series_count = self->series_count,
                            .quantiles = self->quantiles};
    TRY(record_names(series, self));
    series->times = self->times;
    self->times = NULL;
    TRY(ALLOCATE(series->starts, self->series_count + 1));
    memcpy(series->starts, self->series_starts, (self->series_count + 1) * sizeof *series->starts);
    TRY(record_values(series, self));
    const bool is_forecast = self->request->purpose == DATA_FOR_PREDICTION && self->horizon > 0;
    return series->times && is_forecast ? date_forecasts(series, self) : XARXA_OK;
}

static void list_inputs(series_rows *series, const table *self)
{
    size_t own = 0;
    for (const column *each = self->columns; each < self->columns + self->count; each++)
        for (size_t i = 0; each->fill && i < column_input_count(each); i++, own++) {
            const input_role role = each->role == ROLE_TARGET ? INPUT_TARGET
                                    : each->is_known          ? INPUT_KNOWN
                                                              : INPUT_OTHER;
            series->inputs[own] = (series_input){role, own};
            series->known += role == INPUT_KNOWN;
        }
    series->copies = series->known > 0 ? (size_t)table_known_copies(self) : 0;
    for (size_t next = own, copy = 0; copy < series->copies; copy++)
        for (size_t i = 0; i < own; i++)
            if (series->inputs[i].role == INPUT_KNOWN)
                series->inputs[next++] = (series_input){INPUT_AHEAD, i};
}

/* The season is the training rows', and a model keeps it. */
xarxa_status table_record_inputs(const table *self, const json_t *saved)
{
    series_rows *series = self->data->samples.series;
    if (!series)
        return XARXA_OK;
    series->width = shape_size(self->data->samples.shape) / (size_t)self->window;
    TRY(ALLOCATE(series->inputs, series->width));
    list_inputs(series, self);
    const json_t *season = json_object_get(saved, "season");
    if (season)
        series->season = (int)MAX(0, MIN(json_integer_value(season), INT32_MAX));
    else if (request_reads_targets(self->request))
        series->season = data_part_find_season(&self->data->training);
    return XARXA_OK;
}
