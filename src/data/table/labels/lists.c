/* Numbers the labels that a table's cells list, or matches them with a model's. */
#include "data/table/labels/labels.h"
#include "data/targets.h"

#include <string.h>

typedef struct {
    table *table;
    char separator;
    bool is_given; /* so nothing else parts labels */

    /* The labels, each in its first spelling and as it is folded, and the output of each. */
    string_set names, folded;
    int32_t *outputs;
    bool are_fixed; /* by the model */

    column *column; /* whose word is being read */
    size_t word;
    word_labels *meaning;
    string_set unknown;
    size_t unknown_line, known_count;
} lists;

typedef xarxa_status label_taker(lists *self, char *label);

static xarxa_status split(lists *self, text_span rest, char separator, label_taker *take)
{
    for (text_span item; label_list_next(&item, &rest, separator);) {
        if (item.start == item.end)
            continue;
        char *label;
        TRY(text_format(&label, "%.*s", (int)(item.end - item.start), item.start));
        const xarxa_status status = take(self, label);
        free(label);
        TRY(status);
    }
    return XARXA_OK;
}

static int32_t find(lists *self, const char *label)
{
    folded_name storage;
    const int32_t exact = string_set_find(&self->names, label);
    return exact >= 0
               ? exact
               : string_set_find(&self->folded, word_fold(&storage, label, self->table->folding));
}

static xarxa_status add_name(lists *self, char *label)
{
    if (find(self, label) >= 0)
        return XARXA_OK;
    if (self->names.list.count == MAX_CATEGORIES)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s:%zu: column '%s' has more than the limit of 10,000 labels; leave out the "
                    "rare ones, or check `label_separator`",
                    self->table->request->path, self->column->word_lines[self->word],
                    self->column->name);
    folded_name storage;
    int32_t number;
    TRY(string_set_add(&self->folded, &number, word_fold(&storage, label, self->table->folding)));
    return string_set_add(&self->names, &number, label);
}

/* A list that was typed may change its separator. So a label with another in it is taken for
 * several, if each of those is a label elsewhere. Returns that separator, or 0. */
static char inner_separator(lists *self, char *label)
{
    for (const char *mark = self->are_fixed ? LABEL_MARKS " /" : LABEL_MARKS;
         !self->is_given && *mark; mark++) {
        bool all = strchr(label, *mark) != NULL;
        for (text_span item, rest = {label, label + strlen(label)};
             all && label_list_next(&item, &rest, *mark);) {
            char *end = label + (item.end - label);
            const char kept = *end;
            *end = '\0';
            all = item.start == item.end || find(self, item.start) >= 0;
            *end = kept;
        }
        if (all)
            return *mark;
    }
    return 0;
}

static xarxa_status take_whole(lists *self, char *label)
{
    const int32_t number = find(self, label);
    if (number < 0) {
        if (self->unknown.list.count == 0)
            self->unknown_line = self->column->word_lines[self->word];
        return string_set_add(&self->unknown, &(int32_t){0}, label);
    }
    if (!self->column->respelled && string_set_find(&self->names, label) < 0)
        TRY(text_copy(&self->column->respelled, label));
    self->known_count++;
    return word_labels_add(self->meaning, number);
}

static xarxa_status take_label(lists *self, char *label)
{
    const char inner =
        (char)(self->are_fixed && find(self, label) >= 0 ? 0 : inner_separator(self, label));
    return inner ? split(self, (text_span){label, label + strlen(label)}, inner, take_whole)
                 : take_whole(self, label);
}

/* `meanings` may be NULL. */
static xarxa_status read_words(lists *self, word_labels *meanings, label_taker *take)
{
    const table *table = self->table;
    self->meaning = meanings;
    for (column *each = next_labels(table, NULL); each; each = next_labels(table, each)) {
        self->column = each;
        for (self->word = 0; self->word < each->words.list.count; self->word++) {
            const char *cell = string_list_at(&each->words.list, self->word);
            const bool is_one = self->are_fixed && find(self, cell) >= 0;
            const bool is_none = strcmp(cell, "-") == 0 || text_same_word(cell, "none") ||
                                 strcmp(cell, "set()") == 0;
            if (is_one)
                TRY(split(self, (text_span){cell, cell + strlen(cell)}, '\0', take));
            else if (!is_none)
                TRY(split(self, label_list_content(cell), self->separator, take));
            if (meanings)
                self->meaning->starts[self->word + 1] = self->meaning->count;
        }
        self->meaning = meanings ? self->meaning + 1 : NULL;
    }
    return XARXA_OK;
}

