/* The reader of a folder of pictures beside one of their masks. Parts may be train/images,
 * images/train or train_images. */
#include "data/masks/masks.h"
#include "data/parts.h"
#include "data/pictures/folder.h"

#include <string.h>

/* More are classes, and too many to compare in pairs. */
enum { MOST_FOLDERS = 100 };

/* Paths within the data's folder; empty where there is none. */
typedef struct {
    path_text pictures, masks;
} folder_pair;

typedef struct {
    const char *root;
    folder_pair parts[PART_NONE + 1]; /* the last is for a pair that is of no part */
    size_t pairs;
    path_text passed_over; /* masks of a part that has others */
} mask_layout;

static path_text within(const char *folder, const char *name)
{
    path_text path;
    snprintf(path.text, sizeof path.text, "%s", name);
    return *folder ? path_in(folder, name) : path;
}

static void add_pair(mask_layout *self, part_kind kind, const char *pictures, const char *masks)
{
    folder_pair *pair = &self->parts[kind];
    if (!folder_holds_pictures(self->root, pictures, false) ||
        (*masks && !folder_holds_pictures(self->root, masks, false)))
        return;
    if (*pair->masks.text && *masks)
        self->passed_over = within("", masks);
    if (*pair->masks.text || (*pair->pictures.text && !*masks))
        return;
    *pair = (folder_pair){within("", pictures), within("", masks)};
    self->pairs += *masks != '\0';
}

static part_kind plain_part(const char *name)
{
    const part_name part = part_name_read(name);
    return *part.rest.text ? PART_NONE : part.kind;
}

/* What cannot be listed is left for the reader of other pictures to report. */
static folder_listing list_folder(const char *root, const char *name)
{
    folder_listing listing;
    if (folder_list(&listing, path_in(root, name).text) != XARXA_OK) {
        folder_listing_free(&listing);
        listing = (folder_listing){0};
    }
    return listing;
}

/* As images/train and masks/train. */
static bool add_inner_parts(mask_layout *self, const char *pictures, const char *masks)
{
    const size_t known = self->pairs;
    folder_listing listing = list_folder(self->root, pictures);
    for (size_t i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i].name;
        if (!listing.entries[i].is_folder || plain_part(name) == PART_NONE)
            continue;
        const path_text own_masks = path_in(masks, name);
        const bool has_masks = file_is_folder(path_in(self->root, own_masks.text).text);
        add_pair(self, plain_part(name), path_in(pictures, name).text,
                 has_masks ? own_masks.text : "");
    }
    folder_listing_free(&listing);
    return self->pairs > known;
}

/* The names must agree but for their words for pictures and masks, as train_images or train does
 * with train_masks. That leaves with_mask and without_mask as classes. */
static const char *find_pictures_of(const folder_listing *listing, const char *masks,
                                    part_kind *kind)
{
    short_text wanted = name_letters(masks);
    if (!name_cut_mask_word(&wanted))
        return NULL;
    *kind = plain_part(wanted.text);
    for (size_t i = 0; i < listing->count; i++) {
        short_text letters = name_letters(listing->entries[i].name);
        if (listing->entries[i].is_folder &&
            (name_cut_picture_word(&letters) || *kind != PART_NONE) &&
            strcmp(letters.text, wanted.text) == 0)
            return listing->entries[i].name;
    }
    return NULL;
}

static bool has_few_folders(const folder_listing *listing)
{
    size_t count = 0;
    for (size_t i = 0; i < listing->count; i++)
        count += listing->entries[i].is_folder;
    return count <= MOST_FOLDERS;
}

/* Those in the subfolder `folder`, which is of the part `outer`. */
static void add_pairs_in(mask_layout *self, const char *folder, const folder_listing *listing,
                         part_kind outer)
{
    const bool are_few = has_few_folders(listing);
    for (size_t i = 0; are_few && i < listing->count; i++) {
        part_kind kind;
        const char *name = listing->entries[i].name;
        const char *found =
            listing->entries[i].is_folder ? find_pictures_of(listing, name, &kind) : NULL;
        if (!found)
            continue;
        const path_text pictures = within(folder, found), masks = within(folder, name);
        kind = outer != PART_NONE ? outer : kind;
        if (kind != PART_NONE || !add_inner_parts(self, pictures.text, masks.text))
            add_pair(self, kind, pictures.text, masks.text);
    }
}

/* A competition's test part has no masks. */
static void add_unlabelled(mask_layout *self, const char *name, part_kind kind)
{
    folder_listing listing = list_folder(self->root, name);
    for (size_t i = 0; i < listing.count; i++) {
        short_text letters = name_letters(listing.entries[i].name);
        if (listing.entries[i].is_folder && name_cut_picture_word(&letters) && !*letters.text)
            add_pair(self, kind, path_in(name, listing.entries[i].name).text, "");
    }
    folder_listing_free(&listing);
    short_text letters = name_letters(name);
    if (!name_cut_mask_word(&letters))
        add_pair(self, kind, name, "");
}

