/* Checks the folders that are to be classes: those that hold something else would train, and well.
 */
#include "data/masks/masks.h"
#include "data/parts.h"
#include "data/pictures/folder.h"
#include "data/spelling.h"

#include <string.h>

static xarxa_status refuse_masks(const string_set *words, const char *folder)
{
    const char *first = string_list_at(&words->list, 0);
    return masks_are_inside(folder, first)
               ? FAIL(
                     XARXA_ERROR_INPUT,
                     "%s: %s/ holds pictures and their masks, so it is no class; give that folder, "
                     "or a file with a picture's path and its mask's on each line",
                     folder, first)
               : XARXA_OK;
}

static xarxa_status refuse_parts(const string_set *words, const char *folder)
{
    const part_name first = part_name_read(string_list_at(&words->list, 0));
    bool differ = false;
    for (size_t i = 0; i < words->list.count; i++) {
        const part_name each = part_name_read(string_list_at(&words->list, i));
        if (each.kind == PART_NONE || strcmp(each.rest.text, first.rest.text) != 0)
            return XARXA_OK;
        differ |= each.kind != first.kind;
    }
    return differ
               ? FAIL(XARXA_ERROR_INPUT,
                      "%s: %s/ and %s/ are parts, but their pictures have no classes; put each "
                      "in its class's folder, or give a file with a path and a label on each line",
                      folder, string_list_at(&words->list, 0), string_list_at(&words->list, 1))
               : XARXA_OK;
}

/* A table would take them for one, but two folders were made on purpose, as far as can be told. */
static xarxa_status warn_of_respellings(xarxa_data *data, const string_set *words,
                                        const char *folder)
{
    string_set folded = {0};
    xarxa_status status = XARXA_OK;
    for (size_t i = 0; status == XARXA_OK && i == folded.list.count && i < words->list.count; i++) {
        const char *word = string_list_at(&words->list, i);
        folded_name storage;
        int32_t twin;
        status = string_set_add(&folded, &twin, word_fold(&storage, word, FOLD_ALL));
        if (status == XARXA_OK && (size_t)twin != i)
            status =
                note_add(&data->notes,
                         WARNING "%s: '%s' and '%s' are two classes; join the folders, or give "
                                 "`exact_categories` if they differ\n",
                         folder, string_list_at(&words->list, (size_t)twin), word);
    }
    string_set_free(&folded);
    return status;
}

/* Appends "a/, b/" for the subfolders of a class's folder, and counts them. */
static xarxa_status list_subfolders(text_builder *names, size_t *count, bool *are_parts,
                                    const char *folder, const char *name)
{
    char *path;
    TRY(path_join(&path, folder, name));
    folder_listing listing = {0};
    /* A name that was repaired is no longer the folder's. */
    xarxa_status status = file_is_folder(path) ? folder_list(&listing, path) : XARXA_OK;
    for (size_t i = 0; status == XARXA_OK && i < listing.count; i++)
        if (listing.entries[i].is_folder) {
            const part_name part = part_name_read(listing.entries[i].name);
            *are_parts &= part.kind != PART_NONE && !*part.rest.text;
            status = text_append(names, "%s%s/", (*count)++ ? ", " : "", listing.entries[i].name);
        }
    folder_listing_free(&listing);
    free(path);
    return status;
}

/* fold1/cat, fold2/cat and cat/train, dog/train are misread. cat/front, dog/front is not. */
static xarxa_status note_shared_subfolders(xarxa_data *data, const string_set *words,
                                           const char *folder)
{
    enum { LONGEST_LIST = 60 };
    const char *first = string_list_at(&words->list, 0);
    text_builder shared = {0};
    size_t count = 0;
    bool are_parts = true, are_numbered = true;
    xarxa_status status = list_subfolders(&shared, &count, &are_parts, folder, first);
    bool is_shared = count > 1 && words->list.count > 1;
    for (size_t i = 1; status == XARXA_OK && is_shared && i < words->list.count; i++) {
        const char *name = string_list_at(&words->list, i);
        text_builder own = {0};
        size_t own_count = 0;
        status = list_subfolders(&own, &own_count, &are_parts, folder, name);
        is_shared = own.text && strcmp(own.text, shared.text) == 0;
        are_numbered &= strcmp(name_letters(name).text, name_letters(first).text) == 0;
        free(own.text);
    }
    if (status == XARXA_OK && is_shared) {
        const bool is_cut = shared.length > LONGEST_LIST;
        shared.text[MIN(shared.length, LONGEST_LIST)] = '\0';
        text_repair_utf8(shared.text);
        status = text_append(&data->notes,
                             "%s%s: the classes are %s/ and the folders beside it, and the %s%s in "
                             "each are merged; %s\n",
                             are_parts || are_numbered ? WARNING : "", folder, first, shared.text,
                             is_cut ? "..." : "",
                             are_parts
                                 ? "to keep the parts apart, put the classes' folders inside theirs"
                                 : "if those are the classes, give one of the outer folders as the "
                                   "data, or turn the nesting round");
    }
    free(shared.text);
    return status;
}

xarxa_status folder_check_classes(xarxa_data *data, const string_set *words, const char *folder,
                                  const read_request *request)
{
    TRY(refuse_masks(words, folder));
    TRY(refuse_parts(words, folder));
    TRY(note_shared_subfolders(data, words, folder));
    return request->options->exact_categories ? XARXA_OK : warn_of_respellings(data, words, folder);
}
