/* Takes a routine through many steps, for one upload and a few launches: of a graph, or a chain. */
#include "device/gpu/chain.h"

#include <string.h>

enum {
    /* The host waits for the series before its latest, and so is at most twice as many steps ahead.
     * That bounds the time that an interrupt takes to be heard. */
    SERIES_LENGTH = 32,
    /* The gap between two graphs is then shared by dozens of kernels, even in the smallest step. */
    GRAPH_STEPS = 8,
};

typedef struct {
    gpu_routine *routine;
    device_buffer *table;
    gpu_event *ends[2]; /* of the latest series, and of the one before */
    gpu_chain *chain;   /* or NULL, and then the rest is used */

    const device_buffer *state; /* the ops' STEP */
    gpu_kernel *advance;
    gpu_capture capture;
} gpu_series;

xarxa_status gpu_upload_table(gpu *self, device_buffer *table, const step_state *states,
                              size_t count)
{
    step_table filled;
    const size_t head = offsetof(step_table, states);
    memset(&filled, 0, head);
    memcpy(filled.states, states, count * sizeof *states);
    return gpu_upload(&self->device, table, 0, &filled, head + count * sizeof *states);
}

static xarxa_status build(gpu_series *self, size_t *length, size_t op_count)
{
    gpu *gpu = self->routine->gpu;
    for (const op *each = self->routine->ops; each < self->routine->ops + op_count; each++)
        if (op_has(each, SLOT_STEP))
            self->state = each->tensors[SLOT_STEP].buffer;
    short_text defines;
    snprintf(defines.text, sizeof defines.text, "#define STATE_WORDS %zu",
             sizeof(step_state) / sizeof(uint32_t));
    const gpu_unit unit = {
        .file = gpu_source_of("advance"), .defines = defines.text, .op = GPU_NO_OP};
    TRY(gpu_find_kernel(gpu, &self->advance, &unit, "advance"));
    TRY(gpu_allocate(&gpu->device, &self->table, sizeof(step_table)));
    TRY(chain_create(&self->chain, gpu, self->routine->ops, op_count, self->table));
    /* A chain's steps take microseconds, and each series moves all its weights in and out. */
    *length = self->chain ? MAX_SERIES_LENGTH : SERIES_LENGTH;
    return XARXA_OK;
}

xarxa_status gpu_prepare_series(device *base, device_series **result, size_t *length,
                                device_routine *routine, size_t op_count)
{
    gpu_series *self;
    *result = NULL;
    TRY(ALLOCATE(self, 1));
    self->routine = (gpu_routine *)routine;
    const xarxa_status status = build(self, length, op_count);
    if (status == XARXA_OK)
        *result = (device_series *)self;
    else
        gpu_release_series(base, (device_series *)self);
    return status;
}

void gpu_release_series(device *base, device_series *handle)
{
    gpu *gpu = gpu_of(base);
    gpu_series *self = (gpu_series *)handle;
    gpu_wait_quietly(gpu);
    gpu_drop_graph(gpu, &self->capture);
    for (int i = 0; i < 2; i++)
        if (self->ends[i])
            gpu->driver->free_event(gpu, self->ends[i]);
    chain_free(self->chain);
    device_free(base, self->table);
    free(self);
}

static xarxa_status advance(const gpu_series *self)
{
    gpu *gpu = self->routine->gpu;
    const gpu_argument arguments[] = {GPU_BUFFER(self->state), GPU_BUFFER(self->table)};
    const gpu_launch launch = {.kernel = self->advance,
                               .blocks = {1, 1},
                               .threads = 1,
                               .arguments = arguments,
                               .argument_count = COUNT_OF(arguments)};
    return gpu->driver->launch(gpu, gpu->stream, &launch);
}

static xarxa_status enqueue_graph_steps(const void *series)
{
    const gpu_series *self = series;
    for (int i = 0; i < GRAPH_STEPS; i++) {
        TRY(advance(self));
        TRY(gpu_enqueue(self->routine, 0, self->routine->step_count));
    }
    return XARXA_OK;
}

static xarxa_status launch_steps(gpu_series *self, size_t count)
{
    gpu *gpu = self->routine->gpu;
    while (count > 0) {
        gpu_graph *graph = count >= GRAPH_STEPS && self->routine->has_run
                               ? gpu_graph_of(gpu, &self->capture, enqueue_graph_steps, self)
                               : NULL;
        if (graph) {
            TRY(gpu->driver->replay(gpu, gpu->stream, graph));
            count -= GRAPH_STEPS;
        } else {
            TRY(advance(self));
            TRY(gpu_run(&gpu->device, (device_routine *)self->routine));
            count--;
        }
    }
    return XARXA_OK;
}

xarxa_status gpu_run_series(device *base, device_series *handle, const step_state *states,
                            size_t count)
{
    gpu *gpu = gpu_of(base);
    gpu_series *self = (gpu_series *)handle;
    TRY(gpu_upload_table(gpu, self->table, states, count));
    TRY(self->chain ? chain_run(self->chain, self->routine->ops, self->table, count)
                    : launch_steps(self, count));
    gpu_event *const before = self->ends[0];
    self->ends[0] = self->ends[1];
    self->ends[1] = before;
    TRY(gpu->driver->record(gpu, gpu->stream, &self->ends[0]));
    return before ? gpu->driver->wait_event(gpu, before) : XARXA_OK;
}
