/* Describes a model's encoding of its table, by the reader's own view of the model's record. */
#include "data/table/row_encoding.h"

#include "data/offsets.h"
#include "data/table/table.h"

#include <float.h>
#include <string.h>
#include <utf8proc.h>

/* ---- Spellings. A model keeps only the first of a category, and other programs cannot fold text
 * as the reader does. So the usual ones are made up, and the reader says what each means ---- */

typedef struct {
    table *table;
    column *source;
    encoded_column *result;
} speller;

static xarxa_status add_spelling(encoded_column *self, const char *text, int32_t category)
{
    const size_t known = self->spellings.list.count;
    int32_t number;
    TRY(RESERVE(self->meanings, self->meanings_capacity, known + 1));
    TRY(string_set_add(&self->spellings, &number, text));
    if ((size_t)number == known)
        self->meanings[number] = category;
    return XARXA_OK;
}

/* Adds `text` if the reader, to which it comes as `cell`, takes that for a category. */
static xarxa_status try_spelling(const speller *self, const char *text, const char *cell)
{
    if (string_set_find(&self->result->spellings, text) >= 0 ||
        missing_matches(&self->table->dialect->missing, cell, false))
        return XARXA_OK;
    double word;
    TRY(column_read_word(self->table, self->source, cell, &word));
    const int32_t category = string_set_find(
        &self->source->categories, string_list_at(&self->source->words.list, (size_t)word));
    return category < 0 ? XARXA_OK : add_spelling(self->result, text, category);
}

static xarxa_status try_between(const speller *self, const char *before, const char *word,
                                const char *after)
{
    folded_name text;
    if (snprintf(text.text, sizeof text.text, "%s%s%s", before, word, after) >= (int)sizeof text)
        return XARXA_OK;
    return try_spelling(self, text.text, *before == ' ' || *after == ' ' ? word : text.text);
}

typedef enum { CASE_LOWER, CASE_UPPER, CASE_SENTENCE, CASE_TITLE, CASE_COUNT } letter_case;

/* A character may grow by half in another case, and a word's ending must still fit. */
enum { LONGEST_RESPELLED = sizeof(folded_name) / 2 };

static folded_name recase(const char *word, letter_case wanted)
{
    folded_name result;
    utf8proc_uint8_t *end = (utf8proc_uint8_t *)result.text;
    bool is_capital = wanted != CASE_LOWER;
    utf8proc_int32_t code;
    for (utf8proc_ssize_t size;
         *word && (size = utf8proc_iterate((const utf8proc_uint8_t *)word, -1, &code)) > 0;
         word += size) {
        end += utf8proc_encode_char((is_capital ? utf8proc_toupper : utf8proc_tolower)(code), end);
        is_capital = wanted == CASE_UPPER || (wanted == CASE_TITLE && (code == ' ' || code == '-'));
    }
    *end = '\0';
    return result;
}

static xarxa_status try_endings(const speller *self, const char *word)
{
    TRY(try_between(self, "", word, ""));
    return try_between(self, "", word, ".");
}

static xarxa_status try_cases(const speller *self, const char *word)
{
    char *composed = (char *)utf8proc_NFC((const utf8proc_uint8_t *)word);
    if (!composed)
        return FAIL(XARXA_ERROR_MEMORY, "out of memory");
    xarxa_status status = try_endings(self, word);
    for (int i = 0; status == XARXA_OK && i < CASE_COUNT && strlen(composed) < LONGEST_RESPELLED;
         i++)
        status = try_endings(self, recase(composed, (letter_case)i).text);
    free(composed);
    return status;
}

/* With its accents as characters of their own, as macOS has them in the names of files. */
static xarxa_status try_decomposed(const speller *self, const char *word)
{
    char *decomposed = (char *)utf8proc_NFD((const utf8proc_uint8_t *)word);
    const xarxa_status status = decomposed ? try_spelling(self, decomposed, decomposed)
                                           : FAIL(XARXA_ERROR_MEMORY, "out of memory");
    free(decomposed);
    return status;
}

/* As a program writes a code that it has read as a number: 007 is 7 or 7.0. */
static xarxa_status try_numbers(const speller *self, const char *word)
{
    double value;
    if (!cell_number(word, '.', &value) && !cell_number(word, ',', &value))
        return XARXA_OK;
    const short_text plain = text_real(value, DBL_DIG);
    TRY(try_between(self, "", plain.text, ""));
    return try_between(self, "", plain.text, ".0");
}

static xarxa_status respell(const speller *self, const char *word)
{
    if (strlen(word) >= LONGEST_RESPELLED)
        return XARXA_OK;
    folded_name folded;
    TRY(try_between(self, " ", word, ""));
    TRY(try_between(self, "", word, " "));
    TRY(try_cases(self, word));
    TRY(try_cases(self, word_fold(&folded, word, self->table->folding)));
    TRY(try_decomposed(self, word));
    return try_numbers(self, word);
}

static xarxa_status list_spellings(const speller *self)
{
    const string_set *categories = &self->source->categories;
    for (size_t i = 0; i < categories->list.count; i++)
        TRY(add_spelling(self->result, string_list_at(&categories->list, i), (int32_t)i));
    const int32_t empty = string_set_find(categories, EMPTY_CATEGORY);
    if (self->source->is_known && empty >= 0)
        TRY(add_spelling(self->result, "", empty));
    TRY(column_number_known_words(self->table, self->source));
    for (size_t i = 0; i < categories->list.count; i++)
        TRY(respell(self, string_list_at(&categories->list, i)));
    return XARXA_OK;
}

