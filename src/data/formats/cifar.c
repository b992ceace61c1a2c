/* CIFAR-10 and CIFAR-100 in their binary versions. A record is one label, or a coarse and a fine
 * one, and then the red, green and blue planes of 32x32 pixels. */
#include "data/reader.h"

#include <string.h>

enum { SIDE = 32, VALUES = 3 * SIDE * SIDE };

typedef struct {
    const char *format, *names_file;
    size_t labels, taken; /* a record's labels, and which of them is used */
    int classes;
} variant;

static const variant ten = {"cifar-10", "batches.meta.txt", 1, 0, 10};
static const variant coarse = {"cifar-100", "coarse_label_names.txt", 2, 0, 20};
static const variant fine = {"cifar-100", "fine_label_names.txt", 2, 1, 100};

/* How many records at the start have labels in range; 0 if any has not. */
static size_t plausible_records(const variant *self, const unsigned char *bytes, size_t size)
{
    size_t count = 0;
    for (size_t i = 0; i + self->labels <= size; i += self->labels + VALUES, count++)
        if (bytes[i + self->taken] >= self->classes || bytes[i] >= coarse.classes)
            return 0;
    return count;
}

static bool names_part(const char *name, bool is_test)
{
    static const char *const starts[2][2] = {{"data_batch_", "train.bin"},
                                             {"test_batch", "test.bin"}};
    for (int i = 0; i < 2; i++)
        if (strncmp(name, starts[is_test][i], strlen(starts[is_test][i])) == 0)
            return text_ends_with(name, ".bin") || text_ends_with(name, ".bin.gz");
    return false;
}

static bool recognizes(const read_request *request)
{
    for (size_t i = 0; i < request->listing.count; i++) {
        const char *name = request->listing.entries[i].name;
        if (names_part(name, false) || names_part(name, true))
            return true;
    }
    const file_head *head = request->head;
    if (head->size == 0 || head_is_text(head))
        return false;
    const char *name = path_name(request->path);
    return names_part(name, false) || names_part(name, true) ||
           (head->size > VALUES && (plausible_records(&ten, head->bytes, head->size) ||
                                    plausible_records(&fine, head->bytes, head->size)));
}

static xarxa_status choose_variant(const variant **self, const file_contents *file,
                                   const read_request *request)
{
    const bool fits_ten = file->size % (1 + VALUES) == 0;
    const bool fits_hundred = file->size % (2 + VALUES) == 0;
    const bool is_ten =
        fits_ten != fits_hundred ? fits_ten : plausible_records(&ten, file->bytes, file->size) > 0;
    int is_coarse;
    TRY(text_choose(&is_coarse, request->options->labels, label_names, "kind of label"));
    if (is_ten && request->options->labels)
        return FAIL(XARXA_ERROR_USAGE, "%s: `labels` is for CIFAR-100, and this is CIFAR-10",
                    request->path);
    if (!request->options->labels && request->expected)
        is_coarse = request->expected->outputs == coarse.classes;
    *self = is_ten ? &ten : is_coarse ? &coarse : &fine;
    return XARXA_OK;
}

static xarxa_status append_records(sample_set *samples, const variant *self,
                                   const file_contents *file, const char *path)
{
    const size_t record = self->labels + VALUES, count = file->size / record;
    if (count == 0 || file->size % record != 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the file is truncated: %zu bytes are no whole number of CIFAR's records "
                    "of %zu; fetch it again",
                    path, file->size, record);
    size_t input_capacity = samples->count, label_capacity = samples->count;
    TRY(memory_reserve((void *)&samples->inputs, &input_capacity, samples->count + count, VALUES));
    TRY(memory_reserve((void *)&samples->targets, &label_capacity, samples->count + count,
                       sizeof(int32_t)));
    for (size_t i = 0; i < count; i++, samples->count++) {
        const unsigned char *bytes = file->bytes + i * record;
        if (bytes[self->taken] >= self->classes)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: record %zu (from 0) has the label %d, but classes run from 0 to %d; "
                        "fetch the file again",
                        path, i, bytes[self->taken], self->classes - 1);
        ((int32_t *)samples->targets)[samples->count] = bytes[self->taken];
        memcpy((char *)samples->inputs + samples->count * VALUES, bytes + self->labels, VALUES);
    }
    samples->shape = (shape){3, SIDE, SIDE, SHAPE_IMAGE};
    samples->type = TYPE_U8;
    samples->planar = true;
    samples->task = TASK_CLASSIFY;
    samples->outputs = self->classes;
    return XARXA_OK;
}

static xarxa_status read_names(xarxa_data *data, const variant *self, const char *path)
{
    char *list;
    TRY(path_beside(&list, path, self->names_file));
    xarxa_status status = list ? names_read(&data->schema.names, list) : XARXA_OK;
    if (list && status == XARXA_OK && json_array_size(data->schema.names) != (size_t)self->classes)
        status = FAIL(XARXA_ERROR_INPUT, "%s: there should be %d names, a line each, not %zu", list,
                      self->classes, json_array_size(data->schema.names));
    free(list);
    return status;
}

/* The first file that is read decides the variant. */
static xarxa_status read_file(xarxa_data *data, sample_set *samples, const variant **self,
                              const char *path, const read_request *request)
{
    file_contents file;
    TRY(source_read_file(&file, path));
    xarxa_status status = *self ? XARXA_OK : choose_variant(self, &file, request);
    if (status == XARXA_OK)
        status = append_records(samples, *self, &file, path);
    free(file.bytes);
    TRY(status);
    data->format = (*self)->format;
    const char *origin = samples->origin ? request->path : path;
    free(samples->origin);
    TRY(text_copy(&samples->origin, origin));
    return data->schema.names ? XARXA_OK : read_names(data, *self, path);
}

static xarxa_status read_part(xarxa_data *data, bool is_test, const variant **self,
                              const read_request *request)
{
    const char *previous = NULL;
    for (size_t i = 0; i < request->listing.count; i++) {
        const char *name = request->listing.entries[i].name;
        const bool is_zipped_twin = previous && strncmp(name, previous, strlen(previous)) == 0;
        if (!names_part(name, is_test) || is_zipped_twin)
            continue;
        previous = name;
        char *path;
        TRY(path_join(&path, request->path, name));
        const xarxa_status status =
            read_file(data, is_test ? &data->test : &data->samples, self, path, request);
        free(path);
        TRY(status);
    }
    return XARXA_OK;
}

static xarxa_status read_cifar(xarxa_data *data, const read_request *request)
{
    const variant *self = NULL;
    if (request->listing.count == 0)
        return read_file(data, &data->samples, &self, request->path, request);
    TRY(read_part(data, true, &self, request));
    return reader_needs_training_part(data, request) ? read_part(data, false, &self, request)
                                                     : XARXA_OK;
}

const data_reader cifar_reader = {"cifar", recognizes, read_cifar};
