/* Labels that are words, and their matching with a model's classes. */
#ifndef XARXA_DATA_LABELS_H
#define XARXA_DATA_LABELS_H

#include "base/string_set.h"
#include "data/reader.h"

/* `samples` holds numbers of `words` as its targets; they become classes. These are the names in
 * `schema` if it has any, else those that the request expects, else the words in order. `schema`
 * is left with their names. */
xarxa_status labels_match(sample_set *samples, const string_set *words, data_schema *schema,
                          const read_request *request);

/* Makes quantities of both parts' classes: their names if those are numbers, else their places. */
xarxa_status labels_to_quantities(xarxa_data *data, const read_request *request);

#endif
