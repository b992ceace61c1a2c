/* Copies to a GPU, for which the host does not wait. */
#include "device/gpu/gpu.h"

#include <string.h>

enum {
    STAGING_BYTES = 8 << 20,
    /* A host that uploads for each step is thus at most twice as many steps ahead. That bounds
     * the driver's queue, and the time that an interrupt takes to be heard. */
    STAGING_COPIES = 32,
};

/* Leaves the full half to the device and takes the other, once the device has emptied that. */
static xarxa_status swap_halves(gpu *self, gpu_stream *stream, gpu_staging *staging)
{
    TRY(self->driver->record(self, stream, &staging->halves[staging->filling].drained));
    struct gpu_staging_half *other = &staging->halves[!staging->filling];
    if (other->drained)
        TRY(self->driver->wait_event(self, other->drained));
    other->used = 0;
    other->copies = 0;
    staging->filling = !staging->filling;
    return XARXA_OK;
}

static xarxa_status send(gpu *self, gpu_stream *stream, gpu_staging *staging, tensor destination,
                         const void *source, size_t bytes)
{
    for (size_t done = 0, piece; done < bytes; done += piece) {
        piece = MIN(bytes - done, STAGING_BYTES);
        struct gpu_staging_half *half = &staging->halves[staging->filling];
        if (half->used + piece > STAGING_BYTES || half->copies == STAGING_COPIES) {
            TRY(swap_halves(self, stream, staging));
            half = &staging->halves[staging->filling];
        }
        if (!half->memory.bytes)
            TRY(self->driver->allocate_pinned(self, &half->memory, STAGING_BYTES));
        unsigned char *staged = half->memory.bytes + half->used;
        memcpy(staged, (const unsigned char *)source + done, piece);
        half->used += ROUND_UP(piece, CACHE_LINE);
        half->copies++;
        TRY(self->driver->upload(self, stream, destination.buffer, destination.offset + done,
                                 staged, piece));
    }
    return XARXA_OK;
}

xarxa_status gpu_upload(device *base, device_buffer *buffer, size_t offset, const void *source,
                        size_t bytes)
{
    gpu *self = (gpu *)base;
    return send(self, self->stream, &self->staging, (tensor){.buffer = buffer, .offset = offset},
                source, bytes);
}

static xarxa_status grow_prefetch(gpu *self, size_t bytes)
{
    gpu_prefetch *prefetch = &self->prefetch;
    if (!prefetch->stream)
        TRY(self->driver->create_stream(self, &prefetch->stream));
    device_buffer *larger;
    TRY(self->driver->allocate(self, &larger, bytes));
    device_free(&self->device, prefetch->buffer);
    prefetch->buffer = larger;
    prefetch->bytes = bytes;
    return XARXA_OK;
}

/* Graphs hold the address of `buffer`, so the two buffers cannot take turns. The batch is moved on
 * within the device instead, which is many times as fast as the bus. The next may then arrive. */
xarxa_status gpu_upload_ahead(device *base, device_buffer *buffer, size_t offset,
                              const void *source, size_t bytes)
{
    gpu *self = (gpu *)base;
    const gpu_driver *driver = self->driver;
    gpu_prefetch *prefetch = &self->prefetch;
    if (bytes > prefetch->bytes) {
        const xarxa_status status = grow_prefetch(self, bytes);
        if (status == XARXA_ERROR_MEMORY) /* no plan has counted on a second buffer */
            return gpu_upload(base, buffer, offset, source, bytes);
        TRY(status);
    }
    if (prefetch->emptied)
        TRY(driver->follow_event(self, prefetch->stream, prefetch->emptied));
    TRY(send(self, prefetch->stream, &prefetch->staging, (tensor){.buffer = prefetch->buffer},
             source, bytes));
    TRY(driver->record(self, prefetch->stream, &prefetch->filled));
    TRY(driver->follow_event(self, self->stream, prefetch->filled));
    TRY(driver->copy(self, self->stream, buffer, offset, prefetch->buffer, bytes));
    return driver->record(self, self->stream, &prefetch->emptied);
}

static void free_staging(gpu *self, gpu_staging *staging)
{
    for (int i = 0; i < 2; i++) {
        if (staging->halves[i].drained)
            self->driver->free_event(self, staging->halves[i].drained);
        if (staging->halves[i].memory.bytes)
            self->driver->free_pinned(self, &staging->halves[i].memory);
    }
}

void gpu_free_uploads(gpu *self)
{
    gpu_prefetch *prefetch = &self->prefetch;
    free_staging(self, &self->staging);
    if (!prefetch->stream)
        return;
    /* After a failed call, the device's own stream may never have been told to wait for it. */
    if (!self->failure[0])
        (void)self->driver->finish(self, prefetch->stream);
    free_staging(self, &prefetch->staging);
    if (prefetch->filled)
        self->driver->free_event(self, prefetch->filled);
    if (prefetch->emptied)
        self->driver->free_event(self, prefetch->emptied);
    device_free(&self->device, prefetch->buffer);
    self->driver->free_stream(self, prefetch->stream);
}
