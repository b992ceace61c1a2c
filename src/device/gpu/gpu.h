/* A GPU as a device: all that is the same whichever driver lies under it. */
#ifndef XARXA_DEVICE_GPU_GPU_H
#define XARXA_DEVICE_GPU_GPU_H

#include "base/file.h"
#include "device/gpu/driver.h"

/* The files of kernels/, by their names without the extension. The table ends with NULLs. */
typedef struct {
    const char *name, *text;
} gpu_source;
extern const gpu_source gpu_sources[];
const gpu_source *gpu_source_of(const char *name);

/* What a program is compiled from. */
typedef struct {
    const gpu_source *file;
    const char *defines; /* lines of "#define NAME VALUE", or "" */
    op_kind op;          /* whose operands its kernels take; GPU_NO_OP if they have their own */
} gpu_unit;
#define GPU_NO_OP OP_KIND_COUNT

/* The pinned double buffer that one stream's uploads go through. */
typedef struct {
    struct gpu_staging_half {
        gpu_pinned memory;
        gpu_event *drained; /* marks the last copy out of it */
        size_t used;
        int copies;
    } halves[2];
    int filling; /* which of the two */
} gpu_staging;

/* Where a streamed batch arrives, on a stream of its own, while a step still reads the last one. */
typedef struct {
    gpu_stream *stream;
    gpu_staging staging;
    device_buffer *buffer;
    size_t bytes;
    gpu_event *filled, *emptied;
} gpu_prefetch;

/* As XARXA_GPU_KERNELS names them. The last two force the fast kernels, at any size and untried;
 * the last also emulates the tensor cores where there are none. */
typedef enum { KERNELS_AUTO, KERNELS_PLAIN, KERNELS_FAST, KERNELS_TENSOR } kernel_policy;

/* Each driver's own struct begins with this. */
struct gpu {
    device device;
    const gpu_driver *driver;
    gpu_library *linear_library, *conv_library; /* or NULL */
    bool libraries_take_all;                    /* small products too */
    int architecture;                           /* of a CUDA card, as in sm_87; else 0 */
    bool blocks_can_merge; /* the last block of a launch can see what the others wrote */
    uint64_t software;     /* tells versions of the driver and the compiler apart */

    /* The rest is set by gpu_start. */
    int multiprocessors; /* a large card's, unless the driver then says */
    kernel_policy policy;
    uint64_t kernels_hash; /* of all their sources and the libraries' files, once it is needed */
    bool tf32;
    int block_size;     /* BLOCK in the kernels */
    int side;           /* SIDE: threads that cooperate form a square, a team, within the block */
    gpu_stream *stream; /* on which the device's own functions work */
    gpu_event *timers[2];
    gpu_staging staging;
    gpu_prefetch prefetch;
    struct gpu_compiled *compiled;
    bool only_lists_programs; /* programs are only listed, and every kernel is NULL */
    device_buffer *scratch;   /* ops take turns to use it; it only grows */
    size_t scratch_bytes;
    /* The first failure of work that had been queued. All calls fail after a kernel's fault, and
     * they then report this. */
    char failure[512];
    bool has_warned_of_capture;
};

/* The first architectures whose tensor cores have fp16; and bf16 and TF32. */
enum { FIRST_WITH_TENSOR_CORES = 70, FIRST_WITH_BF16 = 80 };

/* The GPU that a device is, or NULL. */
gpu *gpu_of(device *self);

/* Finds a kernel, whose program is compiled the first time that it is wanted. It lasts as long as
 * the device. */
xarxa_status gpu_find_kernel(gpu *self, gpu_kernel **kernel, const gpu_unit *unit,
                             const char *name);

/* Precompiles the programs that were only listed, on all the host's threads. */
xarxa_status gpu_precompile_listed(gpu *self);

/* The parts of a program's source: a file, and all that comes before the kernels of an op. */
xarxa_status gpu_append_file(text_builder *source, const gpu_source *file);
xarxa_status gpu_append_op_support(text_builder *source, op_kind kind);

/* Waits for the device's stream before something is freed, and keeps the error message. */
void gpu_wait_quietly(gpu *self);

/* Waits for the device's stream, and blames a failure on the op, now and at any later call. */
xarxa_status gpu_wait_for(gpu *self, const op *latest);

/* ---- For the drivers ---- */

xarxa_status gpu_recall_failure(const gpu *self);

/* Completes a device whose driver is ready. gpu_stop undoes it, after a failure too. */
xarxa_status gpu_start(gpu *self, const xarxa_device_options *options, int max_block_size);
void gpu_stop(gpu *self);
void gpu_free_programs(gpu *self);
void gpu_free_uploads(gpu *self);

/* The part of gpu_start, and of gpu_stop, that concerns the choice of kernels. */
xarxa_status gpu_start_choosing(gpu *self, const xarxa_device_options *options);
void gpu_stop_choosing(gpu *self);

/* A file in the user's cache, whose folder is made; empty when there is nowhere to keep it. */
path_text gpu_cache_path(const char *name);

/* Tells texts and files apart; it is no defence against forgery. */
uint64_t gpu_hash(const void *bytes, size_t size);

xarxa_status gpu_allocate(device *base, device_buffer **buffer, size_t bytes);
xarxa_status gpu_share(device *self, device_buffer **buffer, const void *memory, size_t bytes);
void gpu_free(device *base, device_buffer *buffer);
xarxa_status gpu_upload(device *base, device_buffer *buffer, size_t offset, const void *source,
                        size_t bytes);
xarxa_status gpu_upload_ahead(device *base, device_buffer *buffer, size_t offset,
                              const void *source, size_t bytes);
xarxa_status gpu_download(device *base, void *destination, const device_buffer *buffer,
                          size_t offset, size_t bytes);
xarxa_status gpu_wait(device *base);
bool gpu_supports(const device *self, const op *fused);
xarxa_status gpu_prepare(device *self, device_routine **result, const op *ops, size_t count);
xarxa_status gpu_run(device *base, device_routine *handle);
xarxa_status gpu_time(device *base, device_routine *handle, size_t index, op_timing *timing);
xarxa_status gpu_poison_scratch(device *base, device_routine *handle);
void gpu_release(device *base, device_routine *handle);
xarxa_status gpu_prepare_series(device *base, device_series **result, size_t *length,
                                device_routine *routine, size_t op_count);
xarxa_status gpu_run_series(device *base, device_series *handle, const step_state *states,
                            size_t count);
void gpu_release_series(device *base, device_series *handle);

/* Their entries in a device_kind. */
#define GPU_FUNCTIONS                                                                             \
    .allocate = gpu_allocate, .share = gpu_share, .free = gpu_free, .upload = gpu_upload,         \
    .download = gpu_download, .wait = gpu_wait, .supports = gpu_supports, .prepare = gpu_prepare, \
    .run = gpu_run, .time = gpu_time, .release = gpu_release, .upload_ahead = gpu_upload_ahead,   \
    .prepare_series = gpu_prepare_series, .run_series = gpu_run_series,                           \
    .release_series = gpu_release_series, .poison_scratch = gpu_poison_scratch

#endif
