/* From a mask's values to classes, and the record by which a model does that again. */
#include "data/masks/code.h"

#include <string.h>

static const char *const kind_names[] = {"grey", "16-bit", "palette", "colour", NULL};

/* A palette may have been renumbered, and a mask may have been saved with other colours or none. */
typedef enum { BY_BOTH, BY_COLOUR, BY_NUMBER } likeness;

static int find_among(const mask_value *values, int count, mask_value wanted, likeness by)
{
    for (int i = 0; i < count; i++)
        if (by == BY_BOTH     ? mask_values_equal(values[i], wanted)
            : by == BY_COLOUR ? wanted.colour != MASK_NONE && values[i].colour == wanted.colour
                              : wanted.number != MASK_NONE && values[i].number == wanted.number)
            return i;
    return MASK_NONE;
}

int mask_code_find(const mask_code *self, mask_value value)
{
    for (int i = 0; i < self->ignored_count; i++) /* as `missing` names them */
        if (self->ignored[i].colour == MASK_NONE ? self->ignored[i].number == value.number
                                                 : self->ignored[i].colour == value.colour)
            return MASK_IGNORE;
    int found = MASK_NONE;
    for (likeness by = BY_BOTH; found == MASK_NONE && by <= BY_NUMBER; by++)
        found = find_among(self->values, self->classes, value, by);
    return found;
}

int mask_code_nearest(const mask_code *self, mask_value value)
{
    int best = 0, least = INT32_MAX, own[3], other[3];
    mask_value_channels(value, own);
    for (int i = 0; i < self->classes; i++) {
        mask_value_channels(self->values[i], other);
        int sum =
            (value.colour == MASK_CLEAR) == (self->values[i].colour == MASK_CLEAR) ? 0 : MASK_CLEAR;
        for (int channel = 0; channel < 3; channel++)
            sum += (own[channel] - other[channel]) * (own[channel] - other[channel]);
        best = sum < least ? i : best;
        least = MIN(least, sum);
    }
    return best;
}

static bool parse_value(mask_value *value, const char *word)
{
    long long number;
    *value = (mask_value){MASK_NONE, MASK_NONE};
    if (text_same_word(word, "transparent"))
        value->colour = MASK_CLEAR;
    else if (*word == '#' && strlen(word) == 7 && strspn(word + 1, "0123456789abcdefABCDEF") == 6)
        value->colour = (int32_t)strtol(word + 1, NULL, 16);
    else if (text_parse_integer(word, &number) && number >= 0 && number <= UINT16_MAX)
        value->number = (int32_t)number;
    return value->number != MASK_NONE || value->colour != MASK_NONE;
}

xarxa_status mask_code_ignore(mask_code *self, const char *missing)
{
    for (short_text word; text_next_word(&word, &missing);) {
        mask_value value;
        if (text_same_word(word.text, "none"))
            continue;
        if (!parse_value(&value, word.text))
            return FAIL(XARXA_ERROR_USAGE,
                        "for masks, `missing` takes values such as 255, colours such as #e0e0c0, "
                        "transparent or none, not '%s'",
                        word.text);
        if (find_among(self->ignored, self->ignored_count, value, BY_BOTH) != MASK_NONE)
            continue;
        if (self->ignored_count == MAX_IGNORED_VALUES)
            return FAIL(XARXA_ERROR_USAGE, "`missing` names more than the limit of %d values",
                        MAX_IGNORED_VALUES);
        self->ignored[self->ignored_count++] = value;
    }
    return XARXA_OK;
}

void mask_code_number(mask_code *self, int classes)
{
    self->classes = classes;
    for (int i = 0; i < classes; i++)
        self->values[i] = (mask_value){i, MASK_NONE};
}

/* Masks of 0 and 255 and masks of 0 and 1 mean the same. */
static bool says_1_for_255(const mask_code *self, const mask_picture *mask)
{
    bool is_low = self->classes == 2 && self->values[0].colour == 0 &&
                  self->values[1].colour == UINT8_MAX * MASK_GREY && !mask->is_lossy;
    for (size_t i = 0; is_low && i < (size_t)mask->width * (size_t)mask->height; i++)
        is_low = mask->values[i].colour == 0 || mask->values[i].colour == MASK_GREY;
    return is_low;
}

static xarxa_status refuse_value(const mask_code *self, mask_value value, size_t x, size_t y,
                                 const char *path)
{
    enum { MOST_NAMED = 8 };
    error_set("%s: the pixel at x=%zu, y=%zu has the value %s, which is of no class; those are",
              path, x, y, mask_value_text(value).text);
    for (int i = 0; i < MIN(self->classes, MOST_NAMED); i++)
        error_append("%s %s", i > 0 ? "," : "", mask_value_text(self->values[i]).text);
    error_append("%s; correct the mask, or leave such pixels out with `missing=%s`",
                 self->classes > MOST_NAMED ? ", ..." : "", mask_value_text(value).text);
    return XARXA_ERROR_INPUT;
}

