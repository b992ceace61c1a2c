/* A list of ops as a list of launches. */
#ifndef XARXA_DEVICE_GPU_ROUTINE_H
#define XARXA_DEVICE_GPU_ROUTINE_H

#include "device/gpu/gpu.h"
#include "device/gpu/kernels/arguments.h"
#include "device/gpu/kernels/filter_list.h"

enum { SCRATCH_ALIGNMENT = 256 }; /* what the libraries ask of a workspace */

/* Kernels index with an int, and may step some way past the last element before they look. */
#define GPU_MAX_ELEMENTS (((size_t)1 << 31) - (1 << 20))

/* Offsets in the scratch count from the end of its counters. */
#define COUNTER_BYTES (COUNTERS * sizeof(uint32_t))

/* One launch that transposes filters between `ours` and the scratch. */
typedef struct filter_move {
    struct filter_move *next;
    const op *first; /* that it serves */
    gpu_kernel *kernel;
    const tensor *ours; /* the first layer's; all lie in its buffer */
    bool packs;
    int count;
    filter_list list;
} filter_move;

/* One launch of an op's kernel, one move of filters, or one call of a library. */
typedef struct {
    const op *op;
    const filter_move *move;

    gpu_kernel *kernel;
    op_kind kind;        /* whose operands the kernel takes */
    uint32_t in_scratch; /* the bits of those that are not the op's */
    size_t blocks[2];
    int threads;
    op_arguments arguments;

    gpu_library *library;
    gpu_call *call;
    gpu_product product; /* a tensor without a buffer lies in scratch */
    size_t workspace_offset;
} gpu_step;

/* Some launches as a graph, where the driver has those. It starts zeroed. */
typedef struct {
    gpu_graph *graph;
    size_t scratch_bytes; /* the size of the scratch whose address the graph holds */
    bool is_off;          /* no capture is tried, or tried again */
} gpu_capture;

typedef struct {
    gpu *gpu;
    const op *ops;
    const char **algorithms; /* each op's, for the profile */
    gpu_step *steps;
    size_t step_count, step_capacity;
    size_t scratch_bytes;
    filter_move *moves;
    filter_move *packing, *unpacking; /* those of them that layers may still join */
    size_t filter_bytes;
    bool has_run;
    gpu_capture capture;
} gpu_routine;

/* How an op is to run. */
enum { NO_LIBRARY = -1 };
typedef struct {
    bool is_fast; /* its kernels are specialised to it */
    int offer;    /* of its library, or NO_LIBRARY */
} gpu_choice;

/* A linear, or one at each step of a sequence. */
static inline bool is_dense(const op *self)
{
    return op_is_linear(self) ||
           (op_is_conv(self) && self->input.kind == SHAPE_SEQUENCE && op_is_pointwise(self) &&
            self->groups == 1 && !self->pooled && !op_has_norms(self));
}

op_arguments gpu_arguments_of(const op *self);

/* Prepares one op in the given way. */
xarxa_status gpu_prepare_as(gpu *self, gpu_routine **routine, const op *prepared,
                            gpu_choice choice);

/* ---- replay.c ---- */

/* Launches steps `first` to `end`, one by one. */
xarxa_status gpu_enqueue(const gpu_routine *self, size_t first, size_t end);

/* The graph of what `enqueue` launches, which is captured when first wanted and when the scratch
 * has moved. NULL if there can be none; a failure leaves a warning, once a device. */
typedef xarxa_status gpu_work(const void *context);
gpu_graph *gpu_graph_of(gpu *self, gpu_capture *capture, gpu_work *enqueue, const void *context);
void gpu_drop_graph(gpu *self, gpu_capture *capture);

/* ---- bindings.c ---- */

/* An operand's bit in the masks of op_arguments; 0 if this kind of op has no such operand. */
uint32_t gpu_operand_bit(op_kind kind, op_slot slot);
void gpu_describe_operands(op_arguments *arguments, const op *self);

/* Gives the arguments of a step's kernel, and returns their number. */
int gpu_bind_operands(gpu_argument *arguments, const gpu_step *step, const device_buffer *scratch);

#endif
