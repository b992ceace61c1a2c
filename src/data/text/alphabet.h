/* An alphabet: the characters that a model of text knows. A character is a Unicode code point, and
 * its token is its place here. Every kind of line break counts as one "\n". */
#ifndef XARXA_DATA_TEXT_ALPHABET_H
#define XARXA_DATA_TEXT_ALPHABET_H

#include "data/data.h"

/* It starts zeroed, and its owner frees `codes`. */
typedef struct {
    int32_t *codes; /* rising */
    int count;
} alphabet;

/* A character in UTF-8. */
typedef struct {
    char text[5];
} character;

/* Adds the characters of UTF-8 `text`. Tokens change. */
xarxa_status alphabet_add(alphabet *self, const char *text);

/* -1 for a character that it lacks. */
int alphabet_token(const alphabet *self, int32_t code);

character alphabet_character(const alphabet *self, int token);

/* The number of characters in UTF-8 `text`. */
size_t characters_in(const char *text);

/* Writes a token for each of them. The error names the first that the alphabet lacks, and its
 * place, and leaves the remedy to the caller. */
xarxa_status alphabet_encode(const alphabet *self, float *tokens, const char *text);

/* Whether the schema is that of text, and so has an alphabet. */
bool schema_is_text(const data_schema *schema);

/* Puts it into a schema, with a name that can be seen for each class; and reads it from there. */
xarxa_status alphabet_record(const alphabet *self, data_schema *schema);
xarxa_status alphabet_restore(alphabet *self, const data_schema *schema);

#endif