static xarxa_status apply_to_row(uint8_t *row, const mask_code *self, const mask_picture *mask,
                                 size_t y, bool is_low, const char *path)
{
    const mask_value *values = mask->values + y * (size_t)mask->width;
    int found = MASK_NONE;
    for (size_t x = 0; x < (size_t)mask->width; x++) {
        if (x == 0 || !mask_values_equal(values[x], values[x - 1])) {
            found = mask_code_find(self, values[x]);
            if (found == MASK_NONE && is_low)
                found = 1;
            if (found == MASK_NONE &&
                (self->takes_nearest || (mask->is_lossy && self->values[0].colour != MASK_NONE)))
                found = mask_code_nearest(self, values[x]);
            if (found == MASK_NONE)
                return refuse_value(self, values[x], x, y, path);
        }
        row[x] = (uint8_t)found;
    }
    return XARXA_OK;
}

xarxa_status mask_code_apply(picture *classes, const mask_code *self, const mask_picture *mask,
                             int orientation, const char *path)
{
    const image_reader stored = {.width = (size_t)mask->width,
                                 .height = (size_t)mask->height,
                                 .channels = 1,
                                 .orientation = orientation};
    classes->shape = picture_upright_shape(&stored);
    TRY(RESERVE(classes->pixels, classes->capacity, shape_size(classes->shape)));
    const bool is_low = says_1_for_255(self, mask);
    uint8_t *row;
    xarxa_status status = ALLOCATE(row, stored.width);
    for (size_t y = 0; status == XARXA_OK && y < stored.height; y++) {
        status = apply_to_row(row, self, mask, y, is_low, path);
        picture_take_row(classes, &stored, &(pixel_conversion){.channels = 1}, row, y);
    }
    free(row);
    return status;
}

static xarxa_status save_values(json_t *record, const char *key, const mask_value *values,
                                int count)
{
    json_t *list = json_array();
    TRY(json_put(record, key, list));
    for (int i = 0; i < count; i++)
        TRY(json_push(list, json_pack("[ii]", values[i].number, values[i].colour)));
    return XARXA_OK;
}

xarxa_status mask_code_save(const mask_code *self, data_schema *schema)
{
    json_decref(schema->names);
    schema->names = json_array();
    for (int i = 0; i < self->classes; i++)
        TRY(json_push(schema->names, json_string(mask_value_text(self->values[i]).text)));
    json_t *record =
        json_pack("{ss sb}", "kind", kind_names[self->kind], "nearest", self->takes_nearest);
    TRY(json_put(schema->reader, "masks", record));
    TRY(save_values(record, "values", self->values, self->classes));
    return save_values(record, "ignored", self->ignored, self->ignored_count);
}

static bool restore_values(mask_value *values, int *count, size_t most, json_t *list)
{
    bool is_sound = json_is_array(list) && json_array_size(list) <= most;
    for (*count = 0; is_sound && (size_t)*count < json_array_size(list); ++*count) {
        json_int_t number = 0, colour = 0;
        is_sound =
            json_unpack(json_array_get(list, (size_t)*count), "[II]", &number, &colour) == 0 &&
            number >= MASK_NONE && number <= UINT16_MAX && colour >= MASK_NONE &&
            colour <= MASK_CLEAR && MAX(number, colour) != MASK_NONE;
        values[*count] = (mask_value){(int32_t)number, (int32_t)colour};
    }
    return is_sound;
}

xarxa_status mask_code_restore(mask_code *self, const json_t *reader, int classes)
{
    const json_t *record = json_object_get(reader, "masks");
    int kind = 0;
    self->takes_nearest = json_is_true(json_object_get(record, "nearest"));
    bool is_sound = text_choose(&kind, text_at(record, "kind"), kind_names, "kind") == XARXA_OK &&
                    restore_values(self->values, &self->classes, MAX_MASK_CLASSES,
                                   json_object_get(record, "values")) &&
                    restore_values(self->ignored, &self->ignored_count, MAX_IGNORED_VALUES,
                                   json_object_get(record, "ignored")) &&
                    self->classes >= 2 && (classes == 0 || self->classes <= classes);
    self->kind = (mask_kind)kind;
    for (int i = 0; is_sound && kind != MASKS_COLOUR && i < self->classes; i++)
        is_sound = self->values[i].number >= 0 &&
                   (kind == MASKS_DEEP || self->values[i].number <= UINT8_MAX);
    return is_sound ? XARXA_OK
                    : FAIL(XARXA_ERROR_INPUT, "the model's record of its masks' values is damaged");
}
