/* Prediction: samples in, and probabilities or numbers in the targets' units out. */
#include "predict/predictor.h"

#include "base/message.h"
#include "base/traps.h"
#include "data/offsets.h"
#include "data/sequences.h"
#include "predict/outputs.h"
#include "predict/state.h"

#include <math.h>
#include <string.h>

static xarxa_status choose_steps(network **resized, const network *own, int steps)
{
    *resized = NULL;
    if (steps < 0 || (steps > 0 && network_steps(own) == 0))
        return FAIL(XARXA_ERROR_USAGE,
                    "a predictor's steps are for a model of sequences, and are at least 1");
    return steps == 0 || steps == network_steps(own) ? XARXA_OK
                                                     : network_with_steps(resized, own, steps);
}

static xarxa_status open_predictor(xarxa_predictor *self, const xarxa_model *model,
                                   const xarxa_predictor_options *given)
{
    call_notes_start();
    xarxa_predictor_options options;
    TRY(engine_open_to_predict(&self->engine, model, &options, given));
    self->batch = (size_t)options.batch;
    self->own.gives_errors = model_reconstructs(model) && !options.raw && !options.reconstruction;
    self->raw = options.raw || self->own.gives_errors;
    network *resized;
    TRY(choose_steps(&resized, model->network, options.steps));
    TRY(staging_open(&self->own, &self->engine, self->batch, resized));
    self->output_size = shape_size(self->own.result);
    return XARXA_OK;
}

xarxa_status xarxa_predictor_create(xarxa_predictor **predictor, const xarxa_model *model,
                                    const xarxa_predictor_options *options)
{
    HOLD_TRAPS();
    TRY(ALLOCATE(*predictor, 1));
    const xarxa_status status = open_predictor(*predictor, model, options);
    if (status != XARXA_OK) {
        xarxa_predictor_free(*predictor);
        *predictor = NULL;
    }
    return status;
}

size_t xarxa_predictor_output_size(const xarxa_predictor *predictor)
{
    return predictor->output_size;
}

int xarxa_predictor_output_shape(const xarxa_predictor *predictor, int64_t *sizes)
{
    return shape_axes(predictor->own.result, sizes);
}

int xarxa_predictor_result_steps(const xarxa_predictor *predictor, const xarxa_data *data,
                                 size_t index)
{
    const shape result = predictor->own.result;
    const data_part *part = &data->training;
    if (result.kind != SHAPE_SEQUENCE || index >= part->count)
        return 0;
    if (!part->rows || sequences_room(part->samples) == 0)
        return result.width;
    const engine *engine = &predictor->engine;
    return network_length_at(engine_network(engine, &predictor->own.encoded),
                             engine->setting.result,
                             sequences_length(part->samples, part->rows[index]));
}

bool predictor_is_raw(const xarxa_predictor *predictor)
{
    return predictor->raw;
}

size_t predictor_batch(const xarxa_predictor *predictor)
{
    return predictor->batch;
}

xarxa_status predictor_run_pictures(xarxa_predictor *predictor, float *outputs,
                                    const void *pictures, element_type type, bool planar,
                                    size_t count)
{
    staging_area *own = &predictor->own;
    return staging_run(own, outputs, &own->sources[type == TYPE_U8][planar][false], pictures, NULL,
                       count);
}

void predictor_set_profile(xarxa_predictor *predictor, profile *profile)
{
    predictor->engine.profile = profile;
}

const double *xarxa_predictor_centre_outputs(xarxa_predictor *predictor)
{
    const xarxa_model *model = predictor->engine.model;
    if (!predictor->raw && model_target_scaling(model)->count > 0 &&
        offsets_are_recorded(&model->schema, OFFSETS_OF_TARGETS))
        predictor->output_offsets = model->targets.mean;
    return predictor->output_offsets;
}

void xarxa_predictor_free(xarxa_predictor *predictor)
{
    if (!predictor)
        return;
    engine_close(&predictor->engine);
    staging_close(&predictor->own);
    staging_close(&predictor->fitted);
    free(predictor);
}

/* An area of fewer steps than the predictor's has left its results closer together than they
 * belong, so the last sample is moved first. */
