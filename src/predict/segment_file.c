/* Writes a predicted mask as a PNG file, with the values that the training masks had. */
#include "predict/segment.h"

#include "base/traps.h"
#include "filter/writer.h"
#include "predict/predictor.h"

#include <string.h>

/* It starts zeroed, apart from the first three members and the writer's path. */
typedef struct {
    xarxa_predictor *predictor;
    const xarxa_data *data;
    size_t index;

    image_writer writer;
    size_t pixel_size;
    uint8_t (*pixels)[4]; /* by class */
    uint8_t palette[UINT8_MAX + 1][3];
    uint8_t *band; /* what a row of tiles gives */
    int32_t *classes;
} mask_writer;

static void put_colour(uint8_t *pixel, mask_value value)
{
    int channels[3];
    mask_value_channels(value, channels);
    for (int i = 0; i < 3; i++)
        pixel[i] = (uint8_t)channels[i];
}

static void put_value(mask_writer *self, size_t class, mask_value value, mask_kind kind)
{
    uint8_t *pixel = self->pixels[class];
    if (kind == MASKS_COLOUR) {
        put_colour(pixel, value);
        pixel[3] = value.colour == MASK_CLEAR ? 0 : UINT8_MAX;
        self->writer.channels = value.colour == MASK_CLEAR ? 4 : MAX(self->writer.channels, 3);
        return;
    }
    pixel[0] = (uint8_t)(kind == MASKS_DEEP ? value.number >> 8 : value.number);
    pixel[1] = (uint8_t)value.number;
    if (kind == MASKS_PALETTE)
        put_colour(self->palette[value.number], value);
}

/* A model that has met no masks' files gives its classes' numbers. */
static xarxa_status choose_pixels(mask_writer *self)
{
    const xarxa_model *model = predictor_model(self->predictor);
    const int classes = MAX(network_output(model->network).channels, 2);
    if (model->schema.has_pixels && classes > UINT16_MAX + 1)
        return FAIL(XARXA_ERROR_INPUT, "a PNG file holds 65,536 classes, and the model has %d",
                    classes);
    mask_code code = {.kind = classes > UINT8_MAX + 1 ? MASKS_DEEP : MASKS_GREY};
    if (json_object_get(model->schema.reader, "masks"))
        TRY(mask_code_restore(&code, model->schema.reader, classes));
    TRY(ALLOCATE(self->pixels, (size_t)classes));
    self->writer.channels = 1;
    /* An output beyond the masks' classes was never one, and counts as the background. */
    for (int i = 0; i < classes; i++)
        put_value(self, (size_t)i,
                  code.classes == 0 ? mask_value_of_level(i)
                                    : code.values[i < code.classes ? i : 0],
                  code.kind);
    self->writer.is_deep = code.kind == MASKS_DEEP;
    self->writer.palette = code.kind == MASKS_PALETTE ? &self->palette[0][0] : NULL;
    self->pixel_size = (size_t)self->writer.channels << self->writer.is_deep;
    return XARXA_OK;
}

static xarxa_status start(mask_writer *self, const tile_result *first)
{
    self->writer.width = (size_t)first->whole.width;
    self->writer.height = (size_t)first->whole.height;
    TRY(ALLOCATE(self->classes, (size_t)first->place.seen.width));
    TRY(ALLOCATE(self->band, self->writer.width * self->pixel_size *
                                 (size_t)MIN(first->place.seen.height, first->whole.height)));
    return png_format.start(&self->writer);
}

static xarxa_status take_tile(const tile_result *result, void *context)
{
    mask_writer *self = context;
    const rectangle given = result->place.given;
    if (!self->band)
        TRY(start(self, result));
    for (size_t y = 0; y < (size_t)given.height; y++) {
        uint8_t *to = self->band + (y * self->writer.width + (size_t)given.left) * self->pixel_size;
        tile_classes(self->classes, result, given.top + (int)y);
        for (int x = 0; x < given.width; x++, to += self->pixel_size)
            memcpy(to, self->pixels[self->classes[x]], self->pixel_size);
    }
    return given.left + given.width < result->whole.width
               ? XARXA_OK
               : png_format.write(&self->writer, self->band, (size_t)given.height);
}

static xarxa_status write_mask(FILE *stream, const void *context)
{
    mask_writer *self = *(mask_writer *const *)context;
    self->writer.stream = stream;
    TRY(segment_sample(self->predictor, self->data, self->index,
                       &(tile_sink){take_tile, .context = self}));
    return png_format.finish(&self->writer);
}

xarxa_status xarxa_segment_to_file(xarxa_predictor *predictor, const char *path,
                                   const xarxa_data *data, size_t index)
{
    HOLD_TRAPS();
    if (png_format.library)
        return FAIL(XARXA_ERROR_USAGE, "%s: this xarxa cannot write PNG; build it with %s", path,
                    png_format.library);
    mask_writer state = {predictor, data, index,
                         .writer = {&png_format, .path = path, .comment = PREDICTED_MASK_COMMENT}},
                *self = &state;
    xarxa_status status = choose_pixels(self);
    if (status == XARXA_OK)
        status = file_replace(path, write_mask, (const void *)&self);
    png_format.release(&state.writer);
    free(state.pixels);
    free(state.band);
    free(state.classes);
    return status;
}
