/* What the reader of folders of pictures shares with the search for their parts. */
#ifndef XARXA_DATA_PICTURES_FOLDER_H
#define XARXA_DATA_PICTURES_FOLDER_H

#include "base/string_set.h"
#include "data/reader.h"

/* ---- folder.c. Both speak of the subfolder `name` ---- */

bool folder_has_subfolders(const char *folder, const char *name);
bool folder_holds_pictures(const char *folder, const char *name, bool in_subfolders);

/* Adds all the pictures under the set's `origin`, without labels. */
xarxa_status folder_add_pictures(sample_set *samples);

/* ---- folder_classes.c ---- */

/* Refuses, or warns of, subfolders that may be something else than a class each. */
xarxa_status folder_check_classes(xarxa_data *data, const string_set *words, const char *folder,
                                  const read_request *request);

/* ---- folder_parts.c ---- */

/* Fills `names`, which start as NULL, and the `parts` of `data`; and notes the other folders of
 * pictures. `found` is false for a folder whose subfolders are classes. */
xarxa_status folder_find_parts(const char *names[PART_NONE], bool *found, xarxa_data *data,
                               const read_request *request);

#endif
