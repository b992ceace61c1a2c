/* JSON values with our error reporting, and structs described by tables. */
#include "base/json.h"

#include "base/file.h"
#include "base/memory.h"
#include "base/text.h"

#include <limits.h>
#include <math.h>

json_t *json_figure(double value)
{
    return isfinite(value) ? json_real(value) : json_null();
}

double json_figure_value(const json_t *value)
{
    return json_is_number(value) ? json_number_value(value) : NAN;
}

double number_at(const json_t *object, const char *key)
{
    return json_figure_value(json_object_get(object, key));
}

const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

json_t *json_text(const char *text)
{
    if (!text)
        return json_null();
    char *copy;
    if (text_copy(&copy, text) != XARXA_OK)
        return NULL;
    text_repair_utf8(copy);
    json_t *value = json_string(copy);
    free(copy);
    return value;
}

xarxa_status json_check(bool succeeded)
{
    return succeeded ? XARXA_OK : FAIL(XARXA_ERROR_MEMORY, "out of memory while building JSON");
}

xarxa_status json_put(json_t *object, const char *key, json_t *value)
{
    return json_check(json_object_set_new(object, key, value) == 0);
}

xarxa_status json_push(json_t *array, json_t *value)
{
    return json_check(json_array_append_new(array, value) == 0);
}

typedef struct {
    text_builder builder;
    bool failed; /* jansson ignores a failure within a key, and would go on to write wrong JSON */
} serializer;

static int append_piece(const char *piece, size_t size, void *context)
{
    serializer *self = context;
    self->failed |= text_append(&self->builder, "%.*s", (int)size, piece) != XARXA_OK;
    return self->failed ? -1 : 0;
}

xarxa_status json_serialize(char **text, const json_t *value)
{
    serializer state = {0};
    const bool written =
        json_dump_callback(value, append_piece, &state, JSON_COMPACT | JSON_ENCODE_ANY) == 0;
    if (!written)
        free(state.builder.text);
    *text = written ? state.builder.text : NULL;
    return json_check(written);
}

xarxa_status json_read_file(json_t **value, const char *path, size_t limit)
{
    *value = NULL;
    file_contents contents;
    TRY(file_read(&contents, path, limit));
    *value = json_loadb((const char *)contents.bytes, contents.size, 0, NULL);
    free(contents.bytes);
    return XARXA_OK;
}

typedef struct {
    const json_t *value;
    size_t flags;
} json_file;

static xarxa_status write_json(FILE *stream, const void *context)
{
    const json_file *file = context;
    const bool written = json_dumpf(file->value, stream, file->flags) == 0;
    fputc('\n', stream);
    return json_check(written || ferror(stream));
}

xarxa_status json_write_file(const char *path, const json_t *value, int indent)
{
    return file_replace(
        path, write_json,
        &(json_file){value, JSON_INDENT(indent) | JSON_REAL_PRECISION(JSON_FILE_DIGITS)});
}

static json_t *field_to_json(field_type type, const void *member)
{
    switch (type) {
    case FIELD_TEXT:
        return json_text(*(const char *const *)member);
    case FIELD_BOOL:
        return json_boolean(*(const bool *)member);
    case FIELD_INT:
        return json_integer(*(const int *)member);
    case FIELD_INT64:
        return json_integer(*(const int64_t *)member);
    case FIELD_REAL:
        return json_figure(*(const double *)member);
    }
    return NULL;
}

json_t *fields_to_json(const field *fields, const void *structure)
{
    json_t *object = json_object();
    for (; object && fields->name; fields++) {
        json_t *value = field_to_json(fields->type, (const char *)structure + fields->offset);
        if (json_put(object, fields->name, value) != XARXA_OK) {
            json_decref(object);
            object = NULL;
        }
    }
    return object;
}

static bool field_assign(field_type type, void *member, const json_t *value)
{
    const json_int_t integer = json_integer_value(value);
    switch (type) {
    case FIELD_TEXT:
        *(const char **)member = json_string_value(value);
        return json_is_string(value) || json_is_null(value);
    case FIELD_BOOL:
        *(bool *)member = json_is_true(value);
        return json_is_boolean(value);
    case FIELD_INT:
        *(int *)member = (int)integer;
        return json_is_integer(value) && integer >= INT_MIN && integer <= INT_MAX;
    case FIELD_INT64:
        *(int64_t *)member = integer;
        return json_is_integer(value);
    case FIELD_REAL:
        *(double *)member = json_figure_value(value);
        return json_is_number(value) || json_is_null(value);
    }
    return false;
}

xarxa_status fields_from_json(const field *fields, void *structure, const json_t *object)
{
    if (!json_is_object(object))
        return FAIL(XARXA_ERROR_INPUT, "the record that holds '%s' is missing", fields->name);
    for (; fields->name; fields++) {
        const json_t *value = json_object_get(object, fields->name);
        if (value && !field_assign(fields->type, (char *)structure + fields->offset, value))
            return FAIL(XARXA_ERROR_INPUT, "'%s' has a value of the wrong type", fields->name);
    }
    return XARXA_OK;
}
