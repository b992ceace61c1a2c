/* Measures the samples that an ONNX graph with free sizes is to take. */
#include "data/image/image.h"
#include "data/reader.h"
#include "model/model.h"

/* A picture keeps its size, unless it is so large that a batch of activations would hardly fit. */
static bool measure_picture(const char *path, shape *sample)
{
    enum { MOST_PIXELS_LOG2 = 20, FIRST_TURNED = 5 }; /* EXIF's later orientations swap the sides */
    image_reader picture;
    const bool is_picture =
        image_reader_open(&picture, path, &(image_options){.max_pixels_log2 = MOST_PIXELS_LOG2}) ==
        XARXA_OK;
    const int sides[] = {(int)picture.height, (int)picture.width};
    const bool is_turned = picture.orientation >= FIRST_TURNED;
    if (is_picture)
        *sample = (shape){picture.channels, sides[is_turned], sides[!is_turned], SHAPE_IMAGE};
    image_reader_close(&picture);
    return is_picture;
}

/* What is wrong with the data is reported when it is read for the model. */
static xarxa_status measure_samples(const graph_hints *hints, shape *sample)
{
    if (!hints->path || measure_picture(hints->path, sample))
        return XARXA_OK;
    xarxa_data *data = NULL;
    const xarxa_status status = data_open_request(
        &data,
        (read_request){.path = hints->path,
                       .options = hints->options,
                       .purpose = hints->has_targets ? DATA_FOR_EVALUATION : DATA_FOR_PREDICTION});
    if (status == XARXA_OK)
        *sample = data->schema.input;
    xarxa_data_free(data);
    return status == XARXA_ERROR_MEMORY ? status : XARXA_OK;
}

graph_hints graph_hints_for(const char *path, const xarxa_data_options *options, bool has_targets)
{
    return (graph_hints){
        .path = path, .options = options, .has_targets = has_targets, .measure = measure_samples};
}
