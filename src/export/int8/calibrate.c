/* Watches every tensor of a model while it predicts on some of its training data. The plan has no
 * fusions, so it writes each tensor that a fused one can have, under the same number. */
#include "export/int8/int8.h"

#include <math.h>
#include <string.h>

/* A table's rare values need many rows. A large network's tensors have many values each, and get as
 * many samples as a few seconds allow. */
enum { MOST_SAMPLES = 4096, LEAST_SAMPLES = 64 };
static const double most_flops = 1e11;

static xarxa_status histogram_add(histogram *self, const float *values, size_t count)
{
    if (!self->counts)
        TRY(ALLOCATE(self->counts, HISTOGRAM_BINS));
    float least = self->least, greatest = self->greatest;
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        self->counts[bits >> 16]++;
        least = MIN(least, values[i]);
        greatest = MAX(greatest, values[i]);
    }
    self->least = least;
    self->greatest = greatest;
    return XARXA_OK;
}

static xarxa_status watch_sample(calibration *self, planner *planner, const plan *watched,
                                 const float *sample)
{
    engine *engine = &planner->engine;
    TRY(engine_upload(engine, planner->data.samples, sample,
                      xarxa_model_input_size(engine->model)));
    for (size_t i = 0; i < watched->program.count; i++) {
        const op *next = &watched->program.ops[i];
        TRY(engine->device->kind->time(engine->device, watched->stages->routine, i,
                                       &(op_timing){0}));
        const float *values = host_address(next, SLOT_OUTPUT);
        const size_t count = op_elements(next, SLOT_OUTPUT);
        if (!values_are_finite(values, count))
            return FAIL(XARXA_ERROR_INPUT,
                        "layer '%s' gives a NaN or an infinity on the data, which no integer can "
                        "stand for",
                        next->layer);
        TRY(histogram_add(&self->tensors[next->tensors[SLOT_OUTPUT].id], values, count));
    }
    return XARXA_OK;
}

/* One row from each of equal stretches; not its first, since classes may take turns. */
static xarxa_status choose_rows(data_part *chosen, const data_part *all, const plan *watched)
{
    double flops = 1;
    for (size_t i = 0; i < watched->program.count; i++)
        flops += op_flops(&watched->program.ops[i]);
    const size_t wanted = (size_t)MAX(MIN(most_flops / flops, MOST_SAMPLES), LEAST_SAMPLES);
    *chosen = (data_part){all->samples, .count = MIN(wanted, all->count)};
    TRY(ALLOCATE(chosen->rows, chosen->count));
    for (size_t i = 0; i < chosen->count; i++) {
        const span stretch = span_share((span){0, all->count}, (int)i, (int)chosen->count, 1);
        chosen->rows[i] = all->rows[stretch.first + (size_t)random_below(0, i, (int)stretch.count)];
    }
    return XARXA_OK;
}

static xarxa_status watch_part(calibration *self, planner *planner, const c_source *source,
                               const data_part *part)
{
    plan *watched;
    TRY(engine_prepare(&planner->engine, (plan_request){PLAN_PREDICT, 1, &planner->data},
                       &watched));
    TRY(ALLOCATE(self->tensors, (size_t)watched->program.tensor_count + 1));
    self->tensor_count = (size_t)watched->program.tensor_count + 1;
    self->inputs_are_bytes = part->samples->type == TYPE_U8;

    data_part chosen;
    plain_samples samples = {0};
    xarxa_status status = choose_rows(&chosen, part, watched);
    if (status == XARXA_OK)
        status = plain_samples_open(&samples, source, &chosen, 1);
    for (size_t i = 0; status == XARXA_OK && i < samples.feed.part->count; i++) {
        status = plain_samples_read(&samples, (span){i, 1});
        if (status == XARXA_OK)
            status = watch_sample(self, planner, watched, samples.values);
    }
    self->samples = chosen.count;
    plain_samples_close(&samples);
    free(chosen.rows);
    return status;
}

/* Data that was opened to be measured on holds one part, and has left a training part unread. */
static xarxa_status open_training_part(xarxa_data **other, const xarxa_model *model,
                                       const xarxa_data *data)
{
    const char *path = text_at(data->source, "path");
    if (data->validation.count > 0 || !data->parts[PART_TRAIN].text[0] || !*path)
        return XARXA_OK;
    xarxa_data_options options = {XARXA_DATA_DEFAULTS};
    TRY(options_restore(SCOPE(data), &options, data->source));
    if (options.part && strcmp(options.part, part_names[PART_TRAIN]) == 0)
        return XARXA_OK;
    options.part = part_names[PART_TRAIN];
    return xarxa_model_open_data(other, model, path, &options);
}

static bool supports_no_fusion(const device *self, const op *fused)
{
    (void)self;
    (void)fused;
    return false;
}

xarxa_status calibrate(calibration *self, const c_source *source, const xarxa_data *data)
{
    xarxa_data *other = NULL;
    TRY(open_training_part(&other, source->uncentred, data));
    planner planner = {0};
    xarxa_status status = planner_open(&planner, source->model, supports_no_fusion);
    if (status == XARXA_OK)
        status = watch_part(self, &planner, source, &(other ? other : data)->training);
    planner_close(&planner);
    xarxa_data_free(other);
    return status;
}

void calibration_free(calibration *self)
{
    for (size_t i = 0; i < self->tensor_count; i++)
        free(self->tensors[i].counts);
    free(self->tensors);
}
