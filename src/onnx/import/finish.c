/* Names the drafts that the output needs, and builds the network and its weights from them. */
#include "onnx/import/drafts.h"

/* Into one word of a description, which a pattern can name. NULL for no usable name. */
static const char *clean(char *name)
{
    text_repair_utf8(name);
    for (char *letter = name; *letter; letter++)
        if ((unsigned char)*letter <= ' ' || strchr("#;=\x7F", *letter))
            *letter = '_';
    return *name && strlen(name) <= 100 && !text_same_word(name, "input") ? name : NULL;
}

xarxa_status scope_of_node(importer *self, const node *named, const char **scope)
{
    const char *path = named->proto->name;
    *scope = NULL;
    if (!path || path[0] != '/')
        return XARXA_OK;
    char *name;
    TRY(SCRATCH(&self->drafting.memory, name, strlen(path)));
    size_t length = 0;
    for (const char *part = path + 1, *end; (end = strchr(part, '/')); part = end + 1) {
        const size_t size = (size_t)(end - part);
        /* A member of a Sequential repeats its container's name. */
        if (strncmp(end + 1, part, size) == 0 && end[1 + size] == '.')
            continue;
        if (length > 0)
            name[length++] = '.';
        memcpy(name + length, part, size);
        length += size;
    }
    *scope = clean(name);
    return XARXA_OK;
}

static xarxa_status offer_name(json_t *taken, draft *named, const char *name)
{
    if (!name || named->name || named->position < 0 || json_object_get(taken, name))
        return XARXA_OK;
    named->name = name;
    return json_put(taken, name, json_null());
}

/* Offers a tensor's name without its last `cut` letters. */
static xarxa_status offer_part(importer *self, json_t *taken, draft *named, const char *tensor,
                               size_t cut)
{
    char *name = scratch_text(&self->memory, "%.*s", (int)(strlen(tensor) - cut), tensor);
    return name ? offer_name(taken, named, clean(name)) : XARXA_ERROR_MEMORY;
}

/* Exporters number the constants that they have computed, or name them after a node. */
static xarxa_status offer_own_name(importer *self, json_t *taken, draft *named)
{
    const char *name = named->own_name;
    if (!name || strpbrk(name, ":/") || strncmp(name, "val_", 4) == 0 ||
        !name[strspn(name, "0123456789")])
        return XARXA_OK;
    const bool is_bias = text_ends_with(name, ".bias") || text_ends_with(name, "_bias");
    return offer_part(self, taken, named, name, is_bias ? strlen(".bias") : 0);
}

static xarxa_status offer_position(importer *self, json_t *taken, draft *named)
{
    for (int attempt = 0; named->position >= 0 && !named->name; attempt++) {
        const char *name = attempt == 0
                               ? scratch_text(&self->memory, "%d", named->position)
                               : scratch_text(&self->memory, "%d_%d", named->position, attempt);
        if (!name)
            return XARXA_ERROR_MEMORY;
        TRY(offer_name(taken, named, name));
    }
    return XARXA_OK;
}

/* The weights' own names come first, so that the tensors are called what PyTorch called them. */
static xarxa_status choose_names(importer *self, json_t *taken)
{
    draft **const first = self->drafting.drafts;
    const int count = self->drafting.count;
    for (int i = 0; i < count; i++)
        if (first[i]->weights_name && text_ends_with(first[i]->weights_name, ".weight"))
            TRY(offer_part(self, taken, first[i], first[i]->weights_name, strlen(".weight")));
    for (int i = 0; i < count; i++)
        TRY(offer_own_name(self, taken, first[i]));
    for (int i = 0; i < count; i++)
        TRY(offer_name(taken, first[i], first[i]->parameters[0] ? first[i]->scope : NULL));
    for (int i = 0; i < count; i++)
        TRY(offer_name(taken, first[i],
                       first[i]->is_move && !self->is_own ? NULL : first[i]->scope));
    for (int i = 0; i < count; i++)
        TRY(offer_position(self, taken, first[i]));
    return XARXA_OK;
}

static xarxa_status add_layer_of(network_builder *builder, const importer *self, const draft *added)
{
    layer_spec spec = {.kind = added->kind, .name = added->name};
    for (int which = 0; which <= added->kind->joins; which++)
        spec.sources[which] = draft_at(self, added->sources[which])->position;
    TRY(options_add_all(&spec.options, added->words, added->word_count));
    if (added->may_lack_bias && !added->has_bias)
        TRY(options_add(&spec.options, word_text("bias", "no")));
    if (added->tie != NO_SOURCE)
        TRY(options_add(&spec.options, word_text("tie", draft_at(self, added->tie)->name)));
    if (added->links)
        TRY(options_add_all(&spec.options, added->links->words, (size_t)added->links->count));
    else if (self->is_traced && added->parameters[0])
        TRY(options_default(&spec.options, word_text("frozen", "yes")));
    return builder_add(builder, &spec);
}

static xarxa_status build(network_builder *builder, const importer *self)
{
    const drafting *all = &self->drafting;
    TRY(builder_start(builder, all->input));
    for (int i = 0; i <= all->last; i++)
        if (all->drafts[i]->position >= 0)
            TRY(add_layer_of(builder, self, all->drafts[i]));
    /* A network needs a layer, even where the graph only scales its input. */
    if (all->last == NETWORK_INPUT)
        TRY(builder_append(builder, &dropout_layer, WORDS(word_count(NULL, 0))));
    return builder_finish(builder, &self->content->network);
}

static xarxa_status fill_layer(onnx_content *content, const draft *source)
{
    const layer *filled = &content->network->layers[source->position];
    for (int which = 0; which < filled->parameter_count; which++) {
        const parameter *p = &filled->parameters[which];
        const float *values = source->parameters[which + filled->is_tied];
        const char *fault = parameter_fault(p, filled, values);
        if (fault)
            return REFUSE("'%s' holds %s", p->name, fault);
        parameter_import(p, content->values, values);
    }
    return XARXA_OK;
}

xarxa_status drafts_finish(importer *self)
{
    drafting *all = &self->drafting;
    onnx_content *content = self->content;
    json_t *taken = json_object();
    xarxa_status status = choose_names(self, taken);
    json_decref(taken);
    network_builder builder = {0};
    if (status == XARXA_OK)
        status = build(&builder, self);
    builder_free(&builder);
    TRY(status);
    if (self->mirror.start && network_mirror(content->network) < 0)
        return REFUSE("the output '%s' is of a mirrored batch that is never averaged",
                      self->output->name);
    TRY(network_allocate_values(content->network, &content->values));
    for (int i = 0; i <= all->last; i++)
        if (all->drafts[i]->position >= 0 && !all->drafts[i]->links)
            TRY(fill_layer(content, all->drafts[i]));
    content->inputs = all->inputs;
    all->inputs = (scaling){0};
    return XARXA_OK;
}
