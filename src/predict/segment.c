/* Tiles a picture, of which only a band as high as a tile need be in memory. */
#include "predict/segment.h"

#include "base/traps.h"
#include "predict/outputs.h"
#include "predict/predictor.h"

#include <string.h>

/* Of a batch of tiles: enough for every thread, and few enough for the layers' results to stay
 * within some tens of megabytes. */
enum { BATCH_PIXELS = 1 << 17 };

/* It starts zeroed, apart from the first three members. */
typedef struct {
    xarxa_predictor *predictor;
    const tile_sink *sink;
    const char *name;

    shape own;
    scene band; /* the rows from `top` on: all of them, unless they come from `reader` */
    int top, rows_read;
    scene_cache room;
    image_reader reader;
    pixel_conversion conversion;
    uint8_t *row;

    size_t batch;
    char *inputs;
    float *outputs;
} segmenter;

static void segmenter_close(segmenter *self)
{
    image_reader_close(&self->reader);
    scene_cache_free(&self->room);
    free(self->row);
    free(self->inputs);
    free(self->outputs);
}

static xarxa_status start_rows(segmenter *self)
{
    const shape input = predictor_model(self->predictor)->network->input;
    picture *band = &self->room.pixels;
    self->own = (shape){self->conversion.channels, (int)self->reader.height,
                        (int)self->reader.width, SHAPE_IMAGE};
    band->shape = self->own;
    band->shape.height = MIN(self->own.height, input.height);
    TRY(RESERVE(band->pixels, band->capacity, shape_size(band->shape)));
    self->band = (scene){band->shape, TYPE_U8, .values = band->pixels};
    return ALLOCATE(self->row, image_row_size(&self->reader));
}

static xarxa_status move_band(segmenter *self, int top)
{
    picture *band = &self->room.pixels;
    const size_t size = (size_t)band->shape.width * (size_t)band->shape.channels;
    memmove(band->pixels, band->pixels + (size_t)(top - self->top) * size,
            (size_t)(self->rows_read - top) * size);
    for (self->top = top; self->rows_read < top + band->shape.height; self->rows_read++) {
        TRY(image_reader_read(&self->reader, self->row, 0, 1));
        picture_take_row(band, &self->reader, &self->conversion, self->row,
                         (size_t)(self->rows_read - top));
    }
    return XARXA_OK;
}

/* Some tiles of one row, from number `first` on. */
static xarxa_status run_tiles(segmenter *self, size_t first, size_t count)
{
    const xarxa_model *model = predictor_model(self->predictor);
    const shape input = model->network->input, output = network_output(model->network);
    for (size_t i = 0; i < count; i++) {
        rectangle seen = tile_at(self->own, input, first + i).seen;
        seen.top -= self->top;
        scene_cut(self->inputs + i * shape_size(input) * type_size(self->band.type), &self->band,
                  seen);
    }
    TRY(predictor_run_pictures(self->predictor, self->outputs, self->inputs, self->band.type,
                               self->band.planar, count));
    const bool is_raw = predictor_is_raw(self->predictor);
    if (!is_raw && !values_are_finite(self->outputs, count * shape_size(output)))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the model's output is not finite; look for an input far beyond those of "
                    "training",
                    self->name);
    if (self->sink->wants_values && !is_raw)
        outputs_interpret_pixels(model, self->outputs, count);
    for (size_t i = 0; i < count; i++) {
        tile_result result = {model,
                              {output.channels, self->own.height, self->own.width, SHAPE_IMAGE},
                              tile_at(self->own, input, first + i),
                              self->outputs + i * shape_size(output)};
        if (shape_equal(self->own, input)) { /* the output may then be of any size */
            result.whole = output;
            result.place.seen = result.place.given = (rectangle){0, 0, output.width, output.height};
        }
        TRY(self->sink->take(&result, self->sink->context));
    }
    return XARXA_OK;
}

static xarxa_status run(segmenter *self)
{
    const xarxa_model *model = predictor_model(self->predictor);
    const shape input = model->network->input;
    if (!shape_equal(self->own, input))
        TRY(model_check_tiles(model, self->name));
    const size_t across = (size_t)tiles_along(self->own.width, input.width);
    const size_t down = (size_t)tiles_along(self->own.height, input.height);
    const size_t most =
        MIN(predictor_batch(self->predictor), DIVIDE_UP(BATCH_PIXELS, MAX(shape_pixels(input), 1)));
    self->batch = DIVIDE_UP(across, MAX(DIVIDE_UP(across, MAX(most, 1)), 1));
    TRY(ALLOCATE_ALIGNED(self->inputs,
                         self->batch * shape_size(input) * type_size(self->band.type)));
    TRY(ALLOCATE_ALIGNED(self->outputs, self->batch * xarxa_model_output_size(model)));
    for (size_t row = 0; row < down; row++) {
        if (self->row)
            TRY(move_band(self, tile_at(self->own, input, row * across).seen.top));
        for (size_t done = 0; done < across; done += self->batch)
            TRY(run_tiles(self, row * across + done, MIN(self->batch, across - done)));
    }
    return XARXA_OK;
}

