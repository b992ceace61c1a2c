/* Runs and times prepared lists of ops. */
#include "base/message.h"
#include "device/gpu/lowering.h"

static xarxa_status launch_kernel(const gpu_routine *self, const gpu_step *step)
{
    gpu_argument arguments[GPU_MAX_ARGUMENTS];
    const int count = gpu_bind_operands(arguments, step, self->gpu->scratch);
    const gpu_launch launch = {
        step->kernel, {step->blocks[0], step->blocks[1]}, step->threads, arguments, count};
    return self->gpu->driver->launch(self->gpu, self->gpu->stream, &launch);
}

xarxa_status gpu_enqueue(const gpu_routine *self, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++) {
        const gpu_step *step = &self->steps[i];
        const xarxa_status status = step->call   ? call_library(step, self->gpu->scratch)
                                    : step->move ? move_filters(self, step->move)
                                                 : launch_kernel(self, step);
        if (status != XARXA_OK) {
            error_prefix("layer %s, %s", step->op->layer, op_name(step->op->kind));
            return status;
        }
    }
    return XARXA_OK;
}

static xarxa_status record_graph(gpu *self, gpu_graph **graph, gpu_work *enqueue,
                                 const void *context)
{
    TRY(self->driver->begin_capture(self, self->stream));
    const xarxa_status status = enqueue(context);
    if (status == XARXA_OK)
        return self->driver->end_capture(self, self->stream, graph);
    (void)self->driver->end_capture(self, self->stream, NULL);
    return status;
}

void gpu_drop_graph(gpu *self, gpu_capture *capture)
{
    if (capture->graph)
        self->driver->free_graph(self, capture->graph);
    capture->graph = NULL;
}

gpu_graph *gpu_graph_of(gpu *self, gpu_capture *capture, gpu_work *enqueue, const void *context)
{
    if (capture->scratch_bytes != self->scratch_bytes)
        gpu_drop_graph(self, capture);
    if (capture->graph || capture->is_off || !self->driver->begin_capture)
        return capture->graph;
    capture->scratch_bytes = self->scratch_bytes;
    capture->is_off = record_graph(self, &capture->graph, enqueue, context) != XARXA_OK;
    if (capture->is_off && !self->has_warned_of_capture)
        call_note(WARNING "some work could not be captured as a graph, and takes more launches, "
                          "which is slower: %s\n",
                  xarxa_error_message());
    self->has_warned_of_capture |= capture->is_off;
    return capture->graph;
}

static xarxa_status enqueue_all(const void *routine)
{
    return gpu_enqueue(routine, 0, ((const gpu_routine *)routine)->step_count);
}

/* A kernel's fault shows only at some later call. Most come at its first launch, so that is waited
 * for, and the op can be named. */
static xarxa_status run_watched(gpu_routine *self)
{
    TRY(gpu_wait(&self->gpu->device));
    for (size_t i = 0; i < self->step_count; i++) {
        TRY(gpu_enqueue(self, i, i + 1));
        TRY(gpu_wait_for(self->gpu, self->steps[i].op));
    }
    self->has_run = true;
    return XARXA_OK;
}

/* The first run is never captured: libraries load code and allocate memory when first called. If
 * one does so later too, the capture fails with nothing done, and we launch step by step. */
xarxa_status gpu_run(device *base, device_routine *handle)
{
    gpu *self = (gpu *)base;
    gpu_routine *routine = (gpu_routine *)handle;
    if (!routine->has_run)
        return run_watched(routine);
    gpu_graph *graph = routine->step_count > 0
                           ? gpu_graph_of(self, &routine->capture, enqueue_all, routine)
                           : NULL;
    if (graph)
        return self->driver->replay(self, self->stream, graph);
    TRY(enqueue_all(routine));
    return self->driver->flush(self, self->stream);
}

xarxa_status gpu_time(device *base, device_routine *handle, size_t index, op_timing *timing)
{
    gpu *self = (gpu *)base;
    const gpu_routine *routine = (const gpu_routine *)handle;
    size_t first = 0;
    while (first < routine->step_count && routine->steps[first].op < &routine->ops[index])
        first++;
    size_t end = first;
    while (end < routine->step_count && routine->steps[end].op == &routine->ops[index])
        end++;
    *timing = (op_timing){.kernel = routine->algorithms[index], .launches = (int)(end - first)};
    TRY(self->driver->record(self, self->stream, &self->timers[0]));
    TRY(gpu_enqueue(routine, first, end));
    TRY(self->driver->record(self, self->stream, &self->timers[1]));
    TRY(gpu_wait_for(self, &routine->ops[index]));
    return self->driver->seconds_between(self, self->timers[0], self->timers[1], &timing->seconds);
}
