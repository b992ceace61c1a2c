/* Decides the size of the samples that picture files become, and decodes them. */
#include "data/pictures.h"

#include "base/system.h"
#include "data/masks/masks.h"

#include <string.h>

enum { DEFAULT_SIDE = 128, MAX_SIDE = 16384 };

bool pictures_named_so(const char *name)
{
    static const char *const endings[] = {"jpg", "jpeg", "jpe",  "jfif", "png", "pbm",
                                          "pgm", "ppm",  "pnm",  "pam",  "gif", "bmp",
                                          "tif", "tiff", "webp", "heic", "avif"};
    const char *dot = strrchr(name, '.');
    return dot && TEXT_IS_AMONG(dot + 1, endings);
}

size_t pictures_memory(void)
{
    const char *given = getenv("XARXA_PICTURE_MEMORY");
    double bytes;
    if (given && text_parse_real(given, &bytes) && bytes >= 0)
        return bytes < (double)SIZE_MAX ? (size_t)bytes : SIZE_MAX;
    /* The ranks on a machine each hold the whole set. */
    const char *ranks = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    ranks = ranks ? ranks : getenv("MPI_LOCALNRANKS");
    long long count;
    if (!ranks || !text_parse_integer(ranks, &count) || count < 1)
        count = 1;
    return system_memory_bytes() / 3 / (size_t)count;
}

xarxa_status pictures_add(sample_set *samples, const char *path, const void *target)
{
    if (!samples->files)
        TRY(ALLOCATE(samples->files, 1));
    if (target) {
        TRY(memory_reserve((void *)&samples->targets, &samples->files->targets_capacity,
                           samples->count + 1, sizeof(int32_t)));
        memcpy((int32_t *)samples->targets + samples->count, target, sizeof(int32_t));
    }
    TRY(string_list_add(&samples->files->paths, path, strlen(path)));
    samples->count++;
    return XARXA_OK;
}

void picture_files_free(picture_files *self)
{
    if (!self)
        return;
    string_list_free(&self->paths);
    string_list_free(&self->other_files);
    string_list_free(&self->empty_classes);
    free(self);
}

/* Half of what is left over, with a half rounded to even as torchvision does. */
static int centre_offset(int whole, int part)
{
    const int spare = whole - part;
    return spare / 2 + (spare % 4 == 3);
}

static resizing frame(const sample_set *samples, shape whole)
{
    const shape wanted = samples->shape;
    const int64_t width = whole.width, height = whole.height;
    const int64_t least_width = samples->files->has_margin ? wanted.width * 8 / 7 : wanted.width;
    const int64_t least_height = samples->files->has_margin ? wanted.height * 8 / 7 : wanted.height;
    resizing how = {.from = {0, 0, whole.width, whole.height},
                    .width = (int)MIN(MAX(least_width, width * least_height / height), INT32_MAX),
                    .height = (int)MIN(MAX(least_height, height * least_width / width), INT32_MAX),
                    .planar = samples->planar};
    how.kept = (rectangle){centre_offset(how.width, wanted.width),
                           centre_offset(how.height, wanted.height), wanted.width, wanted.height};
    return how;
}

/* The columns under the crop and the filter's reach; and every row, so that damage shows. */
static rectangle framed_columns(shape whole, const void *samples)
{
    const resizing how = frame(samples, whole);
    const double scale = (double)whole.width / how.width;
    const int left = MAX(0, (int)((how.kept.left - 2) * scale) - 2);
    const double right = (how.kept.left + how.kept.width + 2) * scale + 3;
    return (rectangle){left, 0, (int)MIN(right, whole.width) - left, whole.height};
}

xarxa_status pictures_read(const sample_set *samples, size_t row, void *values, picture *scratch)
{
    if (samples->masks)
        return scene_read_middle(samples, row, values);
    TRY(picture_read_part(scratch, string_list_at(&samples->files->paths, row),
                          &samples->files->conversion, framed_columns, samples));
    const resizing how = frame(samples, scratch->shape);
    return picture_resize(values, scratch, &how);
}

/* A flat input takes pictures of its own size as they are, and others as a square. */
static shape unflatten(size_t size, const picture_survey *found)
{
    for (int channels = 1; channels <= 3; channels += 2) {
        if (found->same_size && shape_pixels(found->first) * channels == size)
            return (shape){channels, found->first.height, found->first.width, SHAPE_IMAGE};
        for (int side = 1; (size_t)side * side * channels <= size; side++)
            if ((size_t)side * side * channels == size && side > 1)
                return (shape){channels, side, side, SHAPE_IMAGE};
    }
    return (shape){0};
}

xarxa_status pictures_check_side(int side)
{
    return side >= 0 && side <= MAX_SIDE
               ? XARXA_OK
               : FAIL(XARXA_ERROR_USAGE, "`image_size` must be from 1 to %d", MAX_SIDE);
}

static xarxa_status choose_shape(shape *chosen, const picture_survey *found,
                                 const read_request *request)
{
    const int side = request->options->image_size;
    const shape input = request->expected ? request->expected->input : (shape){0};
    TRY(pictures_check_side(side));
    *chosen = (shape){found->has_colour ? 3 : 1, DEFAULT_SIDE, DEFAULT_SIDE, SHAPE_IMAGE};
    if (input.channels > 0)
        *chosen = input.kind == SHAPE_FLAT ? unflatten(shape_size(input), found) : input;
    else if (found->same_size && shape_pixels(found->first) <= (size_t)DEFAULT_SIDE * DEFAULT_SIDE)
        *chosen = (shape){chosen->channels, found->first.height, found->first.width, SHAPE_IMAGE};
    if (chosen->channels != 1 && chosen->channels != 3)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: pictures have 1 or 3 channels, but the network's input is %s; give it "
                    "data of the kind that it was made for",
                    request->path, shape_text(input).text);
    if (side > 0)
        chosen->height = chosen->width = side;
    return XARXA_OK;
}

