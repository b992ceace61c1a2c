/* The inputs of an array too large to hold, read from its file a block of samples at a time. */
#ifndef XARXA_DATA_ARRAY_STREAM_H
#define XARXA_DATA_ARRAY_STREAM_H

#include "data/array/array.h"

/* Whether an array, of which only the header has been read, should be streamed. */
bool array_stream_suits(const stored_array *array, const byte_source *source);

/* Gives `samples` a stream in the place of inputs. It opens the file at their origin for itself,
 * where the values begin at `start`. */
xarxa_status array_stream_open(sample_set *samples, const stored_array *array, size_t start);
void array_stream_free(array_stream *self);

/* Copies samples, and refuses those that are not finite. Any thread may call it. */
xarxa_status array_stream_read(const sample_set *samples, void *values, size_t first, size_t count);

#endif
