/* The quantiles that a series is forecast by. Its outputs are then all those of the first quantile,
 * all those of the second, and so on, and each of these runs has the same targets. */
#ifndef XARXA_DATA_QUANTILES_H
#define XARXA_DATA_QUANTILES_H

#include "data/data.h"

enum { MAX_QUANTILES = 99 };

typedef struct {
    int count;                    /* 0 for a forecast of the mean */
    double levels[MAX_QUANTILES]; /* rising, between 0 and 1 */
} quantile_list;

/* From a model's record of its table. False if that is damaged. */
bool quantiles_load(quantile_list *self, const json_t *table);

/* None, unless the schema is that of a series with quantiles which divide its outputs. */
quantile_list quantiles_of(const data_schema *schema);

/* "q0.1" */
short_text quantile_name(const quantile_list *self, int index);

/* A new reference to the names of what is measured: with quantiles, those of one run of outputs
 * without its quantile; else the schema's own, which may be NULL. */
xarxa_status quantiles_name_targets(json_t **names, const data_schema *schema);

/* Puts each target's values in rising order, which never raises their pinball loss. */
void quantiles_sort(const quantile_list *self, float *outputs, size_t count);

/* Of one target, whose sorted values are `stride` apart: that of 0.5, or one between its
 * neighbours', or else the nearest. */
float quantiles_median(const quantile_list *self, const float *values, size_t stride);

#endif