/* ---- The columns ---- */

static xarxa_status add_column(row_encoding *self, table *table, column *source)
{
    const json_t *offsets =
        json_object_get(json_object_get(table->request->expected->reader, "offsets"), "inputs");
    encoded_column *added = &self->columns[self->count++];
    *added = (encoded_column){.kind = source->kind == KIND_CATEGORY ? ENCODED_CATEGORY
                                      : source->kind == KIND_DATE   ? ENCODED_DATE
                                                                    : ENCODED_NUMBER,
                              .first = self->own_inputs,
                              .count = column_input_count(source),
                              .first_known = self->known_inputs,
                              .is_known = source->is_known && table->horizon > 0,
                              .has_time = source->has_time,
                              .has_missing_numbers = self->missing_count > 0 &&
                                                     (source->kind == KIND_NUMBER ||
                                                      !strcmp(source->dates.format.text, "%s"))};
    if (added->kind != ENCODED_CATEGORY)
        added->offset = json_number_value(json_array_get(offsets, added->first));
    self->has_offsets |= added->offset != 0;
    self->own_inputs += added->count;
    self->known_inputs += added->is_known ? added->count : 0;
    TRY(text_copy(&added->name, source->name));
    TRY(ALLOCATE(added->fill, added->count));
    for (size_t i = 0; i < added->count; i++) {
        added->fill[i] = (float)(source->fill[i] - (i == 0 ? added->offset : 0));
        if (!isfinite(added->fill[i]))
            return FAIL(XARXA_ERROR_INPUT,
                        "the model's record of column '%s' is damaged; train it again",
                        source->name);
    }
    return added->kind == ENCODED_CATEGORY ? list_spellings(&(speller){table, source, added})
                                           : XARXA_OK;
}

/* A number is also missing as it is once it has been through a float. */
static xarxa_status list_missing_numbers(row_encoding *self, const missing_list *missing)
{
    TRY(ALLOCATE(self->missing_numbers, 2 * missing->number_count));
    for (size_t i = 0; i < missing->number_count; i++) {
        const double number = missing->numbers[i];
        if (isfinite(number))
            self->missing_numbers[self->missing_count++] = number;
        if (fabs(number) <= FLT_MAX && (float)number != number)
            self->missing_numbers[self->missing_count++] = (float)number;
    }
    return XARXA_OK;
}

static xarxa_status describe(row_encoding *self, table *table, table_dialect *dialect,
                             const json_t *saved)
{
    const size_t count = json_array_size(json_object_get(saved, "columns"));
    TRY(dialect_settle(dialect, table->request->options, saved));
    table_take_dialect(table, dialect, saved);
    TRY(ALLOCATE(table->columns, count));
    table->count = count;
    TRY(table_load_saved(table, table->columns, saved));
    TRY(list_missing_numbers(self, &dialect->missing));
    TRY(ALLOCATE(self->columns, count));
    for (column *each = table->columns; each < table->columns + count; each++)
        if (column_is_input(table, each))
            TRY(add_column(self, table, each));
    self->is_exact = dialect->is_exact;
    self->window = (size_t)table->window;
    self->copies = self->known_inputs > 0 ? (size_t)table_known_copies(table) : 0;
    self->ahead = self->known_inputs > 0 ? (size_t)table->horizon : 0;
    if (self->count == 0 || row_encoding_size(self) > SHAPE_MAX_SIZE)
        return FAIL(XARXA_ERROR_INPUT,
                    "the model's record of its table is damaged; train it again");
    return XARXA_OK;
}

xarxa_status row_encoding_make(row_encoding *self, const data_schema *schema)
{
    const json_t *saved = json_object_get(schema->reader, "table");
    if (!saved)
        return XARXA_OK;
    const read_request request = {
        .options = &(xarxa_data_options){0}, .expected = schema, .purpose = DATA_FOR_PREDICTION};
    table source = {.request = &request, .reader.path = "the model", .is_saved = true};
    table_dialect dialect = {0};
    const xarxa_status status = describe(self, &source, &dialect, saved);
    missing_list_free(&dialect.missing);
    columns_free(source.columns, source.count);
    return status;
}

void row_encoding_free(row_encoding *self)
{
    for (size_t i = 0; i < self->count; i++) {
        free(self->columns[i].name);
        free(self->columns[i].fill);
        string_set_free(&self->columns[i].spellings);
        free(self->columns[i].meanings);
    }
    free(self->columns);
    free(self->missing_numbers);
    *self = (row_encoding){0};
}

xarxa_status row_encoding_offsets(const row_encoding *self, double **offsets)
{
    *offsets = NULL;
    if (!self->has_offsets)
        return XARXA_OK;
    const size_t size = row_encoding_size(self);
    TRY(ALLOCATE(*offsets, size));
    for (double *row = *offsets; row < *offsets + size; row += row_encoding_width(self))
        for (const encoded_column *each = self->columns; each < self->columns + self->count;
             each++) {
            row[each->first] = each->offset;
            for (size_t copy = 0; each->is_known && copy < self->copies; copy++)
                row[self->own_inputs + copy * self->known_inputs + each->first_known] =
                    each->offset;
        }
    return XARXA_OK;
}
