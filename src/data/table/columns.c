/* Names a table's columns, and finds those that the options speak of. */
#include "data/table/table.h"

#include <string.h>

const char *const role_names[] = {"input", "target", "order", "unused", "weight", "series", NULL};
const char *const kind_names[] = {"number", "category", "date", "labels", "unknown", NULL};

/* What a target is taken to be called when `target` is not given. */
static const char *const usual_targets[] = {"target", "label", "class", "y"};
static const char *const usual_labels[] = {"labels", "tags"};

static xarxa_status collect_known(layout_hints *hints, const char *targets, const json_t *saved)
{
    string_set *known = &hints->names;
    int32_t number;
    if (targets)
        TRY(string_set_add(known, &number, name_fold(targets).text));
    for (folded_name item; (targets = list_next_item(targets, &item));)
        TRY(string_set_add(known, &number, name_fold(item.text).text));
    const json_t *columns = json_object_get(saved, "columns");
    for (size_t i = 0; i < json_array_size(columns); i++) {
        const json_t *each = json_array_get(columns, i),
                     *words = json_object_get(each, "categories");
        const folded_name name = name_fold(text_at(each, "name"));
        if (*name.text)
            TRY(string_set_add(known, &number, name.text));
        for (size_t j = 0; j < json_array_size(words); j++)
            if (json_is_string(json_array_get(words, j)))
                TRY(string_set_add(&hints->categories, &number,
                                   json_string_value(json_array_get(words, j))));
    }
    return XARXA_OK;
}

static xarxa_status find_layout(table *self, const json_t *saved)
{
    if (self->given)
        return given_layout(&self->layout, self->given);
    const char *text = (const char *)self->text.bytes, *path = self->request->path;
    /* Release 0.1 took ARFF's declarations for titles, and its quotes for part of a category. */
    if (!self->is_released || json_is_true(json_object_get(saved, "header")))
        TRY(layout_read_declared(&self->layout, text, path));
    if (self->layout.is_arff)
        return XARXA_OK;
    layout_hints hints = {.header = self->dialect->header,
                          .mark = self->dialect->mark,
                          .missing = &self->dialect->missing,
                          .allows_dashes = !self->is_released,
                          .keeps_rows = table_answers_rows(self),
                          .allows_lower_rows =
                              !table_answers_rows(self) || json_object_get(saved, "header_rows")};
    xarxa_status status = collect_known(&hints, self->request->options->target, saved);
    if (status == XARXA_OK)
        status = layout_find(&self->layout, text, path, &hints);
    string_set_free(&hints.names);
    string_set_free(&hints.categories);
    return status;
}

/* A column without a name is called by its place, and a name that was taken gets that added. */
static xarxa_status name_column(column *self, const char *given, string_set *taken)
{
    TRY(*given ? text_copy(&self->name, given)
               : text_format(&self->name, "column %zu", self->cell + 1));
    for (char *byte = self->name; *byte; byte++)
        *byte = (char)(*byte == '\n' || *byte == '\t' ? ' ' : *byte);
    while (string_set_find(taken, self->name) >= 0) {
        char *name = self->name;
        const xarxa_status status =
            text_format(&self->name, "%s (column %zu)", name, self->cell + 1);
        free(name);
        TRY(status);
    }
    int32_t number;
    return string_set_add(taken, &number, self->name);
}

xarxa_status table_name_columns(table *self, const json_t *saved)
{
    string_set taken = {0};
    xarxa_status status = find_layout(self, saved);
    if (status == XARXA_OK)
        status = ALLOCATE(self->columns, self->layout.width);
    for (; status == XARXA_OK && self->count < self->layout.width; self->count++) {
        column *added = &self->columns[self->count];
        const char *name = string_list_at(&self->layout.names, self->count);
        const bool is_nominal = string_set_find(&self->layout.nominal, name) >= 0;
        *added = (column){.kind = is_nominal ? KIND_CATEGORY : KIND_UNKNOWN, .cell = self->count};
        status = name_column(added, name, &taken);
    }
    string_set_free(&taken);
    return status == XARXA_OK ? table_index_columns(self) : status;
}

xarxa_status table_index_columns(table *self)
{
    column_index *index = &self->index;
    column_index_free(index);
    TRY(ALLOCATE(index->folded_columns, self->count));
    TRY(ALLOCATE(index->twins, self->count));
    for (size_t i = 0; i < self->count; i++) {
        const int32_t first =
            string_set_find(&index->exact, string_list_at(&self->layout.names, i));
        if (first >= 0 && index->twins[first] == 0)
            index->twins[first] = i;
        const size_t known = index->folded.list.count;
        int32_t number;
        TRY(string_set_add(&index->exact, &number, self->columns[i].name));
        TRY(string_set_add(&index->folded, &number, name_fold(self->columns[i].name).text));
        index->folded_columns[number] = (size_t)number == known ? i : NOT_IN_FILE;
    }
    return XARXA_OK;
}

size_t table_column_named(const table *self, const char *name)
{
    const column_index *index = &self->index;
    const int32_t exact = string_set_find(&index->exact, name);
    if (exact >= 0)
        return (size_t)exact;
    const int32_t folded = string_set_find(&index->folded, name_fold(name).text);
    return folded >= 0 ? index->folded_columns[folded] : NOT_IN_FILE;
}

void column_index_free(column_index *self)
{
    string_set_free(&self->exact);
    string_set_free(&self->folded);
    free(self->folded_columns);
    free(self->twins);
    *self = (column_index){0};
}

