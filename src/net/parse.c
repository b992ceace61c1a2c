/* The description language: each statement becomes a call of the builder. */
#include "net/block.h"

#include <string.h>

typedef struct {
    char *text;
    int line; /* in a description of one line, the statement's number */
} statement;

typedef struct {
    network_builder builder;
    network_fit fit;
    char *text; /* the statements lie in it */
    statement *statements;
    size_t count, capacity;
    size_t last_matrix; /* the statement that a fit to the data's outputs applies to */
    int line;           /* of the error, or 0 */
    block block;        /* its `rounds` are 0 outside one */
    int block_count;
    text_builder words; /* a copy of the statement in hand, which a block reads again */
} parser;

static short_text keyword_of(const char *text)
{
    short_text keyword;
    snprintf(keyword.text, sizeof keyword.text, "%.*s", (int)strcspn(text, BLANKS "\n;"), text);
    return keyword;
}

static bool begins_with(const statement *self, const char *keyword)
{
    return text_same_word(keyword_of(self->text).text, keyword);
}

bool network_starts_text(const char *text)
{
    text += text_mark_length(text);
    for (text += strspn(text, BLANKS "\n"); *text == '#'; text += strspn(text, BLANKS "\n"))
        text += strcspn(text, "\r\n");
    const short_text keyword = keyword_of(text);
    return layer_kind_named(keyword.text) || text_same_word(keyword.text, "input") ||
           text_same_word(keyword.text, "repeat");
}

/* Cuts `text` into statements, in place, leaving out comments and empty ones. */
static xarxa_status split_statements(parser *self, char *text)
{
    text += text_mark_length(text);
    const char *newline = strchr(text, '\n');
    const bool one_line = !newline || newline[1] == '\0';
    for (int line = 1; *text;) {
        char *first = text + strspn(text, BLANKS), *end = text + strcspn(text, "#;\n");
        text = *end == '#' ? end + strcspn(end, "\n") : end;
        const bool advances = one_line || *text == '\n';
        text += *text != '\0';
        *end = '\0';
        if (*first) {
            if (self->count > MAX_LAYERS)
                return FAIL(XARXA_ERROR_INPUT, "there are more layers than the limit of 4,096");
            TRY(RESERVE(self->statements, self->capacity, self->count + 1));
            const layer_kind *kind = layer_kind_named(keyword_of(first).text);
            if (kind && kind->has_matrix)
                self->last_matrix = self->count;
            self->statements[self->count++] = (statement){first, line};
        }
        line += advances;
    }
    return XARXA_OK;
}

/* A carriage return on its own ends a line too. */
static void unify_line_ends(char *text)
{
    for (; (text = strchr(text, '\r')); text++)
        *text = text[1] == '\n' ? ' ' : '\n';
}

static xarxa_status open_parser(parser *self, const char *text)
{
    if (strlen(text) > MAX_DESCRIPTION_BYTES)
        return FAIL(XARXA_ERROR_INPUT, "the text is longer than the limit of 1 MiB");
    self->last_matrix = SIZE_MAX;
    TRY(text_copy(&self->text, text));
    text_repair_utf8(self->text);
    unify_line_ends(self->text);
    return split_statements(self, self->text);
}

static xarxa_status close_parser(parser *self, xarxa_status status, const char *origin)
{
    if (status != XARXA_OK && self->line > 0)
        error_prefix("%s:%d", origin, self->line);
    else if (status != XARXA_OK)
        error_prefix("%s", origin);
    builder_free(&self->builder);
    block_free(&self->block);
    free(self->words.text);
    free(self->statements);
    free(self->text);
    return status;
}

/* Leaves zeros if the first statement is no `input`. */
static xarxa_status read_input(parser *self, shape *input)
{
    *input = (shape){0};
    if (self->count == 0 || !begins_with(self->statements, "input"))
        return XARXA_OK;
    self->line = self->statements[0].line;
    layer_options options;
    TRY(options_split(&options, self->statements[0].text));
    const char *text;
    TRY(options_argument(&options, "a size, like 784, 96x7 or 3x32x32", &text));
    if (!parse_shape(text, input))
        return FAIL(XARXA_ERROR_INPUT,
                    "the input should be like 784, 96x7 (steps, features) or 3x32x32 (channels, "
                    "height, width), not '%s'",
                    text);
    return options_finish(&options);
}

