/* Lists folders. */
#include "data/files/listing.h"

#include "base/memory.h"
#include "base/text.h"

#include <dirent.h>
#include <string.h>
#include <sys/stat.h>

static bool is_hidden(const char *name)
{
    static const char *const names[] = {"__MACOSX", "Thumbs.db",   "desktop.ini",
                                        "@eaDir",   "__pycache__", "lost+found"};
    return name[0] == '.' || TEXT_IS_AMONG(name, names);
}

static xarxa_status read_entries(folder_listing *self, DIR *folder)
{
    for (const struct dirent *entry; (entry = readdir(folder));) {
        if (is_hidden(entry->d_name))
            continue;
        TRY(RESERVE(self->entries, self->capacity, self->count + 1));
        struct folder_entry *added = &self->entries[self->count];
        TRY(text_copy(&added->name, entry->d_name));
        self->count++;
        struct stat facts;
        added->is_folder =
            entry->d_type == DT_DIR ||
            ((entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) &&
             fstatat(dirfd(folder), entry->d_name, &facts, 0) == 0 && S_ISDIR(facts.st_mode));
    }
    return XARXA_OK;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct folder_entry *)a)->name, ((const struct folder_entry *)b)->name);
}

xarxa_status folder_list(folder_listing *self, const char *path)
{
    *self = (folder_listing){0};
    DIR *folder = opendir(path);
    if (!folder)
        return FAIL_SYSTEM(path, "open");
    const xarxa_status status = read_entries(self, folder);
    closedir(folder);
    if (self->count > 1)
        qsort(self->entries, self->count, sizeof *self->entries, by_name);
    return status;
}

void folder_listing_free(folder_listing *self)
{
    for (size_t i = 0; i < self->count; i++)
        free(self->entries[i].name);
    free(self->entries);
    *self = (folder_listing){0};
}

const char *folder_only_subfolder(const folder_listing *self)
{
    const char *name = NULL;
    for (size_t i = 0; i < self->count; i++)
        if (self->entries[i].is_folder) {
            if (name)
                return NULL;
            name = self->entries[i].name;
        }
    return name;
}

xarxa_status path_beside(char **found, const char *path, const char *name)
{
    for (int zipped = 0; zipped < 2; zipped++) {
        TRY(text_format(found, "%.*s%s%s", (int)(path_name(path) - path), path, name,
                        zipped ? ".gz" : ""));
        if (file_exists(*found))
            return XARXA_OK;
        free(*found);
    }
    *found = NULL;
    return XARXA_OK;
}
