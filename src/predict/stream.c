/* A stream: a predictor that takes one sequence a few steps at a time, and remembers the earlier.
 */
#include "base/message.h"
#include "base/traps.h"
#include "engine/range.h"
#include "predict/generator.h"
#include "predict/outputs.h"

#include <math.h>

/* A call's steps are cut into whole batches and powers of two, so that all plans can be made
 * beforehand. Up to this batch, the engine has room for them. */
enum { GREATEST_BATCH = 4096 };

struct xarxa_stream {
    engine engine;
    plan_data data;
    size_t batch, input_size, output_size;
    bool raw;
    const layer *ends; /* the first that counts steps; NULL if the stream has no end */
    size_t position;
    float *zeros; /* the state before any step */
};

static const network *network_of(const xarxa_stream *self)
{
    return self->engine.model->network;
}

static xarxa_status examine_layers(xarxa_stream *self)
{
    const network *network = network_of(self);
    if (network_steps(network) == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "a stream takes the steps of a sequence, but the network's input is %s, %s; "
                    "use xarxa_predict(), or a network that begins like 'input 96x7'",
                    network->input.kind == SHAPE_FLAT ? "a list" : "an image",
                    shape_text(network->input).text);
    for (int i = 0; i <= self->engine.setting.result; i++) {
        const layer *each = &network->layers[i];
        if (each->looks_ahead)
            return FAIL(XARXA_ERROR_INPUT,
                        "this network must be given whole sequences, not a step at a time, since "
                        "layer '%s' (%s) %s",
                        each->name, each->kind->name, each->looks_ahead);
        if (each->kind->counts_steps && !self->ends)
            self->ends = each;
    }
    return XARXA_OK;
}

static xarxa_status place_data(xarxa_stream *self)
{
    static const scaling none = {0};
    const network *network = network_of(self);
    engine *engine = &self->engine;
    const size_t state_size = MAX(network->state_size, 1);
    TRY(engine_allocate(engine, &self->data.stream_state, TYPE_F32, state_size, NULL));
    TRY(ALLOCATE(self->zeros, state_size));
    TRY(engine_allocate(engine, &self->data.samples, TYPE_F32,
                        size_multiply(self->batch, self->input_size), NULL));
    return engine_place_scaling(engine, &self->data.input_scaling,
                                network->tokens > 0 ? &none : &engine->model->inputs,
                                (int)self->input_size, NULL);
}

/* The steps of the first run that `steps` are cut into. */
static size_t first_run(const xarxa_stream *self, size_t steps)
{
    if (steps >= self->batch)
        return self->batch;
    size_t power = 1;
    while (2 * power <= steps)
        power *= 2;
    return power;
}

static plan_request request_for(const xarxa_stream *self, size_t steps)
{
    return (plan_request){PLAN_PREDICT, (int)steps, &self->data};
}

static xarxa_status open_stream(xarxa_stream *self, const xarxa_model *model,
                                const xarxa_predictor_options *given)
{
    xarxa_predictor_options options;
    TRY(engine_open_to_predict(&self->engine, model, &options, given));
    if (model_reconstructs(model) && !options.raw)
        return FAIL(XARXA_ERROR_USAGE,
                    "an autoencoder's error is that of a whole window; use a predictor, or `raw`");
    TRY(examine_layers(self));
    if (options.steps != 0 && options.steps != network_steps(model->network))
        call_note("a predictor's steps have no effect on a stream, which has its own room\n");
    self->raw = options.raw;
    self->input_size = model->network->tokens > 0 ? 1 : (size_t)model->network->input.channels;
    self->batch = MIN((size_t)options.batch, MIN(xarxa_stream_room(self), GREATEST_BATCH));
    TRY(place_data(self));
    for (size_t steps = self->batch;; steps = first_run(self, steps - 1)) {
        plan *made;
        TRY(engine_prepare(&self->engine, request_for(self, steps), &made));
        self->output_size = made->output_size;
        if (steps == 1)
            return XARXA_OK;
    }
}

