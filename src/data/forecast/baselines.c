/* The errors of the forecasts that need no model: a series' last value, and its last season. */
#include "data/forecast.h"

#include <math.h>

double data_part_baseline_rmse(const data_part *self)
{
    if (self->count == 0 || !self->samples->last_values)
        return NAN;
    const size_t outputs = (size_t)self->samples->outputs;
    const float *targets = self->samples->targets, *last = self->samples->last_values;
    double sum = 0;
    for (size_t i = 0; i < self->count; i++)
        for (size_t j = self->rows[i] * outputs; j < (self->rows[i] + 1) * outputs; j++)
            sum += sample_set_weight(self->samples, self->rows[i]) *
                   pow((double)targets[j] - last[j], 2);
    return sqrt(sum / (data_part_weight(self) * (double)outputs));
}

/* Where a season ago has no value, the last one stands in. */
double data_part_season_rmse(const data_part *self)
{
    const sample_set *samples = self->samples;
    if (self->count == 0 || !samples->last_values || samples->series->season == 0)
        return NAN;
    const series_rows *series = samples->series;
    const size_t season = (size_t)series->season, targets = series->targets;
    const size_t size = series->horizon * targets;
    double sum = 0;
    for (const uint32_t *sample = self->rows; sample < self->rows + self->count; sample++) {
        const size_t row = samples->numbers[*sample];
        const double *actual = series->values + row * targets;
        const double *past = series->history[row] >= season ? actual - season * targets : NULL;
        for (size_t i = 0; i < size; i++) {
            double forecast = past ? past[i % (season * targets)] : NAN;
            if (isnan(forecast))
                forecast = samples->last_values[*sample * (size_t)samples->outputs + i] +
                           offset_at(samples->target_offsets, i);
            sum += sample_set_weight(samples, *sample) * (forecast - actual[i]) *
                   (forecast - actual[i]);
        }
    }
    return sqrt(sum / (data_part_weight(self) * (double)size));
}
