/* Finds the column of pictures that makes a table a list, and the columns of its labels. */
#include "data/masks/masks.h"
#include "data/parts.h"
#include "data/table/list/list.h"

#include <string.h>

enum { ROWS_READ = 100 };

/* Of a column's first cells. */
typedef struct {
    size_t filled, names;
    bool exists;       /* the file of one of those names */
    size_t like_masks; /* names with a word for those */
} path_counts;

static xarxa_status look_at_cell(path_counts *self, const table *table, const char *cell)
{
    self->filled += *cell != '\0';
    if (!pictures_named_so(cell) || strstr(cell, "://"))
        return XARXA_OK;
    self->names++;
    enum { END_READ = 48 }; /* a file's name and its folder's */
    short_text letters = name_letters(cell + strlen(cell) - MIN(strlen(cell), END_READ));
    self->like_masks += name_cut_mask_word(&letters);
    char *path = NULL;
    const xarxa_status status =
        self->exists ? XARXA_OK : list_locate(&path, &self->exists, table, cell);
    free(path);
    return status;
}

static xarxa_status look_at_rows(path_counts *seen, const table *self)
{
    record_reader reader = {.path = self->request->path,
                            .delimiter = self->layout.delimiter,
                            .next = self->layout.body};
    xarxa_status status = XARXA_OK;
    for (size_t row = 0; status == XARXA_OK && row < ROWS_READ; row++) {
        const xarxa_status read = self->given ? XARXA_OK : record_next(&reader);
        /* A fault of the text is for the reading proper to report. */
        status = read == XARXA_ERROR_MEMORY ? read : XARXA_OK;
        if (self->given ? row == self->given->rows
                        : read != XARXA_OK || reader.used_count == 0 ||
                              reader.start.text - self->layout.body.text > BYTES_READ)
            break;
        for (size_t i = 0; status == XARXA_OK && i < self->count; i++) {
            const char *const *texts = self->given ? self->given->columns[i].texts : NULL;
            const char *cell = texts && texts[row] ? texts[row] : record_cell(&reader, i);
            status = look_at_cell(&seen[i], self, cell);
        }
    }
    record_reader_free(&reader);
    return status;
}

static bool names_pictures(const path_counts *self)
{
    return self->names > 0 && 2 * self->names >= self->filled;
}

/* Leaves out the index that pandas or R has written. */
static bool could_be_labels(const table *self, const column *each)
{
    static const char *const indices[] = {"", "unnamed: 0", "index", "id"};
    const folded_name name = name_fold(string_list_at(&self->layout.names, each->cell));
    if (self->layout.has_header && self->count > 2 && TEXT_IS_AMONG(name.text, indices))
        return false;
    return each->role == ROLE_INPUT && each != self->list.paths;
}

static size_t count_candidates(const table *self, column **last)
{
    size_t count = 0;
    for (column *each = self->columns; each < self->columns + self->count; each++)
        if (could_be_labels(self, each)) {
            *last = each;
            count++;
        }
    return count;
}

/* By `target`, by the column's name, and by the names in it. */
static int mask_likeness(const column *self, const path_counts *seen)
{
    short_text letters = name_letters(self->name);
    return 4 * (self->role == ROLE_TARGET) + 2 * name_cut_mask_word(&letters) +
           (seen->like_masks == seen->names);
}

/* Of several columns of names, those count whose files are there. Of two, the later is the masks,
 * unless something speaks for the other. */
static xarxa_status choose_paths(table *self, const path_counts *seen)
{
    const char *path = self->request->path;
    column *found = NULL, *masks = NULL;
    for (column *each = self->columns; each < self->columns + self->count; each++) {
        const bool exists = seen[each->cell].exists;
        if (!names_pictures(&seen[each->cell]) || each->role == ROLE_UNUSED ||
            each->kind == KIND_CATEGORY)
            continue;
        const bool is_second = found && seen[found->cell].exists;
        if (exists && masks)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: columns '%s', '%s' and '%s' all hold pictures, but a sample is one "
                        "picture with at most one mask; name the others in `ignore`",
                        path, found->name, masks->name, each->name);
        if (is_second &&
            (exists || (!masks && mask_likeness(each, &seen[each->cell]) > 0 && self->count == 2)))
            masks = each;
        else if (exists || (!found && each->role != ROLE_TARGET))
            found = each;
    }
    const bool swaps = masks && mask_likeness(found, &seen[found->cell]) >
                                    mask_likeness(masks, &seen[masks->cell]);
    self->list.paths = swaps ? masks : found;
    self->list.masks = swaps ? found : masks;
    if (self->list.paths && self->list.paths->role == ROLE_TARGET)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: column '%s' holds pictures, which are a target only as the masks of "
                    "another's; choose another with `target`",
                    path, self->list.paths->name);
    for (const column *each = self->columns; masks && each < self->columns + self->count; each++)
        if (each->role == ROLE_TARGET && each != self->list.masks && self->request->options->target)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: columns '%s' and '%s' both hold pictures, but with another `target` a "
                        "sample is one picture; name one in `ignore`",
                        path, found->name, masks->name);
    return XARXA_OK;
}

