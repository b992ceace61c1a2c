/* Counts and names what a folder of pictures holds beside them. */
#include "data/pictures.h"

#include <string.h>

enum { MOST_NAMED = 5 };

xarxa_status pictures_pass_over(sample_set *samples, const char *path, bool is_class)
{
    if (!samples->files)
        TRY(ALLOCATE(samples->files, 1));
    picture_files *files = samples->files;
    return string_list_add(is_class ? &files->empty_classes : &files->other_files, path,
                           strlen(path));
}

static const char *ending_of(const char *path)
{
    const char *dot = strrchr(path_name(path), '.');
    return dot ? dot : "";
}

/* Text beside pictures is their labels, boxes and licences. Anything else may be a sample. */
static bool may_be_sample(const char *path)
{
    static const char *const drawings[] = {".svg", ".eps", ".ps", ".pdf", ".xbm", ".xpm"};
    if (TEXT_IS_AMONG(ending_of(path), drawings))
        return true;
    file_head head;
    return source_read_head(&head, path) != XARXA_OK || (head.size > 0 && !head_is_text(&head));
}

/* Files with one ending. */
typedef struct {
    const char *example;
    size_t count;
    bool may_be_samples;
} file_kind;

static xarxa_status sort_by_ending(file_kind *kinds, string_set *endings, const string_list *paths)
{
    for (size_t i = 0; i < paths->count; i++) {
        const char *path = string_list_at(paths, i);
        int32_t number;
        TRY(string_set_add(endings, &number, ending_of(path)));
        if (kinds[number].count++ == 0)
            kinds[number] = (file_kind){path, 1, may_be_sample(path)};
    }
    return XARXA_OK;
}

static xarxa_status note_kinds(text_builder *notes, const char *origin, const file_kind *kinds,
                               size_t kind_count, bool may_be_samples)
{
    size_t total = 0, named = 0;
    const char *example = NULL;
    for (const file_kind *each = kinds + kind_count; each-- > kinds;)
        if (each->may_be_samples == may_be_samples) {
            total += each->count;
            example = each->example;
        }
    if (total == 0)
        return XARXA_OK;
    TRY(text_append(notes, "%s%s: passed over %s %sfile%s", may_be_samples ? WARNING : "", origin,
                    text_count((double)total).text, may_be_samples ? "" : "text ",
                    text_plural(total)));
    for (const file_kind *each = kinds; each < kinds + kind_count; each++) {
        const char *ending = ending_of(each->example);
        if (each->may_be_samples == may_be_samples && named++ < MOST_NAMED)
            TRY(text_append(notes, "%s%zu %s", named == 1 ? " (" : ", ", each->count,
                            *ending ? ending : "with no ending"));
    }
    return text_append(notes, "%s), such as %s%s\n", named > MOST_NAMED ? ", ..." : "", example,
                       may_be_samples ? "; xarxa reads no pictures of such formats, so convert any "
                                        "that are samples to PNG"
                                      : "");
}

static xarxa_status note_classes(text_builder *notes, const char *origin,
                                 const string_list *folders, bool is_warning)
{
    if (folders->count == 0)
        return XARXA_OK;
    TRY(text_append(notes, "%s%s: left out %zu folder%s with no picture that xarxa reads",
                    is_warning ? WARNING : "", origin, folders->count,
                    text_plural(folders->count)));
    for (size_t i = 0; i < MIN(folders->count, MOST_NAMED); i++)
        TRY(text_append(notes, "%s'%s'", i ? ", " : ": ", path_name(string_list_at(folders, i))));
    return text_append(notes, "%s\n", folders->count > MOST_NAMED ? ", ..." : "");
}

xarxa_status pictures_note_passed_over(const sample_set *samples, text_builder *notes)
{
    const picture_files *files = samples->files;
    if (!files)
        return XARXA_OK;
    file_kind *kinds;
    TRY(ALLOCATE(kinds, files->other_files.count));
    string_set endings = {0};
    xarxa_status status = sort_by_ending(kinds, &endings, &files->other_files);
    const size_t count = endings.list.count;
    bool may_have_lost = false;
    for (size_t i = 0; i < count; i++)
        may_have_lost |= kinds[i].may_be_samples;
    if (status == XARXA_OK)
        status = note_kinds(notes, samples->origin, kinds, count, true);
    if (status == XARXA_OK)
        status = note_kinds(notes, samples->origin, kinds, count, false);
    if (status == XARXA_OK)
        status = note_classes(notes, samples->origin, &files->empty_classes, may_have_lost);
    string_set_free(&endings);
    free(kinds);
    return status;
}

void pictures_explain_lone_class(const sample_set *samples)
{
    const string_list *folders = &samples->files->empty_classes;
    if (folders->count > 0)
        error_append("; %s holds no picture in " IMAGE_FORMATS, string_list_at(folders, 0));
}