/* Into its place or, if the set has no `inputs`, only to see that it can be. */
static xarxa_status decode(const sample_set *samples, size_t row, picture *scratch, void *context)
{
    (void)context;
    if (!samples->inputs)
        return picture_read(scratch, string_list_at(&samples->files->paths, row),
                            &samples->files->conversion);
    return pictures_read(samples, row, (char *)samples->inputs + row * shape_size(samples->shape),
                         scratch);
}

static xarxa_status load_part(sample_set *samples, bool fits, bool skip_bad, text_builder *notes)
{
    if (!fits && !skip_bad)
        return XARXA_OK;
    if (fits &&
        !(samples->inputs = memory_allocate_aligned(samples->count, shape_size(samples->shape))))
        return XARXA_ERROR_MEMORY;
    return pictures_pass(samples, &(picture_pass){decode, .skip_bad = skip_bad, .notes = notes});
}

static bool wants_margin(const read_request *request)
{
    const json_t *margin = json_object_get(request_record(request, "pictures"), "margin");
    const char *normalize = request->options->normalize;
    return margin ? json_is_true(margin) : normalize && text_same_word(normalize, "imagenet");
}

static xarxa_status read_opened(uint8_t *values, image_reader *reader, picture_files *files,
                                picture *whole, const read_request *request)
{
    const picture_survey found = {.first = picture_upright_shape(reader), .same_size = true};
    const shape input = request->expected->input;
    if (request->expected->has_pixels && !shapes_cover(found.first, input))
        return FAIL(
            XARXA_ERROR_USAGE,
            "the picture is %dx%d and the network's input %dx%d, but a segmentation resizes "
            "nothing; xarxa_segment() takes any size",
            found.first.width, found.first.height, input.width, input.height);
    sample_set like = {.files = files, .planar = input.kind == SHAPE_FLAT};
    TRY(choose_shape(&like.shape, &found, request));
    files->conversion.channels = like.shape.channels;
    TRY(picture_decode(whole, reader, &files->conversion, framed_columns, &like));
    const resizing how = frame(&like, whole->shape);
    return picture_resize(values, whole, &how);
}

xarxa_status pictures_read_memory(uint8_t *values, const xarxa_picture *given,
                                  const read_request *request)
{
    picture_files files = {.has_margin = !request->expected->has_pixels && wants_margin(request)};
    TRY(pictures_restore_conversion(&files.conversion, request_record(request, "pictures")));
    const image_options options = picture_options(&files.conversion);
    image_reader reader;
    picture whole = {0};
    xarxa_status status = image_reader_open_memory(&reader, request->path, given, &options);
    if (status == XARXA_OK)
        status = read_opened(values, &reader, &files, &whole, request);
    image_reader_close(&reader);
    free(whole.pixels);
    return status;
}

xarxa_status pictures_load(xarxa_data *data, const read_request *request)
{
    const bool segments = request_segments(request);
    if (data->samples.masks || data->test.masks ||
        (segments && request->purpose == DATA_FOR_PREDICTION))
        return masks_load(data, request);
    if (segments)
        return FAIL(
            XARXA_ERROR_INPUT,
            "%s: the model gives each pixel a class, and these pictures have no masks; give "
            "a folder with images/ and masks/, or a list of such pairs",
            request->path);
    sample_set *parts[] = {&data->samples, &data->test};
    const picture_survey found = pictures_survey(parts[data->samples.count == 0], request);
    shape size;
    TRY(choose_shape(&size, &found, request));
    const bool has_margin = wants_margin(request);
    const bool as_they_are =
        found.same_size && found.first.width == size.width && found.first.height == size.height;
    const size_t bytes = size_multiply(data->samples.count + data->test.count, shape_size(size));
    const bool fits = bytes <= pictures_memory();
    data->schema.reader = json_object();
    json_t *record = json_pack("{sb}", "margin", has_margin);
    TRY(json_put(data->schema.reader, "pictures", record));
    pixel_conversion conversion = {.channels = size.channels};
    TRY(pictures_settle_conversion(&conversion, record, &found, request, &data->notes));
    if (!request->expected && !as_they_are && request->options->image_size == 0)
        TRY(note_add(&data->notes,
                     "pictures are resized and cropped to %s; `image_size` changes that\n",
                     shape_text(size).text));
    if (!fits)
        TRY(text_append(
            &data->notes,
            "the pictures would take %s of memory, so they are streamed from their files\n",
            text_bytes(bytes).text));
    for (size_t i = 0; i < COUNT_OF(parts); i++) {
        TRY(pictures_note_passed_over(parts[i], &data->notes));
        if (parts[i]->count == 0)
            continue;
        parts[i]->shape = size;
        parts[i]->type = TYPE_U8;
        parts[i]->planar = request->expected && request->expected->input.kind == SHAPE_FLAT;
        parts[i]->files->conversion = conversion;
        parts[i]->files->has_margin = has_margin;
        parts[i]->files->are_photos = !as_they_are || MIN(size.width, size.height) > DEFAULT_SIDE;
        TRY(load_part(parts[i], fits, request->options->skip_bad, &data->notes));
    }
    return XARXA_OK;
}
