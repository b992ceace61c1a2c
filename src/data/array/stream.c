/* Streams an array's samples: each block of them is read and converted as a small array would be.
 */
#include "data/array_stream.h"

#include <pthread.h>
#include <string.h>

/* As floats or as stored, whichever is more. A block is held twice at most while it is converted.
 */
enum { BLOCK_BYTES = 16 << 20 };

struct array_stream {
    stored_array whole; /* without values */
    size_t start, block_samples;
    pthread_mutex_t lock; /* over the rest */
    byte_source source;
    void *block; /* in the samples' type */
    size_t first, count;
};

static size_t widest_bytes(const stored_array *array, int first_axis)
{
    return size_multiply(array_size(array, first_axis), MAX(array->width, sizeof(float)));
}

/* In column-major order a block lies all over the file, and gzip can only be read forwards. */
bool array_stream_suits(const stored_array *array, const byte_source *source)
{
    return widest_bytes(array, 0) > BLOCK_BYTES && !(array->column_major && source->compressed);
}

xarxa_status array_stream_open(sample_set *samples, const stored_array *array, size_t start)
{
    TRY(ALLOCATE(samples->stream, 1));
    array_stream *self = samples->stream;
    self->whole = *array;
    self->start = start;
    self->block_samples = MAX(BLOCK_BYTES / widest_bytes(array, 1), 1);
    pthread_mutex_init(&self->lock, NULL);
    TRY(source_open(&self->source, samples->origin));
    TRY(array_check_room(array, &self->source));
    if (self->source.compressed) /* its end is checked when it is reached */
        return XARXA_OK;
    char last;
    TRY(source_seek(&self->source, start + array_size(array, 0) * array->width - 1));
    TRY(source_read_exactly(&self->source, &last, 1));
    return source_expect_end(&self->source);
}

void array_stream_free(array_stream *self)
{
    if (!self)
        return;
    pthread_mutex_destroy(&self->lock);
    source_close(&self->source);
    free(self->block);
    free(self);
}

/* A block is one run of the file, or in column-major order one for each value of a sample. */
static xarxa_status read_runs(array_stream *self, stored_array *block, size_t first)
{
    const size_t size = array_size(block, 1), total = self->whole.sizes[0];
    const size_t runs = block->column_major ? size : 1, step = size / runs * block->width;
    const size_t run_bytes = block->sizes[0] * step;
    block->values = memory_allocate_aligned(runs, run_bytes);
    if (!block->values)
        return XARXA_ERROR_MEMORY;
    for (size_t run = 0; run < runs; run++) {
        TRY(source_seek(&self->source, self->start + (run * total + first) * step));
        TRY(source_read_exactly(&self->source, (char *)block->values + run * run_bytes, run_bytes));
    }
    return first + block->sizes[0] == total ? source_expect_end(&self->source) : XARXA_OK;
}

static xarxa_status read_block(const sample_set *samples, size_t first)
{
    array_stream *self = samples->stream;
    free(self->block);
    self->block = NULL;
    self->count = 0;
    stored_array block = self->whole;
    block.sizes[0] = MIN(self->block_samples, block.sizes[0] - first);
    xarxa_status status = read_runs(self, &block, first);
    if (status == XARXA_OK)
        status = array_put_in_order(&block);
    if (status == XARXA_OK)
        status = array_take_inputs(&block, samples, &self->block);
    free(block.values);
    self->first = first;
    self->count = status == XARXA_OK ? block.sizes[0] : 0;
    return status;
}

static xarxa_status copy_samples(const sample_set *samples, char *values, size_t first,
                                 size_t count)
{
    const array_stream *self = samples->stream;
    const size_t sample_bytes = shape_size(samples->shape) * type_size(samples->type);
    for (size_t row = first, end = first + count; row < end;) {
        if (row < self->first || row >= self->first + self->count)
            TRY(read_block(samples, row));
        const size_t taken = MIN(end, self->first + self->count) - row;
        memcpy(values + (row - first) * sample_bytes,
               (const char *)self->block + (row - self->first) * sample_bytes,
               taken * sample_bytes);
        row += taken;
    }
    return XARXA_OK;
}

xarxa_status array_stream_read(const sample_set *samples, void *values, size_t first, size_t count)
{
    array_stream *self = samples->stream;
    const size_t size = shape_size(samples->shape);
    pthread_mutex_lock(&self->lock);
    const xarxa_status status = copy_samples(samples, values, first, count);
    pthread_mutex_unlock(&self->lock);
    if (status != XARXA_OK || samples->type != TYPE_F32)
        return status;
    return values_check_finite(samples->origin, "value", values, first, count, size);
}