xarxa_status stream_create(xarxa_stream **stream, const xarxa_model *model,
                           const xarxa_predictor_options *options)
{
    TRY(ALLOCATE(*stream, 1));
    const xarxa_status status = open_stream(*stream, model, options);
    if (status != XARXA_OK) {
        xarxa_stream_free(*stream);
        *stream = NULL;
    }
    return status;
}

xarxa_status xarxa_stream_create(xarxa_stream **stream, const xarxa_model *model,
                                 const xarxa_predictor_options *options)
{
    HOLD_TRAPS();
    call_notes_start();
    return stream_create(stream, model, options);
}

size_t xarxa_stream_input_size(const xarxa_stream *stream)
{
    return stream->input_size;
}

size_t xarxa_stream_output_size(const xarxa_stream *stream)
{
    return stream->output_size;
}

size_t xarxa_stream_room(const xarxa_stream *stream)
{
    return stream->ends ? (size_t)network_steps(network_of(stream)) - stream->position : SIZE_MAX;
}

static xarxa_status check_value(const xarxa_stream *self, float value, size_t index)
{
    const int tokens = network_of(self)->tokens;
    const size_t step = self->position + index / self->input_size;
    if (tokens > 0 && !(value >= 0 && value < (float)tokens && floorf(value) == value))
        return FAIL(XARXA_ERROR_INPUT,
                    "step %zu (from 0) of the stream has the token %s, but the model's are whole "
                    "numbers from 0 to %d; number them as in its training",
                    step, text_real(value, 9).text, tokens - 1);
    if (!isfinite(value))
        return FAIL(XARXA_ERROR_INPUT,
                    "value %zu of step %zu (both from 0) of the stream is %s; leave the step out, "
                    "or fill in the value",
                    index % self->input_size, step, isnan(value) ? "NaN" : "infinite");
    if (range_check_input(&self->engine, index % self->input_size, value) == XARXA_OK)
        return XARXA_OK;
    error_prefix("step %zu (from 0) of the stream", step);
    return XARXA_ERROR_INPUT;
}

static xarxa_status check_steps(const xarxa_stream *self, const float *inputs, size_t steps)
{
    const int context = network_steps(network_of(self));
    if (steps > xarxa_stream_room(self))
        return FAIL(XARXA_ERROR_USAGE,
                    "step %d (from 0) of the stream is past the %d steps that layer '%s' (%s) has "
                    "room for; call xarxa_stream_reset(), and feed the latest steps again",
                    context, context, self->ends->name, self->ends->kind->name);
    for (size_t i = 0; i < steps * self->input_size; i++)
        TRY(check_value(self, inputs[i], i));
    return XARXA_OK;
}

static xarxa_status run_steps(xarxa_stream *self, float *outputs, const float *inputs, size_t steps)
{
    engine *engine = &self->engine;
    const step_state step = {.position = (uint32_t)self->position};
    if (self->ends)
        TRY(engine_upload(engine, engine->setting.state.step, &step, sizeof step));
    TRY(engine_upload(engine, self->data.samples, inputs, steps * self->input_size));
    TRY(engine_run(engine, request_for(self, steps), outputs));
    self->position += steps;
    for (size_t i = 0; outputs && !self->raw && i < steps; i++)
        outputs_interpret(engine->model, outputs + i * self->output_size, self->output_size, NULL);
    return XARXA_OK;
}

xarxa_status xarxa_stream_feed(xarxa_stream *stream, float *outputs, const float *inputs,
                               size_t steps)
{
    HOLD_TRAPS();
    TRY(check_steps(stream, inputs, steps));
    for (size_t done = 0, run; done < steps; done += run) {
        run = first_run(stream, steps - done);
        TRY(run_steps(stream, outputs ? outputs + done * stream->output_size : NULL,
                      inputs + done * stream->input_size, run));
    }
    return XARXA_OK;
}

xarxa_status xarxa_stream_reset(xarxa_stream *stream)
{
    stream->position = 0;
    return engine_upload(&stream->engine, stream->data.stream_state, stream->zeros,
                         MAX(network_of(stream)->state_size, 1));
}

void xarxa_stream_free(xarxa_stream *stream)
{
    if (!stream)
        return;
    engine_close(&stream->engine);
    free(stream->zeros);
    free(stream);
}
