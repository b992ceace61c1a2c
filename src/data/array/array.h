/* Arrays as IDX and NumPy store them, and how they become inputs and targets. */
#ifndef XARXA_DATA_ARRAY_ARRAY_H
#define XARXA_DATA_ARRAY_ARRAY_H

#include "data/reader.h"

enum { MAX_RANK = 8 };

/* Its owner frees `values`. */
typedef struct {
    int rank;
    size_t sizes[MAX_RANK];
    char kind; /* as NumPy's: 'u', 'i' or 'f' */
    size_t width;
    bool big_endian, column_major;
    void *values;
} stored_array;

/* The product of the sizes from an axis on. */
size_t array_size(const stored_array *self, int first_axis);

/* From a text that begins with NumPy's letter and width; false if those are not of plain numbers.
 */
bool array_take_type(stored_array *self, const char *type);

double array_value(const stored_array *self, size_t index);

/* Reads the values that follow the header, into this machine's byte order and row-major order. */
xarxa_status array_read_values(stored_array *self, byte_source *source);

/* formats/npy.c: the header and the values of an .npy file, or of a member of an .npz. */
xarxa_status npy_read(stored_array *array, byte_source *source);

/* The first step of array_read_values() and its last, for one who reads the values in between. */
xarxa_status array_check_room(const stored_array *self, const byte_source *source);
xarxa_status array_put_in_order(stored_array *self);

/* The steps of array_to_inputs(): the count, shape and type; the offsets, which without values are
 * the model's; and the values, of any number of such samples. */
xarxa_status array_describe_inputs(const stored_array *self, sample_set *samples,
                                   const read_request *request);
xarxa_status array_choose_offsets(const stored_array *self, sample_set *samples,
                                  const read_request *request);
xarxa_status array_take_inputs(stored_array *self, const sample_set *samples, void **inputs);

/* These may take the array's values over. Inputs come first, and `samples` has its origin. */
xarxa_status array_to_inputs(stored_array *self, sample_set *samples, const read_request *request);
xarxa_status array_to_targets(stored_array *self, const char *name, sample_set *samples);

/* Makes NaN of the targets that `missing`, which may be NULL, names. */
void array_clear_marked(sample_set *samples, const char *marks);

/* Once both parts are read: leaves out samples without a target, and makes any classes. */
xarxa_status array_settle_targets(xarxa_data *data, const read_request *request);

/* ---- sequences.c ---- */

static inline bool request_wants_steps(const read_request *request)
{
    return request->hints.reading == STEPS_OF_FEATURES || request->hints.reading == STEPS_OF_TOKENS;
}

/* For a network of sequences: whether the array is one of them, without the axis that counts. */
bool array_is_lone_sequence(const stored_array *self, const read_request *request);

xarxa_status array_to_lengths(const stored_array *self, const char *name, sample_set *samples);

/* Once both parts are read, and before their targets are settled: makes sequences of the samples
 * that are such, and finds whether each step has its own target. */
xarxa_status array_settle_sequences(xarxa_data *data, const read_request *request);

/* What array_settle_targets() does to a set that has. */
xarxa_status array_settle_steps(xarxa_data *data, sample_set *samples, const read_request *request);

#endif
