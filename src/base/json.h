/* Conveniences over jansson, and tables that carry option structs to and from JSON. */
#ifndef XARXA_BASE_JSON_H
#define XARXA_BASE_JSON_H

#include "base/error.h"

#include <jansson.h>

/* A number, or null for NaN and infinities, which JSON cannot hold. */
json_t *json_figure(double value);

/* The value of such a number; NaN for anything else. */
double json_figure_value(const json_t *value);

/* A string with any invalid UTF-8 replaced, or null for NULL. */
json_t *json_text(const char *text);

/* An object's member; NaN, or an empty text, where it has none of that type. */
double number_at(const json_t *object, const char *key);
const char *text_at(const json_t *object, const char *key);

/* Makes a status of whether jansson has succeeded; only memory can be wanting. */
xarxa_status json_check(bool succeeded);

/* Sets `key`, taking over `value`. A NULL from a constructor is reported as lack of memory. */
xarxa_status json_put(json_t *object, const char *key, json_t *value);
xarxa_status json_push(json_t *array, json_t *value);

/* Compact text that reads back to the same bits, for the caller to free. */
xarxa_status json_serialize(char **text, const json_t *value);

/* NULL for a file that is not JSON. */
xarxa_status json_read_file(json_t **value, const char *path, size_t limit);

enum { JSON_FILE_DIGITS = 12 };

/* Replaces a file atomically. Figures have so many digits, and each level `indent` spaces. */
xarxa_status json_write_file(const char *path, const json_t *value, int indent);

typedef enum { FIELD_TEXT, FIELD_BOOL, FIELD_INT, FIELD_INT64, FIELD_REAL } field_type;

/* Room for a member of any type. The widest is first, so that {0} clears all. */
typedef union {
    int64_t wide;
    const char *text;
    bool flag;
    int integer;
    double real;
} field_value;

static inline size_t field_size(field_type type)
{
    static const size_t sizes[] = {sizeof(char *), sizeof(bool), sizeof(int), sizeof(int64_t),
                                   sizeof(double)};
    return sizes[type];
}

/* A member of a struct. Tables of them end with a NULL name. */
typedef struct {
    const char *name;
    field_type type;
    size_t offset;
} field;

#define FIELD(structure, member, type)             \
    {                                              \
#member, type, offsetof(structure, member) \
    }

/* An object of the members; NULL when memory runs out. */
json_t *fields_to_json(const field *fields, const void *structure);

/* Sets the members that `object` names. Strings point into `object`. */
xarxa_status fields_from_json(const field *fields, void *structure, const json_t *object);

#endif
