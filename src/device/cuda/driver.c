/* The driver's table in CUDA's terms. Our handles are CUDA's own. */
#include "base/message.h"
#include "device/cuda/cuda.h"

#define SELF ((const cuda *)base)

/* For freeing, where a failure has no remedy, and must not replace an earlier message. */
#define DISCARD(function, handle) \
    (void)(SELF->cuCtxSetCurrent(SELF->context) == CUDA_SUCCESS && SELF->function(handle))

xarxa_status cuda_check(const cuda *self, CUresult code, const char *name)
{
    if (code == CUDA_SUCCESS)
        return XARXA_OK;
    if (self->gpu.failure[0])
        return gpu_recall_failure(&self->gpu);
    const char *meaning;
    if (self->cuGetErrorString(code, &meaning) != CUDA_SUCCESS)
        meaning = "unknown error";
    return FAIL(
        code == CUDA_ERROR_OUT_OF_MEMORY ? XARXA_ERROR_MEMORY : XARXA_ERROR_DEVICE,
        "device %s: %s failed with error %d: %s%s", self->gpu.device.name, name, code, meaning,
        message_spell(code == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES ? "; use a smaller `block_size`"
                                                                 : "")
            .text);
}

xarxa_status cuda_enter(const cuda *self)
{
    return cuda_check(self, self->cuCtxSetCurrent(self->context), "cuCtxSetCurrent");
}

static CUdeviceptr address(const device_buffer *buffer, size_t offset)
{
    return (uintptr_t)buffer + offset;
}

static void free_program(gpu *base, gpu_program *program)
{
    DISCARD(cuModuleUnload, program);
}

static xarxa_status find_kernel(gpu *base, gpu_kernel **kernel, gpu_program *program,
                                const char *name)
{
    CUfunction function;
    *kernel = NULL;
    TRY(CUDA_CALL(SELF, cuModuleGetFunction, &function, program, name));
    *kernel = function;
    return XARXA_OK;
}

static xarxa_status allocate(gpu *base, device_buffer **buffer, size_t bytes)
{
    CUdeviceptr memory;
    *buffer = NULL;
    TRY(CUDA_CALL(SELF, cuMemAlloc, &memory, bytes));
    *buffer = (device_buffer *)(uintptr_t)memory;
    return XARXA_OK;
}

static void free_buffer(gpu *base, device_buffer *buffer)
{
    DISCARD(cuMemFree, address(buffer, 0));
}

static xarxa_status allocate_pinned(gpu *base, gpu_pinned *memory, size_t bytes)
{
    void *pinned;
    *memory = (gpu_pinned){0};
    TRY(CUDA_CALL(SELF, cuMemHostAlloc, &pinned, bytes, 0));
    memory->bytes = pinned;
    return XARXA_OK;
}

static void free_pinned(gpu *base, gpu_pinned *memory)
{
    DISCARD(cuMemFreeHost, memory->bytes);
}

static xarxa_status create_stream(gpu *base, gpu_stream **stream)
{
    CUstream created;
    *stream = NULL;
    TRY(CUDA_CALL(SELF, cuStreamCreate, &created, CU_STREAM_NON_BLOCKING));
    *stream = created;
    return XARXA_OK;
}

static void free_stream(gpu *base, gpu_stream *stream)
{
    DISCARD(cuStreamDestroy, stream);
}

static xarxa_status fill(gpu *base, gpu_stream *stream, device_buffer *buffer, size_t offset,
                         uint8_t byte, size_t bytes)
{
    return CUDA_CALL(SELF, cuMemsetD8Async, address(buffer, offset), byte, bytes, stream);
}

static xarxa_status upload(gpu *base, gpu_stream *stream, device_buffer *buffer, size_t offset,
                           const void *source, size_t bytes)
{
    return CUDA_CALL(SELF, cuMemcpyHtoDAsync, address(buffer, offset), source, bytes, stream);
}

static xarxa_status download(gpu *base, gpu_stream *stream, void *destination,
                             const device_buffer *buffer, size_t offset, size_t bytes)
{
    return CUDA_CALL(SELF, cuMemcpyDtoHAsync, destination, address(buffer, offset), bytes, stream);
}

static xarxa_status copy(gpu *base, gpu_stream *stream, device_buffer *buffer, size_t offset,
                         const device_buffer *source, size_t bytes)
{
    return CUDA_CALL(SELF, cuMemcpyDtoDAsync, address(buffer, offset), address(source, 0), bytes,
                     stream);
}