static void finish_steps(const xarxa_predictor *self, const staging_area *area, float *outputs,
                         const int32_t *lengths, size_t count)
{
    const network *network = engine_network(&self->engine, &area->encoded);
    const size_t width = (size_t)area->result.channels, size = shape_size(area->result);
    for (size_t i = count; i-- > 0;) {
        float *values = outputs + i * self->output_size;
        const size_t end = lengths ? width * (size_t)network_length_at(
                                                 network, self->engine.setting.result, lengths[i])
                                   : size;
        if (size < self->output_size)
            memmove(values, outputs + i * size, end * sizeof *values);
        const size_t run = model_reconstructs(self->engine.model) ? end : width;
        for (size_t first = 0; !self->raw && first < end; first += run)
            outputs_interpret(self->engine.model, values + first, run, self->output_offsets);
        for (size_t j = end; j < self->output_size; j++)
            values[j] = NAN;
    }
}

xarxa_status predictor_run_batch(xarxa_predictor *self, float *outputs, const predictor_input *from,
                                 const void *samples, const int32_t *lengths, size_t count)
{
    TRY(staging_run(from->area, outputs, from->source, samples, lengths, count));
    const bool has_steps = from->area->result.kind == SHAPE_SEQUENCE;
    if (has_steps)
        finish_steps(self, from->area, outputs, lengths, count);
    const bool has_pixels = self->engine.model->schema.has_pixels;
    if (has_pixels && !self->raw)
        outputs_interpret_pixels(self->engine.model, outputs, count);
    for (size_t i = 0; !has_steps && !has_pixels && !self->raw && i < count; i++)
        outputs_interpret(self->engine.model, outputs + i * self->output_size, self->output_size,
                          self->output_offsets);
    return XARXA_OK;
}

xarxa_status predictor_check_steps(const predictor_input *from, size_t number, const void *sample,
                                   int length)
{
    const shape input = from->area->input;
    const int tokens = from->area->engine->model->network->tokens;
    if (tokens > 0)
        return steps_check_tokens(from->origin, number, sample, from->source->samples.type,
                                  length > 0 ? length : input.channels, tokens);
    return steps_check_finite(from->origin, number, sample, length > 0 ? length : input.width,
                              input.channels);
}

xarxa_status xarxa_predict_sequences(xarxa_predictor *predictor, float *outputs,
                                     const float *inputs, const int32_t *lengths, size_t count)
{
    HOLD_TRAPS();
    staging_area *own = &predictor->own;
    const predictor_input from = {own, &own->sources[false][true][lengths != NULL], "the inputs"};
    const size_t size = shape_size(own->input);
    const int steps = network_steps(engine_network(&predictor->engine, from.source));
    if (lengths && steps == 0)
        return FAIL(XARXA_ERROR_USAGE, "the model's input is %s, and only sequences have lengths",
                    shape_text(own->input).text);
    if (lengths)
        TRY(lengths_check(from.origin, lengths, count, steps));
    for (size_t done = 0; done < count; done += predictor->batch) {
        const size_t batch = MIN(predictor->batch, count - done);
        if (steps == 0)
            TRY(values_check_finite(from.origin, "value", inputs + done * size, done, batch, size));
        for (size_t i = done; steps > 0 && i < done + batch; i++)
            TRY(predictor_check_steps(&from, i, inputs + i * size, lengths ? lengths[i] : 0));
        TRY(predictor_run_batch(predictor, outputs + done * predictor->output_size, &from,
                                inputs + done * size, lengths ? lengths + done : NULL, batch));
    }
    return XARXA_OK;
}

xarxa_status xarxa_predict(xarxa_predictor *predictor, float *outputs, const float *inputs,
                           size_t count)
{
    return xarxa_predict_sequences(predictor, outputs, inputs, NULL, count);
}

const xarxa_model *predictor_model(const xarxa_predictor *predictor)
{
    return predictor->engine.model;
}

xarxa_status predictor_run_bytes(xarxa_predictor *predictor, float *outputs, const uint8_t *sample)
{
    const predictor_input from = {&predictor->own, &predictor->own.sources[true][false][false],
                                  "the picture"};
    return predictor_run_batch(predictor, outputs, &from, sample, NULL, 1);
}
