/* Pictures in a folder a class, perhaps under train/ and val/; to predict on, in any folder. */
#include "data/pictures/folder.h"
#include "data/image/image.h"
#include "data/labels.h"
#include "data/parts.h"
#include "data/pictures.h"

#include <string.h>

enum { MAX_DEPTH = 8 };

/* A file that is named like a picture counts as one, so that a broken one is reported. */
static bool is_picture(const char *path)
{
    if (pictures_named_so(path))
        return true;
    file_head head;
    return source_read_head(&head, path) == XARXA_OK && image_has_signature(head.bytes, head.size);
}

typedef struct {
    sample_set *samples; /* NULL only to look for a first picture */
    const int32_t *label;
    size_t found;
} walk;

static xarxa_status walk_folder(walk *self, const char *folder, int depth)
{
    if (depth > MAX_DEPTH)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: folders nest more than %d deep; does a link lead back to its own folder?",
                    folder, MAX_DEPTH);
    folder_listing listing;
    xarxa_status status = folder_list(&listing, folder);
    for (size_t i = 0; status == XARXA_OK && i < listing.count && (self->samples || !self->found);
         i++) {
        char *path;
        status = path_join(&path, folder, listing.entries[i].name);
        if (status == XARXA_OK && listing.entries[i].is_folder) {
            status = walk_folder(self, path, depth + 1);
        } else if (status == XARXA_OK && is_picture(path)) {
            self->found++;
            status = self->samples ? pictures_add(self->samples, path, self->label) : XARXA_OK;
        } else if (status == XARXA_OK && self->samples) {
            status = pictures_pass_over(self->samples, path, false);
        }
        free(path);
    }
    folder_listing_free(&listing);
    return status;
}

xarxa_status folder_add_pictures(sample_set *samples)
{
    return walk_folder(&(walk){.samples = samples}, samples->origin, 1);
}

/* A folder with no picture in it is not a class. */
static xarxa_status add_class(sample_set *samples, string_set *words, const char *folder,
                              const char *name)
{
    int32_t label = (int32_t)words->list.count;
    walk class = {.samples = samples, .label = &label};
    char *path;
    TRY(path_join(&path, folder, name));
    xarxa_status status = walk_folder(&class, path, 1);
    const int32_t next = label;
    char *word = path + strlen(path) - strlen(name);
    text_repair_utf8(word);
    if (status == XARXA_OK)
        status = class.found > 0 ? string_set_add(words, &label, word)
                                 : pictures_pass_over(samples, path, true);
    if (status == XARXA_OK && label != next)
        status =
            FAIL(XARXA_ERROR_INPUT, "%s: two classes read as this; rename them in UTF-8", path);
    free(path);
    return status;
}

static xarxa_status make_classes(xarxa_data *data, sample_set *samples, const string_set *words,
                                 const read_request *request)
{
    const bool are_new = !data->schema.names && !(request->expected && request->expected->names) &&
                         !request->resumes_release;
    if (are_new)
        TRY(folder_check_classes(data, words, samples->origin, request));
    return labels_match(samples, words, &data->schema, request);
}

static xarxa_status read_classes(xarxa_data *data, sample_set *samples, const read_request *request)
{
    const char *folder = samples->origin;
    string_set words = {0};
    folder_listing listing;
    size_t loose = 0;
    xarxa_status status = folder_list(&listing, folder);
    for (size_t i = 0; status == XARXA_OK && i < listing.count; i++)
        if (listing.entries[i].is_folder)
            status = add_class(samples, &words, folder, listing.entries[i].name);
        else
            loose += pictures_named_so(listing.entries[i].name);
    if (status == XARXA_OK && samples->count > 0)
        status = make_classes(data, samples, &words, request);
    if (status != XARXA_OK && words.list.count == 1)
        pictures_explain_lone_class(samples);
    if (status == XARXA_OK && loose > 0)
        status = text_append(&data->notes, "%s: left out %zu picture%s in no class's folder\n",
                             folder, loose, text_plural(loose));
    folder_listing_free(&listing);
    string_set_free(&words);
    return status;
}

