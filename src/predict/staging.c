/* Stages a predictor's batches, in whichever form they come, and runs their plans. */
#include "predict/staging.h"

#include "data/stored.h"
#include "engine/range.h"

static xarxa_status make_room(staging_area *self, size_t batch)
{
    const size_t needed = size_multiply(batch, shape_size(self->input));
    if (needed > self->capacity) {
        /* An engine frees no buffer, so ever longer sequences must not each take a new one. */
        const size_t capacity = MAX(needed, 2 * self->capacity);
        TRY(engine_allocate(self->engine, &self->samples, TYPE_F32, capacity, NULL));
        if (self->gives_errors) {
            TRY(engine_allocate(self->engine, &self->targets, TYPE_F32, capacity, NULL));
            free(self->compared);
            TRY(ALLOCATE(self->compared, size_multiply(2, capacity)));
        }
        self->capacity = capacity;
    }
    if (network_steps(self->engine->model->network) == 0 || self->staged_lengths)
        return XARXA_OK;
    TRY(engine_allocate(self->engine, &self->lengths, TYPE_F32, batch, NULL));
    return ALLOCATE(self->staged_lengths, batch);
}

xarxa_status staging_open(staging_area *self, engine *engine, size_t batch, network *resized)
{
    if (self->engine)
        engine_drop_plans(engine);
    network_free(self->resized);
    field_tables_free(&self->fields);
    self->engine = engine;
    self->resized = resized;
    const network *network = resized ? resized : engine->model->network;
    self->input = network->input;
    self->result = network_shape(network, engine->setting.result);
    TRY(make_room(self, batch));
    if (self->gives_errors) {
        TRY(autoencoder_check_network(network));
        self->result = shape_flat(1);
    }
    self->encoded = (plan_data){
        .samples = self->samples, .targets = self->targets, .reconstructs = self->gives_errors};
    TRY(engine_choose_network(engine, &self->encoded, resized));
    for (int way = 0; way < 8; way++) {
        const bool as_bytes = way & 4, planar = way & 2, has_lengths = way & 1;
        plan_data *source = &self->sources[as_bytes][planar][has_lengths];
        *source = self->encoded;
        source->samples.type = as_bytes ? TYPE_U8 : TYPE_F32;
        source->planar = planar;
        source->lengths = has_lengths ? self->lengths : (tensor){0};
    }
    return XARXA_OK;
}

void staging_close(staging_area *self)
{
    network_free(self->resized);
    free(self->staged_lengths);
    free(self->compared);
    field_tables_free(&self->fields);
    *self = (staging_area){0};
}

xarxa_status staging_choose_source(staging_area *self, const plan_data **source,
                                   const sample_set *samples, bool planar)
{
    *source = &self->sources[samples->type == TYPE_U8][planar][samples->lengths != NULL];
    if (!stored_is_encoded(samples))
        return XARXA_OK;
    *source = &self->encoded;
    self->encoded_set = samples;
    self->encoded.planar = planar;
    return fields_place(&self->fields, self->engine, &self->encoded, samples);
}

static xarxa_status stage_lengths(staging_area *self, const plan_data *source, const char *samples,
                                  const int32_t *lengths, size_t count)
{
    const size_t bytes = shape_size(self->input) * type_size(source->samples.type);
    for (size_t i = 0; i < count; i++) {
        TRY(range_check_steps(self->engine, source, samples + i * bytes, lengths[i]));
        self->staged_lengths[i] = (float)lengths[i];
    }
    return engine_upload(self->engine, source->lengths, self->staged_lengths, count);
}

static xarxa_status measure_errors(staging_area *self, float *errors, plan_request request)
{
    if (tensor_present(request.data->lengths))
        return FAIL(XARXA_ERROR_USAGE, "an autoencoder takes whole sequences, without lengths");
    const size_t size = shape_size(self->input), count = (size_t)request.batch;
    float *results = self->compared, *targets = results + count * size;
    TRY(engine_run(self->engine, request, results));
    TRY(engine_download(self->engine, targets, self->targets, count * size));
    for (size_t i = 0; i < count; i++)
        errors[i] =
            autoencoder_error(self->engine->model, results + i * size, targets + i * size, size);
    return XARXA_OK;
}

xarxa_status staging_run(staging_area *self, float *outputs, const plan_data *source,
                         const void *samples, const int32_t *lengths, size_t count)
{
    const bool is_encoded = source == &self->encoded;
    const size_t values = is_encoded ? (size_t)source->field_count : shape_size(self->input);
    TRY(is_encoded ? range_check_stored(self->engine, source, self->encoded_set, samples, count)
        : lengths  ? stage_lengths(self, source, samples, lengths, count)
                   : range_check_inputs(self->engine, source, samples, count));
    TRY(engine_upload(self->engine, source->samples, samples, count * values));
    const plan_request request = {PLAN_PREDICT, (int)count, source};
    return self->gives_errors ? measure_errors(self, outputs, request)
                              : engine_run(self->engine, request, outputs);
}
