/* A network as a description, which parses to the same network. */
#include "net/network.h"

#include <string.h>

static const char *name_of(const network *self, int source)
{
    return source == NETWORK_INPUT ? "input" : self->layers[source].name;
}

/* Words stay as they were written. The links and the name are added where those leave them out. */
static xarxa_status spell(text_builder *text, const network *self, int index,
                          const layer_options *options)
{
    const layer *spelled = &self->layers[index];
    if (spelled->kind->joins && strchr(name_of(self, spelled->sources[1]), '='))
        return FAIL(XARXA_ERROR_INPUT,
                    "%s cannot name the layer '%s', which would read as an option; give that a "
                    "name without '='",
                    spelled->kind->name, name_of(self, spelled->sources[1]));
    TRY(text_append(text, "%s", ""));
    if (spelled->kind->joins && options_find(options, NULL) < 0)
        TRY(text_append(text, " %s", name_of(self, spelled->sources[1])));
    for (const layer_word *word = options->words; word < options->words + options->count; word++)
        TRY(text_append(text, " %s%s%s", word->key ? word->key : "", word->key ? "=" : "",
                        word_value(word)));
    if (spelled->sources[0] != index - 1 && options_find(options, "from") < 0)
        TRY(text_append(text, " from=%s", name_of(self, spelled->sources[0])));
    if (strcmp(spelled->name, text_sizes(1, &(int64_t){index}).text) != 0 &&
        options_find(options, "name") < 0)
        TRY(text_append(text, " name=%s", spelled->name));
    return XARXA_OK;
}

xarxa_status network_spell_layer(network *self, int index, const layer_options *options)
{
    text_builder text = {0};
    const xarxa_status status = spell(&text, self, index, options);
    self->layers[index].words = text.text;
    return status;
}

xarxa_status network_print(char **description, const network *self)
{
    text_builder text = {0};
    xarxa_status status = text_append(&text, "input %s\n", shape_text(self->input).text);
    for (int i = 0; status == XARXA_OK && i < self->count; i++)
        status = text_append(&text, "%s%s\n", self->layers[i].kind->name, self->layers[i].words);
    *description = text.text;
    return status;
}