/* Looks at each subfolder of FOLDER/NAME until one passes. */
static bool any_subfolder(const char *folder, const char *name, bool needs_pictures)
{
    char *path;
    folder_listing listing = {0};
    bool found = false;
    if (path_join(&path, folder, name) == XARXA_OK && folder_list(&listing, path) == XARXA_OK)
        for (size_t i = 0; !found && i < listing.count; i++)
            found =
                listing.entries[i].is_folder &&
                (!needs_pictures || folder_holds_pictures(path, listing.entries[i].name, false));
    folder_listing_free(&listing);
    free(path);
    return found;
}

bool folder_has_subfolders(const char *folder, const char *name)
{
    return any_subfolder(folder, name, false);
}

/* A folder that cannot be walked counts, so that reading it reports why. */
bool folder_holds_pictures(const char *folder, const char *name, bool in_subfolders)
{
    if (in_subfolders)
        return any_subfolder(folder, name, true);
    char *path;
    walk search = {0};
    const bool fails =
        path_join(&path, folder, name) != XARXA_OK || walk_folder(&search, path, 1) != XARXA_OK;
    free(path);
    return fails || search.found > 0;
}

/* An archive that was unpacked into a folder of its own name leaves train/train/cat. */
static xarxa_status locate_part(char **path, const char *folder, const char *name)
{
    TRY(path_join(path, folder, name));
    folder_listing listing;
    xarxa_status status = folder_list(&listing, *path);
    const char *only = folder_only_subfolder(&listing);
    if (status == XARXA_OK && only && text_same_word(only, name) &&
        folder_has_subfolders(*path, only)) {
        char *outer = *path;
        status = path_join(path, outer, only);
        free(outer);
    }
    folder_listing_free(&listing);
    return status;
}

/* Reads the subfolder `name`, or for NULL the folder itself. */
static xarxa_status read_part(xarxa_data *data, sample_set *samples, const char *name,
                              const read_request *request)
{
    TRY(name ? locate_part(&samples->origin, request->path, name)
             : text_copy(&samples->origin, request->path));
    if (!request_reads_targets(request) || request_segments(request))
        return folder_add_pictures(samples);
    return read_classes(data, samples, request);
}

/* The classes are the training part's, unless a model has its own. */
static xarxa_status read_folder(xarxa_data *data, const read_request *request)
{
    const char *names[PART_NONE] = {0};
    bool has_parts;
    TRY(folder_find_parts(names, &has_parts, data, request));
    if (!has_parts)
        return read_part(data, &data->samples, NULL, request);
    const part_kind held = parts_choose_held(data, request, PART_VAL);
    const bool is_for_model = request_uses_model(request);
    if (held != PART_NONE && is_for_model)
        TRY(read_part(data, &data->test, names[held], request));
    if (names[PART_TRAIN] && reader_needs_training_part(data, request))
        TRY(read_part(data, &data->samples, names[PART_TRAIN], request));
    if (held != PART_NONE && !is_for_model &&
        (data->samples.count == 0 || !request->options->validation || request->options->part))
        TRY(read_part(data, &data->test, names[held], request));
    return XARXA_OK;
}

static bool recognizes(const read_request *request)
{
    if (request->listing.count == 0)
        return image_has_signature(request->head->bytes, request->head->size) ||
               (request->head->size > 0 && pictures_named_so(request->path));
    /* A lone folder of folders is not the only class, but a wrapping around them. */
    const char *only = folder_only_subfolder(&request->listing);
    const bool segments = request_segments(request);
    if (only && (request_reads_targets(request) || segments) &&
        folder_has_subfolders(request->path, only))
        return false;
    walk search = {0};
    return walk_folder(&search, request->path, 0) != XARXA_OK || search.found > 0;
}

static xarxa_status read_pictures(xarxa_data *data, const read_request *request)
{
    if (request->listing.count > 0) {
        TRY(read_folder(data, request));
    } else if (!request_reads_targets(request)) {
        TRY(text_copy(&data->samples.origin, request->path));
        TRY(pictures_add(&data->samples, request->path, NULL));
    }
    if (data->samples.count + data->test.count == 0 && request->options->part)
        TRY(parts_conclude(data, request));
    if (data->samples.count + data->test.count == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: pictures need classes; give a folder with a folder for each class in it, "
                    "or a file with a path and a label on each line%s",
                    request->path, request_other_task(request).text);
    return pictures_load(data, request);
}

const data_reader picture_folder_reader = {"pictures", recognizes, read_pictures};
