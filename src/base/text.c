/* String helpers that behave the same in every locale. */
#include "base/text.h"

#include "base/memory.h"

#include <errno.h>
#include <inttypes.h>
#include <langinfo.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

xarxa_status text_append_list(text_builder *builder, const char *format, va_list arguments)
{
    va_list measured;
    va_copy(measured, arguments);
    const int length = vsnprintf(NULL, 0, format, measured);
    va_end(measured);
    if (length < 0)
        return FAIL(XARXA_ERROR_MEMORY, "out of memory: a text is too long");
    TRY(RESERVE(builder->text, builder->capacity, builder->length + (size_t)length + 1));
    vsnprintf(builder->text + builder->length, (size_t)length + 1, format, arguments);
    builder->length += (size_t)length;
    return XARXA_OK;
}

xarxa_status text_append(text_builder *builder, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const xarxa_status status = text_append_list(builder, format, arguments);
    va_end(arguments);
    return status;
}

xarxa_status text_format(char **text, const char *format, ...)
{
    text_builder builder = {0};
    va_list arguments;
    va_start(arguments, format);
    const xarxa_status status = text_append_list(&builder, format, arguments);
    va_end(arguments);
    *text = builder.text;
    return status;
}

xarxa_status text_copy(char **text, const char *source)
{
    *text = NULL;
    return source ? text_format(text, "%s", source) : XARXA_OK;
}

bool text_same_word(const char *a, const char *b)
{
    while (*a && text_lower(*a) == text_lower(*b)) {
        a++;
        b++;
    }
    return *a == *b;
}

bool text_starts_with(const char *text, const char *prefix)
{
    while (*prefix && text_lower(*text) == text_lower(*prefix)) {
        text++;
        prefix++;
    }
    return !*prefix;
}

bool text_ends_with(const char *text, const char *suffix)
{
    const size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && text_same_word(text + length - suffix_length, suffix);
}

bool text_is_among(const char *word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (text_same_word(word, words[i]))
            return true;
    return false;
}

bool text_next_word(short_text *word, const char **list)
{
    if (!*list)
        return false;
    *list += strspn(*list, ", ");
    const size_t length = strcspn(*list, ", ");
    snprintf(word->text, sizeof word->text, "%.*s", (int)MIN(length, sizeof word->text), *list);
    *list += length;
    return length > 0;
}

bool text_parse_integer(const char *text, long long *value)
{
    if (text[strspn(text, "+-0123456789")] != '\0')
        return false;
    char *end;
    errno = 0;
    *value = strtoll(text, &end, 10);
    return end != text && *end == '\0' && errno == 0;
}

bool text_parse_real(const char *text, double *value)
{
    /* strtod wants the locale's decimal mark, so it is given that in place of the point. */
    char local[128];
    const size_t length = strspn(text, "+-0123456789.eE"), whole = strcspn(text, ".");
    if (text[length] != '\0' || length > sizeof local - 8)
        return false;
    const bool has_point = whole < length;
    snprintf(local, sizeof local, "%.*s%s%s", (int)whole, text,
             has_point ? nl_langinfo(RADIXCHAR) : "", text + whole + has_point);
    char *end;
    *value = strtod(local, &end);
    return end != local && *end == '\0' && isfinite(*value);
}

short_text text_count(double count)
{
    char digits[40];
    snprintf(digits, sizeof digits, "%.0f", count);
    short_text result = {{0}};
    for (size_t i = 0, length = 0, total = strlen(digits); i < total; i++) {
        if (i > 0 && (total - i) % 3 == 0)
            result.text[length++] = ',';
        result.text[length++] = digits[i];
    }
    return result;
}

short_text text_real(double value, int precision)
{
    short_text result;
    snprintf(result.text, sizeof result.text, "%.*g", precision, value);
    const char *mark = nl_langinfo(RADIXCHAR);
    char *point = strstr(result.text, mark);
    if (point) {
        *point = '.';
        memmove(point + 1, point + strlen(mark), strlen(point + strlen(mark)) + 1);
    }
    return result;
}

short_text text_float(float number)
{
    double parsed = 0;
    for (int precision = 6; precision < 9; precision++)
        if (text_parse_real(text_real(number, precision).text, &parsed) && (float)parsed == number)
            return text_real(number, precision);
    return text_real(number, 9);
}

short_text text_sizes(int rank, const int64_t *dimensions)
{
    short_text result = {"a scalar"};
    size_t length = 0;
    for (int i = 0; i < rank && length < sizeof result.text; i++)
        length += (size_t)snprintf(result.text + length, sizeof result.text - length, "%s%" PRId64,
                                   i > 0 ? "x" : "", dimensions[i]);
    return result;
}

short_text text_bytes(size_t bytes)
{
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
    double value = (double)bytes;
    size_t unit = 0;
    for (; value >= 999.5; unit++)
        value /= 1000;
    short_text result;
    snprintf(result.text, sizeof result.text, "%.16s %s", text_real(value, 3).text, units[unit]);
    return result;
}

enum { LONGEST_SUGGESTION = 63 };

/* Insertions, deletions, substitutions and swaps of neighbours. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned char table[LONGEST_SUGGESTION + 1][LONGEST_SUGGESTION + 1];
    for (size_t i = 0; i <= a_length; i++)
        for (size_t j = 0; j <= b_length; j++) {
            int cost = (int)(i + j);
            if (i > 0 && j > 0) {
                cost = table[i - 1][j - 1] + (text_lower(a[i - 1]) != text_lower(b[j - 1]));
                cost = MIN(cost, MIN(table[i - 1][j], table[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                cost = MIN(cost, table[i - 2][j - 2] + 1);
            table[i][j] = (unsigned char)cost;
        }
    return table[a_length][b_length];
}

void suggestion_consider(suggestion *self, const char *candidate)
{
    const size_t length = strlen(self->word), candidate_length = strlen(candidate);
    if (length > LONGEST_SUGGESTION || candidate_length > LONGEST_SUGGESTION)
        return;
    const size_t distance = edit_distance(self->word, length, candidate, candidate_length);
    if (distance <= (length + 2) / 3 && distance < length &&
        (!self->best || distance < self->distance)) {
        self->best = candidate;
        self->distance = distance;
    }
}

bool suggestion_offer(const suggestion *self)
{
    if (self->best)
        error_append("; did you mean '%s'?", self->best);
    return self->best != NULL;
}

xarxa_status text_choose(int *index, const char *word, const char *const *choices, const char *what)
{
    for (*index = 0; choices[*index]; ++*index)
        if (!word || text_same_word(word, choices[*index]))
            return XARXA_OK;
    *index = 0;
    error_set("unknown %s '%s'; the choices are ", what, word);
    for (int i = 0; choices[i]; i++)
        error_append("%s%s", i == 0 ? "" : choices[i + 1] ? ", " : " and ", choices[i]);
    return XARXA_ERROR_USAGE;
}
