/* Prediction for a picture in the caller's memory. It is apart from predictor.c, so that a program
 * that has none links no decoder. */
#include "base/traps.h"
#include "data/pictures.h"
#include "model/model.h"
#include "predict/predictor.h"

/* The caller frees `sample`, after a failure too. */
static xarxa_status make_sample(uint8_t **sample, const xarxa_model *model,
                                const xarxa_picture *given)
{
    *sample = NULL;
    xarxa_picture picture;
    TRY(options_adopt(&picture, sizeof picture, given));
    if (network_steps(model->network) > 0 || json_object_get(model->schema.reader, "table"))
        return FAIL(XARXA_ERROR_USAGE, "the model takes %s, not pictures; use xarxa_predict()",
                    network_steps(model->network) > 0 ? "sequences" : "a table's rows");
    TRY(ALLOCATE(*sample, xarxa_model_input_size(model)));
    const xarxa_data_options options = {XARXA_DATA_DEFAULTS,
                                        .normalize = normalization_names[model->normalize]};
    return pictures_read_memory(
        *sample, &picture,
        &(read_request){.path = "the picture", .options = &options, .expected = &model->schema});
}

xarxa_status xarxa_predict_picture(xarxa_predictor *predictor, float *outputs,
                                   const xarxa_picture *picture)
{
    HOLD_TRAPS();
    uint8_t *sample;
    xarxa_status status = make_sample(&sample, predictor_model(predictor), picture);
    if (status == XARXA_OK)
        status = predictor_run_bytes(predictor, outputs, sample);
    free(sample);
    return status;
}

xarxa_status xarxa_model_prepare_picture(const xarxa_model *model, float *inputs,
                                         const xarxa_picture *picture)
{
    HOLD_TRAPS();
    uint8_t *sample;
    const xarxa_status status = make_sample(&sample, model, picture);
    const size_t channels = (size_t)model->network->input.channels;
    const size_t pixels = shape_pixels(model->network->input);
    for (size_t channel = 0; status == XARXA_OK && channel < channels; channel++)
        for (size_t pixel = 0; pixel < pixels; pixel++)
            *inputs++ = sample[pixel * channels + channel];
    free(sample);
    return status;
}
