/* Adds drafts, with their words and their tensors. */
#include "onnx/import/drafts.h"

#include "base/system.h"

/* Patterns and layouts leave drafts that nothing reads, but not so many. */
enum { MAX_DRAFTS = 4 * MAX_LAYERS, SHARED_AMONG = 64 };

draft *draft_at(const importer *self, int index)
{
    static const layer_kind input_kind = {.name = "input"};
    static const draft input = {.kind = &input_kind, .position = NETWORK_INPUT};
    return index == NETWORK_INPUT ? (draft *)&input : self->drafting.drafts[index];
}

shape source_shape(const importer *self, int source)
{
    return source == NETWORK_INPUT ? self->drafting.input : draft_at(self, source)->output;
}

static xarxa_status append(importer *self, view *samples, const draft *added)
{
    drafting *all = &self->drafting;
    if (all->count == MAX_DRAFTS)
        return REFUSE("there are more layers than the limit of 4,096");
    TRY(memory_reserve((void *)&all->drafts, &all->capacity, (size_t)all->count + 1,
                       sizeof(draft *)));
    TRY(SCRATCH(&all->memory, all->drafts[all->count], 1));
    *all->drafts[all->count] = *added;
    samples->source = all->count++;
    samples->flattened = NO_SOURCE;
    samples->exclusive = true;
    return XARXA_OK;
}

/* The layer itself checks the words, and works out the shape. */
static xarxa_status add(importer *self, view *samples, const layer_kind *kind, int other,
                        const layer_word *words, size_t count)
{
    layer trial = {.sources = {samples->source, other}};
    layer_options options = {0};
    TRY(options_add_all(&options, words, count));
    TRY(layer_configure(&trial, kind, &options, source_shape(self, samples->source),
                        source_shape(self, other)));
    draft added = {.kind = kind,
                   .word_count = count,
                   .sources = {samples->source, other},
                   .input = trial.input,
                   .output = trial.output,
                   .window = trial.window,
                   .activation = trial.activation,
                   .first_feature = trial.first_feature,
                   .tie = NO_SOURCE,
                   .scope = self->drafting.scope};
    TRY(SCRATCH(&self->drafting.memory, added.words, MAX(count, 2)));
    for (size_t i = 0; i < count; i++)
        added.words[i] = words[i];
    return append(self, samples, &added);
}

xarxa_status draft_add(importer *self, view *samples, const layer_kind *kind,
                       const layer_word *words, size_t count)
{
    return add(self, samples, kind, NETWORK_INPUT, words, count);
}

xarxa_status draft_join(importer *self, view *samples, const layer_kind *kind, int other)
{
    return add(self, samples, kind, other, NULL, 0);
}

static bool has_words(const draft *self, const layer_word *words, size_t count)
{
    bool same = self->word_count == count;
    for (size_t i = 0; same && i < count; i++)
        same = strcmp(word_value(&self->words[i]), word_value(&words[i])) == 0;
    return same;
}

xarxa_status draft_move(importer *self, view *samples, const layer_kind *kind,
                        const layer_word *words, size_t count)
{
    const int latest = self->drafting.count - 1;
    for (int i = latest; i > MAX(samples->source, latest - SHARED_AMONG); i--) {
        const draft *each = draft_at(self, i);
        if (each->is_move && each->kind == kind && each->sources[0] == samples->source &&
            has_words(each, words, count)) {
            samples->source = i;
            samples->flattened = NO_SOURCE;
            return XARXA_OK;
        }
    }
    TRY(draft_add(self, samples, kind, words, count));
    draft_latest(self)->is_move = true;
    draft_latest(self)->scope = samples->scope;
    return XARXA_OK;
}

xarxa_status draft_placeholder(importer *self, view *samples, shape output)
{
    static const layer_kind unknown = {.name = "unknown"};
    return append(self, samples,
                  &(draft){.kind = &unknown, .sources = {NETWORK_INPUT}, .output = output});
}

/* A few bytes of a file can broadcast a constant to any size. */
xarxa_status drafting_count_floats(importer *self, size_t count)
{
    size_t *bytes = &self->drafting.bytes;
    *bytes = size_add(*bytes, size_multiply(count, sizeof(float)));
    if (!system_lacks_memory(*bytes))
        return XARXA_OK;
    return FAIL(XARXA_ERROR_MEMORY, "the graph's weights take %s or more, and this machine has %s",
                text_bytes(*bytes).text, text_bytes(system_memory_bytes()).text);
}

xarxa_status draft_fill(importer *self, int which, size_t count, float filler)
{
    float **values = &draft_latest(self)->parameters[which];
    if (which == 0)
        draft_latest(self)->weight_count = count;
    TRY(drafting_count_floats(self, count));
    TRY(SCRATCH(&self->drafting.memory, *values, count));
    for (size_t i = 0; filler != 0 && i < count; i++)
        (*values)[i] = filler;
    return XARXA_OK;
}

xarxa_status draft_copy(importer *self, int which, const constant *values)
{
    TRY(draft_fill(self, which, list_size(&values->layout.sizes), 0));
    constant_copy_reals(draft_latest(self)->parameters[which], values);
    return XARXA_OK;
}

xarxa_status draft_open_bias(importer *self, size_t weights_per_channel)
{
    draft *latest = draft_latest(self);
    latest->weights_per_channel = weights_per_channel;
    latest->takes_shift = latest->may_lack_bias = true;
    return draft_fill(self, 1, (size_t)latest->output.channels, 0);
}

layer_word word_extent(const char *key, shape input, const int64_t *pair, const int64_t *fallback)
{
    const bool has_rows = input.kind != SHAPE_SEQUENCE;
    if (fallback && (!has_rows || pair[0] == fallback[0]) && pair[1] == fallback[1])
        return NO_WORD;
    return has_rows && pair[0] != pair[1] ? word_sizes(key, 2, pair) : word_count(key, pair[1]);
}

layer_word word_sides(const char *key, shape input, const int64_t *sides)
{
    if (sides[0] == sides[2] && sides[1] == sides[3])
        return word_extent(key, input, sides, (const int64_t[]){0, 0});
    return input.kind == SHAPE_SEQUENCE ? word_sizes(key, 2, (const int64_t[]){sides[1], sides[3]})
                                        : word_sizes(key, 4, sides);
}

void drafting_free(drafting *self)
{
    scratch_free(&self->memory);
    scaling_free(&self->inputs);
    free((void *)self->drafts);
    *self = (drafting){0};
}