static xarxa_status check_predictor(const segmenter *self)
{
    const xarxa_model *model = predictor_model(self->predictor);
    if (!model->schema.has_pixels && !model_may_segment(model))
        return FAIL(XARXA_ERROR_USAGE,
                    "the model gives no class at each pixel, so there is no mask");
    if ((predictor_is_raw(self->predictor) && !self->sink->wants_values) ||
        xarxa_predictor_output_size(self->predictor) != xarxa_model_output_size(model))
        return FAIL(XARXA_ERROR_USAGE, "a mask is of classes; leave out `raw` and `layer`");
    return XARXA_OK;
}

static xarxa_status open_sample(segmenter *self, const sample_set *samples, size_t row)
{
    TRY(check_predictor(self));
    if (samples->files && !samples->masks)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: the pictures were resized as they were read; give each to xarxa_segment()",
                    samples->origin);
    const picture_pair *pair = samples->masks ? &samples->masks->pairs[row] : NULL;
    if (pair && samples->files && !pair->is_held && !samples->inputs) {
        self->conversion = samples->files->conversion;
        TRY(picture_open(&self->reader, self->name, &self->conversion));
        if (self->reader.orientation == 1)
            TRY(start_rows(self));
    }
    if (!self->row)
        TRY(scene_open(&self->band, samples, row, &self->room));
    TRY(scene_fit_channels(&self->band, predictor_model(self->predictor)->network->input, samples));
    self->own = self->row ? self->own : self->band.shape;
    return XARXA_OK;
}

xarxa_status segment_sample(xarxa_predictor *predictor, const xarxa_data *data, size_t index,
                            const tile_sink *sink)
{
    const data_part *part = &data->training;
    if (index >= part->count)
        return FAIL(XARXA_ERROR_USAGE, "sample %zu (from 0) was asked for, but there are %zu",
                    index, part->count);
    const size_t row = part->rows ? part->rows[index] : index;
    path_text name;
    sample_set_name(part->samples, row, name.text, sizeof name.text);
    segmenter state = {predictor, sink, .name = name.text};
    xarxa_status status = open_sample(&state, part->samples, row);
    if (status == XARXA_OK)
        status = run(&state);
    segmenter_close(&state);
    return status;
}

void tile_classes(int32_t *classes, const tile_result *self, int y)
{
    const rectangle seen = self->place.seen, given = self->place.given;
    const size_t plane = (size_t)seen.width * (size_t)seen.height;
    const float *values = self->values + (y - seen.top) * seen.width + given.left - seen.left;
    const bool is_logit = self->model->loss == LOSS_BCE || !self->model->schema.has_pixels;
    for (int x = 0; x < given.width; x++, values++) {
        size_t best = 0;
        for (size_t i = 1; i < (size_t)self->whole.channels; i++)
            best = values[i * plane] > values[best * plane] ? i : best;
        classes[x] = self->whole.channels == 1 ? *values > (is_logit ? 0 : 0.5f) : (int32_t)best;
    }
}

static xarxa_status fill_classes(const tile_result *result, void *classes)
{
    const rectangle given = result->place.given;
    for (int y = given.top; y < given.top + given.height; y++)
        tile_classes((int32_t *)classes + (size_t)y * (size_t)result->whole.width + given.left,
                     result, y);
    return XARXA_OK;
}

static xarxa_status open_memory(image_reader *reader, const xarxa_picture *given,
                                const pixel_conversion *how)
{
    xarxa_picture picture;
    TRY(options_adopt(&picture, sizeof picture, given));
    const image_options options = picture_options(how);
    return image_reader_open_memory(reader, "the picture", &picture, &options);
}

static xarxa_status open_given(segmenter *self, const xarxa_picture *picture)
{
    TRY(check_predictor(self));
    const xarxa_model *model = predictor_model(self->predictor);
    const int channels = self->conversion.channels = model->network->input.channels;
    if (channels != 1 && channels != 3)
        return FAIL(XARXA_ERROR_USAGE,
                    "the network takes %d channels, and a picture has 1 or 3; use xarxa_predict()",
                    channels);
    TRY(model_check_tiles(model, self->name));
    TRY(pictures_restore_conversion(&self->conversion,
                                    json_object_get(model->schema.reader, "pictures")));
    TRY(open_memory(&self->reader, picture, &self->conversion));
    if (self->reader.orientation == 1)
        return start_rows(self);
    TRY(picture_decode(&self->room.pixels, &self->reader, &self->conversion, NULL, NULL));
    self->own = self->room.pixels.shape;
    self->band = (scene){self->own, TYPE_U8, .values = self->room.pixels.pixels};
    return XARXA_OK;
}

xarxa_status xarxa_picture_size(const xarxa_picture *picture, size_t *width, size_t *height)
{
    image_reader reader = {0};
    const xarxa_status status = open_memory(&reader, picture, &(pixel_conversion){0});
    const shape upright = status == XARXA_OK ? picture_upright_shape(&reader) : (shape){0};
    *width = (size_t)upright.width;
    *height = (size_t)upright.height;
    image_reader_close(&reader);
    return status;
}

xarxa_status xarxa_segment(xarxa_predictor *predictor, int32_t *classes,
                           const xarxa_picture *picture)
{
    HOLD_TRAPS();
    void *const result = classes;
    const tile_sink sink = {fill_classes, .context = result};
    segmenter state = {predictor, &sink, .name = "the picture"};
    xarxa_status status = open_given(&state, picture);
    if (status == XARXA_OK)
        status = run(&state);
    segmenter_close(&state);
    return status;
}