static void **point_at_arguments(void **values, const gpu_launch *launch)
{
    for (int i = 0; i < launch->argument_count; i++) {
        const gpu_argument *argument = &launch->arguments[i];
        values[i] = argument->value ? (void *)argument->value : (void *)&argument->buffer;
    }
    return values;
}

static xarxa_status launch(gpu *base, gpu_stream *stream, const gpu_launch *launch)
{
    void *values[GPU_MAX_ARGUMENTS];
    return CUDA_CALL(SELF, cuLaunchKernel, launch->kernel, (unsigned)launch->blocks[0],
                     (unsigned)launch->blocks[1], 1, (unsigned)launch->threads, 1, 1, 0, stream,
                     point_at_arguments(values, launch), NULL);
}

static xarxa_status launch_together(gpu *base, gpu_stream *stream, const gpu_launch *launch)
{
    void *values[GPU_MAX_ARGUMENTS];
    return CUDA_CALL(SELF, cuLaunchCooperativeKernel, launch->kernel, (unsigned)launch->blocks[0],
                     (unsigned)launch->blocks[1], 1, (unsigned)launch->threads, 1, 1, 0, stream,
                     point_at_arguments(values, launch));
}

/* CUDA holds nothing back. */
static xarxa_status flush(gpu *base, gpu_stream *stream)
{
    (void)base;
    (void)stream;
    return XARXA_OK;
}

static xarxa_status finish(gpu *base, gpu_stream *stream)
{
    return CUDA_CALL(SELF, cuStreamSynchronize, stream);
}

static xarxa_status record(gpu *base, gpu_stream *stream, gpu_event **event)
{
    CUevent marker = *event;
    if (!marker)
        TRY(CUDA_CALL(SELF, cuEventCreate, &marker, 0));
    *event = marker;
    return CUDA_CALL(SELF, cuEventRecord, marker, stream);
}

static xarxa_status wait_event(gpu *base, gpu_event *event)
{
    return CUDA_CALL(SELF, cuEventSynchronize, event);
}

static xarxa_status follow_event(gpu *base, gpu_stream *stream, gpu_event *event)
{
    return CUDA_CALL(SELF, cuStreamWaitEvent, stream, event, 0);
}

static xarxa_status seconds_between(gpu *base, gpu_event *start, gpu_event *end, double *seconds)
{
    float milliseconds;
    TRY(CUDA_CALL(SELF, cuEventElapsedTime, &milliseconds, start, end));
    *seconds = 1e-3 * milliseconds;
    return XARXA_OK;
}

static void free_event(gpu *base, gpu_event *event)
{
    DISCARD(cuEventDestroy, event);
}

/* In the thread-local mode other threads, with devices of their own, may go on allocating. */
static xarxa_status begin_capture(gpu *base, gpu_stream *stream)
{
    return CUDA_CALL(SELF, cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
}

static xarxa_status end_capture(gpu *base, gpu_stream *stream, gpu_graph **graph)
{
    CUgraph recording = NULL;
    const CUresult code = SELF->cuStreamEndCapture(stream, &recording);
    xarxa_status status = XARXA_OK;
    if (graph) {
        CUgraphExec instance = NULL;
        status = cuda_check(SELF, code, "cuStreamEndCapture");
        if (status == XARXA_OK)
            status = CUDA_CALL(SELF, cuGraphInstantiateWithFlags, &instance, recording, 0);
        *graph = status == XARXA_OK ? instance : NULL;
    }
    if (code == CUDA_SUCCESS)
        DISCARD(cuGraphDestroy, recording);
    return status;
}

static xarxa_status replay(gpu *base, gpu_stream *stream, gpu_graph *graph)
{
    return CUDA_CALL(SELF, cuGraphLaunch, graph, stream);
}

static void free_graph(gpu *base, gpu_graph *graph)
{
    DISCARD(cuGraphExecDestroy, graph);
}

const gpu_driver cuda_driver = {
    .compile = cuda_compile,
    .precompile = cuda_precompile,
    .free_program = free_program,
    .find_kernel = find_kernel,
    .allocate = allocate,
    .free_buffer = free_buffer,
    .allocate_pinned = allocate_pinned,
    .free_pinned = free_pinned,
    .create_stream = create_stream,
    .free_stream = free_stream,
    .fill = fill,
    .upload = upload,
    .download = download,
    .copy = copy,
    .launch = launch,
    .launch_together = launch_together,
    .flush = flush,
    .finish = finish,
    .record = record,
    .wait_event = wait_event,
    .follow_event = follow_event,
    .seconds_between = seconds_between,
    .free_event = free_event,
    .begin_capture = begin_capture,
    .end_capture = end_capture,
    .replay = replay,
    .free_graph = free_graph,
};
