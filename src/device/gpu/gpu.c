/* A GPU's start and end, and its memory. */
#include "device/gpu/gpu.h"

enum {
    DEFAULT_BLOCK_SIZE = 256, /* what every GPU allows */
    MAX_BLOCK_SIZE = 1 << 16, /* keeps a grid's last thread within an int, whatever a CPU allows */
    MAX_SIDE = 16,            /* a tiled product's team then needs 17 kB of shared memory */
};

gpu *gpu_of(device *self)
{
    return self->kind->prepare == gpu_prepare ? (gpu *)self : NULL;
}

xarxa_status gpu_start(gpu *self, const xarxa_device_options *options, int max_block_size)
{
    max_block_size = MIN(max_block_size, MAX_BLOCK_SIZE);
    if (options->block_size < 0 || options->block_size > max_block_size)
        return FAIL(XARXA_ERROR_USAGE, "`block_size` is %d, but device %s allows from 1 to %d",
                    options->block_size, self->device.name, max_block_size);
    self->block_size =
        options->block_size ? options->block_size : MIN(DEFAULT_BLOCK_SIZE, max_block_size);
    self->side = MAX_SIDE;
    while (self->side * self->side > self->block_size)
        self->side /= 2;
    self->device.threads = 1;
    TRY(gpu_start_choosing(self, options));
    return self->driver->create_stream(self, &self->stream);
}

void gpu_stop(gpu *self)
{
    gpu_stop_choosing(self);
    if (!self->stream)
        return;
    const gpu_driver *driver = self->driver;
    gpu_wait_quietly(self);
    gpu_library *libraries[] = {self->linear_library, self->conv_library};
    for (int i = 0; i < 2; i++) {
        if (libraries[i])
            libraries[i]->close(libraries[i]);
        if (self->timers[i])
            driver->free_event(self, self->timers[i]);
    }
    gpu_free_uploads(self);
    if (self->scratch)
        driver->free_buffer(self, self->scratch);
    gpu_free_programs(self);
    driver->free_stream(self, self->stream);
}

xarxa_status gpu_recall_failure(const gpu *self)
{
    return FAIL(XARXA_ERROR_DEVICE, "%s", self->failure);
}

xarxa_status gpu_wait_for(gpu *self, const op *latest)
{
    const xarxa_status status = self->driver->finish(self, self->stream);
    if (self->failure[0])
        return gpu_recall_failure(self);
    if (status == XARXA_OK)
        return XARXA_OK;
    if (latest)
        error_prefix("layer %s, %s", latest->layer, op_name(latest->kind));
    snprintf(self->failure, sizeof self->failure, "%s", xarxa_error_message());
    return status;
}

xarxa_status gpu_wait(device *base)
{
    return gpu_wait_for((gpu *)base, NULL);
}

void gpu_wait_quietly(gpu *self)
{
    char message[4096];
    snprintf(message, sizeof message, "%s", xarxa_error_message());
    if (gpu_wait(&self->device) != XARXA_OK)
        error_set("%s", message);
}

static xarxa_status reserve(gpu *self, device_buffer **buffer, size_t bytes)
{
    const xarxa_status status = self->driver->allocate(self, buffer, MAX(bytes, 1));
    if (status == XARXA_ERROR_MEMORY)
        error_append("; %s more were needed. Use a smaller `batch` or `micro_batch`, or stop other "
                     "programs on the device",
                     text_bytes(bytes).text);
    return status;
}

static xarxa_status free_if_failed(device *self, device_buffer **buffer, xarxa_status status)
{
    if (status != XARXA_OK) {
        gpu_free(self, *buffer);
        *buffer = NULL;
    }
    return status;
}

xarxa_status gpu_allocate(device *base, device_buffer **buffer, size_t bytes)
{
    gpu *self = (gpu *)base;
    TRY(reserve(self, buffer, bytes));
    return free_if_failed(base, buffer,
                          self->driver->fill(self, self->stream, *buffer, 0, 0, MAX(bytes, 1)));
}

xarxa_status gpu_share(device *self, device_buffer **buffer, const void *memory, size_t bytes)
{
    TRY(reserve((gpu *)self, buffer, bytes));
    return free_if_failed(self, buffer, gpu_upload(self, *buffer, 0, memory, bytes));
}

void gpu_free(device *base, device_buffer *buffer)
{
    gpu *self = (gpu *)base;
    gpu_wait_quietly(self);
    self->driver->free_buffer(self, buffer);
}

xarxa_status gpu_download(device *base, void *destination, const device_buffer *buffer,
                          size_t offset, size_t bytes)
{
    gpu *self = (gpu *)base;
    if (bytes > 0)
        TRY(self->driver->download(self, self->stream, destination, buffer, offset, bytes));
    return gpu_wait(base);
}
