/* Finds a series' season, in its dates or else in its values. */
#include "data/forecast.h"

#include "base/sort.h"

#include <math.h>

/* The search costs their product, whatever the table's size. */
enum { LONGEST_SOUGHT = 400, MOST_SAMPLES = 2000, MOST_TARGETS = 8 };

/* The mean square of the targets' change over `lag` rows; infinite if most rows lack that past. */
static double change_over(const data_part *part, size_t lag)
{
    const series_rows *series = part->samples->series;
    const size_t taken = MIN(part->count, MOST_SAMPLES);
    size_t rows = 0, terms = 0;
    double sum = 0;
    for (size_t i = 0; i < taken; i++) {
        const size_t row = part->samples->numbers[part->rows[i * part->count / taken]];
        if (series->history[row] < lag)
            continue;
        rows++;
        const double *now = series->values + row * series->targets;
        const double *before = now - lag * series->targets;
        for (size_t j = 0; j < MIN(series->targets, MOST_TARGETS); j++)
            if (!isnan(before[j])) {
                sum += (now[j] - before[j]) * (now[j] - before[j]);
                terms++;
            }
    }
    return terms > 0 && 2 * rows >= taken ? sum / (double)terms : INFINITY;
}

/* Counted back from `row`, so that a week of working days is 5. 0 if no row is that long before. */
static size_t rows_in(const series_rows *series, size_t row, double period)
{
    size_t best = 0;
    double least = 0.02 * period; /* a year is 52 weeks, or 366 days */
    for (size_t lag = 2; lag <= series->history[row]; lag++) {
        const double excess = series->times[row] - series->times[row - lag] - period;
        if (fabs(excess) < least) {
            best = lag;
            least = fabs(excess);
        }
        if (excess > 0)
            break;
    }
    return best;
}

/* The median of several counts, since one may span a holiday or follow a gap. */
static size_t usual_rows_in(const data_part *part, double period)
{
    enum { TRIES = 9 };
    uint32_t counts[TRIES];
    size_t found = 0;
    for (size_t i = 1; i <= TRIES; i++) {
        const size_t row = part->samples->numbers[part->rows[(part->count - 1) * i / TRIES]];
        counts[found] = (uint32_t)rows_in(part->samples->series, row, period);
        found += counts[found] > 0;
    }
    sort_rows(counts, found);
    return found > 0 ? counts[found / 2] : 0;
}

static size_t season_of_dates(const data_part *part, double *least)
{
    static const double periods[] = {3600, 86400, 7 * 86400, 365.2425 * 86400};
    size_t best = 0;
    *least = INFINITY;
    for (size_t i = 0; part->samples->series->times && i < COUNT_OF(periods); i++) {
        const size_t lag = usual_rows_in(part, periods[i]);
        const double change = lag > 0 ? change_over(part, lag) : INFINITY;
        if (change < *least) {
            best = lag;
            *least = change;
        }
    }
    return best;
}

/* A lag at which the change dips to half of its greatest so far, which noise does not do. A later
 * dip must be clearly deeper than `least`, or the multiples of a season would win by chance. */
static size_t season_of_values(const data_part *part, size_t best, double least)
{
    double greatest = change_over(part, 1), before = greatest, change = change_over(part, 2);
    const double rounding = 1e-9 * greatest;
    for (size_t lag = 2; lag <= LONGEST_SOUGHT && isfinite(change); lag++) {
        const double after = change_over(part, lag + 1);
        if (change < greatest / 2 && change <= MIN(before, after) && isfinite(after) &&
            change + rounding < 0.7 * least) {
            best = lag;
            least = change;
        }
        greatest = MAX(greatest, change);
        before = change;
        change = after;
    }
    return best;
}

int data_part_find_season(const data_part *self)
{
    if (self->count == 0)
        return 0;
    double least;
    const size_t dated = season_of_dates(self, &least);
    return (int)season_of_values(self, dated, least);
}