static void find_layout(mask_layout *self, const read_request *request)
{
    const folder_listing *listing = &request->listing;
    self->root = request->path;
    add_pairs_in(self, "", listing, PART_NONE);
    for (size_t i = 0; i < 2 * listing->count; i++) {
        const struct folder_entry *entry = &listing->entries[i % listing->count];
        const part_kind kind = entry->is_folder ? part_name_read(entry->name).kind : PART_NONE;
        if (kind == PART_NONE || *self->parts[kind].pictures.text)
            continue;
        if (i < listing->count) {
            folder_listing inner = list_folder(self->root, entry->name);
            add_pairs_in(self, entry->name, &inner, kind);
            folder_listing_free(&inner);
        } else if (self->pairs > 0) {
            add_unlabelled(self, entry->name, kind);
        }
    }
    folder_pair *training = &self->parts[PART_TRAIN], *whole = &self->parts[PART_NONE];
    if (*whole->masks.text && *training->masks.text)
        self->passed_over = whole->masks;
    else if (*whole->masks.text)
        *training = *whole;
}

bool masks_are_inside(const char *folder, const char *name)
{
    mask_layout layout = {.root = folder};
    folder_listing listing = list_folder(folder, name);
    add_pairs_in(&layout, name, &listing, PART_TRAIN);
    folder_listing_free(&listing);
    return layout.pairs > 0;
}

/* A classifier may have learnt two classes of those names. */
static bool recognizes(const read_request *request)
{
    const data_schema *model = request->expected;
    const bool could_segment = !model || model->has_pixels || request_reconstructs(request) ||
                               (request->purpose != DATA_FOR_PREDICTION &&
                                (model->task == TASK_NONE || shape_is_picture(model->output)));
    if (!could_segment || request->resumes_release || request->listing.count == 0)
        return false;
    mask_layout layout = {0};
    find_layout(&layout, request);
    return layout.pairs > 0;
}

static xarxa_status read_pair(xarxa_data *data, sample_set *samples, const folder_pair *pair,
                              const read_request *request)
{
    TRY(path_join(&samples->origin, request->path, pair->pictures.text));
    TRY(folder_add_pictures(samples));
    if (!request_reads_targets(request))
        return XARXA_OK;
    sample_set masks = {0};
    xarxa_status status = path_join(&masks.origin, request->path, pair->masks.text);
    if (status == XARXA_OK)
        status = folder_add_pictures(&masks);
    if (status == XARXA_OK)
        status = pictures_note_passed_over(&masks, &data->notes);
    if (status == XARXA_OK)
        status = masks_pair(samples, &masks, request->options->skip_bad, &data->notes);
    sample_set_free(&masks);
    return status;
}

static xarxa_status name_parts(xarxa_data *data, mask_layout *layout, const read_request *request)
{
    for (part_kind kind = 0; kind < PART_NONE; kind++) {
        path_text *pictures = &layout->parts[kind].pictures;
        if (*pictures->text && !*layout->parts[kind].masks.text && request_reads_targets(request)) {
            TRY(note_add(&data->notes, "%s%s: left out %s/, which has no masks\n",
                         kind == PART_TEST ? "" : WARNING, request->path, pictures->text));
            *pictures->text = '\0';
        }
        if (*pictures->text)
            snprintf(data->parts[kind].text, sizeof data->parts[kind].text, "%.60s/",
                     pictures->text);
    }
    if (!*layout->passed_over.text || !request_reads_targets(request))
        return XARXA_OK;
    return note_add(&data->notes,
                    WARNING "%s: left out %s/, since another folder has that part's masks; to use "
                            "it, give a file with a picture's path and its mask's on each line\n",
                    request->path, layout->passed_over.text);
}

static xarxa_status read_masks(xarxa_data *data, const read_request *request)
{
    mask_layout layout = {0};
    find_layout(&layout, request);
    TRY(name_parts(data, &layout, request));
    const part_kind held = parts_choose_held(data, request, PART_VAL);
    const bool has_training = *layout.parts[PART_TRAIN].pictures.text != '\0';
    const bool is_for_model = request_uses_model(request);
    if (held != PART_NONE &&
        (is_for_model || !has_training || !request->options->validation || request->options->part))
        TRY(read_pair(data, &data->test, &layout.parts[held], request));
    if (has_training && reader_needs_training_part(data, request))
        TRY(read_pair(data, &data->samples, &layout.parts[PART_TRAIN], request));
    if (data->samples.count + data->test.count == 0)
        return parts_conclude(data, request);
    return pictures_load(data, request);
}

const data_reader mask_folder_reader = {"masks", recognizes, read_masks};
