/* What evaluation adds for a series: its baselines, the band between its quantiles, and the
 * forecasts that a page shows. */
#include "data/forecast.h"
#include "evaluate/evaluator.h"

#include <math.h>

/* About as many as a chart can show apart. */
enum { DRAWN_ROWS = 120 };

size_t evaluator_open_series(evaluator *self)
{
    const data_part *part = self->feed.part;
    const series_rows *series = part->samples->series;
    xarxa_evaluation *result = &self->result;
    result->baseline_rmse = data_part_baseline_rmse(part);
    result->season_rmse = data_part_season_rmse(part);
    result->coverage = series && series->quantiles.count > 1 ? 0 : NAN;
    if (!series || series->horizon == 0)
        return 0;
    result->season = series->season;
    self->total_weight = data_part_weight(part);
    /* Back from the end, for as long as the forecasts follow one another. */
    const uint32_t *numbers = part->samples->numbers;
    if (!numbers) /* they are a shuffled copy */
        return 0;
    const size_t last = part->count - 1, horizon = series->horizon;
    for (self->drawn = 1; self->drawn < DRAWN_ROWS / horizon; self->drawn++) {
        const size_t back = self->drawn * horizon;
        if (back > last || numbers[part->rows[last - back]] + back != numbers[part->rows[last]])
            break;
    }
    return 3 * self->drawn * horizon;
}

void evaluator_score_forecast(evaluator *self, float *outputs, const float *targets,
                              size_t position)
{
    const data_part *part = self->feed.part;
    const series_rows *series = part->samples->series;
    if (!series)
        return;
    const scaling *units = model_target_scaling(self->feed.engine->model);
    const size_t count = (size_t)part->samples->outputs, size = series->horizon * series->targets;
    const size_t back = part->count - 1 - position, turn = back / series->horizon;
    const bool is_drawn = back % series->horizon == 0 && turn < self->drawn;
    if (size == count && !is_drawn)
        return;
    quantiles_sort(&series->quantiles, outputs, count);
    for (size_t i = 0; i < size; i++) {
        const float median = quantiles_median(&series->quantiles, outputs + i, size);
        const double offset = offset_at(part->samples->target_offsets, i);
        const double band[] = {scaling_undo(units, i, outputs[i]) - offset,
                               scaling_undo(units, i, median) - offset,
                               scaling_undo(units, i, outputs[count - size + i]) - offset};
        if (targets[i] >= band[0] && targets[i] <= band[2])
            self->result.coverage += sample_set_weight(part->samples, part->rows[position]) /
                                     (self->total_weight * (double)size);
        const size_t row = (self->drawn - 1 - turn) * series->horizon + i / series->targets;
        for (size_t j = 0; is_drawn && i % series->targets == 0 && j < 3; j++)
            self->forecasts[3 * row + j] = (float)band[j];
        for (size_t j = i; j < count; j += size)
            outputs[j] = median;
    }
}

void evaluation_judge_forecast(const xarxa_evaluation *result, double rmse)
{
    const bool is_season = result->season_rmse < result->baseline_rmse;
    const double baseline = is_season ? result->season_rmse : result->baseline_rmse;
    if (!(rmse > baseline))
        return;
    short_text what = {"value"};
    if (is_season)
        snprintf(what.text, sizeof what.text, "season, of %d rows", result->season);
    call_note(WARNING "the model forecasts worse than repeating the last %s: its RMSE is %s, "
                      "against %s\n",
              what.text, text_real(rmse, 4).text, text_real(baseline, 4).text);
}
