/* What numbers that are targets mean: classes or quantities. Tables, lists of pictures and arrays
 * all ask here, so that their guesses agree. */
#ifndef XARXA_DATA_TARGETS_H
#define XARXA_DATA_TARGETS_H

#include "data/reader.h"

/* Of classes that go by their names, and of labels. */
enum { MAX_CATEGORIES = 10000 };

typedef enum {
    TARGETS_IN_TABLE, /* a class is named by its number, and the outputs are in their order */
    TARGETS_IN_LIST,  /* a class's number is that of its output, if it can be */
    TARGETS_IN_ARRAY, /* likewise */
} target_place;

typedef struct {
    target_place place;
    const char *column;  /* the name of a lone target's; NULL for an array */
    bool are_floats;     /* an array's type says that they are quantities */
    const double *exact; /* a lone target's values, if floats may have rounded them; else NULL */
} target_source;

/* `samples` holds its targets as quantities. They stay so, or become classes, as the request asks
 * or else as they look. The schema of `data` gets the classes' names, if they have any. */
xarxa_status targets_settle(xarxa_data *data, sample_set *samples, target_source source,
                            const read_request *request);

/* Whether a column is called so that its whole numbers are classes, however many. */
bool target_is_named_as_class(const char *column);

/* What quantities have in common. Several targets may be flags without being one-hot. */
typedef struct {
    bool are_whole;
    bool are_flags;   /* all are 0 or 1 */
    bool are_one_hot; /* there are several, of which one is 1 in each sample */
} target_traits;

target_traits targets_traits(const sample_set *samples);

/* The place of the only 1 among `count` values that are otherwise zeros; else -1. */
int32_t one_hot_place(const float *values, int count, size_t stride);

#endif
