/* One option: its names, its help, and the parsing of its value. */
#include "options/options.h"

#include "base/memory.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

static bool is_same_name(const char *a, const char *b)
{
    for (; *a && (*a == *b || (strchr("-_", *a) && *b && strchr("-_", *b))); a++)
        b++;
    return *a == *b;
}

const char *option_key(const option *self)
{
    return self->key ? self->key : self->places[0].member;
}

bool option_is_named(const option *self, const char *name)
{
    return is_same_name(self->name, name) || is_same_name(option_key(self), name);
}

const option *option_named(const char *name)
{
    for (const option *each = option_table; each->name; each++)
        if (option_is_named(each, name))
            return each;
    return NULL;
}

message_text option_spelled(const option *self)
{
    short_text token;
    snprintf(token.text, sizeof token.text, "`%s`", option_key(self));
    return message_spell(token.text);
}

static void append(message_text *line, const char *first, const char *second)
{
    const char *const parts[] = {first, second};
    for (size_t i = 0, length = strlen(line->text); i < COUNT_OF(parts); i++) {
        const size_t taken = MIN(strlen(parts[i]), sizeof line->text - 1 - length);
        memcpy(line->text + length, parts[i], taken);
        length += taken;
        line->text[length] = '\0';
    }
}

message_text option_help(const option *self)
{
    message_text line = message_spell(self->help ? self->help : "");
    /* Any other form of the value shows the choices itself. */
    const bool lists = self->choices && !self->has_more_choices && strcmp(self->value, "NAME") == 0;
    for (size_t i = 0; lists && self->choices[i]; i++)
        append(&line,
               i == 0                 ? (self->help ? ": " : "")
               : self->choices[i + 1] ? ", "
                                      : " or ",
               self->choices[i]);
    if (self->fallback || self->rule) {
        const message_text usual = message_spell(self->fallback ? self->fallback : self->rule);
        append(&line, *line.text ? " [" : "[", usual.text);
        append(&line, "]", "");
    }
    return line;
}

static const struct {
    field_type member;
    const char *range;
} types[] = {
    [OPTION_FLAG] = {FIELD_BOOL, "yes or no"},
    [OPTION_TEXT] = {FIELD_TEXT, "a value"},
    [OPTION_COUNT] = {FIELD_INT, "a whole number from 1"},
    [OPTION_INTEGER] = {FIELD_INT64, "a whole number from 0"},
    [OPTION_LIMIT] = {FIELD_INT64, "a whole number from 1"},
    [OPTION_WHOLE] = {FIELD_INT, "a whole number from 0"},
    [OPTION_REAL] = {FIELD_REAL, "a number from 0"},
    [OPTION_POSITIVE] = {FIELD_REAL, "a number above 0"},
    [OPTION_STEPS] = {FIELD_INT, "a number of steps, or 'epoch'"},
    [OPTION_BATCH] = {FIELD_INT, "a whole number from 1, or 'full'"},
    [OPTION_INTERVAL] = {FIELD_REAL, "a number of seconds above 0, or 'epoch'"},
};

const char *option_range(option_type type)
{
    return types[type].range;
}

field_type option_field_type(option_type type)
{
    return types[type].member;
}

bool option_parse(void *member, option_type type, const char *text)
{
    long long integer = -1;
    double real = -1;
    const bool is_integer = text_parse_integer(text, &integer);
    const bool is_count = is_integer && integer >= 1 && integer <= INT_MAX;
    const bool is_real = text_parse_real(text, &real);
    switch (type) {
    case OPTION_FLAG:
        *(bool *)member = text_same_word(text, "yes") || text_same_word(text, "true");
        return *(bool *)member || text_same_word(text, "no") || text_same_word(text, "false");
    case OPTION_TEXT:
        *(const char **)member = text;
        return *text != '\0';
    case OPTION_COUNT:
        *(int *)member = (int)integer;
        return is_count;
    case OPTION_STEPS:
        *(int *)member = is_count ? (int)integer : 0;
        return is_count || text_same_word(text, "epoch");
    case OPTION_BATCH:
        *(int *)member = is_count ? (int)integer : XARXA_FULL_BATCH;
        return is_count || text_same_word(text, "full");
    case OPTION_INTEGER:
    case OPTION_LIMIT:
        *(int64_t *)member = integer;
        return is_integer && integer >= (type == OPTION_LIMIT);
    case OPTION_WHOLE:
        *(int *)member = is_count ? (int)integer : XARXA_ZERO;
        return is_count || (is_integer && integer == 0);
    case OPTION_REAL:
        *(double *)member = real == 0 ? XARXA_ZERO : real;
        return is_real && real >= 0;
    case OPTION_POSITIVE:
        *(double *)member = real;
        return is_real && real > 0;
    case OPTION_INTERVAL:
        *(double *)member = is_real ? real : XARXA_EVERY_EPOCH;
        return is_real ? real > 0 : text_same_word(text, "epoch");
    }
    return false;
}

xarxa_status option_store(const option *self, void *base, const char *text)
{
    field_value parsed = {0};
    if (text && !option_parse(&parsed, self->type, text) && !self->may_be_empty)
        return FAIL(XARXA_ERROR_USAGE, "%s needs %s, not '%s'", option_spelled(self).text,
                    option_range(self->type), text);
    for (size_t i = 0; i < MAX_PLACES && self->places[i].member; i++)
        memcpy((char *)base + self->places[i].offset, &parsed,
               field_size(option_field_type(self->type)));
    return XARXA_OK;
}
