/* What a page shows of a series: its last validated rows, each with its forecast and band. */
#include "data/forecast.h"
#include "data/table/dates.h"
#include "train/facts/facts.h"

#include <math.h>

static json_t *date_of(const series_rows *series, size_t row)
{
    const bool is_dated = series->times && !isnan(series->times[row]);
    return json_text(is_dated ? calendar_text(series->times[row]).text : NULL);
}

static xarxa_status add_rows(json_t *forecast, const float *values, const sample_set *samples,
                             size_t first, size_t end)
{
    const series_rows *series = samples->series;
    const double offset = offset_at(samples->target_offsets, 0);
    json_t *rows = json_array();
    TRY(json_put(forecast, "rows", rows));
    for (size_t row = first - MIN(series->history[first], (end - first) / 2); row < end; row++) {
        json_t *figures = json_pack("[o]", json_figure(series->values[row * series->targets]));
        TRY(json_push(rows, figures));
        for (size_t i = 0; row >= first && i < 3; i++)
            TRY(json_push(figures, json_figure(values[3 * (row - first) + i] + offset)));
    }
    return XARXA_OK;
}

xarxa_status facts_add_forecast(json_t *facts, const validation_pass *pass, const run *run)
{
    const data_part *part = &run->data->validation;
    const series_rows *series = part->samples->series;
    if (!series || series->horizon == 0)
        return XARXA_OK;
    const evaluator *validator = &run->validator;
    const size_t sample = part->rows[part->count - 1];
    const size_t end = part->samples->numbers[sample] + series->horizon;
    const size_t first = end - validator->drawn * series->horizon;
    json_t *keys = json_array_get(json_object_get(series->names, "keys"),
                                  series_of_sample(part->samples, sample));
    const quantile_list *quantiles = &series->quantiles;
    json_t *forecast =
        json_pack("{sO sO so so sI so}", "target",
                  json_array_get(json_object_get(series->names, "targets"), 0), "series", keys,
                  "from", date_of(series, first), "to", date_of(series, end - 1), "horizon",
                  (json_int_t)series->horizon, "band",
                  quantiles->count > 1 ? json_pack("[ff]", quantiles->levels[0],
                                                   quantiles->levels[quantiles->count - 1])
                                       : json_null());
    TRY(json_put(facts, "forecast", forecast));
    return add_rows(forecast, validation_pass_array(pass, validator, validator->forecasts),
                    part->samples, first, end);
}
