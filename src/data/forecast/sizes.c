/* Tells series that differ by a factor, as the sales of a kiosk and of a supermarket do, from those
 * that differ by a constant, as the temperatures of two towns do. */
#include "data/forecast.h"

#include <math.h>

static const double least_factor = 4;

/* Amounts may have a few returns among them. */
static const double most_negative_share = 0.01;

typedef struct {
    double least, greatest;
} spread;

static void widen(spread *self, double value)
{
    if (value > 0)
        *self = (spread){fmin(self->least, value), fmax(self->greatest, value)};
}

static bool is_wide(spread self)
{
    return self.greatest >= least_factor * self.least;
}

/* Both the series' means and their mean moves from row to row must differ. */
static bool is_uneven(const data_part *part, size_t target)
{
    const sample_set *samples = part->samples;
    const series_rows *series = samples->series;
    spread means = {INFINITY, 0}, moves = means;
    double total = 0, negative = 0;
    for (size_t first = 0, end = 0; first < part->count; first = end) {
        const uint32_t bound = series->starts[series_of_sample(samples, part->rows[first]) + 1];
        double sum = 0, moved = 0;
        for (; end < part->count && samples->numbers[part->rows[end]] < bound; end++) {
            const double *now =
                series->values + samples->numbers[part->rows[end]] * series->targets + target;
            const double before = *(now - series->targets);
            sum += *now;
            negative -= fmin(*now, 0);
            moved += isnan(before) ? 0 : fabs(*now - before);
        }
        widen(&means, sum / (double)(end - first));
        widen(&moves, moved / (double)(end - first));
        total += sum;
    }
    return is_wide(means) && is_wide(moves) && negative <= most_negative_share * total;
}

bool data_part_has_uneven_series(const data_part *self)
{
    const series_rows *series = self->samples->series;
    bool all = series->series_count > 1 && self->samples->task == TASK_REGRESS;
    for (size_t target = 0; all && target < series->targets; target++)
        all = is_uneven(self, target);
    return all;
}
