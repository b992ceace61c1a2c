/* The options that settle how a table's text is read: those that are given, or else the model's. */
#include "data/table/table.h"

#include <string.h>

static const char *given_or_saved(const char *given, const json_t *saved, const char *key)
{
    return given ? given : json_string_value(json_object_get(saved, key));
}

static xarxa_status choose(int *index, const char *word, const char *const *choices,
                           const char *option)
{
    *index = -1;
    return word ? text_choose(index, word, choices, message_spell(option).text) : XARXA_OK;
}

xarxa_status dialect_settle(table_dialect *self, const xarxa_data_options *options,
                            const json_t *saved)
{
    const json_t *kept = json_object_get(saved, "options");
    int header, decimal;
    TRY(choose(&header, given_or_saved(options->header, kept, "header"), answer_names, "`header`"));
    TRY(choose(&decimal, given_or_saved(options->decimal, kept, "decimal"), decimal_names,
               "`decimal`"));
    self->header = header < 0 ? HEADER_GUESSED : header == 0 ? HEADER_YES : HEADER_NO;
    self->mark = (char)(decimal < 0 ? 0 : ".,"[decimal]);
    self->encoding = (text_encoding){.name = given_or_saved(options->encoding, kept, "encoding"),
                                     .is_given = options->encoding != NULL};
    self->label_separator = given_or_saved(options->label_separator, kept, "label_separator");
    self->is_exact =
        options->exact_categories || json_is_true(json_object_get(kept, "exact_categories"));
    return missing_list_parse(&self->missing, given_or_saved(options->missing, kept, "missing"),
                              self->is_exact);
}

void table_take_dialect(table *self, table_dialect *dialect, const json_t *saved)
{
    self->is_released = saved && !json_is_true(json_object_get(saved, "folds_unicode"));
    self->dialect = dialect;
    self->encoding = dialect->encoding;
    self->folding = dialect->is_exact ? FOLD_NONE : self->is_released ? FOLD_LATIN : FOLD_ALL;
}

static xarxa_status keep(json_t *saved, const char *key, json_t *value)
{
    if (!json_is_object(json_object_get(saved, "options")) &&
        json_put(saved, "options", json_object()) != XARXA_OK) {
        json_decref(value);
        return XARXA_ERROR_MEMORY;
    }
    return json_put(json_object_get(saved, "options"), key, value);
}

xarxa_status dialect_save(const xarxa_data_options *options, json_t *saved)
{
    const char *const texts[][2] = {{"header", options->header},
                                    {"decimal", options->decimal},
                                    {"missing", options->missing},
                                    {"label_separator", options->label_separator},
                                    {"encoding", options->encoding}};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (texts[i][1])
            TRY(keep(saved, texts[i][0], json_text(texts[i][1])));
    return options->exact_categories ? keep(saved, "exact_categories", json_true()) : XARXA_OK;
}
