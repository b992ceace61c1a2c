/* The names of the layers in a repeated block. */
#include "net/block.h"

#include <string.h>

xarxa_status block_open(block *self, layer_options *options, const char *fallback)
{
    TRY(options_count_argument(options, "the number of times", &self->rounds));
    const char *name = options_text(options, "name");
    self->name = name ? name : fallback;
    self->is_named = name != NULL;
    return options_finish(options);
}

/* A layer of this round comes before one outside it. */
static const char *resolve(const block *self, const network_builder *builder, const char *given,
                           const char *own)
{
    if (json_object_get(builder->positions, own))
        return own;
    if (!text_same_word(given, "start"))
        return given;
    return self->start == NETWORK_INPUT ? "input" : builder->network->layers[self->start].name;
}

xarxa_status block_qualify(block *self, const network_builder *builder, layer_spec *spec,
                           bool is_last)
{
    block_free(self);
    for (int i = 0; i < spec->options.count; i++) {
        layer_word *word = &spec->options.words[i];
        const bool refers = word_has_key(word, "from") || word_has_key(word, "tie") ||
                            word_has_key(word, "reuse") || (!word->key && spec->kind->joins);
        if (!refers && !word_has_key(word, "name"))
            continue;
        TRY(text_format(&self->names[i], "%s.%d.%s", self->name, self->round, word->text));
        word->text = refers ? resolve(self, builder, word->text, self->names[i]) : self->names[i];
    }
    if (!is_last || !self->is_named)
        return XARXA_OK;
    TRY(text_format(&self->names[MAX_WORDS], "%s.%d", self->name, self->round));
    return options_default(&spec->options, word_text("name", self->names[MAX_WORDS]));
}

void block_free(block *self)
{
    for (size_t i = 0; i < COUNT_OF(self->names); i++)
        free(self->names[i]);
    memset((void *)self->names, 0, sizeof self->names);
}