/* A table of measurements may say what each was taken from, without the pictures being at hand. */
static bool stands_without_pictures(const table *self)
{
    const read_request *request = self->request;
    column *other;
    return self->count > 2 && count_candidates(self, &other) > 0 && !request->options->image_size &&
           !request_record(request, "pictures");
}

/* The columns that the model was trained on come before those with a usual name. */
static xarxa_status take_remembered_targets(table *self)
{
    const json_t *names = json_object_get(request_record(self->request, "list"), "targets"), *name;
    size_t i, previous = 0;
    json_array_foreach(names, i, name)
    {
        const size_t place =
            json_is_string(name) ? table_column_named(self, json_string_value(name)) : NOT_IN_FILE;
        if (place == NOT_IN_FILE || &self->columns[place] == self->list.paths)
            return XARXA_OK;
        if (i > 0 && place < previous && !self->request->is_multilabel)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: the targets are not in the model's order; put column '%s' after '%s'",
                        self->request->path, self->columns[place].name,
                        self->columns[previous].name);
        previous = place;
    }
    if (json_array_size(names) == 0 || self->request->options->target)
        return XARXA_OK;
    for (column *each = self->columns; each < self->columns + self->count; each++)
        each->role = each->role == ROLE_TARGET ? ROLE_INPUT : each->role;
    json_array_foreach(names, i, name)
        self->columns[table_column_named(self, json_string_value(name))]
            .role = ROLE_TARGET;
    return XARXA_OK;
}

/* A model's classes are read as it spells them, even where a new list would merge or drop some. */
static xarxa_status expect_classes(table *self, column *target)
{
    const json_t *names = self->request->expected->names;
    string_set folded = {0};
    xarxa_status status = XARXA_OK;
    for (size_t i = 0; status == XARXA_OK && i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        folded_name storage;
        int32_t number;
        status =
            string_set_add(&folded, &number, word_fold(&storage, name ? name : "", self->folding));
        if (name && cell_is_missing(name, false))
            self->dialect->missing.is_given = true;
    }
    if (folded.list.count < json_array_size(names))
        self->folding = FOLD_NONE;
    string_set_free(&folded);
    TRY(status);
    target->kind = KIND_CATEGORY;
    return column_number_known_words(self, target);
}

static xarxa_status choose_targets(table *self)
{
    const read_request *request = self->request;
    if (request_has_model(request))
        TRY(take_remembered_targets(self));
    column *target = NULL;
    size_t count = 0;
    for (column *each = self->columns; each < self->columns + self->count; each++)
        if (each->role == ROLE_TARGET) {
            target = each;
            count++;
        }
    if (count == 0 && (count = count_candidates(self, &target)) == 1)
        target->role = ROLE_TARGET;
    else if (request->is_multilabel && (!target || target->role != ROLE_TARGET))
        for (column *each = self->columns; each < self->columns + self->count; each++)
            each->role = could_be_labels(self, each) ? ROLE_TARGET : each->role;
    if (count == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the pictures have no labels; put each one's after its path",
                    request->path);
    const bool has_classes =
        request->expected && request->task == TASK_CLASSIFY && request->expected->names;
    return count == 1 && has_classes ? expect_classes(self, target) : XARXA_OK;
}

static xarxa_status assign(table *self, const path_counts *seen)
{
    /* Beside a path alone, `target` can only mean the other column. */
    const char *target = self->request->options->target;
    long long place;
    if (target && !self->layout.has_header && self->count == 2 && names_pictures(&seen[0]) &&
        !text_parse_integer(target, &place)) {
        free(self->columns[1].name);
        TRY(text_copy(&self->columns[1].name, target));
        TRY(table_index_columns(self));
    }
    TRY(table_assign_roles(self));
    TRY(choose_paths(self, seen));
    picture_list *list = &self->list;
    if (list->paths && !seen[list->paths->cell].exists && stands_without_pictures(self)) {
        list->unfound = list->paths;
        list->paths = NULL;
    }
    if (!list->paths)
        return XARXA_OK;
    self->is_plain = false;
    if (!request_reads_targets(self->request))
        list->masks = NULL;
    const bool has_targets = request_reads_targets(self->request) && !list->masks;
    if (has_targets)
        TRY(choose_targets(self));
    for (column *each = self->columns; each < self->columns + self->count; each++)
        if (each->role == ROLE_INPUT ||
            (!has_targets && !(list->masks && each->role == ROLE_WEIGHT))) {
            each->role = ROLE_UNUSED;
            each->reason = "the pictures are the only input, unless their column is in `ignore`";
        }
    return XARXA_OK;
}

xarxa_status list_assign_roles(table *self)
{
    if (self->window > 0 || self->layout.is_arff)
        return table_assign_roles(self);
    path_counts *seen;
    TRY(ALLOCATE(seen, self->count));
    xarxa_status status = look_at_rows(seen, self);
    if (status == XARXA_OK)
        status = assign(self, seen);
    free(seen);
    return status;
}

xarxa_status list_note_unfound(const table *self)
{
    if (!self->list.unfound)
        return XARXA_OK;
    return note_add(&self->data->notes,
                    WARNING "%s: column '%s' names pictures that are not there, so the other "
                            "columns are the inputs; start its paths from the list's folder, or "
                            "name it in `ignore`\n",
                    self->request->path, self->list.unfound->name);
}