void table_list_columns(const table *self, const char *wanted)
{
    enum { MOST_LISTED = 40 };
    if (!self->layout.has_header) {
        error_append("; the file has no header, and its columns are 1 to %zu", self->count);
        error_append("; if its first row is one, give `header=yes`");
        return;
    }
    suggestion nearest = {.word = wanted};
    for (size_t i = 0; i < self->count; i++) {
        if (wanted)
            suggestion_consider(&nearest, self->columns[i].name);
        if (i < MOST_LISTED || i + 1 == self->count)
            error_append("%s%.60s", i ? ", " : "; the columns are ", self->columns[i].name);
        else if (i == MOST_LISTED)
            error_append(", ...");
    }
    suggestion_offer(&nearest);
}

xarxa_status table_find_column(column **found, const table *self, const char *item,
                               const char *option)
{
    size_t place = table_column_named(self, item);
    long long number;
    if ((place == NOT_IN_FILE || *item == '-') && text_parse_integer(item, &number))
        place = (size_t)(number > 0 ? number - 1 : (long long)self->count + number);
    if (place >= self->count) {
        error_set("%s: %s: there is no column '%s'%s", self->request->path,
                  message_spell(option).text, item,
                  strcmp(item, "0") == 0 ? " (they count from 1)" : "");
        table_list_columns(self, item);
        return XARXA_ERROR_INPUT;
    }
    *found = &self->columns[place];
    const size_t twin = self->index.twins[place];
    if (twin > 0 && strcmp(string_list_at(&self->layout.names, twin), item) == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: %s: columns %zu and %zu are both called '%s'; give one's number",
                    self->request->path, message_spell(option).text, place + 1, twin + 1, item);
    return XARXA_OK;
}

xarxa_status table_next_listed(column **found, const table *self, const char **list,
                               const char *option)
{
    const char *whole = *list;
    folded_name item;
    *found = NULL;
    if (!(*list = list_next_item(whole, &item)))
        return XARXA_OK;
    if (table_column_named(self, whole) == NOT_IN_FILE)
        return table_find_column(found, self, item.text, option);
    *list = NULL; /* a name may have commas */
    return table_find_column(found, self, whole, option);
}

/* Gives the columns of an option's list a role or, with ROLE_INPUT, a kind. */
static xarxa_status apply_list(table *self, const char *list, const char *option, column_role role,
                               column_kind kind)
{
    for (column *found; list;) {
        TRY(table_next_listed(&found, self, &list, option));
        if (!found)
            break;
        if (role == ROLE_UNUSED && found->role == ROLE_TARGET)
            return FAIL(XARXA_ERROR_USAGE, "column '%s' is in both `target` and `ignore`",
                        found->name);
        if (kind == KIND_NUMBER && found->kind == KIND_CATEGORY && !self->layout.is_arff)
            return FAIL(XARXA_ERROR_USAGE, "column '%s' is in both `categorical` and `numeric`",
                        found->name);
        if (role == ROLE_INPUT)
            found->kind = kind;
        else
            found->role = role;
        found->reason = "as `ignore` asks";
    }
    return XARXA_OK;
}

/* Those of `series` or, unless `are_keys`, of `known`. */
static xarxa_status apply_series_list(table *self, const char *list, bool are_keys)
{
    const char *option = are_keys ? "`series`" : "`known`";
    for (column *found; list;) {
        TRY(table_next_listed(&found, self, &list, option));
        if (!found)
            break;
        if (found->role != ROLE_INPUT && !(are_keys && found->role == ROLE_SERIES))
            return FAIL(XARXA_ERROR_USAGE, "column '%s' is in both %s and %s", found->name,
                        message_spell(found->role == ROLE_TARGET   ? "`target`"
                                      : found->role == ROLE_UNUSED ? "`ignore`"
                                      : found->role == ROLE_WEIGHT ? "`sample_weights`"
                                                                   : "`series`")
                            .text,
                        message_spell(option).text);
        found->is_known = !are_keys;
        found->role = are_keys ? ROLE_SERIES : ROLE_INPUT;
        found->kind = are_keys ? KIND_CATEGORY : found->kind;
    }
    return XARXA_OK;
}

xarxa_status table_assign_roles(table *self)
{
    const xarxa_data_options *options = self->request->options;
    const bool needs_target = request_reads_targets(self->request);
    const char *target = options->target;
    for (size_t i = 0;
         !target && needs_target && self->request->is_multilabel && i < COUNT_OF(usual_labels); i++)
        if (table_column_named(self, usual_labels[i]) != NOT_IN_FILE)
            target = usual_labels[i];
    for (size_t i = 0; !target && needs_target && i < COUNT_OF(usual_targets); i++)
        if (table_column_named(self, usual_targets[i]) != NOT_IN_FILE)
            target = usual_targets[i];
    TRY(apply_list(self, target, "`target`", ROLE_TARGET, KIND_UNKNOWN));
    if (self->is_saved)
        return XARXA_OK;
    TRY(apply_list(self, options->ignore, "`ignore`", ROLE_UNUSED, KIND_UNKNOWN));
    TRY(apply_list(self, options->categorical, "`categorical`", ROLE_INPUT, KIND_CATEGORY));
    TRY(apply_list(self, options->numeric, "`numeric`", ROLE_INPUT, KIND_NUMBER));
    TRY(table_assign_weights(self));
    TRY(apply_series_list(self, options->series, true));
    return apply_series_list(self, options->known, false);
}

void columns_free(column *columns, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free(columns[i].name);
        free(columns[i].fill);
        string_set_free(&columns[i].categories);
        string_set_free(&columns[i].words);
        string_set_free(&columns[i].folded_words);
        free(columns[i].respelled);
        string_set_free(&columns[i].codes);
        free(columns[i].code_words);
        free(columns[i].word_lines);
    }
    free(columns);
}
