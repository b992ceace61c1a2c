/* Strings: building them, reading numbers whatever the locale, and suggesting a spelling. */
#ifndef XARXA_BASE_TEXT_H
#define XARXA_BASE_TEXT_H

#include "base/error.h"

#include <stdarg.h>
#include <stdbool.h>

/* A short string returned by value, to be used within the expression that made it. */
typedef struct {
    char text[64];
} short_text;

/* A string that grows. It starts zeroed, and its owner frees `text`. */
typedef struct {
    char *text;
    size_t length, capacity;
} text_builder;

xarxa_status text_append(text_builder *builder, const char *format, ...) PRINTF_LIKE(2, 3);
xarxa_status text_append_list(text_builder *builder, const char *format, va_list arguments)
    PRINTF_LIKE(2, 0);

/* Allocate a string for the caller to free. The copy of NULL is NULL. */
xarxa_status text_format(char **text, const char *format, ...) PRINTF_LIKE(2, 3);
xarxa_status text_copy(char **text, const char *source);

/* Replaces each byte that is not part of valid UTF-8 with '?', as JSON needs. */
void text_repair_utf8(char *text);
bool text_is_utf8(const char *text);

/* How many of `size` bytes, which may include zeros, come before one that is not UTF-8. */
size_t text_utf8_length(const char *text, size_t size);

/* ASCII letters match in either case. */
bool text_same_word(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);
bool text_ends_with(const char *text, const char *suffix);
bool text_is_among(const char *word, const char *const *words, size_t count);
#define TEXT_IS_AMONG(word, array) text_is_among(word, array, COUNT_OF(array))

static inline char text_lower(char letter)
{
    return (char)(letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter);
}

/* Takes the next word off a list with commas or spaces between, which may be NULL. False at its
 * end. A long word is cut. */
bool text_next_word(short_text *word, const char **list);

/* The ending of a noun for so many things. */
static inline const char *text_plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* The bytes that a UTF-8 byte-order mark takes at the start of `text`: 3 or 0. */
static inline size_t text_mark_length(const char *text)
{
    return text[0] == '\xEF' && text[1] == '\xBB' && text[2] == '\xBF' ? 3 : 0;
}

/* The whole of `text` must be one finite decimal number. */
bool text_parse_integer(const char *text, long long *value);
bool text_parse_real(const char *text, double *value);

short_text text_count(double count);               /* "1,234,567" */
short_text text_bytes(size_t bytes);               /* "1.5 MB" */
short_text text_real(double value, int precision); /* as "%.*g", always with a point */
short_text text_float(float number);               /* the shortest that reads back the same */
short_text text_sizes(int rank, const int64_t *dimensions); /* "3x32x32" */

/* The search for the known word that a wrong one most resembles. Start it as {.word = wrong}. */
typedef struct {
    const char *word, *best;
    size_t distance;
} suggestion;

void suggestion_consider(suggestion *self, const char *candidate);

/* Appends "; did you mean 'BEST'?" to the error message, if any candidate was close. */
bool suggestion_offer(const suggestion *self);

/* Finds `word` in the NULL-terminated `choices`; a NULL word means the first. The error calls the
 * word `what` and lists the choices. */
xarxa_status text_choose(int *index, const char *word, const char *const *choices,
                         const char *what);

#endif
