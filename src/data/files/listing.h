/* The entries of folders, and the files beside a file. */
#ifndef XARXA_DATA_FILES_LISTING_H
#define XARXA_DATA_FILES_LISTING_H

#include "base/file.h"

/* A folder's entries in the order of their names' bytes, without hidden ones and those that file
 * managers leave. It is freed whether or not listing it worked. */
typedef struct {
    struct folder_entry {
        char *name;
        bool is_folder;
    } * entries;
    size_t count, capacity;
} folder_listing;

xarxa_status folder_list(folder_listing *self, const char *path);
void folder_listing_free(folder_listing *self);

/* The name of the one subfolder; NULL if there are none or several. */
const char *folder_only_subfolder(const folder_listing *self);

/* The file NAME, or else NAME.gz, in the folder of the file `path`; NULL if neither exists. */
xarxa_status path_beside(char **found, const char *path, const char *name);

#endif
