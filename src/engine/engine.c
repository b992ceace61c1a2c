/* Keeps a device's buffers and plans, and refuses work that would not fit in its memory. */
#include "engine/engine.h"

#include "device/host.h"
#include "engine/range.h"

#include <math.h>

static xarxa_status make_room(engine *self, size_t bytes)
{
    const bool training = !self->setting.constant_weights;
    if (size_add(self->buffer_bytes + self->arena_bytes, bytes) > self->device->memory)
        return FAIL(XARXA_ERROR_MEMORY, "%s need more than %s, but device %s has %s; use %s",
                    training ? "the weights, the optimiser's state and the data"
                             : "the weights and the samples",
                    text_bytes(size_add(self->buffer_bytes, bytes)).text, self->device->name,
                    text_bytes(self->device->memory).text,
                    message_spell(training ? "a smaller network, or `optimizer=sgd`"
                                           : "a smaller `batch`, or a smaller network")
                        .text);
    return memory_reserve((void *)&self->buffers, &self->buffer_capacity, self->buffer_count + 1,
                          sizeof(device_buffer *));
}

static void keep(engine *self, const tensor *added, size_t bytes)
{
    self->buffers[self->buffer_count++] = added->buffer;
    self->buffer_bytes += bytes;
}

xarxa_status engine_allocate(engine *self, tensor *result, element_type type, size_t count,
                             const void *values)
{
    const size_t bytes = size_multiply(count, type_size(type));
    TRY(make_room(self, bytes));
    *result = (tensor){.type = type};
    TRY(self->device->kind->allocate(self->device, &result->buffer, bytes));
    keep(self, result, bytes);
    return values ? engine_upload(self, *result, values, count) : XARXA_OK;
}

xarxa_status engine_share(engine *self, tensor *result, element_type type, size_t count,
                          const void *values)
{
    const size_t bytes = size_multiply(count, type_size(type));
    TRY(make_room(self, bytes));
    *result = (tensor){.type = type};
    TRY(self->device->kind->share(self->device, &result->buffer, values, bytes));
    keep(self, result, bytes);
    return XARXA_OK;
}

xarxa_status engine_upload(engine *self, tensor destination, const void *source, size_t count)
{
    return self->device->kind->upload(self->device, destination.buffer, destination.offset, source,
                                      count * type_size(destination.type));
}

xarxa_status engine_download(engine *self, void *destination, tensor source, size_t count)
{
    return self->device->kind->download(self->device, destination, source.buffer, source.offset,
                                        count * type_size(source.type));
}

bool engine_computes_on_host(const engine *self)
{
    return self->device->kind->allocate == host_allocate;
}

float *engine_floats_in_place(const engine *self, tensor values)
{
    if (!engine_computes_on_host(self))
        return NULL;
    return (float *)(((const host_buffer *)values.buffer)->bytes + values.offset);
}

xarxa_status engine_place_scaling(engine *self, tensor *result, const scaling *source, int columns,
                                  const double *offsets)
{
    float *rows;
    TRY(scaling_rows(source, columns, offsets, &rows));
    const xarxa_status status =
        engine_allocate(self, result, TYPE_F32, 2 * parameter_stride(columns), rows);
    free(rows);
    return status;
}

static void drop_plan(engine *self, size_t index)
{
    plan_free(self->plans[index], self->device);
    for (self->plan_count--; index < self->plan_count; index++)
        self->plans[index] = self->plans[index + 1];
}

void engine_drop_plans(engine *self)
{
    while (self->plan_count > 0)
        drop_plan(self, 0);
}

xarxa_status engine_open(engine *self, const xarxa_model *model,
                         const xarxa_device_options *options, bool for_training)
{
    self->model = model;
    TRY(device_open(&self->device, options));
    plan_setting *setting = &self->setting;
    *setting = (plan_setting){.network = model->network,
                              .device = self->device,
                              .result = model_loss_layer(model),
                              .loss = model->loss,
                              .constant_weights = !for_training};
    TRY(engine_place_weights(self));
    TRY(engine_allocate(self, &setting->state.step, TYPE_U8, sizeof(step_state), NULL));
    return engine_place_scaling(self, &self->input_scaling, &model->inputs,
                                model->network->input.channels, NULL);
}

