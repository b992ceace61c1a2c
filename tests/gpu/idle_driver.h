/* The entries of a driver whose card does nothing, at once. What is read from it is zeros. */
#ifndef XARXA_TESTS_IDLE_DRIVER_H
#define XARXA_TESTS_IDLE_DRIVER_H

#include "device/gpu/driver.h"

#include <string.h>

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static xarxa_status allocate(gpu *self, device_buffer **buffer, size_t bytes)
{
    *buffer = memory_allocate(1, 1);
    return *buffer ? XARXA_OK : XARXA_ERROR_MEMORY;
}

static void free_buffer(gpu *self, device_buffer *buffer)
{
    free(buffer);
}

static xarxa_status allocate_pinned(gpu *self, gpu_pinned *memory, size_t bytes)
{
    return ALLOCATE(memory->bytes, bytes);
}

static xarxa_status create_stream(gpu *self, gpu_stream **stream)
{
    *stream = NULL;
    return XARXA_OK;
}

static xarxa_status fill(gpu *self, gpu_stream *stream, device_buffer *buffer, size_t offset,
                         uint8_t byte, size_t bytes)
{
    return XARXA_OK;
}

static xarxa_status upload(gpu *self, gpu_stream *stream, device_buffer *buffer, size_t offset,
                           const void *source, size_t bytes)
{
    return XARXA_OK;
}

static xarxa_status download(gpu *self, gpu_stream *stream, void *destination,
                             const device_buffer *buffer, size_t offset, size_t bytes)
{
    memset(destination, 0, bytes);
    return XARXA_OK;
}

static xarxa_status launch(gpu *self, gpu_stream *stream, const gpu_launch *what)
{
    return XARXA_OK;
}

static xarxa_status finish(gpu *self, gpu_stream *stream)
{
    return XARXA_OK;
}

static xarxa_status record(gpu *self, gpu_stream *stream, gpu_event **event)
{
    return XARXA_OK;
}

static xarxa_status seconds_between(gpu *self, gpu_event *start, gpu_event *end, double *seconds)
{
    *seconds = 0;
    return XARXA_OK;
}

/* NOLINTEND(misc-unused-parameters) */
#pragma GCC diagnostic pop

#define IDLE_FUNCTIONS                                                                    \
    .allocate = allocate, .free_buffer = free_buffer, .allocate_pinned = allocate_pinned, \
    .create_stream = create_stream, .fill = fill, .upload = upload, .download = download, \
    .launch = launch, .finish = finish, .record = record, .seconds_between = seconds_between

#endif
