/* The functions of a model in integers: to those, through the network, and the whole way. */
#include "export/int8/int8.h"

static void finish_parts(integer_model *self)
{
    c_source *source = self->network.source;
    const char *prefix = source->prefix, *macro = source->macro_prefix;
    source_declare(source,
                   "\n/* %s_predict() is these two functions, and then floats again. */\n"
                   "typedef %s %s_level;\n"
                   "enum { %s_INPUT_LEVELS = %zu, %s_OUTPUT_LEVELS = %zu };\n\n"
                   "/* Scales and rounds a sample, and puts its channels last. */\n",
                   prefix, self->input_size == 1 ? "signed char" : "short", prefix, macro,
                   self->input_count, macro, shape_size(self->result));
    char parameters[128];
    snprintf(parameters, sizeof parameters, "%s_level *outputs, const float *inputs", prefix);
    routine_finish(&self->quantize, &(function_text){"quantize", .parameters = parameters});

    source_declare(
        source,
        "\n/* Uses no floats, and gives the same on every processor. The outputs are those "
        "before any\n * softmax or change of units, with channels last, and count in "
        "steps of this size. */\n#define %s_OUTPUT_STEP %s\n",
        macro, float_literal((float)self->output_step).text);
    snprintf(parameters, sizeof parameters,
             "short *outputs, const %s_level *inputs, void *workspace", prefix);
    routine_finish(&self->network, &(function_text){"predict_levels", .parameters = parameters});
}

static void call_softmax(routine *self, const layer *softmax)
{
    const shape input = softmax->input;
    const argument pixels = NUMBER(shape_pixels(input)), channels = NUMBER(input.channels);
    const argument is_logarithm = NUMBER(softmax->kind->gives_log_shares);
    routine_begin_layer(self, softmax->name, input);
    if (shape_order_matters(input))
        CALL(self, "softmax_planes", OUTPUTS(float), channels, pixels, is_logarithm);
    else
        CALL(self, "softmax", OUTPUTS(float), pixels, channels, is_logarithm);
}

static void add_prediction(const integer_model *integers)
{
    const shape result = integers->result;
    routine self = {.source = integers->network.source};
    const argument inputs = routine_tensor(&self, integers->input_count, integers->input_size);
    const argument outputs = routine_tensor(&self, shape_size(result), sizeof(short));
    CALL(&self, integers->quantize.name.text, inputs, INPUTS(float));
    routine_call_other(&self, &integers->network, outputs, inputs);
    CALL(&self, "dequantize", OUTPUTS(float), outputs,
         routine_expression(&self, "%s_OUTPUT_STEP", self.source->macro_prefix),
         NUMBER(shape_pixels(result)), NUMBER(result.channels),
         NUMBER(shape_order_matters(result)));
    if (integers->softmax)
        call_softmax(&self, integers->softmax);
    call_answers(&self, result);
    finish_prediction(&self, result);
    routine_free(&self);
}

/* Has the plans end before a last softmax that is no part of the loss, and returns that or NULL. */
static const layer *stop_before_softmax(plan_setting *setting)
{
    if (setting->result == NETWORK_INPUT)
        return NULL;
    const layer *last = &setting->network->layers[setting->result];
    if (!last->kind->gives_shares && !last->kind->gives_log_shares)
        return NULL;
    setting->result = last->sources[0];
    return last;
}

/* Layers that cannot be quantised are refused before the data is gone through. */
static xarxa_status lower(integer_lowering *self, calibration *seen, planner *planner,
                          const xarxa_data *data)
{
    integer_model *model = self->model;
    model->softmax = stop_before_softmax(&planner->engine.setting);
    TRY(lowering_open(&self->lowering, &model->network, planner, &planner->data));
    const plan *plan = self->lowering.plan;
    TRY(integers_check_plan(plan, planner->engine.model->network));
    if (!data)
        return FAIL(XARXA_ERROR_USAGE,
                    "`precision=int8` needs `data`, to choose the activations' ranges on and to "
                    "measure the result");
    TRY(calibrate(seen, model->network.source, data));
    TRY(ALLOCATE(self->grids, (size_t)plan->program.tensor_count + 1));
    model->result = planner_result(planner);
    lower_inputs(self);
    lower_integers(self);
    finish_parts(model);
    add_prediction(model);
    return model->network.source->status;
}

static xarxa_status add_network(c_source *source, xarxa_export_report *report,
                                const xarxa_data *data)
{
    planner planner = {0};
    calibration seen = {0};
    integer_model model = {.quantize = {.source = source}, .network = {.source = source}};
    integer_lowering lowering = {.model = &model, .calibration = &seen};
    xarxa_status status = planner_open(&planner, source->model, integers_support);
    if (status == XARXA_OK)
        status = lower(&lowering, &seen, &planner, data);
    if (status == XARXA_OK)
        status = integers_measure(report, &model, data);
    report->calibrated = seen.samples;
    routine_free(&model.quantize);
    routine_free(&model.network);
    lowering_close(&lowering.lowering);
    free(lowering.grids);
    calibration_free(&seen);
    planner_close(&planner);
    return status;
}

/* Another's graph shows that it segments only when it meets masks. */
xarxa_status source_add_integer_network(c_source *self, xarxa_export_report *report,
                                        const xarxa_data *data)
{
    const xarxa_model *model = self->model;
    self->has_integers = true;
    if (!data || !data->schema.has_pixels || !model_may_segment(model))
        return add_network(self, report, data);
    xarxa_model view = model_view_with_pixels(model);
    self->model = self->uncentred = &view;
    const xarxa_status status = add_network(self, report, data);
    self->model = self->uncentred = model;
    model_forget_fold(&view);
    return status;
}
