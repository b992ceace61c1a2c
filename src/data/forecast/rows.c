/* Says which series a sample is of, and which times it forecasts. */
#include "data/forecast.h"

#include <math.h>

void series_rows_free(series_rows *self)
{
    if (!self)
        return;
    free(self->values);
    free(self->history);
    free(self->times);
    free(self->next_times);
    free(self->starts);
    json_decref(self->names);
    free(self->inputs);
    free(self);
}

/* By its window's last row, since the next may be another series' first. */
size_t series_of_sample(const sample_set *self, size_t sample)
{
    size_t low = 0, high = self->series->series_count;
    while (high - low > 1) {
        const size_t middle = (low + high) / 2;
        *(self->series->starts[middle] < self->numbers[sample] ? &low : &high) = middle;
    }
    return low;
}

double series_time(const sample_set *self, size_t sample, size_t step)
{
    const series_rows *series = self->series;
    if (!series->times)
        return NAN;
    return series->next_times ? series->next_times[sample * series->horizon + step]
                              : series->times[self->numbers[sample] + step];
}

double xarxa_data_forecast_time(const xarxa_data *data, size_t index, int ahead)
{
    const data_part *part = &data->training;
    const series_rows *series = part->samples->series;
    if (!series || index >= part->count || ahead < 1 || (size_t)ahead > series->horizon)
        return NAN;
    return series_time(part->samples, part->rows[index], (size_t)ahead - 1);
}

const char *xarxa_data_series_key(const xarxa_data *data, size_t index, size_t key)
{
    const data_part *part = &data->training;
    if (!part->samples->series || index >= part->count)
        return NULL;
    const json_t *keys = json_array_get(json_object_get(part->samples->series->names, "keys"),
                                        series_of_sample(part->samples, part->rows[index]));
    return json_string_value(json_array_get(keys, key));
}
