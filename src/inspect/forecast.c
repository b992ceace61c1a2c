/* What `predict` writes beside the forecasts of a series. */
#include "data/forecast.h"
#include "data/table/dates.h"
#include "inspect/inspect.h"
#include "model/model.h"

#include <math.h>

bool inspect_is_series_model(const xarxa_model *model)
{
    return number_at(json_object_get(model->schema.reader, "table"), "window") > 0 &&
           !model_reconstructs(model);
}

xarxa_status inspect_target_names(json_t **names, const xarxa_model *model)
{
    return quantiles_name_targets(names, &model->schema);
}

xarxa_status inspect_series(json_t **facts, const xarxa_data *data)
{
    const series_rows *series = data->training.samples->series;
    *facts = NULL;
    if (!series)
        return XARXA_OK;
    *facts = json_copy(series->names);
    json_t *quantiles = json_array();
    TRY(json_put(*facts, "quantiles", quantiles));
    for (int i = 0; i < series->quantiles.count; i++)
        TRY(json_push(quantiles, json_text(quantile_name(&series->quantiles, i).text)));
    return json_put(*facts, "horizon", json_integer((json_int_t)series->horizon));
}

/* A column has one form, so midnight is written out in a series that has other times too. */
static bool has_clock(const sample_set *samples, size_t sample)
{
    const series_rows *series = samples->series;
    const size_t end = samples->numbers[sample];
    return fabs(fmod(series->times[end - 1], DAY)) > 0 ||
           fabs(fmod(series_time(samples, sample, 0), DAY)) > 0;
}

/* A window that is reconstructed has that of its last row. */
static xarxa_status add_last_date(json_t *dates, const sample_set *samples, size_t sample)
{
    const size_t last = samples->numbers[sample] - 1;
    const double *times = samples->series->times, time = times[last];
    const bool adds_clock =
        fmod(time, DAY) == 0 && last > 0 && fabs(fmod(times[last - 1], DAY)) > 0;
    return json_push(dates, isnan(time) ? json_null()
                                        : json_sprintf("%s%s", calendar_text(time).text,
                                                       adds_clock ? " 00:00:00" : ""));
}

static xarxa_status add_dates(json_t *facts, const sample_set *samples, size_t sample)
{
    json_t *dates = json_array();
    TRY(json_put(facts, "dates", dates));
    if (samples->series->horizon == 0)
        return add_last_date(dates, samples, sample);
    for (size_t step = 0; step < samples->series->horizon; step++) {
        const double time = series_time(samples, sample, step);
        const bool adds_clock = fmod(time, DAY) == 0 && has_clock(samples, sample);
        TRY(json_push(dates, isnan(time) ? json_null()
                                         : json_sprintf("%s%s", calendar_text(time).text,
                                                        adds_clock ? " 00:00:00" : "")));
    }
    return XARXA_OK;
}

static xarxa_status describe(json_t *facts, const xarxa_data *data, size_t index)
{
    const sample_set *samples = data->training.samples;
    const json_t *names = json_object_get(samples->series->names, "series");
    if (json_array_size(names) > 0)
        TRY(json_put(facts, "series", json_object()));
    for (size_t i = 0; i < json_array_size(names); i++)
        TRY(json_put(json_object_get(facts, "series"), json_string_value(json_array_get(names, i)),
                     json_text(xarxa_data_series_key(data, index, i))));
    return samples->series->times ? add_dates(facts, samples, data->training.rows[index])
                                  : XARXA_OK;
}

xarxa_status inspect_forecast(json_t **facts, const xarxa_data *data, size_t index)
{
    *facts = NULL;
    if (!data->training.samples->series)
        return XARXA_OK;
    json_t *made = json_object();
    TRY(json_check(made != NULL));
    const xarxa_status status = describe(made, data, index);
    if (status == XARXA_OK)
        *facts = made;
    else
        json_decref(made);
    return status;
}

double xarxa_data_forecast_actual(const xarxa_data *data, size_t index, size_t output)
{
    const sample_set *samples = data->training.samples;
    if (!samples->series || !samples->targets || index >= data->training.count ||
        output >= samples->series->horizon * samples->series->targets)
        return NAN;
    const size_t row = samples->numbers[data->training.rows[index]];
    return samples->series->values[row * samples->series->targets + output];
}
