/* Tells the user what was decided for each column, and what was filled in or passed over. */
#include "data/table/labels/labels.h"
#include "data/targets.h"

#include <string.h>

enum { MOST_COLUMNS_NOTED = 40, MOST_WORDS = 5 };

static xarxa_status list_words(text_builder *text, const string_list *words)
{
    for (size_t i = 0; i < MIN(words->count, MOST_WORDS); i++)
        TRY(text_append(text, "%s%s", i ? ", " : " (", string_list_at(words, i)));
    return text_append(text, "%s", words->count > MOST_WORDS ? ", ...)" : words->count ? ")" : "");
}

/* In the order of the outputs. */
static xarxa_status list_classes(text_builder *text, const json_t *names)
{
    string_set classes = {0};
    xarxa_status status = string_set_add_all(&classes, names);
    if (status == XARXA_OK)
        status = list_words(text, &classes.list);
    string_set_free(&classes);
    return status;
}

static xarxa_status summarize_target(text_builder *text, const table *table, const column *self)
{
    const sample_set *samples = &table->data->samples;
    if (self->kind == KIND_LABELS)
        return column_summarize_labels(text, table, self);
    if (table->window > 0)
        return text_append(text, "target, forecast %d row%s ahead from the last %d", table->horizon,
                           text_plural(table->horizon), table->window);
    if (samples->task != TASK_CLASSIFY)
        return samples->outputs == 1 && table->request->task == TASK_NONE &&
                       targets_traits(samples).are_whole
                   ? note_add(text, "target, a number; for classes, give `task=classify`")
                   : text_append(text, "target, a number");
    /* Classes that go by their numbers are counted later, with those of the other parts. */
    TRY(samples->outputs > 0 ? text_append(text, "target, %d classes", samples->outputs)
                             : text_append(text, "target, numbered classes"));
    TRY(list_classes(text, table->data->schema.names));
    const bool is_guess = self->kind == KIND_NUMBER && table->request->task == TASK_NONE;
    return is_guess ? note_add(text, "; for a quantity, give `task=regress`") : XARXA_OK;
}

static xarxa_status summarize_kind(text_builder *text, const column *self)
{
    if (self->kind == KIND_NUMBER)
        return text_append(text, "number%s", self->mark == ',' ? " with a decimal comma" : "");
    if (self->kind == KIND_DATE)
        return column_summarize_dates(text, self);
    const size_t count = self->categories.list.count;
    TRY(text_append(text, "%zu categor%s", count, count == 1 ? "y" : "ies"));
    return list_words(text, &self->categories.list);
}

/* Among numbers, NA can mean nothing else. */
static bool may_lose_category(const table *table, const column *self)
{
    return self->kind == KIND_CATEGORY && *self->missing_word.text &&
           !table->dialect->missing.is_given;
}

static xarxa_status summarize_guesses(text_builder *text, const table *table, const column *self)
{
    if (self->mark_doubt == MARK_LIKELY)
        TRY(note_add(text, "; '%s' has %s, unless `decimal` says otherwise", self->doubted.text,
                     strchr(self->doubted.text, self->mark) ? "three decimals"
                                                            : "a thousands separator"));
    if (may_lose_category(table, self))
        TRY(note_add(text, "; '%s' counts as missing, unless `missing` lists other words, or ''",
                     self->missing_word.text));
    for (size_t i = 0; table->dialect->missing.is_given && self->kind != KIND_LABELS &&
                       i < self->words.list.count;
         i++)
        if (cell_is_missing(string_list_at(&self->words.list, i), false))
            TRY(note_add(text, "; '%s' is a category, since `missing` does not list it",
                         string_list_at(&self->words.list, i)));
    if (!self->respelled || self->kind == KIND_LABELS)
        return XARXA_OK;
    return note_add(text,
                    "; spellings such as '%s' count as '%s', unless `exact_categories` is given",
                    self->respelled, string_list_at(&self->words.list, self->respelled_as));
}

static xarxa_status summarize(text_builder *text, const table *table, const column *self)
{
    if (self == table->list.paths)
        return text_append(text, "the pictures");
    if (self == table->list.masks)
        return text_append(text, "their masks");
    if (self->role == ROLE_WEIGHT)
        return text_append(text, "how much each row counts");
    if (self->role == ROLE_UNUSED)
        return text_append(text, "left out: %s", message_spell(self->reason).text);
    if (self->role == ROLE_SERIES)
        return text_append(text, "says which of %zu series a row is of%s", table->series_count,
                           self->respelled
                               ? message_spell("; spellings that differ slightly count as one, "
                                               "unless `exact_categories` is given")
                                     .text
                               : "");
    TRY(self->role == ROLE_TARGET ? summarize_target(text, table, self)
                                  : summarize_kind(text, self));
    if (self->role == ROLE_ORDER)
        TRY(text_append(text, "; orders the series"));
    if (self->is_known)
        TRY(text_append(text, "; known in advance"));
    if (self->missing > 0 && self->fill)
        TRY(text_append(text, "; %zu missing cell%s filled", self->missing,
                        text_plural(self->missing)));
    TRY(summarize_guesses(text, table, self));
    if (self->unseen > 0)
        TRY(text_append(text, "; %zu cell%s of a category not seen in training, taken as missing",
                        self->unseen, text_plural(self->unseen)));
    return XARXA_OK;
}

/* `info` prints the columns itself. A model's, and those of a wide table, are noted only where
 * something happened. */
static bool deserves_note(const table *table, const column *self)
{
    const bool was_changed = self->respelled || self->mark_doubt == MARK_LIKELY ||
                             may_lose_category(table, self) || self->has_blanks_for_no ||
                             (self->fill && self->missing + self->unseen > 0);
    if (table->is_saved || table->is_plain)
        return was_changed;
    return table->request->purpose == DATA_FOR_TRAINING &&
           (table->count <= MOST_COLUMNS_NOTED || self->role != ROLE_INPUT ||
            self->kind != KIND_NUMBER || was_changed);
}

static xarxa_status describe_column(const table *table, const column *self, size_t *noted)
{
    xarxa_data *data = table->data;
    text_builder summary = {0};
    xarxa_status status = summarize(&summary, table, self);
    if (status == XARXA_OK)
        status =
            json_push(data->columns,
                      json_pack("{so ss ss sI so}", "name", json_text(self->name), "role",
                                role_names[self == table->list.paths   ? ROLE_INPUT
                                           : self == table->list.masks ? ROLE_TARGET
                                                                       : self->role],
                                "kind", kind_names[self->kind], "missing",
                                (json_int_t)self->missing, "summary", json_text(summary.text)));
    if (status == XARXA_OK && deserves_note(table, self) &&
        (++*noted <= MOST_COLUMNS_NOTED || self->role == ROLE_TARGET))
        status = text_append(&data->notes, "column '%s': %s\n", self->name, summary.text);
    free(summary.text);
    return status;
}

xarxa_status table_describe(const table *self)
{
    text_builder *notes = &self->data->notes;
    const char *path = self->request->path;
    TRY(table_note_guesses(self));
    self->data->columns = json_array();
    size_t noted = 0;
    for (const column *each = self->columns; each < self->columns + self->count; each++)
        TRY(describe_column(self, each, &noted));
    if (self->count > MOST_COLUMNS_NOTED && noted > 0 && !self->is_saved)
        TRY(text_append(notes, "%s: the JSON of 'xarxa info' describes all %zu columns\n", path,
                        self->count));
    return XARXA_OK;
}
