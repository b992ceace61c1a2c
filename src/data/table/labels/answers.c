/* Columns that each say yes or no to one label. */
#include "data/table/labels/labels.h"

#include <math.h>
#include <string.h>

typedef enum { ANSWER_NO, ANSWER_YES, ANSWER_MINUS, ANSWER_BLANK, ANSWER_NONE } answer;

static answer answer_of(const char *word)
{
    static const char *const words[][2] = {{"no", "yes"},      {"n", "y"},
                                           {"false", "true"},  {"f", "t"},
                                           {"-", "x"},         {"✗", "✓"},
                                           {"✘", "✔"},         {"non", "oui"},
                                           {"nein", "ja"},     {"no", "sí"},
                                           {"no", "si"},       {"faux", "vrai"},
                                           {"falsch", "wahr"}, {"falso", "verdadero"}};
    double value;
    if (!*word)
        return ANSWER_BLANK;
    if (cell_any_number(word, &value))
        /* "0,1" and "1,0" may be lists, but so would the column's other cells be. */
        return value == 0    ? ANSWER_NO
               : value == 1  ? ANSWER_YES
               : value == -1 ? ANSWER_MINUS
                             : ANSWER_NONE;
    folded_name storage;
    const char *folded = word_fold(&storage, word, FOLD_ALL);
    for (size_t i = 0; i < 2 * COUNT_OF(words); i++)
        if (text_same_word(word, words[i / 2][i % 2]) || strcmp(folded, words[i / 2][i % 2]) == 0)
            return i % 2 ? ANSWER_YES : ANSWER_NO;
    return ANSWER_NONE;
}

/* Whether a column is of yes and no, though perhaps with slips. Where it is the only one, a 0 or a
 * 1 among other cells is a label's number. */
static xarxa_status check_answers(bool *are_answers, const table *table, const column *self,
                                  bool is_alone)
{
    const string_list *words = &self->words.list;
    signed char *votes;
    TRY(ALLOCATE(votes, words->count));
    bool has_other = false, has_any = false;
    for (size_t i = 0; i < words->count; i++) {
        const char *word = string_list_at(words, i);
        const answer given = answer_of(word);
        has_other |= given == ANSWER_NONE;
        has_any |= given != ANSWER_BLANK;
        const bool is_open =
            given == ANSWER_BLANK || (is_alone && (cell_is_number(word) || *word == '-'));
        votes[i] = (signed char)(given == ANSWER_NONE ? -1 : !is_open);
    }
    long long sum = 0;
    for (size_t row = 0; row < table->rows; row++)
        sum +=
            isnan(*row_slots(table, row, self)) ? 0 : votes[(size_t)*row_slots(table, row, self)];
    free(votes);
    *are_answers = sum > 0 || (is_alone && has_any && !has_other);
    return XARXA_OK;
}

/* It is most likely at `place`. */
static int32_t find_label(const json_t *names, const char *name, size_t place)
{
    const folded_name folded = name_fold(name);
    for (size_t i = 0, count = json_array_size(names); i < count; i++) {
        const char *own = json_string_value(json_array_get(names, (place + i) % count));
        if (own && strcmp(name_fold(own).text, folded.text) == 0)
            return (int32_t)((place + i) % count);
    }
    return -1;
}

/* A model that knows this table's columns also knows which kind they are. */
xarxa_status table_has_label_answers(bool *are_answers, table *self, size_t count)
{
    const data_schema *expected = labels_expected(self);
    *are_answers = false;
    if (self->dialect->label_separator)
        return XARXA_OK;
    for (column *each = next_labels(self, NULL); each; each = next_labels(self, each)) {
        if (self->is_saved)
            *are_answers = !each->separator;
        else if (!*are_answers && (!expected || count > 1 || expected->outputs == 1))
            TRY(check_answers(are_answers, self, each, count == 1));
    }
    return XARXA_OK;
}

static xarxa_status refuse_answer(const table *table, const column *self, size_t word)
{
    const char *cell = string_list_at(&self->words.list, word);
    error_set("%s:%zu: column '%s' says yes or no to a label, but this cell is '%.60s'; correct it",
              table->request->path, self->word_lines[word], self->name, cell);
    if (!strchr(cell, ','))
        error_append(", or list it in `missing`");
    return XARXA_ERROR_INPUT;
}

/* Where a column never says no, its blanks do; otherwise they are missing. A -1 says no unless
 * something else does, since it then rather stands for a doubt. */
static xarxa_status read_answers(table *table, column *self, word_labels *meaning, int32_t output)
{
    const string_list *words = &self->words.list;
    bool has[ANSWER_NONE + 1] = {false};
    for (size_t i = 0; i < words->count; i++)
        has[answer_of(string_list_at(words, i))] = true;
    for (size_t i = 0; i < words->count; i++) {
        const answer given = answer_of(string_list_at(words, i));
        if (given == ANSWER_NONE || (given == ANSWER_MINUS && has[ANSWER_NO]))
            return refuse_answer(table, self, i);
        if (given == ANSWER_YES)
            TRY(word_labels_add(meaning, output));
        meaning->starts[i + 1] = meaning->count;
    }
    self->has_blanks_for_no = has[ANSWER_BLANK] && !has[ANSWER_NO] && !has[ANSWER_MINUS];
    const int32_t blank = self->has_blanks_for_no ? -1 : string_set_find(&self->words, "");
    for (size_t row = 0; blank >= 0 && row < table->rows; row++)
        if (*row_slots(table, row, self) == blank) {
            *row_slots(table, row, self) = NAN;
            self->missing++;
        }
    return XARXA_OK;
}

/* Columns go by their names where those are the model's labels, and else by their places. */
static xarxa_status choose_output(int32_t *output, const table *table, const column *self,
                                  size_t place)
{
    const data_schema *expected = labels_expected(table);
    const json_t *names = expected && !table->is_saved ? expected->names : NULL;
    *output =
        names && table->layout.has_header ? find_label(names, self->name, place) : (int32_t)place;
    const char *first = json_string_value(json_array_get(names, 0));
    if (*output < 0 && first && strncmp(first, "column ", strlen("column ")) == 0)
        *output = (int32_t)place;
    if (*output >= 0)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT,
                "%s: column '%s' is not among the labels of the training data; rename it, or name "
                "it in `ignore`",
                table->request->path, self->name);
}

xarxa_status table_read_label_answers(table *self, word_labels *meanings, size_t count)
{
    const data_schema *expected = labels_expected(self);
    data_schema *schema = &self->data->schema;
    if (expected && (size_t)expected->outputs != count)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: there are %zu columns of labels, but the training data has %d labels; "
                    "name one for each in `target`",
                    self->request->path, count, expected->outputs);
    self->data->samples.outputs = (int)count;
    schema->names = expected ? json_incref(expected->names) : json_array();
    size_t place = 0;
    for (column *each = next_labels(self, NULL); each; each = next_labels(self, each)) {
        int32_t output;
        TRY(choose_output(&output, self, each, place));
        if ((size_t)output >= count)
            return FAIL(XARXA_ERROR_INPUT, "the model has more names than labels; train it again");
        TRY(read_answers(self, each, &meanings[place++], output));
        if (!expected)
            TRY(json_push(schema->names, json_text(each->name)));
    }
    return XARXA_OK;
}
