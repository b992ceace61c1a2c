/* .npy: a signature, a Python dictionary of the type, the order and the shape, and the values. */
#include "data/array_stream.h"

#include <string.h>

#define SIGNATURE "\x93NUMPY"

/* The text after "'KEY':", or an empty one. */
static const char *value_of(const char *header, const char *key)
{
    const char *found = strstr(header, key);
    found = found ? strchr(found, ':') : NULL;
    return found ? found + 1 + strspn(found + 1, " ") : "";
}

static xarxa_status parse_type(stored_array *array, const char *text, const char *name)
{
    const bool is_plain = (text[0] == '\'' || text[0] == '"') && strspn(text + 1, "<>|=") == 1;
    if (is_plain && array_take_type(array, text + 2) && text[4] == text[0]) {
        array->big_endian = text[1] == '>';
        return XARXA_OK;
    }
    if (is_plain && text[2] == 'O')
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the array holds pickled Python objects; save it after .astype('float32')",
                    name);
    return FAIL(XARXA_ERROR_INPUT,
                "%s: the array's type is %.*s, not plain numbers; save it after "
                ".astype('float32'), and classes as integers from 0",
                name, (int)MIN(strcspn(text, ",}"), 32), text);
}

static bool parse_shape(stored_array *array, const char *text)
{
    if (*text++ != '(')
        return false;
    for (text += strspn(text, " "); *text != ')'; text += strspn(text, "L, ")) {
        if (array->rank == MAX_RANK || *text < '0' || *text > '9')
            return false;
        size_t *size = &array->sizes[array->rank++];
        for (; *text >= '0' && *text <= '9'; text++)
            *size = size_add(size_multiply(*size, 10), (size_t)(*text - '0'));
    }
    return true;
}

static xarxa_status read_header(stored_array *array, byte_source *source)
{
    unsigned char start[12] = {0};
    char header[4096];
    TRY(source_read_exactly(source, start, 10));
    if (start[6] > 1)
        TRY(source_read_exactly(source, start + 10, 2));
    const size_t length = (size_t)start[11] << 24 | start[10] << 16 | start[9] << 8 | start[8];
    bool valid = memcmp(start, SIGNATURE, 6) == 0 && start[6] <= 3 && length < sizeof header;
    if (valid) {
        TRY(source_read_exactly(source, header, length));
        header[length] = '\0';
        valid = parse_shape(array, value_of(header, "shape")) && *value_of(header, "descr");
    }
    if (!valid)
        return FAIL(XARXA_ERROR_INPUT, "%s: the header is not that of a NumPy array; save it again",
                    source->name);
    TRY(parse_type(array, value_of(header, "descr"), source->name));
    array->column_major = *value_of(header, "fortran_order") == 'T';
    return XARXA_OK;
}

xarxa_status npy_read(stored_array *array, byte_source *source)
{
    TRY(read_header(array, source));
    return array_read_values(array, source);
}

static xarxa_status read_inputs(sample_set *samples, stored_array *array, byte_source *source,
                                const read_request *request)
{
    TRY(read_header(array, source));
    TRY(array_describe_inputs(array, samples, request));
    /* The lengths of sequences are found from all their values. */
    const bool streams = request->purpose == DATA_FOR_PREDICTION && samples->count > 1 &&
                         !request_wants_steps(request) && array_stream_suits(array, source);
    TRY(streams ? array_stream_open(samples, array, source_position(source))
                : array_read_values(array, source));
    TRY(array_choose_offsets(array, samples, request));
    return streams ? XARXA_OK : array_take_inputs(array, samples, &samples->inputs);
}

static bool recognizes(const read_request *request)
{
    return head_has(request->head, 0, SIGNATURE, 6);
}

static xarxa_status read_npy(xarxa_data *data, const read_request *request)
{
    if (request_reads_targets(request))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: an .npy file has no targets, so it serves only to predict on; write "
                    "numpy.savez('data.npz', x_train=x, y_train=y)%s",
                    request->path, request_other_task(request).text);
    TRY(text_copy(&data->samples.origin, request->path));
    stored_array array = {0};
    byte_source source;
    xarxa_status status = source_open(&source, request->path);
    if (status == XARXA_OK)
        status = read_inputs(&data->samples, &array, &source, request);
    source_close(&source);
    free(array.values);
    return status == XARXA_OK ? array_settle_sequences(data, request) : status;
}

const data_reader npy_reader = {"npy", recognizes, read_npy};
