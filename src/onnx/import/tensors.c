/* A TensorProto's values: as raw bytes, in a typed field, or in a file beside the model. */
#include "onnx/import/graph.h"
#include "safetensors/safetensors.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <sys/stat.h>
#include <unistd.h>

typedef struct {
    Onnx__TensorProto__DataType type;
    size_t size;
    const char *real; /* its name in safetensors, whose conversions serve here too */
} tensor_type;

static const tensor_type types[] = {
    {TYPE(FLOAT), 4, "F32"},     {TYPE(DOUBLE), 8, "F64"}, {TYPE(FLOAT16), 2, "F16"},
    {TYPE(BFLOAT16), 2, "BF16"}, {TYPE(INT64), 8, NULL},   {TYPE(INT32), 4, NULL},
    {TYPE(BOOL), 1, NULL},
};

static const char *external_entry(const Onnx__TensorProto *tensor, const char *key)
{
    for (size_t i = 0; i < tensor->n_external_data; i++)
        if (tensor->external_data[i]->key && strcmp(tensor->external_data[i]->key, key) == 0)
            return tensor->external_data[i]->value;
    return NULL;
}

static bool climbs(const char *location)
{
    for (const char *part = location; *part; part += strspn(part, "/")) {
        const size_t length = strcspn(part, "/");
        if (length == 2 && strncmp(part, "..", 2) == 0)
            return true;
        part += length;
    }
    return location[0] == '/';
}

/* Links are followed first, so that one cannot lead out of the folder either. */
static xarxa_status resolve(importer *self, char resolved[PATH_MAX], const char *location)
{
    if (!self->request->path)
        return REFUSE("it is in the file '%s', which a model in memory cannot reach; load the "
                      "model by its path",
                      location);
    char *copy = scratch_text(&self->memory, "%s", self->request->path), folder[PATH_MAX];
    const char *parent = copy ? dirname(copy) : NULL; // NOLINT(concurrency-mt-unsafe): in place
    const char *joined = parent ? scratch_text(&self->memory, "%s/%s", parent, location) : NULL;
    if (!joined)
        return XARXA_ERROR_MEMORY;
    if (!climbs(location)) {
        if (!realpath(parent, folder) || !realpath(joined, resolved))
            return FAIL_SYSTEM(joined, "open");
        const size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
        if (strncmp(resolved, folder, length) == 0 && resolved[length] == '/')
            return XARXA_OK;
    }
    return REFUSE("its file, '%s', is outside the model's folder; copy it there", location);
}

static xarxa_status read_range(importer *self, void **bytes, int file, const char *path,
                               size_t offset, size_t size)
{
    struct stat facts;
    if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode))
        return REFUSE("%s is not a regular file", path);
    if (size_add(offset, size) > (size_t)facts.st_size)
        return REFUSE("%s ends before it does; copy that file again", path);
    char *buffer;
    TRY(SCRATCH(&self->memory, buffer, size));
    *bytes = buffer;
    for (size_t done = 0; done < size;) {
        const ssize_t count = pread(file, buffer + done, size - done, (off_t)(offset + done));
        if (count <= 0)
            return FAIL_SYSTEM(path, "read");
        done += (size_t)count;
    }
    return XARXA_OK;
}

static xarxa_status read_external(importer *self, void **bytes, const Onnx__TensorProto *tensor,
                                  size_t size)
{
    const char *location = external_entry(tensor, "location");
    const char *offset_text = external_entry(tensor, "offset");
    const char *length_text = external_entry(tensor, "length");
    long long offset = 0, length = 0;
    if (!location || (offset_text && !(text_parse_integer(offset_text, &offset) && offset >= 0)) ||
        (length_text && !(text_parse_integer(length_text, &length) && (size_t)length == size)))
        return REFUSE("its external location, offset or length is malformed");
    char path[PATH_MAX];
    TRY(resolve(self, path, location));
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return FAIL_SYSTEM(path, "open");
    const xarxa_status status = read_range(self, bytes, file, path, (size_t)offset, size);
    close(file);
    return status;
}

