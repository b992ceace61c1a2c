/* The layers of a network or a model, and what running it would cost. */
#include "inspect/inspect.h"

#include "base/precision.h"
#include "model/model.h"
#include "plan/plan.h"
#include "predict/predictor.h"

const char *inspect_builtin_network(size_t index)
{
    return builtin_networks[index].name;
}

/* Of the products in its own forward ops. */
static xarxa_status count_flops(double *flops, const layer *self)
{
    program ops = {0};
    const tensor floats = {.type = TYPE_F32};
    self->kind->forward(self, &(layer_pass){.program = &ops,
                                            .batch = 1,
                                            .precision = TYPE_F32,
                                            .inputs = {floats, floats},
                                            .weights = floats,
                                            .matrix = floats});
    *flops = 0;
    for (size_t i = 0; i < ops.count; i++)
        *flops += op_flops(&ops.ops[i]);
    free(ops.ops);
    return ops.status;
}

/* The work of one sample, and the memory of a batch, by the plan that the CPU would run. */
static xarxa_status describe_plan(json_t *facts, const char *key, const xarxa_model *model,
                                  const device *device, plan_request request)
{
    const bool trains = request.goal == PLAN_STEP;
    const tensor floats = {.type = TYPE_F32}, integers = {.type = TYPE_I32};
    const tensor rounded = {.type =
                                type_is_half(device->precision) ? device->precision : TYPE_NONE};
    const tensor scaler = {.type = device->precision == TYPE_F16 ? TYPE_F32 : TYPE_NONE};
    const plan_setting setting = {
        .network = model->network,
        .device = device,
        .state = {floats, {.type = TYPE_U8}, floats, {0}, floats, floats, rounded, scaler, {0}},
        .result = model_loss_layer(model),
        .loss = model->loss};
    request.data = &(plan_data){.samples = floats, .input_scaling = floats, .targets = integers};
    plan *planned;
    TRY(plan_create(&planned, &setting, request));
    double flops = 0;
    for (size_t i = 0; i < planned->program.count; i++)
        flops += op_flops(&planned->program.ops[i]) / request.batch;
    /* Training adds a gradient and AdamW's two moments. */
    const double weights = 4.0 * (double)(model->network->total_size +
                                          (trains ? 3 * model->network->weights_size : 0)) +
                           (double)(type_size(rounded.type) * model->network->weights_size);
    const double activations = (double)planned->arena_bytes;
    const double scratch =
        (double)device_workspace_bytes(device, planned->program.ops, planned->program.count);
    plan_free(planned, NULL);
    return json_put(facts, key,
                    json_pack("{sf sf sf}", "flops", flops, "activation_bytes", activations,
                              "memory_bytes", weights + activations + scratch));
}

static xarxa_status describe_layers(json_t *layers, const network *network)
{
    for (const layer *each = network->layers; each < network->layers + network->count; each++) {
        double flops;
        TRY(count_flops(&flops, each));
        TRY(json_push(layers,
                      json_pack("{ss ss ss sI sf}", "name", each->name, "kind", each->kind->name,
                                "output", shape_text(each->output).text, "parameters",
                                (json_int_t)layer_parameter_count(each), "flops", flops)));
    }
    return XARXA_OK;
}

xarxa_status inspect_model(json_t **facts, const xarxa_model *model, int batch,
                           const char *precision)
{
    const network *network = model->network;
    *facts =
        json_pack("{ss sI sI s[] sI ss ss sO? sI si}", "input", shape_text(network->input).text,
                  "input_size", (json_int_t)xarxa_model_input_size(model), "outputs",
                  (json_int_t)xarxa_model_output_size(model), "layers", "parameters",
                  (json_int_t)network_parameter_count(network), "normalize",
                  normalization_names[model->normalize], "loss", loss_names[model->loss], "names",
                  model->schema.names, "steps", (json_int_t)model->steps, "batch", batch);
    int64_t sizes[3];
    TRY(json_put(*facts, "input_shape", json_array()));
    for (int axis = 0, rank = shape_axes(network->input, sizes); axis < rank; axis++)
        TRY(json_push(json_object_get(*facts, "input_shape"), json_integer(sizes[axis])));
    TRY(json_put(*facts, "task", json_string(xarxa_model_task(model))));
    TRY(json_put(*facts, "threshold", json_figure(xarxa_model_threshold(model))));
    TRY(json_put(*facts, "tokens", json_integer(network->tokens)));
    TRY(json_put(*facts, "output_steps", json_integer(model_output_steps(model))));
    TRY(describe_layers(json_object_get(*facts, "layers"), network));
    if (batch == 0)
        return XARXA_OK;
    device *cpu;
    TRY(device_open(&cpu, &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, .precision = precision}));
    xarxa_status status =
        json_put(*facts, "precision", json_string(precision_name(cpu->precision)));
    if (status == XARXA_OK)
        status = describe_plan(*facts, "prediction", model, cpu,
                               (plan_request){PLAN_PREDICT, batch, NULL});
    if (status == XARXA_OK)
        status =
            describe_plan(*facts, "training", model, cpu, (plan_request){PLAN_STEP, batch, NULL});
    device_close(cpu);
    return status;
}
