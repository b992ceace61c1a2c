/* Samples that are sequences: their steps and lengths, their tokens, and a target at each step.
 *
 * The samples of a set all take the same room. Nothing beyond a sample's length is heeded, and a
 * caller's arrays may hold anything there. Tokens are a flat sample, as a network's input is. */
#ifndef XARXA_DATA_SEQUENCES_H
#define XARXA_DATA_SEQUENCES_H

#include "data/data.h"

#include <math.h>

/* Floats, in which tokens travel, count no further. */
enum { MAX_TOKENS = 1 << 24 };

/* The steps that a sample has room for; 0 unless the samples are sequences, tokens or windows. */
int sequences_room(const sample_set *self);

static inline int sequences_length(const sample_set *self, size_t row)
{
    return self->lengths ? self->lengths[row] : sequences_room(self);
}

/* The samples as a network of sequences would read them, if it has no other idea: a window's rows,
 * a grey array's rows, or a list's values, one a step. Zeros if none could. */
shape sequences_shape(const sample_set *self);

/* The steps in which a network with this sequence for its `input` reads them, or why it cannot. */
xarxa_status sequences_view(const sample_set *self, shape input, int *steps);

/* Whether an array of NxTxF, which has been read as grey pictures, is long and narrow as steps are.
 */
bool sequences_are_likely(const sample_set *self);

/* The first of the longest samples. */
size_t sequences_longest(const sample_set *self);

/* A sample's number in its file. */
static inline size_t sample_set_number(const sample_set *self, size_t row)
{
    return self->numbers ? self->numbers[row] : row;
}

/* Whether a place has a target: it is neither marked nor beyond its sample's length. Where a
 * network changes the number of steps, only that knows where a sample's places end. */
static inline bool sample_set_counts(const sample_set *self, size_t row, size_t place)
{
    if (self->target_steps == 0)
        return true;
    if (self->lengths && place >= (size_t)self->lengths[row] &&
        self->target_steps == sequences_room(self))
        return false;
    if (self->task == TASK_CLASSIFY)
        return sample_set_labels(self, row)[place] >= 0;
    const float *numbers = sample_set_numbers(self, row) + place * (size_t)self->outputs;
    bool is_whole = true;
    for (int i = 0; i < self->outputs; i++)
        is_whole &= !isnan(numbers[i]);
    return is_whole;
}

/* The places of a row that the next has not, so that overlapping ones are counted once. */
static inline size_t sample_set_own_places(const sample_set *self)
{
    const size_t size = self->task == TASK_REGRESS ? (size_t)MAX(self->outputs, 1) : 1;
    return sample_set_places(self) - self->target_overlap / size;
}

/* Adds the part's counted places to `counts`, by their classes; returns how many there are. */
size_t data_part_count_classes(const data_part *self, size_t *counts);

/* ---- sequences/padding.c: for sets that own their arrays ---- */

/* Takes the steps at a sample's end that are all NaN as padding, unless there are lengths. Leaves
 * zeros in all padding, and no lengths if there is none. */
xarxa_status sequences_settle_lengths(sample_set *self);

/* Whether the set can be given that room: no sample is longer, and any targets follow its steps. */
bool sequences_can_resize(const sample_set *self, int room);
xarxa_status sequences_resize(sample_set *self, int room);

/* Gives both sets one room if their lengths differ anyway, so that a network which is fitted to one
 * takes the other. It is that of `input`, a network's or zeros, if all samples fit in that. */
xarxa_status data_share_room(xarxa_data *self, shape input);

/* ---- sequences/checks.c ---- */

/* Refuses lengths that are not from 1 to `room`. */
xarxa_status lengths_check(const char *origin, const int32_t *lengths, size_t count, int room);

/* Refuse, in the first `length` steps of one sample, what is not finite, or no token below
 * `limit`. */
xarxa_status steps_check_finite(const char *origin, size_t sample, const float *values, int length,
                                int features);
xarxa_status steps_check_tokens(const char *origin, size_t sample, const void *values,
                                element_type type, int length, int limit);

/* The part of sample_set_check() for the inputs of sequences and tokens. It counts the tokens. */
xarxa_status sequences_check(sample_set *self);

/* Refuses any input that is no token below `limit`. `count` gets the greatest plus one. */
xarxa_status sequences_count_tokens(const sample_set *self, int limit, int *count);

/* Refuses a counted label that is not below `limit`. `count` gets the greatest plus one. */
xarxa_status sequences_count_classes(const sample_set *self, int limit, int *count);

/* The part of sample_set_check_targets() for those of each step. */
xarxa_status sequences_check_targets(sample_set *self);

#endif
