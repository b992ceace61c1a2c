/* The functions of a model in floats: for a sample, a shorter sequence, and one step of a stream.
 */
#include "export/c/lowering.h"

#include "base/message.h"

#include <math.h>

/* Fills the routine with the calls that lead from `inputs` to the answers in `outputs`. */
static xarxa_status lower(routine *self, const planner *planner, const plan_data *data,
                          shape result)
{
    lowering state = {0};
    if (source_try(self->source, lowering_open(&state, self, planner, data))) {
        const argument values = lower_floats(&state);
        if (shape_order_matters(result))
            CALL(self, "transpose", OUTPUTS(float), values, NUMBER(1), NUMBER(shape_pixels(result)),
                 NUMBER(result.channels));
        else
            routine_expose(self, values);
        call_answers(self, result);
    }
    lowering_close(&state);
    return self->source->status;
}

/* A series' window is always whole, and so is an autoencoder's. */
static bool takes_lengths(const xarxa_model *model)
{
    const network *network = model->network;
    for (const layer *each = network->layers; each < network->layers + network->count; each++)
        if (each->kind->needs_equal_lengths && each->input.kind == SHAPE_SEQUENCE &&
            each->input_lengths.divisor > 0)
            return false;
    return network_steps(network) > 1 && !model_reconstructs(model) &&
           !json_object_get(model->schema.reader, "table");
}

static void add_prediction_of_sequences(routine *self, const planner *planner, shape result)
{
    c_source *source = self->source;
    const plan_setting *setting = &planner->engine.setting;
    const length_rule rule = setting->result == NETWORK_INPUT
                                 ? (length_rule){0, 1}
                                 : setting->network->layers[setting->result].output_lengths;
    if (result.kind == SHAPE_SEQUENCE && rule.divisor > 0)
        CALL(self, "pad_steps", OUTPUTS(float), steps_expression(self, rule, result.width),
             NUMBER(result.width), NUMBER(result.channels), REAL(NAN), NUMBER(false));
    const int steps = network_steps(setting->network);
    source_declare(
        source, "\n/* As %s_predict(), for a sequence whose length is from 1 to %d steps.%s */\n",
        source->prefix, steps,
        result.kind == SHAPE_SEQUENCE ? "\n * The outputs beyond its end are NaN." : "");
    routine_finish(
        self,
        &(function_text){"predict_sequence",
                         .parameters =
                             "float *outputs, const float *inputs, int length, void *workspace"});
    routine whole = {.source = source};
    CALL(&whole, self->name.text, OUTPUTS(float), INPUTS(float), NUMBER(steps),
         routine_expression(&whole, "workspace"));
    finish_prediction(&whole, result);
    routine_free(&whole);
}

static xarxa_status add_prediction(c_source *source, planner *planner)
{
    const shape result = planner_result(planner);
    plan_data data = planner->data;
    if (takes_lengths(source->model))
        TRY(engine_allocate(&planner->engine, &data.lengths, TYPE_F32, 1, NULL));
    routine self = {.source = source};
    lower(&self, planner, &data, result);
    if (tensor_present(data.lengths))
        add_prediction_of_sequences(&self, planner, result);
    else
        finish_prediction(&self, result);
    routine_free(&self);
    return source->status;
}

/* Whether a network remembers earlier steps and needs no later ones. `*ends` says that it has room
 * for no more than its input's. */
static bool streams(const planner *planner, bool *ends)
{
    const xarxa_model *model = planner->engine.model;
    const network *network = model->network;
    if (network->state_size == 0 || network_steps(network) == 0 || model_reconstructs(model))
        return false;
    for (const layer *each = network->layers;
         each <= network->layers + planner->engine.setting.result; each++) {
        *ends |= each->kind->counts_steps;
        if (each->looks_ahead) {
            call_note("there is no function for one step, since layer '%s' (%s) %s\n", each->name,
                      each->kind->name, each->looks_ahead);
            return false;
        }
    }
    return true;
}

static void declare_stream(routine *self, shape step, bool ends)
{
    c_source *source = self->source;
    const network *network = source->model->network;
    const char *prefix = source->prefix, *macro = source->macro_prefix;
    source->state_bytes = network->state_size * sizeof(float) + (ends ? sizeof(int32_t) : 0);
    source_declare(
        source,
        "\n/* What is remembered of a sequence's steps so far. All zeros is its start. */\n"
        "typedef struct {\n    float values[%zu];\n%s} %s_state;\n\n"
        "void %s_reset(%s_state *state);\n\n"
        "enum { %s_STEP_INPUTS = %d, %s_STEP_OUTPUTS = %zu };\n\n"
        "/* Takes the next step, and gives what %s_predict() would if the sequence ended there.\n",
        network->state_size, ends ? "    int position;\n" : "", prefix, prefix, prefix, macro,
        network->tokens > 0 ? 1 : network->input.channels, macro, shape_size(step), prefix);
    if (ends)
        source_declare(source, " * Returns 1, or after %d steps does nothing and returns 0. */\n",
                       network_steps(network));
    else
        source_declare(source, " * Returns 1: the sequence may go on for ever. */\n");
    source_define(source,
                  "\nvoid %s_reset(%s_state *state)\n{\n    memset(state, 0, sizeof *state);\n}\n",
                  prefix, prefix);
}

static void finish_step(routine *self, shape step, bool ends)
{
    c_source *source = self->source;
    char parameters[128], check[128];
    snprintf(parameters, sizeof parameters,
             "float *outputs, const float *inputs, %s_state *state, void *workspace",
             source->prefix);
    snprintf(check, sizeof check,
             "    if (state->position < 0 || state->position >= %d)\n        return 0;\n",
             network_steps(source->model->network));
    declare_stream(self, step, ends);
    routine_finish(self, &(function_text){"step", parameters, "int", ends ? check : NULL,
                                          ends ? "    state->position++;\n    return 1;\n"
                                               : "    return 1;\n"});
    source_declare(source,
                   "\n/* A program that only takes steps needs no more workspace than this. */\n"
                   "enum { %s_STEP_WORKSPACE_BYTES = %zu };\n",
                   source->macro_prefix, self->workspace_bytes);
}

static xarxa_status add_step(c_source *source, planner *planner)
{
    bool ends = false;
    if (!streams(planner, &ends))
        return XARXA_OK;
    shape step = planner_result(planner);
    step.width = step.kind == SHAPE_SEQUENCE ? 1 : step.width;
    plan_data data = planner->data;
    TRY(engine_allocate(&planner->engine, &data.stream_state, TYPE_F32, 1, NULL));
    routine self = {.source = source};
    lower(&self, planner, &data, step);
    finish_step(&self, step, ends);
    routine_free(&self);
    return source->status;
}

xarxa_status source_add_network(c_source *self)
{
    planner planner = {0};
    xarxa_status status = planner_open(&planner, self->model, floats_support);
    if (status == XARXA_OK)
        status = add_prediction(self, &planner);
    if (status == XARXA_OK)
        status = add_step(self, &planner);
    planner_close(&planner);
    return status;
}
