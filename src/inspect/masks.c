/* What `predict` gives of a segmentation beside its masks: their names, counts and values. */
#include "inspect/inspect.h"
#include "predict/segment.h"

#include <string.h>

bool inspect_segments(const xarxa_model *model)
{
    return model->schema.has_pixels;
}

void inspect_take_pixels(xarxa_model *model)
{
    if (model_may_segment(model))
        model_take_pixels(model);
}

bool inspect_is_foreign_picture(const char *path)
{
    file_head head;
    if (!file_exists(path) || source_read_head(&head, path) != XARXA_OK)
        return false;
    for (size_t i = 0; i < head.size; i++)
        if (head_has(&head, i, PREDICTED_MASK_COMMENT, strlen(PREDICTED_MASK_COMMENT)))
            return false;
    return image_has_signature(head.bytes, head.size);
}

static int stem_length(const char *path)
{
    const char *dot = strrchr(path_name(path), '.');
    return (int)(dot && dot > path_name(path) ? dot - path : (ptrdiff_t)strlen(path));
}

xarxa_status inspect_mask_name(char **name, const xarxa_data *data, size_t index)
{
    const data_part *part = &data->training;
    const sample_set *samples = part->samples;
    const size_t row = part->rows ? part->rows[index] : index, skipped = strlen(samples->origin);
    if (!samples->files) {
        const char *file = path_name(samples->origin);
        return text_format(name, "%.*s-%zu", stem_length(file), file, row);
    }
    const char *path = string_list_at(&samples->files->paths, row);
    const bool is_inside =
        file_is_folder(samples->origin) && strncmp(path, samples->origin, skipped) == 0;
    path = is_inside ? path + skipped + strspn(path + skipped, "/") : path_name(path);
    return text_format(name, "%.*s", stem_length(path), path);
}

static xarxa_status count_tile(const tile_result *result, void *counts)
{
    const rectangle given = result->place.given;
    int32_t *classes;
    TRY(ALLOCATE(classes, (size_t)given.width));
    for (int y = given.top; y < given.top + given.height; y++) {
        tile_classes(classes, result, y);
        for (int x = 0; x < given.width; x++)
            ((size_t *)counts)[classes[x]]++;
    }
    free(classes);
    return XARXA_OK;
}

xarxa_status inspect_count_pixels(size_t *counts, xarxa_predictor *predictor,
                                  const xarxa_data *data, size_t index)
{
    return segment_sample(predictor, data, index, &(tile_sink){count_tile, .context = counts});
}

typedef struct {
    FILE *stream;
    off_t start;
    shape whole;
} plane_writer;

static xarxa_status go_to(const plane_writer *self, size_t value)
{
    const off_t place = self->start + (off_t)(value * sizeof(float));
    return ftello(self->stream) == place || fseeko(self->stream, place, SEEK_SET) == 0
               ? XARXA_OK
               : FAIL_SYSTEM("the array", "move about in");
}

static xarxa_status write_tile(const tile_result *result, void *context)
{
    plane_writer *self = context;
    const rectangle seen = result->place.seen, given = result->place.given;
    const shape whole = self->whole = result->whole;
    for (size_t plane = 0; plane < (size_t)whole.channels; plane++)
        for (size_t y = (size_t)given.top; y < (size_t)given.top + (size_t)given.height; y++) {
            TRY(go_to(self, (plane * (size_t)whole.height + y) * (size_t)whole.width +
                                (size_t)given.left));
            fwrite(result->values +
                       (plane * (size_t)seen.height + y - (size_t)seen.top) * (size_t)seen.width +
                       (given.left - seen.left),
                   sizeof(float), (size_t)given.width, self->stream);
        }
    return XARXA_OK;
}

xarxa_status inspect_write_pixels(FILE *stream, int64_t *sizes, xarxa_predictor *predictor,
                                  const xarxa_data *data, size_t index)
{
    plane_writer writer = {stream, .start = ftello(stream)};
    TRY(segment_sample(predictor, data, index, &(tile_sink){write_tile, &writer, true}));
    shape_axes(writer.whole, sizes);
    return go_to(&writer, shape_size(writer.whole));
}
