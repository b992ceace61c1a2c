/* The driver's table in OpenCL's terms. Our handles are OpenCL's own. */
#include "base/message.h"
#include "device/opencl/opencl.h"

#define SELF ((const opencl *)base)
#define NO_EVENTS 0, NULL, NULL

static const char *meaning_of(cl_int code)
{
    static const struct {
        cl_int code;
        const char *meaning;
    } meanings[] = {
        {-2, "the device is not available"},
        {CL_MEM_OBJECT_ALLOCATION_FAILURE, "the device is out of memory"},
        {-5, "the device is out of resources; a smaller `block_size` or `batch` may fit"},
        {CL_OUT_OF_HOST_MEMORY, "the host is out of memory"},
        {-11, "the program does not build"},
        {-14, "an earlier command failed on the device"},
        {-30, "a value is invalid"},
        {-36, "the queue is invalid, as after a kernel's fault"},
        {-42, "the binary is not one for this device"},
        {-46, "the program has no such kernel"},
        {-54, "the block is too large for this kernel; use a smaller `block_size`"},
        {-55, "the block is too large for this device; use a smaller `block_size`"},
        {CL_INVALID_BUFFER_SIZE, "the buffer is larger than the device allows"},
    };
    for (size_t i = 0; i < COUNT_OF(meanings); i++)
        if (meanings[i].code == code)
            return meanings[i].meaning;
    return "see CL/cl.h";
}

xarxa_status opencl_check(const opencl *self, cl_int code, const char *name)
{
    if (code == CL_SUCCESS)
        return XARXA_OK;
    if (self->gpu.failure[0])
        return gpu_recall_failure(&self->gpu);
    const bool lacks_memory = code == CL_MEM_OBJECT_ALLOCATION_FAILURE ||
                              code == CL_OUT_OF_HOST_MEMORY || code == CL_INVALID_BUFFER_SIZE;
    return FAIL(lacks_memory ? XARXA_ERROR_MEMORY : XARXA_ERROR_DEVICE,
                "device %s: %s failed with error %d: %s", self->gpu.device.name, name, code,
                message_spell(meaning_of(code)).text);
}

static void free_program(gpu *base, gpu_program *program)
{
    SELF->clReleaseProgram(program);
}

static xarxa_status find_kernel(gpu *base, gpu_kernel **kernel, gpu_program *program,
                                const char *name)
{
    cl_int code;
    *kernel = SELF->clCreateKernel(program, name, &code);
    return opencl_check(SELF, code, "clCreateKernel");
}

static void free_kernel(gpu *base, gpu_kernel *kernel)
{
    SELF->clReleaseKernel(kernel);
}

static xarxa_status allocate(gpu *base, device_buffer **buffer, size_t bytes)
{
    cl_int code;
    *buffer = SELF->clCreateBuffer(SELF->context, CL_MEM_READ_WRITE, bytes, NULL, &code);
    const xarxa_status status = opencl_check(SELF, code, "clCreateBuffer");
    if (code == CL_INVALID_BUFFER_SIZE)
        error_append(", %s", text_bytes(SELF->largest_buffer).text);
    return status;
}

static void free_buffer(gpu *base, device_buffer *buffer)
{
    SELF->clReleaseMemObject(buffer);
}

/* OpenCL's way to page-locked memory is to map a buffer that the driver has put on the host. */
static xarxa_status allocate_pinned(gpu *base, gpu_pinned *memory, size_t bytes)
{
    cl_int code;
    *memory = (gpu_pinned){0};
    cl_mem buffer = SELF->clCreateBuffer(SELF->context, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                                         bytes, NULL, &code);
    TRY(opencl_check(SELF, code, "clCreateBuffer"));
    void *mapped = SELF->clEnqueueMapBuffer(base->stream, buffer, true, CL_MAP_READ | CL_MAP_WRITE,
                                            0, bytes, NO_EVENTS, &code);
    if (code == CL_SUCCESS)
        *memory = (gpu_pinned){mapped, buffer};
    else
        SELF->clReleaseMemObject(buffer);
    return opencl_check(SELF, code, "clEnqueueMapBuffer");
}

static void free_pinned(gpu *base, gpu_pinned *memory)
{
    SELF->clEnqueueUnmapMemObject(base->stream, memory->handle, memory->bytes, NO_EVENTS);
    gpu_wait_quietly(base);
    SELF->clReleaseMemObject(memory->handle);
}

static xarxa_status create_stream(gpu *base, gpu_stream **stream)
{
    cl_int code;
    *stream = SELF->clCreateCommandQueue(SELF->context, SELF->id, CL_QUEUE_PROFILING_ENABLE, &code);
    return opencl_check(SELF, code, "clCreateCommandQueue");
}

