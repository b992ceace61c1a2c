/* Typed access to a layer's words. The parser adds the place to each error. */
#include "net/options.h"

#include <string.h>

layer_word word_text(const char *key, const char *text)
{
    return (layer_word){.key = key, .text = text};
}

layer_word word_count(const char *key, int64_t count)
{
    return word_sizes(key, 1, &count);
}

layer_word word_sizes(const char *key, int count, const int64_t *sizes)
{
    return (layer_word){.key = key, .made = text_sizes(count, sizes)};
}

layer_word word_real(const char *key, float value)
{
    return (layer_word){.key = key, .made = text_float(value)};
}

bool word_has_key(const layer_word *self, const char *key)
{
    return key ? self->key && text_same_word(self->key, key) : !self->key;
}

int options_find(const layer_options *self, const char *key)
{
    for (int i = 0; i < self->count; i++)
        if (word_has_key(&self->words[i], key))
            return i;
    return -1;
}

xarxa_status options_add(layer_options *self, layer_word word)
{
    if (!*word_value(&word))
        return XARXA_OK;
    if (self->count == MAX_WORDS)
        return FAIL(XARXA_ERROR_INPUT, "too many words; end each layer with ';' or a new line");
    self->words[self->count++] = word;
    return XARXA_OK;
}

xarxa_status options_default(layer_options *self, layer_word word)
{
    return options_find(self, word.key) < 0 ? options_add(self, word) : XARXA_OK;
}

xarxa_status options_add_all(layer_options *self, const layer_word *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        TRY(options_add(self, words[i]));
    return XARXA_OK;
}

xarxa_status options_split(layer_options *self, char *text)
{
    char *rest;
    *self = (layer_options){.layer = strtok_r(text, BLANKS, &rest)};
    for (char *word; (word = strtok_r(NULL, BLANKS, &rest));) {
        char *equals = strchr(word, '=');
        if (equals && (equals == word || equals[1] == '\0'))
            return FAIL(XARXA_ERROR_INPUT, "'%s' should be key=value, with no space around the '='",
                        word);
        if (equals)
            *equals = '\0';
        TRY(options_add(self, equals ? word_text(word, equals + 1) : word_text(NULL, word)));
    }
    return XARXA_OK;
}

int parse_sizes(const char *text, int *sizes, int capacity, int least, int greatest)
{
    for (int count = 0; count < capacity; text++) {
        const char *first = text;
        int64_t value = 0;
        for (; *text >= '0' && *text <= '9' && value <= greatest; text++)
            value = 10 * value + (*text - '0');
        if (text == first || value < least || value > greatest)
            return 0;
        sizes[count++] = (int)value;
        if (*text == '\0')
            return count;
        if (*text != 'x' && *text != 'X')
            return 0;
    }
    return 0;
}

bool parse_shape(const char *text, shape *result)
{
    int sizes[3];
    const int count = parse_sizes(text, sizes, 3, 1, SHAPE_MAX_SIZE);
    if (count > 0)
        *result = count == 1   ? shape_flat(sizes[0])
                  : count == 2 ? shape_sequence(sizes[0], sizes[1])
                               : (shape){sizes[0], sizes[1], sizes[2], SHAPE_IMAGE};
    return count > 0;
}

xarxa_status parse_extent(const char *text, const char *what, extent *size)
{
    int sizes[2];
    const int count = parse_sizes(text, sizes, 2, 1, MAX_WINDOW);
    if (count == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s should be like 3 or 3x5 (height by width), each from 1 to %d, not '%s'",
                    what, MAX_WINDOW, text);
    *size = (extent){sizes[0], sizes[count - 1]};
    return XARXA_OK;
}

xarxa_status parse_probability(const char *text, const char *what, float *probability)
{
    double number;
    if (!text_parse_real(text, &number) || number < 0 || number > 1 || (float)number == 1)
        return FAIL(XARXA_ERROR_INPUT, "%s should be at least 0 and below 1, not '%s'", what, text);
    *probability = (float)number;
    return XARXA_OK;
}

