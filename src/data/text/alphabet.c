/* Turns characters into tokens, and keeps the alphabet in a model's record. */
#include "data/text/alphabet.h"

#include <string.h>
#include <utf8proc.h>

enum { CODE_COUNT = 0x110000 };

/* Moves past a character of valid UTF-8. CR LF, the CR CR LF of a file that was converted twice,
 * and a lone CR are each a line feed. */
static int32_t take_code(const char **text)
{
    utf8proc_int32_t code = (unsigned char)**text;
    *text += code < 0x80 ? 1 : utf8proc_iterate((const utf8proc_uint8_t *)*text, -1, &code);
    if (code != '\r')
        return code;
    const size_t more = **text == '\r' && (*text)[1] == '\n' ? 2 : **text == '\n';
    *text += more;
    return '\n';
}

size_t characters_in(const char *text)
{
    size_t count = 0;
    for (; *text; count++)
        take_code(&text);
    return count;
}

xarxa_status alphabet_add(alphabet *self, const char *text)
{
    bool *is_seen;
    TRY(ALLOCATE(is_seen, CODE_COUNT));
    for (int i = 0; i < self->count; i++)
        is_seen[self->codes[i]] = true;
    size_t count = (size_t)self->count;
    while (*text) {
        const int32_t code = take_code(&text);
        count += !is_seen[code];
        is_seen[code] = true;
    }
    free(self->codes);
    self->count = 0;
    const xarxa_status status = ALLOCATE(self->codes, count);
    for (int32_t code = 0; status == XARXA_OK && (size_t)self->count < count; code++)
        if (is_seen[code])
            self->codes[self->count++] = code;
    free(is_seen);
    return status;
}

int alphabet_token(const alphabet *self, int32_t code)
{
    int first = 0;
    for (int left = self->count; left > 1; left -= left / 2)
        first += self->codes[first + left / 2] <= code ? left / 2 : 0;
    return self->count > 0 && self->codes[first] == code ? first : -1;
}

static character spell(int32_t code)
{
    character result = {{0}};
    utf8proc_encode_char(code, (utf8proc_uint8_t *)result.text);
    return result;
}

character alphabet_character(const alphabet *self, int token)
{
    return spell(self->codes[token]);
}

/* Marks are not, since they would sit on whatever came before. */
static bool is_visible(int32_t code)
{
    const char kind = *utf8proc_category_string(code);
    return kind != 'C' && kind != 'Z' && kind != 'M';
}

static short_text name_of(int32_t code)
{
    const char *word = code == ' '    ? "space"
                       : code == '\n' ? "newline"
                       : code == '\t' ? "tab"
                                      : NULL;
    short_text name;
    if (word || is_visible(code))
        snprintf(name.text, sizeof name.text, "%s", word ? word : spell(code).text);
    else
        snprintf(name.text, sizeof name.text, "U+%04X", (unsigned)code);
    return name;
}

static xarxa_status refuse_code(int32_t code, size_t line, size_t column)
{
    error_set("line %zu, column %zu: the model has never seen the character ", line, column);
    if (is_visible(code) || code == ' ' || code == '\n' || code == '\t')
        error_append("'%s' (U+%04X)", name_of(code).text, (unsigned)code);
    else
        error_append("%s", name_of(code).text);
    return XARXA_ERROR_INPUT;
}

xarxa_status alphabet_encode(const alphabet *self, float *tokens, const char *text)
{
    for (size_t line = 1, column = 1; *text;) {
        const int32_t code = take_code(&text);
        const int token = alphabet_token(self, code);
        if (token < 0)
            return refuse_code(code, line, column);
        *tokens++ = (float)token;
        line += code == '\n';
        column = code == '\n' ? 1 : column + 1;
    }
    return XARXA_OK;
}

bool schema_is_text(const data_schema *schema)
{
    return schema && json_object_get(schema->reader, "alphabet");
}

xarxa_status alphabet_record(const alphabet *self, data_schema *schema)
{
    text_builder all = {0};
    schema->names = json_array();
    schema->reader = json_object();
    xarxa_status status = XARXA_OK;
    for (int i = 0; status == XARXA_OK && i < self->count; i++) {
        status = text_append(&all, "%s", spell(self->codes[i]).text);
        if (status == XARXA_OK)
            status = json_push(schema->names, json_text(name_of(self->codes[i]).text));
    }
    if (status == XARXA_OK)
        status = json_put(schema->reader, "alphabet", json_text(all.text));
    free(all.text);
    return status;
}

xarxa_status alphabet_restore(alphabet *self, const data_schema *schema)
{
    const char *text = text_at(schema->reader, "alphabet");
    TRY(ALLOCATE(self->codes, strlen(text)));
    bool rises = !strchr(text, '\r');
    for (; rises && *text; self->count++) {
        self->codes[self->count] = take_code(&text);
        rises = self->count == 0 || self->codes[self->count] > self->codes[self->count - 1];
    }
    if (!rises || self->count == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "the model's alphabet is not a text of different characters in Unicode's "
                    "order; restore its file, or train it again");
    return XARXA_OK;
}