static bool wants_sequence(const parser *self, shape written)
{
    for (size_t i = 0; written.channels == 0 && i < self->count; i++) {
        const layer_kind *kind = layer_kind_named(keyword_of(self->statements[i].text).text);
        if (kind && (kind->needs_sequence || kind->makes_sequence))
            return kind->needs_sequence;
    }
    return written.kind == SHAPE_SEQUENCE;
}

static xarxa_status find_kind(const layer_kind **found, const char *name)
{
    *found = layer_kind_named(name);
    if (*found)
        return XARXA_OK;
    if (text_same_word(name, "input"))
        return FAIL(XARXA_ERROR_INPUT, "'input' comes once, before the first layer");
    if (text_same_word(name, "end"))
        return FAIL(XARXA_ERROR_INPUT, "this 'end' has no 'repeat' before it");
    suggestion closest = {.word = name};
    for (const layer_kind *const *kind = layer_kinds; *kind; kind++)
        suggestion_consider(&closest, (*kind)->name);
    suggestion_consider(&closest, "input");
    suggestion_consider(&closest, "repeat");
    error_set("unknown layer '%s'", name);
    if (!suggestion_offer(&closest))
        for (const layer_kind *const *kind = layer_kinds; *kind; kind++)
            error_append("%s%s", kind == layer_kinds ? "; the layers are " : ", ", (*kind)->name);
    return XARXA_ERROR_INPUT;
}

static xarxa_status read_links(const parser *self, layer_spec *spec)
{
    const char *name = options_text(&spec->options, "from");
    spec->sources[0] = builder_latest(&self->builder);
    if (name)
        TRY(builder_find(&self->builder, name, &spec->sources[0]));
    spec->name = options_text(&spec->options, "name");
    if (!spec->kind->joins)
        return XARXA_OK;
    TRY(options_argument(&spec->options, "the name of an earlier layer", &name));
    return builder_find(&self->builder, name, &spec->sources[1]);
}

/* Puts the data's number in place of a word that is `outputs`, or of one that it overrides. The
 * word is the first with this key. */
static xarxa_status fit_word(layer_options *options, const char *key, int number, bool overrides)
{
    const int index = options_find(options, key);
    if (index < 0)
        return XARXA_OK;
    const bool asked = text_same_word(word_value(&options->words[index]), "outputs");
    if (asked && number == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "'outputs' needs data with targets; give that, or write the number");
    if (asked || (overrides && number > 0))
        options->words[index] = word_count(key, number);
    return XARXA_OK;
}

static xarxa_status fit_sizes(const parser *self, layer_spec *spec, size_t index)
{
    const network_fit *fit = &self->fit;
    const network *network = self->builder.network;
    const int tokens = fit->tokens > 0 ? fit->tokens : fit->outputs;
    if (spec->kind->reads_tokens)
        return fit_word(&spec->options, "tokens", tokens, fit->overrides && fit->tokens > 0);
    if (!spec->kind->has_matrix)
        return XARXA_OK;
    const bool is_last = index == self->last_matrix && self->block.round + 1 >= self->block.rounds;
    const bool is_head = (is_last && fit->overrides) || network->count + 1 == fit->head;
    /* An output for each token, though the targets may lack the last. */
    const bool has_tokens = spec->kind->can_tie && fit->outputs > 0 && network->tokens > 0 &&
                            options_text(&spec->options, "tie");
    return fit_word(&spec->options, NULL, has_tokens ? network->tokens : fit->outputs, is_head);
}

