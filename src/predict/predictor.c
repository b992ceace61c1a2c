/* Prediction: samples in, and probabilities or numbers in the targets' units out. */
#include "predict/predictor.h"

#include "base/message.h"
#include "base/traps.h"
#include "data/array_stream.h"
#include "data/offsets.h"
#include "data/sequences.h"
#include "engine/feed/feed.h"
#include "predict/outputs.h"
#include "predict/staging.h"

#include <math.h>
#include <string.h>

struct xarxa_predictor {
    engine engine;
    size_t batch;
    size_t output_size;
    bool raw;
    const double *output_offsets;
    lane own, fitted; /* for its own steps, and for those of the latest data that had others */
};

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
    TRY(lane_open(&self->own, &self->engine, self->batch, resized));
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
    lane *own = &predictor->own;
    return lane_run(own, outputs, &own->sources[type == TYPE_U8][planar][false], pictures, NULL,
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
    lane_close(&predictor->own);
    lane_close(&predictor->fitted);
    free(predictor);
}

/* Samples on their way through one of the lanes. */
typedef struct {
    lane *lane;
    const plan_data *source;
    const char *origin;
} route;

/* A lane of fewer steps than the predictor's has left its results closer together than they belong,
 * so the last sample is moved first. */
static void finish_steps(const xarxa_predictor *self, const lane *lane, float *outputs,
                         const int32_t *lengths, size_t count)
{
    const network *network = engine_network(&self->engine, &lane->encoded);
    const size_t width = (size_t)lane->result.channels, size = shape_size(lane->result);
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

static xarxa_status run_batch(xarxa_predictor *self, float *outputs, const route *way,
                              const void *samples, const int32_t *lengths, size_t count)
{
    TRY(lane_run(way->lane, outputs, way->source, samples, lengths, count));
    const bool has_steps = way->lane->result.kind == SHAPE_SEQUENCE;
    if (has_steps)
        finish_steps(self, way->lane, outputs, lengths, count);
    const bool has_pixels = self->engine.model->schema.has_pixels;
    if (has_pixels && !self->raw)
        outputs_interpret_pixels(self->engine.model, outputs, count);
    for (size_t i = 0; !has_steps && !has_pixels && !self->raw && i < count; i++)
        outputs_interpret(self->engine.model, outputs + i * self->output_size, self->output_size,
                          self->output_offsets);
    return XARXA_OK;
}

/* Refuses what the steps of sample `number` must not hold. A `length` of 0 means all of them. */
static xarxa_status check_steps(const route *way, size_t number, const void *sample, int length)
{
    const shape input = way->lane->input;
    const int tokens = way->lane->engine->model->network->tokens;
    if (tokens > 0)
        return steps_check_tokens(way->origin, number, sample, way->source->samples.type,
                                  length > 0 ? length : input.channels, tokens);
    return steps_check_finite(way->origin, number, sample, length > 0 ? length : input.width,
                              input.channels);
}

xarxa_status xarxa_predict_sequences(xarxa_predictor *predictor, float *outputs,
                                     const float *inputs, const int32_t *lengths, size_t count)
{
    HOLD_TRAPS();
    lane *own = &predictor->own;
    const route way = {own, &own->sources[false][true][lengths != NULL], "the inputs"};
    const size_t size = shape_size(own->input);
    const int steps = network_steps(engine_network(&predictor->engine, way.source));
    if (lengths && steps == 0)
        return FAIL(XARXA_ERROR_USAGE, "the model's input is %s, and only sequences have lengths",
                    shape_text(own->input).text);
    if (lengths)
        TRY(lengths_check(way.origin, lengths, count, steps));
    for (size_t done = 0; done < count; done += predictor->batch) {
        const size_t batch = MIN(predictor->batch, count - done);
        if (steps == 0)
            TRY(values_check_finite(way.origin, "value", inputs + done * size, done, batch, size));
        for (size_t i = done; steps > 0 && i < done + batch; i++)
            TRY(check_steps(&way, i, inputs + i * size, lengths ? lengths[i] : 0));
        TRY(run_batch(predictor, outputs + done * predictor->output_size, &way,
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
    const route way = {&predictor->own, &predictor->own.sources[true][false][false], "the picture"};
    return run_batch(predictor, outputs, &way, sample, NULL, 1);
}

/* A batch of the part's samples, on the host. */
typedef struct {
    const data_part *part;
    loader *loader; /* NULL for a stream */
    size_t first, sample_bytes;
    char *values;
    int32_t *lengths; /* NULL if the samples have none */
} batch_reader;

static xarxa_status read_batch(const batch_reader *self, const route *way, size_t done,
                               size_t count)
{
    const sample_set *samples = self->part->samples;
    const size_t first = self->first + done;
    TRY(self->loader ? loader_read(self->loader, self->values, done, count, 0)
                     : array_stream_read(samples, self->values, first, count));
    const bool has_tokens = way->lane->engine->model->network->tokens > 0;
    for (size_t i = 0; (has_tokens || self->lengths) && i < count; i++) {
        const size_t row = self->loader ? self->part->rows[first + i] : first + i;
        if (self->lengths)
            self->lengths[i] = samples->lengths[row];
        if (has_tokens)
            TRY(check_steps(way, sample_set_number(samples, row),
                            self->values + i * self->sample_bytes,
                            self->lengths ? self->lengths[i] : 0));
    }
    return XARXA_OK;
}

static xarxa_status run_part(xarxa_predictor *self, float *outputs, const route *way,
                             batch_reader *reader, size_t count)
{
    const sample_set *samples = reader->part->samples;
    const loader_setting setting = {.samples = samples,
                                    .order =
                                        samples->stream ? NULL : reader->part->rows + reader->first,
                                    .positions = count,
                                    .batch = MIN(self->batch, count),
                                    .helpers = feed_helper_count(self->engine.device)};
    if (!samples->stream)
        TRY(loader_create(&reader->loader, &setting));
    reader->sample_bytes =
        (samples->stream ? shape_size(samples->shape) : loader_sample_size(&setting)) *
        type_size(samples->type);
    if (!(reader->values = memory_allocate(setting.batch, reader->sample_bytes)))
        return XARXA_ERROR_MEMORY;
    if (samples->lengths)
        TRY(ALLOCATE(reader->lengths, setting.batch));
    for (size_t done = 0; done < count; done += setting.batch) {
        const size_t batch = MIN(setting.batch, count - done);
        TRY(read_batch(reader, way, done, batch));
        TRY(run_batch(self, outputs + done * self->output_size, way, reader->values,
                      reader->lengths, batch));
    }
    return XARXA_OK;
}

/* Takes over `resized`, the network for the samples' steps. */
static xarxa_status choose_lane(xarxa_predictor *self, route *way, network *resized)
{
    const shape input = (resized ? resized : self->engine.model->network)->input;
    way->lane = shape_equal(input, self->own.input) ? &self->own : &self->fitted;
    if (shape_equal(input, way->lane->input)) {
        network_free(resized);
    } else {
        way->lane->gives_errors = self->own.gives_errors;
        const xarxa_status status = lane_open(way->lane, &self->engine, self->batch, resized);
        if (status != XARXA_OK)
            lane_close(way->lane);
        TRY(status);
    }
    const shape result = way->lane->result;
    if (result.kind == SHAPE_SEQUENCE ? result.width <= self->own.result.width
                                      : shape_size(result) == self->output_size)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_USAGE,
                "%s: a sample gives %s, but the predictor's outputs are %s; create it with the "
                "steps of xarxa_data_steps()",
                way->origin, shape_text(result).text, shape_text(self->own.result).text);
}

xarxa_status xarxa_predict_data(xarxa_predictor *predictor, float *outputs, const xarxa_data *data,
                                size_t first, size_t count)
{
    HOLD_TRAPS();
    const data_part *part = &data->training;
    if (first > part->count || count > part->count - first)
        return FAIL(XARXA_ERROR_USAGE, "%zu samples from %zu on were asked for, but there are %zu",
                    count, first, part->count);
    for (size_t i = first; part->samples->masks && i < first + count; i++)
        if (!shape_equal(scene_shape(part->samples, part->rows[i]), part->samples->shape))
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: the picture is %s, and these values need the network's own size, %s; "
                        "a mask can be had at any",
                        string_list_at(&part->samples->files->paths, part->rows[i]),
                        shape_text(scene_shape(part->samples, part->rows[i])).text,
                        shape_text(part->samples->shape).text);
    route way = {.origin = part->samples->origin};
    network *resized;
    bool planar;
    TRY(model_view_samples(predictor->engine.model, part->samples, &resized, &planar));
    TRY(choose_lane(predictor, &way, resized));
    TRY(lane_choose_source(way.lane, &way.source, part->samples, planar));
    if (count == 0)
        return XARXA_OK;
    batch_reader reader = {part, .first = first};
    const xarxa_status status = run_part(predictor, outputs, &way, &reader, count);
    loader_free(reader.loader);
    free(reader.values);
    free(reader.lengths);
    return status;
}
