/* An engine: a model on a device. It owns the device's buffers, and the plans that run on them. */
#ifndef XARXA_ENGINE_ENGINE_H
#define XARXA_ENGINE_ENGINE_H

#include "model/model.h"
#include "plan/plan.h"

/* More than a run ever uses; a predictor given ever new batch sizes drops its oldest. */
enum { MAX_PLANS = 16 };

/* It starts zeroed, and is closed whether or not opening it worked. */
typedef struct {
    const xarxa_model *model;
    device *device;
    plan_setting setting;
    tensor input_scaling;
    profile *profile; /* not owned; NULL unless runs are to be timed */

    device_buffer **buffers;
    size_t buffer_count, buffer_capacity;
    size_t buffer_bytes;
    device_buffer *arena;
    size_t arena_bytes;
    plan *plans[MAX_PLANS];
    size_t plan_count;
} engine;

/* For training, the device gets its own copy of the weights. Otherwise it shares the model's, with
 * batch norm folded. `setting` may be adjusted until the first plan is made. */
xarxa_status engine_open(engine *self, const xarxa_model *model,
                         const xarxa_device_options *options, bool for_training);
void engine_close(engine *self);

/* New tensors, which last as long as the engine: zeros, or a copy of `values` if given... */
xarxa_status engine_allocate(engine *self, tensor *result, element_type type, size_t count,
                             const void *values);
/* ...or `values` themselves where the device can read them in place. */
xarxa_status engine_share(engine *self, tensor *result, element_type type, size_t count,
                          const void *values);

/* A scaling's two rows, for values that are stored less `offsets`, which may be NULL. */
xarxa_status engine_place_scaling(engine *self, tensor *result, const scaling *source, int columns,
                                  const double *offsets);

/* Copy `count` elements to or from the start of a tensor. */
xarxa_status engine_upload(engine *self, tensor destination, const void *source, size_t count);
xarxa_status engine_download(engine *self, void *destination, tensor source, size_t count);

bool engine_computes_on_host(const engine *self);

/* The address of a tensor's floats, on a device that does; else NULL. */
float *engine_floats_in_place(const engine *self, tensor values);

/* Finds or makes a plan. Asking for the largest first saves binding the others twice. */
xarxa_status engine_prepare(engine *self, plan_request request, plan **result);

/* Plans hold the places of tensors, so they must go when one of `setting`'s is replaced. */
void engine_drop_plans(engine *self);

/* Runs a plan. With `outputs`, waits for them. Inference then fails if fp16 has made them infinite
 * or NaN; training finds that out from the losses, with all ranks. */
xarxa_status engine_run(engine *self, plan_request request, float *outputs);

/* The network that plans for this data are made of. */
static inline const network *engine_network(const engine *self, const plan_data *data)
{
    return data->network ? data->network : self->setting.network;
}

/* Has `data` read by `resized`, the model's network for other steps, or if that is NULL by the
 * engine's own, and gives it its scaling. `resized` must outlast the plans' use. */
xarxa_status engine_choose_network(engine *self, plan_data *data, network *resized);

/* ---- weights.c ---- */

/* The part of engine_open() that sets `setting.state.weights` and `rounded`. */
xarxa_status engine_place_weights(engine *self);

/* For inference: goes back to the model's own network and weights, with no batch norm folded. */
xarxa_status engine_unfold(engine *self);

/* Renews the 16-bit copy, if there is one, after anything but an optimiser has changed weights. */
xarxa_status engine_round_weights(engine *self);

#endif
