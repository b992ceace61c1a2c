/* What the samples of a series keep of its rows: to date a forecast, to compare it with what came,
 * and to give a network each kind of input in its own place. A sample's number is the row of its
 * first target. */
#ifndef XARXA_DATA_FORECAST_H
#define XARXA_DATA_FORECAST_H

#include "data/quantiles.h"

typedef enum { INPUT_TARGET, INPUT_OTHER, INPUT_KNOWN, INPUT_AHEAD } input_role;

typedef struct {
    input_role role;
    size_t source; /* of INPUT_AHEAD, the INPUT_KNOWN that it is a later value of; else itself */
} series_input;

struct series_rows {
    size_t count, targets, horizon;
    double *values;     /* each row's targets; NaN where they are missing */
    uint32_t *history;  /* for each row, how many precede it without a break */
    double *times;      /* of each row, as the clock showed them; NULL without dates */
    double *next_times; /* of samples to predict on, `horizon` each; else NULL */
    uint32_t *starts;   /* the first row of each series, and then the end */
    size_t series_count;

    /* {"time": a name or null, "targets": names, "series": names, "keys": each series' values} */
    json_t *names;

    /* Of one row of a window. Its last `copies * known` inputs are INPUT_AHEAD: see
     * table_known_copies(). */
    series_input *inputs;
    size_t width, known, copies;

    quantile_list quantiles;
    int season; /* in rows; 0 for none */
};

void series_rows_free(series_rows *self);

size_t series_of_sample(const sample_set *self, size_t sample);

/* The time of the row `step` rows after a sample's first target; NaN if it has none. */
double series_time(const sample_set *self, size_t sample, size_t step);

/* ---- forecast/sizes.c ---- */

/* Whether the part has series of amounts, of which some are several times others. */
bool data_part_has_uneven_series(const data_part *self);

/* ---- forecast/season.c ---- */

/* The rows after which the part's targets come nearest to repeating; 0 if they never do. */
int data_part_find_season(const data_part *self);

/* ---- forecast/baselines.c ---- */

/* The error of forecasting a series by its last season; NaN without one. */
double data_part_season_rmse(const data_part *self);

#endif
