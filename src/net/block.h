/* A block of statements that a description repeats. The names given in it are each round's own. */
#ifndef XARXA_NET_BLOCK_H
#define XARXA_NET_BLOCK_H

#include "net/builder.h"

typedef struct {
    const char *name; /* round 3 of "h" is "h.3", and its "norm" is "h.3.norm" */
    bool is_named;
    int rounds, round;
    int start;                  /* the layer before this round */
    char *names[MAX_WORDS + 1]; /* that the latest statement's words point to */
} block;

/* Reads the words after `repeat`. `fallback` is its name if they give none. */
xarxa_status block_open(block *self, layer_options *options, const char *fallback);

/* Replaces the names in a statement's words with the whole ones. In a named block, a round's last
 * layer has the round's name unless it has its own. */
xarxa_status block_qualify(block *self, const network_builder *builder, layer_spec *spec,
                           bool is_last);

void block_free(block *self);

#endif
