/* A large table to predict on, read a piece at a time. Each piece is data of its own; the last has
 * the notes on all of them. */
#ifndef XARXA_DATA_PIECES_H
#define XARXA_DATA_PIECES_H

#include "xarxa.h"

typedef struct table_pieces table_pieces;

/* Gives the next piece, or NULL if no row was left. It is to be freed after a failure too. After
 * the last,
 * `*self` is freed and NULL. The path, the options' texts and the model of the first piece must
 * have lasted. */
xarxa_status table_pieces_next(xarxa_data **data, table_pieces **self);
void table_pieces_free(table_pieces *self);

#endif
