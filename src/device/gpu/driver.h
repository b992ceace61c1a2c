/* What gpu/ asks of a driver. opencl/ and cuda/ each fill in this table and know no kernel.
 *
 * Work on a stream is done in order, and later: only `finish` and `wait_event` wait for it. After
 * a failure a new handle is NULL, and no `free_` function takes NULL. */
#ifndef XARXA_DEVICE_GPU_DRIVER_H
#define XARXA_DEVICE_GPU_DRIVER_H

#include "device/device.h"

typedef struct gpu gpu;
typedef struct gpu_program gpu_program;
typedef struct gpu_kernel gpu_kernel;
typedef struct gpu_stream gpu_stream;
typedef struct gpu_event gpu_event;
typedef struct gpu_graph gpu_graph;

enum { GPU_MAX_ARGUMENTS = 21 };

/* A kernel's argument: `size` bytes at `value`, or else a buffer, which may be NULL. */
typedef struct {
    const device_buffer *buffer;
    const void *value;
    size_t size;
} gpu_argument;

#define GPU_BUFFER(handle) ((gpu_argument){.buffer = (handle)})
#define GPU_VALUE(variable) ((gpu_argument){.value = &(variable), .size = sizeof(variable)})

/* The arguments are read during the call. */
typedef struct {
    gpu_kernel *kernel;
    size_t blocks[2]; /* each at least 1; the second at most 65535 */
    int threads;      /* in a block, as the kernel declares them */
    const gpu_argument *arguments;
    int argument_count;
} gpu_launch;

/* Page-locked memory of the host, which the device can copy to and from while the host works. */
typedef struct {
    unsigned char *bytes;
    void *handle;
} gpu_pinned;

typedef struct {
    /* `name` is made of the kernel file's name and a hash of `source`. */
    xarxa_status (*compile)(gpu *self, gpu_program **program, const char *name, const char *source);
    /* Optional, and for several threads at once: does the slow part of a later `compile`. */
    void (*precompile)(const gpu *self, const char *name, const char *source);
    void (*free_program)(gpu *self, gpu_program *program);
    xarxa_status (*find_kernel)(gpu *self, gpu_kernel **kernel, gpu_program *program,
                                const char *name);
    void (*free_kernel)(gpu *self, gpu_kernel *kernel); /* optional */

    /* The content is undefined. Nothing may be in flight that uses memory which is freed. */
    xarxa_status (*allocate)(gpu *self, device_buffer **buffer, size_t bytes);
    void (*free_buffer)(gpu *self, device_buffer *buffer);
    xarxa_status (*allocate_pinned)(gpu *self, gpu_pinned *memory, size_t bytes);
    void (*free_pinned)(gpu *self, gpu_pinned *memory);

    xarxa_status (*create_stream)(gpu *self, gpu_stream **stream);
    void (*free_stream)(gpu *self, gpu_stream *stream);
    xarxa_status (*fill)(gpu *self, gpu_stream *stream, device_buffer *buffer, size_t offset,
                         uint8_t byte, size_t bytes);
    /* The host's memory is in use until the stream has passed the copy. */
    xarxa_status (*upload)(gpu *self, gpu_stream *stream, device_buffer *buffer, size_t offset,
                           const void *source, size_t bytes);
    xarxa_status (*download)(gpu *self, gpu_stream *stream, void *destination,
                             const device_buffer *buffer, size_t offset, size_t bytes);
    /* From the start of one buffer to a place in another. */
    xarxa_status (*copy)(gpu *self, gpu_stream *stream, device_buffer *buffer, size_t offset,
                         const device_buffer *source, size_t bytes);
    xarxa_status (*launch)(gpu *self, gpu_stream *stream, const gpu_launch *launch);
    /* Optional: all blocks run at once, and so may wait for each other; or else it fails. */
    xarxa_status (*launch_together)(gpu *self, gpu_stream *stream, const gpu_launch *launch);
    /* Starts whatever the driver is holding back. */
    xarxa_status (*flush)(gpu *self, gpu_stream *stream);
    xarxa_status (*finish)(gpu *self, gpu_stream *stream);

    /* Marks the stream's present end. `*event` is NULL at first, and is reused afterwards. */
    xarxa_status (*record)(gpu *self, gpu_stream *stream, gpu_event **event);
    xarxa_status (*wait_event)(gpu *self, gpu_event *event);
    /* Holds the stream's later work back until the event's latest mark has been passed. */
    xarxa_status (*follow_event)(gpu *self, gpu_stream *stream, gpu_event *event);
    /* By the device's clock; the stream must have passed both. */
    xarxa_status (*seconds_between)(gpu *self, gpu_event *start, gpu_event *end, double *seconds);
    void (*free_event)(gpu *self, gpu_event *event);

    /* Optional. Between the first two, work on the stream is recorded instead of done. */
    xarxa_status (*begin_capture)(gpu *self, gpu_stream *stream);
    /* With a NULL `graph` it gives the recording up, and keeps the error message. */
    xarxa_status (*end_capture)(gpu *self, gpu_stream *stream, gpu_graph **graph);
    xarxa_status (*replay)(gpu *self, gpu_stream *stream, gpu_graph *graph);
    void (*free_graph)(gpu *self, gpu_graph *graph);
} gpu_driver;

/* A driver lists the functions that it loads as X(result, name, (parameters)). The first of these
 * makes a struct's members of such a list. The second fills those of `self` from its `library`,
 * and names one that is not there in `missing`. */
/* NOLINTNEXTLINE(bugprone-macro-parentheses) */
#define GPU_DECLARE_FUNCTION(result, name, parameters) result(*name) parameters;
#define GPU_FIND_FUNCTION(result, name, parameters) \
    missing = library_find(self->library, #name, (void *)&self->name) ? missing : #name;

/* ---- A vendor's library of products ---- */

typedef enum {
    PASS_FORWARD,         /* input, weights -> output */
    PASS_INPUT_GRADIENT,  /* gradient, weights -> the input's gradient */
    PASS_WEIGHT_GRADIENT, /* input, gradient -> the weights' gradient, without the bias */
} product_pass;

/* One pass of a linear, which may be one at each step, or of a conv. A linear's weights lie as in
 * op.h; a conv's are dense, as [output channel][kernel y][kernel x][input channel]. Both sources
 * have one type, and so has the result, unless it is a linear's and F32. Sums are taken in FP32. */
typedef struct {
    const op *op;
    product_pass pass;
    int offer;           /* which of the algorithms that the library has, from its best on */
    size_t rows;         /* of a linear: its samples, or all their steps */
    int inputs, outputs; /* channels, in the place of the op's: they may be padded */
    tensor first, second, result; /* one that lies in scratch has no buffer until it is run */
    tensor bias;                  /* for a linear's forward pass to apply, if it is present */
} gpu_product;

/* Each library's own struct begins with this. */
typedef struct {
    size_t workspace_bytes;
    bool winograd;
} gpu_call;

typedef struct gpu_library gpu_library;
struct gpu_library {
    /* For the profile: alone, when it leaves a pass to our kernels, and with Winograd's method. */
    const char *name, *mixed_name, *winograd_name;
    /* XARXA_ERROR_DEVICE, from this or from a first `run`, leaves the pass to our kernels. */
    xarxa_status (*prepare)(gpu_library *self, gpu_call **call, const gpu_product *product);
    /* On the device's own stream. */
    xarxa_status (*run)(gpu_library *self, gpu_call *call, const gpu_product *product,
                        tensor workspace);
    void (*release)(gpu_library *self, gpu_call *call);
    void (*close)(gpu_library *self);
};

#endif
