/* Finds each picture's mask by their names. */
#include "data/masks/masks.h"

#include <string.h>

/* A word comes before those that it holds. */
static const char *const picture_words[] = {"jpegimages", "images", "image",      "imgs",   "img",
                                            "pictures",   "photos", "leftimgbit", "frames", NULL};
static const char *const mask_words[] = {"segmentationclass",
                                         "segmentations",
                                         "segmentation",
                                         "segs",
                                         "seg",
                                         "masks",
                                         "mask",
                                         "labels",
                                         "label",
                                         "annotations",
                                         "annotation",
                                         "annot",
                                         "anno",
                                         "anns",
                                         "ann",
                                         "groundtruths",
                                         "groundtruth",
                                         "gtfine",
                                         "gts",
                                         "gt",
                                         "trimaps",
                                         NULL};

static bool cut_word(short_text *letters, const char *const *words)
{
    for (; *words; words++) {
        char *place = strstr(letters->text, *words);
        if (place) {
            const char *rest = place + strlen(*words);
            memmove(place, rest, strlen(rest) + 1);
            return true;
        }
    }
    return false;
}

bool name_cut_picture_word(short_text *letters)
{
    return cut_word(letters, picture_words);
}

bool name_cut_mask_word(short_text *letters)
{
    return cut_word(letters, mask_words);
}

xarxa_status masks_add(sample_set *samples, const char *path)
{
    if (!samples->masks)
        TRY(ALLOCATE(samples->masks, 1));
    return string_list_add(&samples->masks->paths, path, strlen(path));
}

/* What of two names has to agree, from the strictest rule on. */
typedef enum {
    SAME_STEM,
    SAME_BUT_FOR_WORDS,  /* 7 and 7_mask; img_7 and mask_7 */
    SAME_BUT_FOR_SHARED, /* 7_training and 7_manual1: what all names of a folder begin or end with
                          */
    RULE_COUNT
} naming_rule;

/* A file's path within its folder, without its endings. */
static path_text stem_of(const sample_set *set, size_t row)
{
    path_text stem;
    snprintf(stem.text, sizeof stem.text, "%s",
             string_list_at(&set->files->paths, row) + strlen(set->origin));
    while (pictures_named_so(stem.text))
        *strrchr(stem.text, '.') = '\0';
    memmove(stem.text, stem.text + (*stem.text == '/'), strlen(stem.text) + (*stem.text != '/'));
    return stem;
}

static int kind_of(char letter)
{
    return letter >= '0' && letter <= '9' ? 1 : strchr("_-. /", letter) ? 0 : 2;
}

static bool is_boundary(const char *text, size_t place)
{
    return place == 0 || kind_of(text[place]) == 0 ||
           kind_of(text[place - 1]) != kind_of(text[place]);
}

/* Keeps the runs of letters and of digits, in lower case, but for those that are such words. */
static void drop_words(char *text)
{
    path_text kept;
    size_t length = 0;
    for (size_t start = 0, end; text[start]; start = end) {
        for (end = start + 1; !is_boundary(text, end);)
            end++;
        char *word = kept.text + length;
        if (kind_of(text[start]) == 0 || length + end - start + 2 > sizeof kept.text)
            continue;
        for (size_t i = start; i < end; i++)
            word[i - start] = text_lower(text[i]);
        word[end - start] = '\0';
        short_text letters;
        snprintf(letters.text, sizeof letters.text, "%.60s", word);
        if ((name_cut_mask_word(&letters) || name_cut_picture_word(&letters)) && !*letters.text)
            continue;
        length += end - start;
        kept.text[length++] = '_';
    }
    kept.text[length] = '\0';
    memcpy(text, kept.text, length + 1);
}

typedef struct {
    size_t start, end;
} shared_ends;

/* In whole runs of letters or digits. */
static shared_ends find_shared_ends(const sample_set *set)
{
    const path_text first = stem_of(set, 0);
    const size_t length = strlen(first.text);
    shared_ends self = {length, length};
    for (size_t row = 1; row < set->count; row++) {
        const path_text other = stem_of(set, row);
        const size_t other_length = strlen(other.text);
        size_t start = 0, end = 0;
        while (start < self.start && first.text[start] == other.text[start])
            start++;
        while (!is_boundary(first.text, start) || !is_boundary(other.text, start))
            start--;
        while (end < MIN(self.end, other_length) &&
               first.text[length - 1 - end] == other.text[other_length - 1 - end])
            end++;
        while (!is_boundary(first.text, length - end) ||
               !is_boundary(other.text, other_length - end))
            end--;
        self = (shared_ends){start, end};
    }
    return self;
}

static path_text key_of(const sample_set *set, size_t row, naming_rule rule, shared_ends shared)
{
    path_text key = stem_of(set, row);
    if (rule == SAME_BUT_FOR_WORDS)
        drop_words(key.text);
    if (rule == SAME_BUT_FOR_SHARED) {
        const size_t length = strlen(key.text),
                     kept = length - MIN(length, shared.start + shared.end);
        memmove(key.text, key.text + shared.start, kept);
        key.text[kept] = '\0';
    }
    return key;
}

