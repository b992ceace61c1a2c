/* A table with a column of pictures' paths is a list of pictures. The table's steps read its text
 * and its targets, and these take the place of its inputs. */
#ifndef XARXA_DATA_TABLE_LIST_LIST_H
#define XARXA_DATA_TABLE_LIST_LIST_H

#include "data/table/table.h"

/* ---- text.c ---- */

/* Lines that start with a path need neither quotes nor one delimiter. Gives them both. */
xarxa_status list_tidy_text(table *self);

/* ---- columns.c ---- */

/* Assigns the roles, and sets `list.paths` if the table is a list. */
xarxa_status list_assign_roles(table *self);

/* Warns of a table that has the names of pictures which are not there. */
xarxa_status list_note_unfound(const table *self);

/* ---- samples.c ---- */

/* A path starts from the list's folder, or else from the current one. The caller frees `path`,
 * which is the first of those if the file is at neither. */
xarxa_status list_locate(char **path, bool *exists, const table *self, const char *cell);

/* Keeps the latest row's path. */
xarxa_status list_read_path(table *self);

/* Once the samples have their targets. */
xarxa_status list_make_samples(table *self);

#endif
