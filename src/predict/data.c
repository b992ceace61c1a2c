/* Prediction for opened data, which is read a batch at a time. */
#include "base/traps.h"
#include "data/array_stream.h"
#include "data/sequences.h"
#include "engine/feed/feed.h"
#include "predict/state.h"

/* A batch of the part's samples, on the host. */
typedef struct {
    const data_part *part;
    loader *loader; /* NULL for a stream */
    size_t first, sample_bytes;
    char *values;
    int32_t *lengths; /* NULL if the samples have none */
} batch_reader;

static xarxa_status read_batch(const batch_reader *self, const predictor_input *from, size_t done,
                               size_t count)
{
    const sample_set *samples = self->part->samples;
    const size_t first = self->first + done;
    TRY(self->loader ? loader_read(self->loader, self->values, done, count, 0)
                     : array_stream_read(samples, self->values, first, count));
    const bool has_tokens = from->area->engine->model->network->tokens > 0;
    for (size_t i = 0; (has_tokens || self->lengths) && i < count; i++) {
        const size_t row = self->loader ? self->part->rows[first + i] : first + i;
        if (self->lengths)
            self->lengths[i] = samples->lengths[row];
        if (has_tokens)
            TRY(predictor_check_steps(from, sample_set_number(samples, row),
                                      self->values + i * self->sample_bytes,
                                      self->lengths ? self->lengths[i] : 0));
    }
    return XARXA_OK;
}

static xarxa_status run_part(xarxa_predictor *self, float *outputs, const predictor_input *from,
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
        TRY(read_batch(reader, from, done, batch));
        TRY(predictor_run_batch(self, outputs + done * self->output_size, from, reader->values,
                                reader->lengths, batch));
    }
    return XARXA_OK;
}

/* Takes over `resized`, the network for the samples' steps. */
static xarxa_status choose_area(xarxa_predictor *self, predictor_input *from, network *resized)
{
    const shape input = (resized ? resized : self->engine.model->network)->input;
    from->area = shape_equal(input, self->own.input) ? &self->own : &self->fitted;
    if (shape_equal(input, from->area->input)) {
        network_free(resized);
    } else {
        from->area->gives_errors = self->own.gives_errors;
        const xarxa_status status = staging_open(from->area, &self->engine, self->batch, resized);
        if (status != XARXA_OK)
            staging_close(from->area);
        TRY(status);
    }
    const shape result = from->area->result;
    if (result.kind == SHAPE_SEQUENCE ? result.width <= self->own.result.width
                                      : shape_size(result) == self->output_size)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_USAGE,
                "%s: a sample gives %s, but the predictor's outputs are %s; create it with the "
                "steps of xarxa_data_steps()",
                from->origin, shape_text(result).text, shape_text(self->own.result).text);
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
    predictor_input from = {.origin = part->samples->origin};
    network *resized;
    bool planar;
    TRY(model_view_samples(predictor->engine.model, part->samples, &resized, &planar));
    TRY(choose_area(predictor, &from, resized));
    TRY(staging_choose_source(from.area, &from.source, part->samples, planar));
    if (count == 0)
        return XARXA_OK;
    batch_reader reader = {part, .first = first};
    const xarxa_status status = run_part(predictor, outputs, &from, &reader, count);
    loader_free(reader.loader);
    free(reader.values);
    free(reader.lengths);
    return status;
}