xarxa_status engine_choose_network(engine *self, plan_data *data, network *resized)
{
    data->network = resized;
    data->input_scaling = self->input_scaling;
    if (!resized)
        return XARXA_OK;
    for (int i = 0; i < resized->count; i++) { /* what folding has changed */
        resized->layers[i].kind = self->setting.network->layers[i].kind;
        resized->layers[i].has_bias = self->setting.network->layers[i].has_bias;
    }
    if (resized->tokens == 0)
        return XARXA_OK;
    return engine_place_scaling(self, &data->input_scaling, &(scaling){0}, resized->input.channels,
                                NULL);
}

void engine_close(engine *self)
{
    engine_drop_plans(self);
    for (size_t i = 0; i < self->buffer_count; i++)
        device_free(self->device, self->buffers[i]);
    device_free(self->device, self->arena);
    free((void *)self->buffers);
    device_close(self->device);
    *self = (engine){0};
}

static size_t bytes_with(const engine *self, const plan *wanted)
{
    const size_t workspace =
        device_workspace_bytes(self->device, wanted->program.ops, wanted->program.count);
    return size_add(size_add(self->buffer_bytes, wanted->arena_bytes), workspace);
}

/* Halves the batch until its plan fits, to tell the user. */
static xarxa_status refuse_plan(const engine *self, const plan *wanted)
{
    plan_request request = wanted->request;
    for (bool fits = false; !fits && (request.batch /= 2) > 0;) {
        plan *smaller;
        TRY(plan_create(&smaller, &self->setting, request));
        fits = bytes_with(self, smaller) <= self->device->memory;
        plan_free(smaller, NULL);
    }
    error_set("a batch of %d needs %s, but device %s has %s; ", wanted->request.batch,
              text_bytes(bytes_with(self, wanted)).text, self->device->name,
              text_bytes(self->device->memory).text);
    if (request.batch == 0)
        error_append("not even one sample fits");
    else if (self->setting.constant_weights)
        error_append("`batch=%d` fits", request.batch);
    else
        error_append("`batch=%d` fits, and so does `micro_batch=%d`", request.batch, request.batch);
    return XARXA_ERROR_MEMORY;
}

/* A larger arena means binding every plan again; one that cannot be is dropped. */
static xarxa_status grow_arena(engine *self, size_t bytes)
{
    device_buffer *arena;
    TRY(self->device->kind->allocate(self->device, &arena, bytes));
    for (size_t i = self->plan_count; i-- > 0;)
        if (plan_bind(self->plans[i], self->device, arena) != XARXA_OK)
            drop_plan(self, i);
    device_free(self->device, self->arena);
    self->arena = arena;
    self->arena_bytes = bytes;
    return XARXA_OK;
}

static xarxa_status install(engine *self, plan *added)
{
    if (bytes_with(self, added) > self->device->memory)
        return refuse_plan(self, added);
    if (self->plan_count == MAX_PLANS)
        drop_plan(self, 0);
    if (!self->arena || added->arena_bytes > self->arena_bytes)
        TRY(grow_arena(self, MAX(added->arena_bytes, CACHE_LINE)));
    TRY(plan_bind(added, self->device, self->arena));
    self->plans[self->plan_count++] = added;
    return XARXA_OK;
}

xarxa_status engine_prepare(engine *self, plan_request request, plan **result)
{
    for (size_t i = 0; i < self->plan_count; i++) {
        *result = self->plans[i];
        if (plan_serves(*result, &self->setting, request))
            return XARXA_OK;
    }
    TRY(plan_create(result, &self->setting, request));
    const xarxa_status status = install(self, *result);
    if (status != XARXA_OK)
        plan_free(*result, self->device);
    return status;
}

xarxa_status engine_run(engine *self, plan_request request, float *outputs)
{
    plan *chosen;
    TRY(engine_prepare(self, request, &chosen));
    TRY(plan_run(chosen, self->device, &self->setting.exchanger, self->profile));
    if (!outputs)
        return XARXA_OK;
    const size_t count = (size_t)request.batch * chosen->output_size;
    TRY(engine_download(self, outputs, chosen->output, count));
    const bool may_overflow = self->device->precision == TYPE_F16 && self->setting.constant_weights;
    for (size_t i = 0; may_overflow && i < count; i++)
        if (!isfinite(outputs[i]))
            return range_find_overflow(self, chosen);
    return XARXA_OK;
}
