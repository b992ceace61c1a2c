/* Numbers the words of a column of categories, so that the spellings of one word share a number. */
#include "data/table/table.h"
#include "data/targets.h"

#include <float.h>
#include <math.h>

/* The model's word that is the same number as `word`, or -1. */
static int32_t find_code(const column *self, const char *word)
{
    short_text key;
    const int32_t code = self->codes.list.count > 0 && code_fold(&key, word)
                             ? string_set_find(&self->codes, key.text)
                             : -1;
    return code < 0 ? -1 : self->code_words[code];
}

static xarxa_status number_word(const table *table, column *self, int32_t *number, const char *word)
{
    *number = string_set_find(&self->words, word);
    if (*number >= 0)
        return XARXA_OK;
    folded_name storage;
    const char *folded = word_fold(&storage, word, table->folding);
    *number = string_set_find(&self->folded_words, folded);
    *number = *number < 0 ? find_code(self, word) : *number;
    if (*number < 0) {
        TRY(string_set_add(&self->folded_words, number, folded));
        return string_set_add(&self->words, number, word);
    }
    if (self->respelled)
        return XARXA_OK;
    self->respelled_as = (size_t)*number;
    return text_copy(&self->respelled, word);
}

/* A program that takes codes for numbers writes 7.0 or 7 for 007. Where two of the model's are the
 * same number, as 1.1 and 1.10 are, neither stands for a third spelling. */
static xarxa_status index_codes(column *self)
{
    TRY(ALLOCATE(self->code_words, self->words.list.count));
    for (size_t i = 0; i < self->words.list.count; i++) {
        const size_t known = self->codes.list.count;
        short_text key;
        int32_t code;
        if (!code_fold(&key, string_list_at(&self->words.list, i)))
            continue;
        TRY(string_set_add(&self->codes, &code, key.text));
        self->code_words[code] = (size_t)code == known ? (int32_t)i : -1;
    }
    return XARXA_OK;
}

/* The spellings that a model knows come first, so that they are the ones that count. */
xarxa_status column_number_known_words(const table *table, column *self)
{
    const json_t *classes = self->role == ROLE_TARGET ? table->request->expected->names : NULL;
    int32_t number;
    for (size_t i = 0; i < self->categories.list.count; i++)
        TRY(number_word(table, self, &number, string_list_at(&self->categories.list, i)));
    for (size_t i = 0; i < json_array_size(classes); i++)
        if (json_is_string(json_array_get(classes, i)))
            TRY(number_word(table, self, &number, json_string_value(json_array_get(classes, i))));
    /* A run of release 0.1 goes on with the samples that it had. */
    const bool resumes = table->is_released && table->request->purpose == DATA_FOR_TRAINING;
    return table->folding == FOLD_NONE || resumes ? XARXA_OK : index_codes(self);
}

/* Each has its name, its share and its scaling in a model's metadata. */
enum { MAX_INPUT_CATEGORIES = 250000 };

xarxa_status column_read_word(table *table, column *self, const char *cell, double *slot)
{
    int32_t number;
    TRY(number_word(table, self, &number, cell));
    const int32_t most = self->role == ROLE_TARGET ? MAX_CATEGORIES : MAX_INPUT_CATEGORIES;
    table->is_past_limit =
        number >= most && !table->is_saved && !table->list.paths && self->role != ROLE_SERIES;
    if (table->is_past_limit)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s:%zu: column '%s' has more than the limit of %s categories; group them, "
                    "or `ignore` it",
                    table->reader.path, table->reader.start.line, self->name,
                    text_count(most).text);
    if (number >= 1 << FLT_MANT_DIG)
        return FAIL(XARXA_ERROR_INPUT, "%s:%zu: column '%s' has too many categories to tell apart",
                    table->reader.path, table->reader.start.line, self->name);
    *slot = number;
    return XARXA_OK;
}

/* A class that only the first row has is telling. Another category is, if no other is as rare. */
static xarxa_status check_first_word(const table *table, column *self)
{
    const size_t distinct = self->words.list.count;
    if (isnan(table->values[self->slot]) || 2 * distinct > table->rows)
        return XARXA_OK;
    size_t *counts, lone = 0;
    TRY(ALLOCATE(counts, distinct));
    for (size_t row = 0; row < table->rows; row++) {
        const double word = *row_slots(table, row, self);
        if (!isnan(word))
            counts[(size_t)word]++;
    }
    for (size_t i = 0; i < distinct; i++)
        lone += counts[i] == 1;
    self->starts_alone = counts[0] == 1 && (self->role == ROLE_TARGET || lone == 1);
    free(counts);
    return XARXA_OK;
}

xarxa_status table_check_first_row(table *self)
{
    if (self->layout.has_header || self->dialect->header != HEADER_GUESSED || self->is_saved)
        return XARXA_OK;
    for (column *each = self->columns; each < self->columns + self->count; each++)
        if (column_is_read(each) && each->kind == KIND_CATEGORY)
            TRY(check_first_word(self, each));
    return XARXA_OK;
}
