/* Finds what lies beyond fp16's range: in the weights, the inputs, or the tensors of a step. */
#include "engine/range.h"

#include "base/precision.h"
#include "data/stored.h"

#include <math.h>

#define BEYOND "beyond fp16's range of 65,504"

static bool is_fp16(const engine *engine)
{
    return engine->device->precision == TYPE_F16;
}

/* The last row is the bias, which folding gives even to a layer that had none. */
static xarxa_status check_matrix(const engine *engine, const layer *owner, const float *values)
{
    const size_t end = owner->weights_offset + owner->weights_size;
    const size_t bias = end - parameter_stride(owner->output.channels);
    for (size_t i = owner->weights_offset; i < end; i++) {
        if (!(fabsf(values[i]) >= FP16_LIMIT))
            continue;
        const bool folded =
            engine->setting.constant_weights && values[i] != engine->model->values[i];
        return FAIL(XARXA_ERROR_INPUT,
                    "'%s.%s' holds %s%s, " BEYOND
                    "; use `precision=bf16`, or train on normalised data",
                    owner->name, i < bias ? "weight" : "bias", text_real(values[i], 6).text,
                    folded ? " with batch norm folded in" : "");
    }
    return XARXA_OK;
}

/* Batch norm reads its own parameters in FP32. */
xarxa_status range_check_weights(const engine *engine, const float *values)
{
    const network *network = engine->setting.network;
    for (int i = 0; is_fp16(engine) && i < network->count; i++) {
        const layer *each = &network->layers[i];
        if (each->kind->has_matrix)
            TRY(check_matrix(engine, each, values));
    }
    return XARXA_OK;
}

xarxa_status range_check_trained_weights(engine *engine)
{
    const size_t count = engine->setting.network->weights_size;
    float *values;
    TRY(ALLOCATE(values, count));
    xarxa_status status = engine_download(engine, values, engine->setting.state.weights, count);
    if (status == XARXA_OK)
        status = range_check_weights(engine, values);
    free(values);
    return status;
}

/* A table's features are not its columns: a category has one for each of its values. */
static xarxa_status check_input(const engine *engine, size_t channel, double value)
{
    const scaling *scaling = &engine->model->inputs;
    const double mean = scaling->count > 0 ? scaling->mean[channel] : 0;
    const double deviation = scaling->count > 0 ? scaling->deviation[channel] : 1;
    if (!(fabs(value - mean) >= FP16_LIMIT * deviation))
        return XARXA_OK;
    const shape input = engine->setting.network->input;
    error_set("the input holds %s in %s %zu of %d, which is ", text_real(value, 6).text,
              input.kind == SHAPE_FLAT ? "feature" : "channel", channel + 1, input.channels);
    if (scaling->count > 0)
        error_append("%s once normalised, ", text_real((value - mean) / deviation, 6).text);
    error_append(
        BEYOND "; use `precision=bf16`%s",
        message_spell(scaling->count > 0 ? "" : ", or train with `normalize=standard`").text);
    return XARXA_ERROR_INPUT;
}

/* Tokens stay in FP32. */
static bool has_fp16_inputs(const engine *engine)
{
    return is_fp16(engine) && engine->setting.network->tokens == 0;
}

xarxa_status range_check_input(const engine *engine, size_t channel, float value)
{
    return has_fp16_inputs(engine) ? check_input(engine, channel, value) : XARXA_OK;
}

static bool every_byte_fits(const scaling *scaling)
{
    for (int i = 0; i < scaling->count; i++)
        if (fabs(scaling->mean[i]) + UINT8_MAX >= FP16_LIMIT * scaling->deviation[i])
            return false;
    return true;
}

static xarxa_status check_values(const engine *engine, const plan_data *data, const void *samples,
                                 size_t end)
{
    const scaling *scaling = &engine->model->inputs;
    const bool are_bytes = data->samples.type == TYPE_U8;
    if (!has_fp16_inputs(engine) || (are_bytes && every_byte_fits(scaling)))
        return XARXA_OK;
    const shape input = engine->setting.network->input;
    const size_t run = data->planar && input.kind == SHAPE_IMAGE ? shape_pixels(input) : 1;
    for (size_t i = 0; i < end;)
        for (size_t channel = 0; channel < (size_t)input.channels; channel++)
            for (const size_t stop = i + run; i < stop; i++)
                TRY(check_input(engine, channel, stored_value(samples, data->samples.type, i)));
    return XARXA_OK;
}

xarxa_status range_check_inputs(const engine *engine, const plan_data *data, const void *samples,
                                size_t count)
{
    return check_values(engine, data, samples,
                        count * shape_size(engine_network(engine, data)->input));
}

xarxa_status range_check_steps(const engine *engine, const plan_data *data, const void *sample,
                               int length)
{
    return check_values(engine, data, sample,
                        (size_t)length * (size_t)engine->setting.network->input.channels);
}

xarxa_status range_check_stored(const engine *engine, const plan_data *data, const sample_set *set,
                                const void *samples, size_t count)
{
    if (!is_fp16(engine) || !stored_is_encoded(set))
        return range_check_inputs(engine, data, samples, count);
    const shape input = engine->setting.network->input;
    const size_t run = data->planar ? shape_pixels(input) : 1, fields = stored_fields(set);
    for (size_t i = 0; i < count * fields; i++) {
        const size_t place = stored_bound(set, i % fields);
        if (!stored_is_category(set, i % fields))
            TRY(check_input(engine, place / run % (size_t)input.channels,
                            ((const float *)samples)[i] + offset_at(set->input_offsets, place)));
    }
    return XARXA_OK;
}

/* An overflow is an infinity at first. NaN comes later, or was in the input. */
static xarxa_status check_output(engine *engine, const op *done)
{
    const size_t count = op_elements(done, SLOT_OUTPUT);
    uint16_t *halves;
    TRY(ALLOCATE(halves, count));
    const xarxa_status status = engine_download(engine, halves, done->tensors[SLOT_OUTPUT], count);
    bool overflowed = false;
    for (size_t i = 0; i < count; i++)
        overflowed |= isinf(float_from_fp16(halves[i])) != 0;
    free(halves);
    if (status != XARXA_OK || !overflowed)
        return status;
    if (done->kind == OP_GATHER || done->kind == OP_EXPAND)
        error_set("the input");
    else if (done->kind == OP_LOSS)
        error_set("the gradient of the loss");
    else
        error_set("the %s layer '%s' (%s)", done->backward ? "gradient from" : "output of",
                  done->layer, op_name(done->kind));
    error_append(" goes " BEYOND "; use `precision=bf16`, or normalise the data");
    return XARXA_ERROR_INPUT;
}

xarxa_status range_find_overflow(engine *engine, const plan *examined)
{
    device *device = engine->device;
    for (size_t i = 0; is_fp16(engine) && i < examined->stage_count; i++) {
        const plan_stage *stage = &examined->stages[i];
        for (size_t index = 0; index < stage->count; index++) {
            const op *next = &examined->program.ops[stage->first + index];
            if (op_is_flat(next->kind))
                return XARXA_OK;
            TRY(device->kind->time(device, stage->routine, index, &(op_timing){0}));
            if (next->tensors[SLOT_OUTPUT].type == TYPE_F16)
                TRY(check_output(engine, next));
        }
    }
    return XARXA_OK;
}