static void free_stream(gpu *base, gpu_stream *stream)
{
    SELF->clReleaseCommandQueue(stream);
}

static xarxa_status fill(gpu *base, gpu_stream *stream, device_buffer *buffer, size_t offset,
                         uint8_t byte, size_t bytes)
{
    const uint32_t word = byte * 0x01010101u;
    return OPENCL_CALL(SELF, clEnqueueFillBuffer, stream, buffer, &word,
                       (offset | bytes) % sizeof word == 0 ? sizeof word : 1, offset, bytes,
                       NO_EVENTS);
}

static xarxa_status upload(gpu *base, gpu_stream *stream, device_buffer *buffer, size_t offset,
                           const void *source, size_t bytes)
{
    return OPENCL_CALL(SELF, clEnqueueWriteBuffer, stream, buffer, false, offset, bytes, source,
                       NO_EVENTS);
}

static xarxa_status download(gpu *base, gpu_stream *stream, void *destination,
                             const device_buffer *buffer, size_t offset, size_t bytes)
{
    return OPENCL_CALL(SELF, clEnqueueReadBuffer, stream, (cl_mem)buffer, false, offset, bytes,
                       destination, NO_EVENTS);
}

static xarxa_status copy(gpu *base, gpu_stream *stream, device_buffer *buffer, size_t offset,
                         const device_buffer *source, size_t bytes)
{
    return OPENCL_CALL(SELF, clEnqueueCopyBuffer, stream, (cl_mem)source, buffer, 0, offset, bytes,
                       NO_EVENTS);
}

static xarxa_status launch(gpu *base, gpu_stream *stream, const gpu_launch *launch)
{
    for (int i = 0; i < launch->argument_count; i++) {
        const gpu_argument *argument = &launch->arguments[i];
        TRY(OPENCL_CALL(SELF, clSetKernelArg, launch->kernel, (cl_uint)i,
                        argument->value ? argument->size : sizeof(cl_mem),
                        argument->value ? argument->value : (const void *)&argument->buffer));
    }
    const size_t block[] = {(size_t)launch->threads, 1};
    const size_t grid[] = {launch->blocks[0] * block[0], launch->blocks[1]};
    return OPENCL_CALL(SELF, clEnqueueNDRangeKernel, stream, launch->kernel, 2, NULL, grid, block,
                       NO_EVENTS);
}

static xarxa_status flush(gpu *base, gpu_stream *stream)
{
    return OPENCL_CALL(SELF, clFlush, stream);
}

static void free_event(gpu *base, gpu_event *event)
{
    SELF->clReleaseEvent(event);
}

static xarxa_status record(gpu *base, gpu_stream *stream, gpu_event **event)
{
    cl_event marker;
    TRY(OPENCL_CALL(SELF, clEnqueueMarkerWithWaitList, stream, 0, NULL, &marker));
    if (*event)
        free_event(base, *event);
    *event = marker;
    return flush(base, stream);
}

static xarxa_status wait_event(gpu *base, gpu_event *event)
{
    return OPENCL_CALL(SELF, clWaitForEvents, 1, &(cl_event){event});
}

/* OpenCL asks that the event's own queue has been flushed, which record() has done. */
static xarxa_status follow_event(gpu *base, gpu_stream *stream, gpu_event *event)
{
    return OPENCL_CALL(SELF, clEnqueueBarrierWithWaitList, stream, 1, &(cl_event){event}, NULL);
}

static xarxa_status finish(gpu *base, gpu_stream *stream)
{
    return OPENCL_CALL(SELF, clFinish, stream);
}

static xarxa_status seconds_between(gpu *base, gpu_event *start, gpu_event *end, double *seconds)
{
    cl_event events[] = {start, end};
    cl_ulong nanoseconds[2];
    for (int i = 0; i < 2; i++)
        TRY(OPENCL_CALL(SELF, clGetEventProfilingInfo, events[i], CL_PROFILING_COMMAND_END,
                        sizeof(cl_ulong), &nanoseconds[i], NULL));
    *seconds = 1e-9 * (double)(MAX(nanoseconds[1], nanoseconds[0] + 1) - nanoseconds[0]);
    return XARXA_OK;
}

const gpu_driver opencl_driver = {
    .compile = opencl_compile,
    .free_program = free_program,
    .find_kernel = find_kernel,
    .free_kernel = free_kernel,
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
    .flush = flush,
    .finish = finish,
    .record = record,
    .wait_event = wait_event,
    .follow_event = follow_event,
    .seconds_between = seconds_between,
    .free_event = free_event,
};
