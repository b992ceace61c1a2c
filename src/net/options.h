/* The words after a layer's name in a description: arguments, and KEY=VALUE options. */
#ifndef XARXA_NET_OPTIONS_H
#define XARXA_NET_OPTIONS_H

#include "device/op.h"

enum { MAX_WORDS = 16, MAX_WINDOW = 1 << 15 };

typedef struct {
    const char *key;  /* NULL for an argument */
    const char *text; /* the value; NULL if it is in `made` */
    short_text made;
    bool used;
} layer_word;

static inline const char *word_value(const layer_word *self)
{
    return self->text ? self->text : self->made.text;
}

/* A NULL key is that of an argument. */
bool word_has_key(const layer_word *self, const char *key);

/* Words that no text has spelled. `key` and `text` must outlive them. */
layer_word word_text(const char *key, const char *text);
layer_word word_count(const char *key, int64_t count);
layer_word word_sizes(const char *key, int count, const int64_t *sizes);
layer_word word_real(const char *key, float value);
#define NO_WORD ((layer_word){0})

typedef struct {
    const char *layer;
    layer_word words[MAX_WORDS];
    int count;
    const char *known[MAX_WORDS]; /* the keys that were asked for, to suggest one */
    int known_count;
} layer_options;

/* The first word with this key, or -1. */
int options_find(const layer_options *self, const char *key);

/* Adds a word, unless it is NO_WORD. */
xarxa_status options_add(layer_options *self, layer_word word);
xarxa_status options_add_all(layer_options *self, const layer_word *words, size_t count);

/* Adds an option unless it is given, so that the description records what it came to. */
xarxa_status options_default(layer_options *self, layer_word word);

/* The last two arguments of options_add_all(), for some words. */
#define WORDS(...)                     \
    (const layer_word[]){__VA_ARGS__}, \
        sizeof((const layer_word[]){__VA_ARGS__}) / sizeof(layer_word)

/* What separates words. */
#define BLANKS " \t\r\f\v"

/* Cuts a statement, in place, into its layer's name and the words after it. */
xarxa_status options_split(layer_options *self, char *text);

/* The next argument, which must be there; `what` describes it: "the number of outputs". */
xarxa_status options_argument(layer_options *self, const char *what, const char **text);
xarxa_status options_count_argument(layer_options *self, const char *what, int *count);

/* An option's text, or NULL. The typed forms leave the default in place if it is absent. */
const char *options_text(layer_options *self, const char *key);
xarxa_status options_count(layer_options *self, const char *key, int *count);
xarxa_status options_flag(layer_options *self, const char *key, bool *flag);
xarxa_status options_real(layer_options *self, const char *key, double least, double greatest,
                          float *value);
xarxa_status options_choice(layer_options *self, const char *key, const char *const *choices,
                            int *index);

/* Refuses any word that nobody has asked for. */
xarxa_status options_finish(const layer_options *self);

/* Reads "3" or "3x5x..." and returns how many numbers there were; 0 if the text is anything else,
 * or a number is out of range. */
int parse_sizes(const char *text, int *sizes, int capacity, int least, int greatest);
/* 784, 96x7 or 3x32x32. */
bool parse_shape(const char *text, shape *result);

xarxa_status parse_probability(const char *text, const char *what, float *probability);
xarxa_status parse_extent(const char *text, const char *what, extent *size);

#endif