static xarxa_status parse_count(const char *text, const char *what, int *count)
{
    if (parse_sizes(text, count, 1, 1, SHAPE_MAX_SIZE) == 0)
        return FAIL(XARXA_ERROR_INPUT, "%s should be a whole number from 1 to 2^30, not '%s'", what,
                    text);
    return XARXA_OK;
}

xarxa_status options_argument(layer_options *self, const char *what, const char **text)
{
    for (int i = 0; i < self->count; i++)
        if (!self->words[i].key && !self->words[i].used) {
            self->words[i].used = true;
            *text = word_value(&self->words[i]);
            return XARXA_OK;
        }
    return FAIL(XARXA_ERROR_INPUT, "'%s' should be followed by %s", self->layer, what);
}

xarxa_status options_count_argument(layer_options *self, const char *what, int *count)
{
    const char *text;
    TRY(options_argument(self, what, &text));
    return parse_count(text, what, count);
}

static bool is_known(const layer_options *self, const char *key)
{
    for (int i = 0; i < self->known_count; i++)
        if (text_same_word(self->known[i], key))
            return true;
    return false;
}

const char *options_text(layer_options *self, const char *key)
{
    if (self->known_count < MAX_WORDS && !is_known(self, key))
        self->known[self->known_count++] = key;
    const int index = options_find(self, key);
    if (index < 0)
        return NULL;
    self->words[index].used = true;
    return word_value(&self->words[index]);
}

xarxa_status options_count(layer_options *self, const char *key, int *count)
{
    const char *text = options_text(self, key);
    return text ? parse_count(text, key, count) : XARXA_OK;
}

xarxa_status options_choice(layer_options *self, const char *key, const char *const *choices,
                            int *index)
{
    const char *text = options_text(self, key);
    return !text || text_choose(index, text, choices, key) == XARXA_OK ? XARXA_OK
                                                                       : XARXA_ERROR_INPUT;
}

xarxa_status options_flag(layer_options *self, const char *key, bool *flag)
{
    int index = *flag ? 0 : 1;
    TRY(options_choice(self, key, (const char *const[]){"yes", "no", NULL}, &index));
    *flag = index == 0;
    return XARXA_OK;
}

xarxa_status options_real(layer_options *self, const char *key, double least, double greatest,
                          float *value)
{
    const char *text = options_text(self, key);
    double number = *value;
    if (text && !(text_parse_real(text, &number) && number >= least && number <= greatest))
        return FAIL(XARXA_ERROR_INPUT, "%s should be a number from %s to %s, not '%s'", key,
                    text_real(least, 6).text, text_real(greatest, 6).text, text);
    *value = (float)number;
    return XARXA_OK;
}

static xarxa_status refuse_option(const layer_options *self, const char *key)
{
    if (is_known(self, key))
        return FAIL(XARXA_ERROR_INPUT, "the option '%s' is given twice", key);
    suggestion closest = {.word = key};
    for (int i = 0; i < self->known_count; i++)
        suggestion_consider(&closest, self->known[i]);
    error_set("%s has no option '%s'", self->layer, key);
    if (!suggestion_offer(&closest))
        for (int i = 0; i < self->known_count; i++)
            error_append("%s%s", i == 0 ? "; it has " : ", ", self->known[i]);
    return XARXA_ERROR_INPUT;
}

xarxa_status options_finish(const layer_options *self)
{
    for (int i = 0; i < self->count; i++) {
        if (self->words[i].used)
            continue;
        if (self->words[i].key)
            return refuse_option(self, self->words[i].key);
        return FAIL(XARXA_ERROR_INPUT,
                    "unexpected '%s' after %s; write options as key=value, and end a layer with "
                    "';' or a new line",
                    word_value(&self->words[i]), self->layer);
    }
    return XARXA_OK;
}
