/* IDX, the format of MNIST: a file of images with one of labels beside it, or a folder of such. */
#include "data/array/array.h"

#include <string.h>

/* By the code in the header's third byte, from 8 on. */
static const struct {
    char kind;
    size_t width;
} types[] = {{'u', 1}, {'i', 1}, {0, 0}, {'i', 2}, {'i', 4}, {'f', 4}, {'f', 8}};

static bool is_magic(const unsigned char *bytes)
{
    return bytes[0] == 0 && bytes[1] == 0 && bytes[2] >= 8 && bytes[2] < 8 + COUNT_OF(types) &&
           types[bytes[2] - 8].kind && bytes[3] >= 1 && bytes[3] <= 4;
}

static xarxa_status read_stream(stored_array *array, byte_source *source)
{
    unsigned char word[4];
    TRY(source_read_exactly(source, word, sizeof word));
    if (!is_magic(word))
        return FAIL(XARXA_ERROR_INPUT, "%s: this is not an IDX file; fetch it again", source->name);
    array->kind = types[word[2] - 8].kind;
    array->width = types[word[2] - 8].width;
    array->rank = word[3];
    array->big_endian = true;
    for (int axis = 0; axis < array->rank; axis++) {
        TRY(source_read_exactly(source, word, sizeof word));
        array->sizes[axis] = (size_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
    }
    return array_read_values(array, source);
}

static xarxa_status read_array(sample_set *samples, const char *path, const read_request *request)
{
    stored_array array = {0};
    byte_source source;
    xarxa_status status = source_open(&source, path);
    if (status == XARXA_OK)
        status = read_stream(&array, &source);
    if (status == XARXA_OK && !samples->inputs && array.rank == 1)
        status =
            FAIL(XARXA_ERROR_INPUT, "%s: these are labels; give the images, or their folder", path);
    if (status == XARXA_OK)
        status = samples->inputs ? array_to_targets(&array, path, samples)
                                 : array_to_inputs(&array, samples, request);
    source_close(&source);
    free(array.values);
    return status;
}

/* "train-images-idx3-ubyte.gz" becomes "train-labels-idx1-ubyte". */
static void name_labels(char *name)
{
    char *images = strstr(name, "image"), *rank = strstr(name, "idx");
    for (size_t i = 0; images && i < strlen("label"); i++)
        images[i] = "label"[i];
    if (rank && rank[3] >= '2' && rank[3] <= '4')
        rank[3] = '1';
    if (text_ends_with(name, ".gz"))
        name[strlen(name) - 3] = '\0';
}

static xarxa_status read_pair(sample_set *samples, const char *path, const read_request *request)
{
    TRY(text_copy(&samples->origin, path));
    TRY(read_array(samples, path, request));
    if (!request_reads_targets(request))
        return XARXA_OK;
    char *name, *labels = NULL;
    TRY(text_copy(&name, path_name(path)));
    name_labels(name);
    xarxa_status status = XARXA_OK;
    if (strncmp(name, path_name(path), strlen(name)) == 0)
        status = FAIL(XARXA_ERROR_INPUT,
                      "%s: cannot tell which file has the labels; call the two NAME-images and "
                      "NAME-labels",
                      path);
    if (status == XARXA_OK)
        status = path_beside(&labels, path, name);
    if (status == XARXA_OK)
        status = labels ? read_array(samples, labels, request)
                        : FAIL(XARXA_ERROR_INPUT, "%s: the labels are missing; put %s beside it",
                               path, name);
    free(labels);
    free(name);
    return status;
}

static bool names_images(const struct folder_entry *entry)
{
    return !entry->is_folder && strstr(entry->name, "image") &&
           (strstr(entry->name, "idx") || strstr(entry->name, "ubyte"));
}

static xarxa_status read_part(sample_set *samples, bool is_test, const read_request *request)
{
    const char *chosen = NULL;
    for (size_t i = 0; i < request->listing.count; i++) {
        const char *name = request->listing.entries[i].name;
        if (!names_images(&request->listing.entries[i]) ||
            (strstr(name, "t10k") || strstr(name, "test")) != is_test)
            continue;
        /* An unpacked file sorts just before its gzipped twin. */
        if (chosen && strncmp(name, chosen, strlen(chosen)) != 0)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: both %s and %s could be meant; give one file as the data, and its "
                        "test images as `validation`",
                        request->path, chosen, name);
        chosen = chosen ? chosen : name;
    }
    if (!chosen)
        return XARXA_OK;
    char *path;
    TRY(path_join(&path, request->path, chosen));
    const xarxa_status status = read_pair(samples, path, request);
    free(path);
    return status;
}

static bool recognizes(const read_request *request)
{
    for (size_t i = 0; i < request->listing.count; i++)
        if (names_images(&request->listing.entries[i]))
            return true;
    return request->head->size >= 4 && is_magic(request->head->bytes);
}

static xarxa_status read_idx(xarxa_data *data, const read_request *request)
{
    const bool is_folder = request->listing.count > 0;
    TRY(is_folder ? read_part(&data->test, true, request)
                  : read_pair(&data->samples, request->path, request));
    if (is_folder && reader_needs_training_part(data, request))
        TRY(read_part(&data->samples, false, request));
    TRY(array_settle_sequences(data, request));
    return array_settle_targets(data, request);
}

const data_reader idx_reader = {"idx", recognizes, read_idx};
