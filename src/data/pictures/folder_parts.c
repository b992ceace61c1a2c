/* Finds the subfolders that are the parts of a folder of pictures. */
#include "data/parts.h"
#include "data/pictures.h"
#include "data/pictures/folder.h"

#include <string.h>

/* All that release 0.1.0 knew. They come before any other spelling, in this order. */
static const char *const plain_names[] = {"train",      "training", "val",    "valid",
                                          "validation", "test",     "testing"};

static size_t rank_of(const char *name)
{
    size_t rank = 0;
    while (rank < COUNT_OF(plain_names) && !text_same_word(name, plain_names[rank]))
        rank++;
    return rank;
}

/* "seg_train" is a part beside "seg_test", but "bullet_train" beside "steam_train" is a class. */
static part_kind kind_of(const read_request *request, const struct folder_entry *entry)
{
    if (!entry->is_folder ||
        (request->resumes_release && rank_of(entry->name) == COUNT_OF(plain_names)))
        return PART_NONE;
    const part_name own = part_name_read(entry->name);
    if (own.kind == PART_NONE || !*own.rest.text)
        return own.kind;
    for (size_t i = 0; i < request->listing.count; i++) {
        const struct folder_entry *sibling = &request->listing.entries[i];
        const part_name other = part_name_read(sibling->name);
        if (sibling->is_folder && other.kind != own.kind &&
            strcmp(other.rest.text, own.rest.text) == 0)
            return own.kind;
    }
    return PART_NONE;
}

/* A `train` with no folders in it is a class, like `car` and `ship`; and so is a `dev` or a
 * `test_set` among others that are not parts. */
static bool has_parts(const read_request *request)
{
    bool has_kind[PART_NONE + 1] = {false};
    for (size_t i = 0; i < request->listing.count; i++) {
        const struct folder_entry *entry = &request->listing.entries[i];
        const part_kind kind = kind_of(request, entry);
        has_kind[kind] = true;
        if ((kind == PART_TRAIN ||
             (kind != PART_NONE && rank_of(entry->name) < COUNT_OF(plain_names))) &&
            folder_has_subfolders(request->path, entry->name))
            return true;
    }
    /* Pictures to reconstruct need no classes' folders. */
    return request_reconstructs(request) && has_kind[PART_TRAIN] &&
           (has_kind[PART_VAL] || has_kind[PART_TEST]);
}

/* Only pictures in classes' folders have labels. */
static bool is_usable(const read_request *request, const char *name)
{
    return folder_holds_pictures(request->path, name, request_reads_targets(request));
}

/* It is a warning where the pictures were likely meant to be used: more of a part that is read,
 * or anything beside a lone part, which may be a class that is called `train`. */
static xarxa_status note_other_folder(xarxa_data *data, const read_request *request,
                                      const struct folder_entry *entry, bool is_beside_one)
{
    if (!entry->is_folder || !folder_holds_pictures(request->path, entry->name, false))
        return XARXA_OK;
    const char *reason = ", which is called train, val or test; rename it, or give its own path";
    bool is_warning = is_beside_one;
    if (kind_of(request, entry) != PART_NONE) {
        is_warning = is_usable(request, entry->name);
        reason = is_warning
                     ? ", since another folder is that part; join the two, or give its own path"
                     : ", since its pictures are in no class's folder";
    }
    char *path;
    TRY(path_join(&path, request->path, entry->name));
    const xarxa_status status = text_append(&data->notes, "%s%s: not read as a part%s\n",
                                            is_warning ? WARNING : "", path, reason);
    free(path);
    return status;
}

xarxa_status folder_find_parts(const char *names[PART_NONE], bool *found, xarxa_data *data,
                               const read_request *request)
{
    const folder_listing *listing = &request->listing;
    *found = has_parts(request);
    for (size_t i = 0; *found && i < listing->count; i++) {
        const char *name = listing->entries[i].name;
        const part_kind kind = kind_of(request, &listing->entries[i]);
        if (kind == PART_NONE || (names[kind] && rank_of(names[kind]) <= rank_of(name)) ||
            !is_usable(request, name))
            continue;
        names[kind] = name;
        snprintf(data->parts[kind].text, sizeof data->parts[kind].text, "%.60s/", name);
    }
    const bool has_one = !!names[PART_TRAIN] + !!names[PART_VAL] + !!names[PART_TEST] <= 1;
    size_t loose = 0;
    for (size_t i = 0; *found && i < listing->count; i++) {
        const char *name = listing->entries[i].name;
        loose += !listing->entries[i].is_folder && pictures_named_so(name);
        if (name != names[PART_TRAIN] && name != names[PART_VAL] && name != names[PART_TEST])
            TRY(note_other_folder(data, request, &listing->entries[i], has_one));
    }
    return loose == 0
               ? XARXA_OK
               : text_append(&data->notes, "%s: left out %zu picture%s in no part's folder\n",
                             request->path, loose, text_plural(loose));
}