typedef struct {
    int32_t *masks; /* of each picture; or -1 */
    size_t found;
    int32_t twins[2]; /* two masks of one picture, if they differ */
} pairing;

/* `owners` has room for two masks of each key. */
static xarxa_status match(pairing *self, string_set *keys, int32_t (*owners)[2],
                          const sample_set *pictures, const sample_set *masks, naming_rule rule)
{
    shared_ends shared = find_shared_ends(masks);
    for (size_t row = 0; row < masks->count; row++) {
        const size_t known = keys->list.count;
        int32_t number;
        TRY(string_set_add(keys, &number, key_of(masks, row, rule, shared).text));
        if (keys->list.count > known)
            owners[number][0] = (int32_t)row;
        owners[number][1] = (int32_t)row;
    }
    shared = find_shared_ends(pictures);
    for (size_t row = 0; row < pictures->count; row++) {
        const int32_t number = string_set_find(keys, key_of(pictures, row, rule, shared).text);
        self->masks[row] = number < 0 ? -1 : owners[number][0];
        self->found += number >= 0;
        if (number >= 0 && owners[number][0] != owners[number][1])
            memcpy(self->twins, owners[number], sizeof self->twins);
    }
    return XARXA_OK;
}

/* The rule that finds the most. */
static xarxa_status match_best(pairing *best, const sample_set *pictures, const sample_set *masks)
{
    int32_t(*owners)[2];
    xarxa_status status = ALLOCATE(owners, masks->count);
    for (naming_rule rule = 0;
         status == XARXA_OK && rule < RULE_COUNT && best->found < pictures->count; rule++) {
        pairing tried = {0};
        string_set keys = {0};
        status = ALLOCATE(tried.masks, pictures->count);
        if (status == XARXA_OK)
            status = match(&tried, &keys, owners, pictures, masks, rule);
        const bool is_better = !best->masks || tried.found > best->found;
        free(is_better ? best->masks : tried.masks);
        *best = is_better ? tried : *best;
        string_set_free(&keys);
    }
    free(owners);
    return status;
}

static xarxa_status note_unused(const pairing *self, const sample_set *masks, text_builder *notes)
{
    bool *is_used;
    TRY(ALLOCATE(is_used, masks->count));
    for (size_t i = 0; i < self->found; i++)
        is_used[self->masks[i]] = true;
    size_t count = 0, example = 0;
    for (size_t i = masks->count; i-- > 0;)
        if (!is_used[i]) {
            count++;
            example = i;
        }
    free(is_used);
    return count == 0
               ? XARXA_OK
               : note_add(notes, WARNING "%s: left out %zu mask%s of no picture, such as %s\n",
                          masks->origin, count, text_plural(count),
                          string_list_at(&masks->files->paths, example));
}

static xarxa_status keep_pairs(sample_set *samples, const sample_set *masks, pairing *pairs,
                               bool skip_bad, text_builder *notes)
{
    string_list *paths = &samples->files->paths;
    const string_list *mask_paths = &masks->files->paths;
    if (pairs->twins[0] != pairs->twins[1])
        return FAIL(XARXA_ERROR_INPUT, "%s and %s are masks of the same picture; keep one",
                    string_list_at(mask_paths, (size_t)pairs->twins[0]),
                    string_list_at(mask_paths, (size_t)pairs->twins[1]));
    if (pairs->found == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: no mask is named after a picture, as %s and %s show; name each as its "
                    "picture, or give a file with both paths on each line",
                    masks->origin, string_list_at(paths, 0), string_list_at(mask_paths, 0));
    const size_t lacking = samples->count - pairs->found;
    for (size_t row = 0, kept = 0; row < samples->count; row++) {
        if (pairs->masks[row] < 0 && !skip_bad)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: there is no mask for it in %s, which lacks %zu of %zu; add it, or "
                        "leave such pictures out with `skip_bad`",
                        string_list_at(paths, row), masks->origin, lacking, samples->count);
        if (pairs->masks[row] < 0 && kept == row)
            TRY(note_add(notes, "%s: skipped %zu of %zu pictures, which have no mask, such as %s\n",
                         samples->origin, lacking, samples->count, string_list_at(paths, row)));
        if (pairs->masks[row] < 0)
            continue;
        TRY(masks_add(samples, string_list_at(mask_paths, (size_t)pairs->masks[row])));
        pairs->masks[kept] = pairs->masks[row];
        paths->starts[kept++] = paths->starts[row];
    }
    paths->count = samples->count = pairs->found;
    return note_unused(pairs, masks, notes);
}

xarxa_status masks_pair(sample_set *samples, const sample_set *masks, bool skip_bad,
                        text_builder *notes)
{
    pairing pairs = {0};
    xarxa_status status = match_best(&pairs, samples, masks);
    if (status == XARXA_OK)
        status = keep_pairs(samples, masks, &pairs, skip_bad, notes);
    free(pairs.masks);
    return status;
}