/* The elements as little-endian bytes. Types of under four bytes are stored in int32_data. */
static xarxa_status find_bytes(importer *self, void **bytes, const Onnx__TensorProto *tensor,
                               const tensor_type *type, size_t count)
{
    const size_t size = size_multiply(count, type->size);
    if (tensor->data_location == ONNX__TENSOR_PROTO__DATA_LOCATION__EXTERNAL)
        return read_external(self, bytes, tensor, size);
    if (tensor->has_raw_data && count > 0 && tensor->raw_data.len == size) {
        *bytes = tensor->raw_data.data;
    } else if (type->type == TYPE(FLOAT) && count > 0 && tensor->n_float_data == count) {
        *bytes = tensor->float_data;
    } else if (type->type == TYPE(DOUBLE) && count > 0 && tensor->n_double_data == count) {
        *bytes = tensor->double_data;
    } else if (type->type == TYPE(INT64) && count > 0 && tensor->n_int64_data == count) {
        *bytes = tensor->int64_data;
    } else if (count == 0 ||
               (type->size <= 4 && type->type != TYPE(FLOAT) && tensor->n_int32_data == count)) {
        char *packed;
        TRY(SCRATCH(&self->memory, packed, size));
        for (size_t i = 0; i < count; i++)
            memcpy(packed + i * type->size, &tensor->int32_data[i], type->size);
        *bytes = packed;
    } else {
        return REFUSE("it does not hold the %zu values of its shape", count);
    }
    return XARXA_OK;
}

static xarxa_status convert(importer *self, constant *made, const tensor_type *type, void *bytes)
{
    const size_t count = made->held;
    if (type->type == TYPE(FLOAT)) {
        made->reals = bytes;
        return XARXA_OK;
    }
    if (type->real) {
        float *reals;
        TRY(SCRATCH(&self->memory, reals, count));
        made->reals = reals;
        return stored_tensor_floats(
            &(stored_tensor){.type = type->real, .bytes = bytes, .size = count * type->size},
            reals);
    }
    int64_t *integers;
    TRY(SCRATCH(&self->memory, integers, count));
    for (size_t i = 0; i < count; i++)
        integers[i] = type->type == TYPE(INT64)   ? ((const int64_t *)bytes)[i]
                      : type->type == TYPE(INT32) ? ((const int32_t *)bytes)[i]
                                                  : ((const uint8_t *)bytes)[i];
    made->integers = integers;
    return XARXA_OK;
}

static xarxa_status load(importer *self, value *loaded, const Onnx__TensorProto *tensor)
{
    const tensor_type *type = types;
    while (type < types + COUNT_OF(types) && (int32_t)type->type != tensor->data_type)
        type++;
    if (type == types + COUNT_OF(types))
        return REFUSE("its data_type is %d; xarxa reads float, double, float16, bfloat16, int32, "
                      "int64 and bool",
                      tensor->data_type);
    if (tensor->n_dims > MAX_RANK || tensor->segment)
        return REFUSE("it has more than %d axes, or is in segments", MAX_RANK);
    integer_list sizes = {.count = (int)tensor->n_dims};
    for (size_t i = 0; i < tensor->n_dims; i++) {
        if (tensor->dims[i] < 0 || tensor->dims[i] > INT32_MAX)
            return REFUSE("its shape is malformed");
        sizes.at[i] = tensor->dims[i];
    }
    TRY(sizes_check(&sizes));
    constant made = {.layout = layout_dense(&sizes), .held = list_size(&sizes)};
    void *bytes = NULL;
    TRY(find_bytes(self, &bytes, tensor, type, made.held));
    TRY(convert(self, &made, type, bytes));
    value_set_constant(loaded, &made);
    return XARXA_OK;
}

xarxa_status tensor_load(importer *self, value *loaded)
{
    const Onnx__TensorProto *tensor = loaded->constant.stored;
    const xarxa_status status = tensor ? load(self, loaded, tensor) : XARXA_OK;
    if (status != XARXA_OK)
        error_prefix("tensor '%s'", loaded->name);
    return status;
}