/* One without names knows its labels by their numbers. */
static xarxa_status take_expected(lists *self, const data_schema *expected)
{
    self->are_fixed = true;
    for (int i = 0; i < expected->outputs; i++) {
        const short_text number = text_sizes(1, &(int64_t){i});
        const char *name = json_string_value(json_array_get(expected->names, (size_t)i));
        name = name ? name : number.text;
        folded_name storage;
        const char *folded = word_fold(&storage, name, self->table->folding);
        if (string_set_find(&self->folded, folded) >= 0) /* so that the two sets stay in step */
            self->table->folding = FOLD_NONE;
        TRY(string_set_add(&self->folded, &(int32_t){0}, folded));
        TRY(string_set_add(&self->names, &(int32_t){0}, name));
    }
    if (self->table->folding == FOLD_NONE) {
        string_set_free(&self->folded);
        self->folded = (string_set){0};
    }
    self->table->data->samples.outputs = expected->outputs;
    self->table->data->schema.names = json_incref(expected->names);
    return XARXA_OK;
}

static xarxa_status report_unknown(const lists *self)
{
    const size_t count = self->unknown.list.count;
    if (count == 0)
        return XARXA_OK;
    const char *path = self->table->request->path, *first = string_list_at(&self->unknown.list, 0);
    if (self->known_count == 0)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s:%zu: no label is among those of the training data: '%.60s' is not like "
                    "'%.60s'; rename them, or give `label_separator`",
                    path, self->unknown_line, first, string_list_at(&self->names.list, 0));
    return note_add(&self->table->data->notes,
                    WARNING
                    "%s:%zu: left out %zu label%s that the training data has not, first '%s'\n",
                    path, self->unknown_line, count, text_plural(count), first);
}

typedef struct {
    const char *name;
    int32_t number;
} used_label;

/* Numbers come first, by their values. */
static int by_name(const void *a, const void *b)
{
    const char *left = ((const used_label *)a)->name, *right = ((const used_label *)b)->name;
    long long first, second;
    const bool is_first = text_parse_integer(left, &first),
               is_second = text_parse_integer(right, &second);
    if (is_first != is_second)
        return is_first ? -1 : 1;
    return is_first && first != second ? (first > second) - (first < second) : strcmp(left, right);
}

/* The labels that were not taken apart become the outputs, in order. */
static xarxa_status order_labels(lists *self, word_labels *meanings, used_label *used)
{
    table *table = self->table;
    for (const word_labels *each = meanings; each < self->meaning; each++)
        for (size_t i = 0; i < each->count; i++)
            self->outputs[each->outputs[i]] = 1;
    size_t count = 0;
    for (size_t i = 0; i < self->names.list.count; i++)
        if (self->outputs[i])
            used[count++] = (used_label){string_list_at(&self->names.list, i), (int32_t)i};
    if (count == 0)
        return FAIL(XARXA_ERROR_INPUT, "%s: no row has a label in column '%s'",
                    table->request->path, self->column->name);
    qsort(used, count, sizeof *used, by_name);
    json_t *names = table->data->schema.names = json_array();
    for (size_t i = 0; i < count; i++) {
        self->outputs[used[i].number] = (int32_t)i;
        TRY(json_push(names, json_text(used[i].name)));
    }
    for (word_labels *each = meanings; each < self->meaning; each++)
        for (size_t i = 0; i < each->count; i++)
            each->outputs[i] = self->outputs[each->outputs[i]];
    table->data->samples.outputs = (int)count;
    enum { TELLING_LABELS = 20 };
    if (count < TELLING_LABELS || 2 * count < table->rows)
        return XARXA_OK;
    return note_add(&table->data->notes,
                    WARNING
                    "%s: there are %zu labels for %zu rows, such as '%s', so most are too rare to "
                    "learn; check `target` and `label_separator`\n",
                    table->request->path, count, table->rows, used[count / 2].name);
}

static xarxa_status read_lists(lists *self, word_labels *meanings)
{
    const data_schema *expected = labels_expected(self->table);
    self->is_given = self->table->dialect->label_separator != NULL;
    TRY(table_choose_separator(self->table, &self->separator));
    for (column *each = next_labels(self->table, NULL); each; each = next_labels(self->table, each))
        each->separator = self->separator;
    TRY(expected ? take_expected(self, expected) : read_words(self, NULL, add_name));
    TRY(read_words(self, meanings, take_label));
    if (expected)
        return report_unknown(self);
    used_label *used;
    TRY(ALLOCATE(self->outputs, self->names.list.count));
    TRY(ALLOCATE(used, self->names.list.count));
    const xarxa_status status = order_labels(self, meanings, used);
    free(used);
    return status;
}

xarxa_status table_read_label_lists(table *self, word_labels *meanings)
{
    lists state = {.table = self};
    const xarxa_status status = read_lists(&state, meanings);
    string_set_free(&state.names);
    string_set_free(&state.folded);
    string_set_free(&state.unknown);
    free(state.outputs);
    return status;
}