static xarxa_status read_layer(parser *self, size_t index, bool ends_round)
{
    self->line = self->statements[index].line;
    layer_spec spec = {.line = self->line};
    self->words.length = 0;
    TRY(text_append(&self->words, "%s", self->statements[index].text));
    TRY(options_split(&spec.options, self->words.text));
    TRY(find_kind(&spec.kind, spec.options.layer));
    spec.options.layer = spec.kind->name;
    if (self->builder.network->input.channels == 0)
        return FAIL(XARXA_ERROR_INPUT, "the input's shape is not known; give data, or begin with "
                                       "a line like 'input 3x32x32'");
    if (self->block.rounds > 0)
        TRY(block_qualify(&self->block, &self->builder, &spec, ends_round));
    TRY(fit_sizes(self, &spec, index));
    TRY(read_links(self, &spec));
    return builder_add(&self->builder, &spec);
}

static xarxa_status find_end(parser *self, size_t repeat, size_t *end)
{
    for (*end = repeat + 1; *end < self->count; ++*end) {
        const statement *each = &self->statements[*end];
        if (!begins_with(each, "repeat") && !begins_with(each, "end"))
            continue;
        self->line = each->line;
        if (begins_with(each, "repeat"))
            return FAIL(XARXA_ERROR_INPUT, "blocks do not nest; 'end' the one before first");
        if (*end == repeat + 1)
            return FAIL(XARXA_ERROR_INPUT, "there is no layer between 'repeat' and 'end'");
        layer_options options;
        TRY(options_split(&options, each->text));
        return options_finish(&options);
    }
    return FAIL(XARXA_ERROR_INPUT, "this 'repeat' has no 'end' after its layers");
}

/* Moves `index` from a `repeat` to its `end`. */
static xarxa_status read_block(parser *self, size_t *index)
{
    const size_t repeat = *index;
    block *block = &self->block;
    short_text fallback;
    snprintf(fallback.text, sizeof fallback.text, "block%d", ++self->block_count);
    self->line = self->statements[repeat].line;
    layer_options options;
    TRY(options_split(&options, self->statements[repeat].text));
    TRY(block_open(block, &options, fallback.text));
    TRY(find_end(self, repeat, index));
    for (block->round = 0; block->round < block->rounds; block->round++) {
        block->start = builder_latest(&self->builder);
        for (size_t i = repeat + 1; i < *index; i++)
            TRY(read_layer(self, i, i + 1 == *index));
    }
    block->rounds = 0;
    return XARXA_OK;
}

static xarxa_status read_network(parser *self, network **result, const char *text)
{
    shape written;
    TRY(open_parser(self, text));
    TRY(read_input(self, &written));
    const network_fit *fit = &self->fit;
    const shape given =
        fit->sequence.channels > 0 && wants_sequence(self, written) ? fit->sequence : fit->input;
    const bool has_input = written.channels > 0;
    const bool is_fitted = !has_input || (fit->overrides && given.channels > 0);
    TRY(builder_start(&self->builder, is_fitted ? given : written));
    for (size_t i = has_input; i < self->count; i++)
        TRY(begins_with(&self->statements[i], "repeat") ? read_block(self, &i)
                                                        : read_layer(self, i, false));
    const xarxa_status status = builder_finish(&self->builder, result);
    self->line = self->builder.faulty_line;
    return status;
}

xarxa_status network_parse(network **self, const char *text, const char *origin, network_fit fit)
{
    *self = NULL;
    parser state = {.fit = fit};
    return close_parser(&state, read_network(&state, self, text), origin);
}

xarxa_status network_parse_input(network_input *input, const char *text, const char *origin)
{
    parser state = {0};
    *input = (network_input){0};
    xarxa_status status = open_parser(&state, text);
    if (status == XARXA_OK)
        status = read_input(&state, &input->written);
    if (status == XARXA_OK)
        input->is_sequence = wants_sequence(&state, input->written);
    for (size_t i = 0; status == XARXA_OK && i < state.count; i++) {
        const layer_kind *kind = layer_kind_named(keyword_of(state.statements[i].text).text);
        input->is_tokens |= kind && kind->reads_tokens;
    }
    return close_parser(&state, status, origin);
}
