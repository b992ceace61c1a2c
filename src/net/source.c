/* Opens a network: a built-in one, a file, a description, or another at a new length. */
#include "base/file.h"
#include "net/network.h"

#include <string.h>

/* It starts zeroed, and its owner frees the file. */
typedef struct {
    const char *text, *origin;
    file_contents file;
} source_text;

static const builtin_network *find_builtin(const char *name)
{
    const builtin_network *builtin = builtin_networks;
    while (builtin->name && !text_same_word(name, builtin->name))
        builtin++;
    return builtin;
}

bool network_is_builtin(const char *source)
{
    return find_builtin(source)->name != NULL;
}

static xarxa_status open_builtin(network **self, const builtin_network *builtin, network_fit fit,
                                 text_builder *notes)
{
    network *written;
    TRY(network_parse(&written, builtin->text, builtin->name, (network_fit){0}));
    const shape input = written->input, output = network_output(written);
    network_free(written);

    TRY(network_parse(self, builtin->text, builtin->name, fit));
    if (!notes ||
        (shape_equal(input, (*self)->input) && shape_equal(output, network_output(*self))))
        return XARXA_OK;
    return text_append(notes, "fitted %s to the data: input %s, %d outputs\n", builtin->name,
                       shape_text((*self)->input).text, network_output(*self).channels);
}

static xarxa_status read_file(source_text *self, const char *path)
{
    const xarxa_status status = file_read(&self->file, path, MAX_DESCRIPTION_BYTES);
    if (status == XARXA_ERROR_INPUT)
        error_set("%s: the file is larger than a description's limit of 1 MiB", path);
    TRY(status);
    self->text = (const char *)self->file.bytes;
    self->origin = path;
    if (strlen(self->text) != self->file.size)
        return FAIL(XARXA_ERROR_INPUT, "%s: this is binary or UTF-16; a description is UTF-8 text",
                    path);
    return XARXA_OK;
}

static bool is_description(const char *source)
{
    return layer_kind_named(source) || strpbrk(source, ";\r\n") ||
           (strpbrk(source, " \t") && !text_ends_with(source, ".net"));
}

static xarxa_status refuse_name(const char *source)
{
    suggestion closest = {.word = source};
    for (const builtin_network *builtin = builtin_networks; builtin->name; builtin++)
        suggestion_consider(&closest, builtin->name);
    error_set("'%s' is not a file, a description or a built-in network", source);
    if (!suggestion_offer(&closest))
        for (const builtin_network *builtin = builtin_networks; builtin->name; builtin++)
            error_append("%s%s", builtin == builtin_networks ? "; those are " : ", ",
                         builtin->name);
    return XARXA_ERROR_INPUT;
}

static xarxa_status find_text(source_text *self, const char *source)
{
    const builtin_network *builtin = find_builtin(source);
    if (!builtin->name && file_exists(source))
        return read_file(self, source);
    self->text = builtin->name ? builtin->text : source;
    self->origin = builtin->name ? builtin->name : "description";
    return builtin->name || is_description(source) ? XARXA_OK : refuse_name(source);
}

xarxa_status network_open_input(network_input *input, const char *source)
{
    source_text found = {0};
    xarxa_status status = find_text(&found, source);
    if (status == XARXA_OK)
        status = network_parse_input(input, found.text, found.origin);
    free(found.file.bytes);
    return status;
}

static xarxa_status open_source(network **self, const char *source, network_fit fit,
                                text_builder *notes)
{
    if (network_is_builtin(source))
        return open_builtin(self, find_builtin(source), fit, notes);
    fit.overrides = false;
    source_text found = {0};
    xarxa_status status = find_text(&found, source);
    if (status == XARXA_OK)
        status = network_parse(self, found.text, found.origin, fit);
    free(found.file.bytes);
    return status;
}

xarxa_status network_open(network **self, const char *source, network_fit fit, text_builder *notes)
{
    *self = NULL;
    const xarxa_status status = open_source(self, source, fit, notes);
    if (status != XARXA_OK) {
        network_free(*self);
        *self = NULL;
    }
    return status;
}

static xarxa_status check_same_weights(const network *self, const network *original)
{
    for (int i = 0; i < self->count; i++)
        if (layer_parameter_count(&self->layers[i]) != layer_parameter_count(&original->layers[i]))
            return FAIL(XARXA_ERROR_INPUT,
                        "layer %s has weights for exactly %d steps, and not for %d; cut or pad the "
                        "sequences, or end the network with 'pick last' or 'avgpool global'",
                        self->layers[i].name, network_steps(original), network_steps(self));
    return XARXA_OK;
}

xarxa_status network_with_steps(network **self, const network *original, int steps)
{
    const shape input =
        original->tokens > 0 ? shape_flat(steps) : shape_sequence(steps, original->input.channels);
    TRY(network_parse(self, original->description, "the network",
                      (network_fit){input, .overrides = true}));
    const xarxa_status status = check_same_weights(*self, original);
    for (int i = 0; i < original->count; i++)
        (*self)->layers[i].frozen = original->layers[i].frozen;
    if (status != XARXA_OK) {
        network_free(*self);
        *self = NULL;
    }
    return status;
}
