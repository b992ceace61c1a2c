/* Finds and opens OpenCL devices. */
#include "device/opencl/opencl.h"

#include <limits.h>
#include <string.h>

extern const device_kind opencl_device;

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64 };

#define INSTALL_ADVICE \
    "install your GPU maker's OpenCL driver, or pocl-opencl-icd to run on the CPU"

static xarxa_status load_library(opencl *self)
{
    if (library_open(&self->library,
                     (const char *const[]){"libOpenCL.so.1", "libOpenCL.so", NULL}) != XARXA_OK)
        return FAIL(XARXA_ERROR_DEVICE, "OpenCL is not installed (%s); " INSTALL_ADVICE,
                    xarxa_error_message());
    const char *missing = NULL;
    OPENCL_FUNCTIONS(GPU_FIND_FUNCTION)
    if (missing)
        return FAIL(XARXA_ERROR_DEVICE, "libOpenCL has no %s; OpenCL 1.2 or later is needed",
                    missing);
    return XARXA_OK;
}

typedef struct {
    cl_platform_id platform;
    cl_device_id id;
} candidate;

/* Adds a platform's devices of a type. One that has none answers with an error, and a simulator may
 * claim every type. */
static void add_devices(const opencl *self, candidate *found, int *total, cl_platform_id platform,
                        cl_ulong type)
{
    cl_device_id ids[MAX_DEVICES];
    cl_uint count = 0;
    if (self->clGetDeviceIDs(platform, type, MAX_DEVICES, ids, &count) != CL_SUCCESS)
        return;
    for (cl_uint i = 0; i < count && i < MAX_DEVICES && *total < MAX_DEVICES; i++) {
        int known = 0;
        while (known < *total && found[known].id != ids[i])
            known++;
        if (known == *total)
            found[(*total)++] = (candidate){platform, ids[i]};
    }
}

/* Devices are numbered through all platforms: GPUs first, then accelerators, then CPUs. */
static xarxa_status find_device(opencl *self, int index, cl_platform_id *owner)
{
    static const cl_ulong types[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR,
                                     CL_DEVICE_TYPE_CPU};
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    if (self->clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS)
        platform_count = 0;
    candidate found[MAX_DEVICES] = {{0}};
    int *total = &self->gpu.device.count;
    for (size_t type = 0; type < COUNT_OF(types); type++)
        for (cl_uint i = 0; i < platform_count && i < MAX_PLATFORMS; i++)
            add_devices(self, found, total, platforms[i], types[type]);
    if (*total == 0)
        return FAIL(XARXA_ERROR_DEVICE, "OpenCL finds no device; " INSTALL_ADVICE);
    if (index >= *total)
        return FAIL(XARXA_ERROR_DEVICE, "there is no device opencl:%d; the last is opencl:%d",
                    index, *total - 1);
    self->id = found[index].id;
    *owner = found[index].platform;
    return XARXA_OK;
}

#define ASK(question, answer) \
    OPENCL_CALL(self, clGetDeviceInfo, self->id, question, sizeof(answer), &(answer), NULL)

static xarxa_status describe(opencl *self, cl_platform_id platform, int *max_block_size)
{
    char name[1024], platform_name[1024], version[1024];
    cl_ulong type, memory, largest_buffer;
    cl_uint has_compiler, is_unified;
    size_t largest_block;
    TRY(ASK(CL_DEVICE_NAME, name));
    TRY(ASK(CL_DRIVER_VERSION, version));
    TRY(ASK(CL_DEVICE_TYPE, type));
    TRY(ASK(CL_DEVICE_GLOBAL_MEM_SIZE, memory));
    TRY(ASK(CL_DEVICE_MAX_MEM_ALLOC_SIZE, largest_buffer));
    TRY(ASK(CL_DEVICE_COMPILER_AVAILABLE, has_compiler));
    TRY(ASK(CL_DEVICE_HOST_UNIFIED_MEMORY, is_unified));
    TRY(ASK(CL_DEVICE_MAX_WORK_GROUP_SIZE, largest_block));
    TRY(OPENCL_CALL(self, clGetPlatformInfo, platform, CL_PLATFORM_NAME, sizeof platform_name,
                    platform_name, NULL));
    device *described = &self->gpu.device;
    snprintf(described->hardware, sizeof described->hardware, "%.120s (%.60s)", name,
             platform_name);
    described->memory = (size_t)MIN(memory, SIZE_MAX);
    self->gpu.software = gpu_hash(version, strlen(version));
    self->largest_buffer = (size_t)MIN(largest_buffer, SIZE_MAX);
    self->is_discrete_gpu = (type & CL_DEVICE_TYPE_GPU) && !is_unified;
    self->has_compiler = has_compiler;
    *max_block_size = (int)MIN(largest_block, INT_MAX);
    return XARXA_OK;
}

static xarxa_status start(opencl *self, int index, const xarxa_device_options *options)
{
    TRY(text_copy(&self->write_folder, options->write_kernels));
    TRY(text_copy(&self->load_folder, options->load_kernels));
    TRY(load_library(self));
    cl_platform_id platform = NULL;
    int max_block_size;
    TRY(find_device(self, index, &platform));
    TRY(describe(self, platform, &max_block_size));
    cl_int code;
    self->context = self->clCreateContext((intptr_t[]){CL_CONTEXT_PLATFORM, (intptr_t)platform, 0},
                                          1, &self->id, NULL, NULL, &code);
    TRY(opencl_check(self, code, "clCreateContext"));
    return gpu_start(&self->gpu, options, max_block_size);
}

static void close_device(device *base)
{
    opencl *self = (opencl *)base;
    gpu_stop(&self->gpu);
    if (self->context)
        self->clReleaseContext(self->context);
    library_close(self->library);
    free(self->write_folder);
    free(self->load_folder);
    free(self);
}

static xarxa_status open_device(device **result, int index, const xarxa_device_options *options)
{
    opencl *self;
    TRY(ALLOCATE(self, 1));
    device *base = &self->gpu.device;
    base->kind = &opencl_device;
    snprintf(base->name, sizeof base->name, "opencl:%d", index);
    self->gpu.driver = &opencl_driver;
    const xarxa_status status = start(self, index, options);
    if (status == XARXA_OK)
        *result = base;
    else
        close_device(base);
    return status;
}

/* A CPU's OpenCL is slower than `cpu`, and a GPU that shares the CPU's memory often is. */
static bool is_preferred(const device *self)
{
    return ((const opencl *)self)->is_discrete_gpu;
}

const device_kind opencl_device = {
    .name = "opencl",
    .numbered = true,
    .rank = 20,
    .open = open_device,
    .close = close_device,
    .is_preferred = is_preferred,
    GPU_FUNCTIONS,
};
