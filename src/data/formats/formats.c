/* Finds the reader that recognises a path, or says what to do with a file that none does. */
#include "data/image/image.h"
#include "data/labels.h"
#include "data/masks/masks.h"
#include "data/offsets.h"
#include "data/parts.h"
#include "data/sequences.h"
#include "data/tasks.h"
#include "data/text/text.h"

/* Formats with a signature come before those that are known by their looks. Text is asked for. */
static const data_reader *const readers[] = {
    &shapes_reader, &npy_reader,   &npz_reader, &idx_reader,         &text_reader,
    &digits_reader, &cifar_reader, &ts_reader,  &mask_folder_reader, &picture_folder_reader,
    &fann_reader,   &table_reader};

static xarxa_status refuse(const read_request *request)
{
    const char *path = request->path;
    if (file_is_folder(path))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: this folder holds no IDX files, CIFAR binaries, NAME_TRAIN.ts or pictures "
                    "(" IMAGE_FORMATS "); if one of its "
                    "files is the data, give that",
                    path);
    if (request->head->size == 0)
        return FAIL(XARXA_ERROR_INPUT, "%s: the file is empty", path);
    return FAIL(XARXA_ERROR_INPUT,
                "%s: this is not data that xarxa reads: IDX, UCI digit bitmaps, CIFAR binaries, "
                "NumPy, pictures, tables, .ts or FANN",
                path);
}

static bool may_be_prose(const read_request *request)
{
    const xarxa_data_options *options = request->options;
    return !request->table && !request_reconstructs(request) && !options->target &&
           !options->window && !request_has_model(request) && head_looks_like_prose(request->head);
}

/* After an attempt to read it as a table, which had this status. */
static xarxa_status offer_context(xarxa_data *self, const read_request *request,
                                  xarxa_status status)
{
    if (status == XARXA_ERROR_INPUT || status == XARXA_ERROR_USAGE)
        error_append(
            "\nIf this is no table but prose, learn its characters with `context=N`, such as 64");
    if (status != XARXA_OK || self->samples.task != TASK_NONE)
        return status;
    return note_add(&self->notes, "%s is read as a table; if it is prose, give `context=N`\n",
                    request->path);
}

static bool is_square(shape self, int side)
{
    return self.kind == SHAPE_IMAGE && self.height == side && self.width == side;
}

/* Arrays may be told their own size, which an ONNX graph with a free one is then read for. */
static xarxa_status check_image_size(const xarxa_data *self, const read_request *request)
{
    const sample_set *samples = &self->samples;
    const shape own = samples->shape;
    const int side = request->options->image_size;
    if (side == 0 || samples->files || self->schema.has_pixels || is_square(own, side) ||
        (samples->axes_guessed && is_square(shape_with_other_axes(own, samples->planar), side)) ||
        sequences_room(samples) == side)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_USAGE,
                "%s: `image_size` resizes only picture files, and these samples are %s, in the "
                "format %s; leave it out",
                request->path, shape_text(own).text, self->format);
}

static xarxa_status check_options(const data_reader *reader, const read_request *request)
{
    const xarxa_data_options *options = request->options;
    if (reader != &table_reader && (options->window || options->horizon || options->ignore ||
                                    options->categorical || options->target))
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: `target`, `ignore`, `categorical`, `window` and `horizon` are for tables, "
                    "and this data's format is %s",
                    request->path, reader->name);
    if (reader != &table_reader && (options->series || options->known || options->quantiles))
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: `series`, `known` and `quantiles` are for a table's series, and this "
                    "data's format is %s",
                    request->path, reader->name);
    if (reader != &text_reader && options->context)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: `context` is for plain text, and this data's format is %s", request->path,
                    reader->name);
    return XARXA_OK;
}

/* A reader gives its targets as the file has them, unless it knows better. */
static xarxa_status fit_to_task(xarxa_data *self, const read_request *request)
{
    if (request->purpose == DATA_FOR_PREDICTION || self->schema.has_pixels)
        return XARXA_OK;
    if (request_reconstructs(request))
        return data_make_reconstructing(self);
    if (request->is_multilabel)
        return data_make_multilabel(self);
    if (request->task == TASK_REGRESS && self->samples.task == TASK_CLASSIFY)
        return labels_to_quantities(self, request);
    TRY(sample_set_change_task(&self->samples, request->task));
    return sample_set_change_task(&self->test, request->task);
}

static xarxa_status run_reader(xarxa_data *self, const data_reader *reader,
                               const read_request *request)
{
    self->format = reader->name;
    TRY(check_options(reader, request));
    self->held = PART_NONE;
    const xarxa_status status = reader->read(self, request);
    if (reader == &table_reader && may_be_prose(request))
        TRY(offer_context(self, request, status));
    TRY(status);
    if (request_spares_test(request) && self->held == PART_NONE && self->samples.count > 0)
        sample_set_free(&self->test);
    if (reader != &text_reader)
        TRY(parts_conclude(self, request));

    if (self->samples.count == 0 && self->test.count > 0) {
        sample_set_free(&self->samples);
        self->samples = self->test;
        self->test = (sample_set){0};
    }
    TRY(check_image_size(self, request));
    TRY(offsets_record(self));
    return fit_to_task(self, request);
}

static xarxa_status read_path(xarxa_data *self, read_request *request, file_head *head,
                              char **inner)
{
    const char *path = request->path;
    if (file_is_folder(path))
        TRY(folder_list(&request->listing, path));
    else if (!shapes_reader.recognizes(request))
        TRY(source_read_head(head, path));
    if (!npz_reader.recognizes(request))
        TRY(refuse_foreign_file(path, head));
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        if (readers[i]->recognizes(request))
            return run_reader(self, readers[i], request);
    /* Archives and downloaders leave data in a folder of its own, such as MNIST/raw. */
    const char *subfolder = folder_only_subfolder(&request->listing);
    return subfolder && inner ? path_join(inner, path, subfolder) : refuse(request);
}

static xarxa_status choose_task(read_request *request)
{
    data_schema wanted = request->expected ? *request->expected : (data_schema){0};
    if (request->options->task)
        TRY(schema_choose_task(&wanted, request->options->task));
    request->task = wanted.task;
    request->is_multilabel = wanted.is_multilabel;
    return XARXA_OK;
}

xarxa_status data_read(xarxa_data *self, read_request request)
{
    enum { MAX_DEPTH = 3 };
    TRY(choose_task(&request));
    int part;
    TRY(text_choose(&part, request.options->part, part_names, "part"));
    if (request.table)
        return run_reader(self, &table_reader, &request);
    if (request.samples)
        return run_reader(self, &given_samples_reader, &request);
    file_head *head;
    TRY(ALLOCATE(head, 1));
    request.head = head;
    char *path = NULL;
    xarxa_status status;
    int depth = 0;
    do {
        char *inner = NULL;
        request.listing = (folder_listing){0};
        status = read_path(self, &request, head, depth++ < MAX_DEPTH ? &inner : NULL);
        folder_listing_free(&request.listing);
        free(path);
        request.path = path = inner;
    } while (path);
    free(head);
    return status;
}
