/* Builds a network a layer at a time. The parser and the ONNX importer both come through here, and
 * network_print() is its inverse. */
#ifndef XARXA_NET_BUILDER_H
#define XARXA_NET_BUILDER_H

#include "net/network.h"

#include <jansson.h>

/* It starts zeroed, and is freed whatever happens. */
typedef struct {
    network *network;
    size_t capacity;
    json_t *positions; /* of the layers, by name */
    int past_mirror;   /* the position after the layer that `mirrors`; 0 without one */
    int faulty_line;   /* after builder_finish() has failed for one layer's sake */
} network_builder;

typedef struct {
    const layer_kind *kind;
    layer_options options;
    const char *name; /* NULL for its position */
    int sources[2];   /* as in `layer` */
    int line;         /* for messages; 0 for none */
} layer_spec;

xarxa_status builder_start(network_builder *self, shape input);

/* The latest layer, or NETWORK_INPUT before the first. */
static inline int builder_latest(const network_builder *self)
{
    return self->network->count - 1;
}

/* Finds a layer, or the input, by its name. */
xarxa_status builder_find(const network_builder *self, const char *name, int *source);

xarxa_status builder_add(network_builder *self, layer_spec *spec);

/* The same, for an unnamed layer that reads the latest. WORDS() gives the last two arguments. */
xarxa_status builder_append(network_builder *self, const layer_kind *kind, const layer_word *words,
                            size_t count);

xarxa_status builder_finish(network_builder *self, network **result);
void builder_free(network_builder *self);

/* What builder_add() would make of these options and inputs, for a caller that must know a layer's
 * shape before it knows the graph. The result owns nothing. */
xarxa_status layer_configure(layer *self, const layer_kind *kind, layer_options *options,
                             shape input, shape other);

#endif
