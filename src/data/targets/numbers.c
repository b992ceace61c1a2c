/* Decides whether numbers are classes or quantities, and makes the classes. */
#include "data/targets.h"

#include "data/labels.h"

#include <math.h>
#include <string.h>

/* Labels below ImageNet's count may be some of the classes that a trained network knows. */
enum { FEW_CLASSES = 20, USUAL_CLASSES = 1000 };

/* A lone target, and its distinct values in order. */
typedef struct {
    xarxa_data *data;
    sample_set *samples;
    target_source source;
    const read_request *request;
    double *values;
    size_t distinct;
    bool are_whole;
} lone_target;

target_traits targets_traits(const sample_set *samples)
{
    target_traits traits = {true, true, samples->outputs > 1};
    for (size_t i = 0; i < samples->count && traits.are_whole; i++) {
        int ones = 0;
        for (size_t j = 0; j < (size_t)samples->outputs; j++) {
            const double value = sample_set_target(samples, i, j);
            traits.are_whole &= value == floor(value);
            traits.are_flags &= value == 0 || value == 1;
            ones += value == 1;
        }
        traits.are_one_hot &= traits.are_flags && ones == 1;
    }
    return traits;
}

bool target_is_named_as_class(const char *column)
{
    return column && (text_same_word(column, "label") || text_same_word(column, "class"));
}

/* Fractions are told apart as far as a float does, and so are their names. Never -0. */
static double value_at(const lone_target *self, size_t i)
{
    const double value =
        self->source.exact ? self->source.exact[i] : sample_set_target(self->samples, i, 0);
    /* A small label may be a hair off a whole number. A large quantity must keep its fraction. */
    return (fabs(value) < 0x1p12 ? (float)value : value) + 0.0;
}

static int by_value(const void *a, const void *b)
{
    const double left = *(const double *)a, right = *(const double *)b;
    return left < right ? -1 : left > right;
}

static xarxa_status list_distinct(lone_target *self)
{
    const size_t count = self->samples->count;
    TRY(ALLOCATE(self->values, count));
    for (size_t i = 0; i < count; i++)
        self->values[i] = value_at(self, i);
    qsort(self->values, count, sizeof *self->values, by_value);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || self->values[i] != self->values[self->distinct - 1])
            self->values[self->distinct++] = self->values[i];
    return XARXA_OK;
}

static double greatest(const lone_target *self)
{
    return self->values[self->distinct - 1];
}

static bool repeats(const lone_target *self)
{
    return 2 * self->distinct <= self->samples->count;
}

/* Whether the values fill most of the whole numbers from `start` to the greatest. */
static bool fills_from(const lone_target *self, double start)
{
    return 2 * (double)self->distinct > greatest(self) - start + 1;
}

static bool can_number_outputs(const lone_target *self)
{
    return self->source.place != TARGETS_IN_TABLE && self->are_whole && self->values[0] >= 0 &&
           greatest(self) < MAX_CLASSES;
}

/* The loss says what the numbers alone leave open. */
static bool are_wanted_as_outputs(const lone_target *self)
{
    const char *loss = self->request->options->loss;
    return can_number_outputs(self) && !self->source.are_floats &&
           self->request->task == TASK_NONE && loss && text_same_word(loss, "ce");
}

/* Classes are counted from 0 or 1, or picked here and there from those of a larger set. A run of
 * numbers that starts higher, as ages and years do, measures something. */
static bool look_like_outputs(const lone_target *self)
{
    if (!can_number_outputs(self))
        return false;
    if (greatest(self) < FEW_CLASSES)
        return true;
    if (self->values[0] <= 1 && self->distinct > FEW_CLASSES && fills_from(self, 0))
        return repeats(self) || (double)self->distinct > greatest(self);
    return greatest(self) < USUAL_CLASSES && repeats(self) &&
           (self->distinct <= FEW_CLASSES || !fills_from(self, self->values[0]));
}

static short_text spell(double value)
{
    short_text word = text_real(value, 7);
    if (value == floor(value) && fabs(value) < 1e19)
        snprintf(word.text, sizeof word.text, "%.0f", value);
    return word;
}

static xarxa_status check_class_count(const lone_target *self)
{
    const bool is_single = self->source.place == TARGETS_IN_ARRAY;
    const bool are_long = MAX(-self->values[0], greatest(self)) >= (is_single ? 0x1p24 : 0x1p53);
    if (self->distinct <= MAX_CATEGORIES && !are_long)
        return XARXA_OK;
    error_set("%s: the labels are %s", self->samples->origin,
              self->distinct > MAX_CATEGORIES ? "of more than the limit of 10,000 classes"
                                              : "numbers too long to be told apart as classes");
    if (self->distinct <= MAX_CATEGORIES && is_single)
        error_append("; number them from 0");
    else if (self->distinct <= MAX_CATEGORIES)
        error_append("; name their column in `categorical`");
    if (!request_has_model(self->request))
        error_append("; for quantities, give `task=regress`");
    return XARXA_ERROR_INPUT;
}

/* The names are in the order of the values, so that 10 comes after 9. */
static xarxa_status name_classes(const lone_target *self, string_set *words, int32_t *word_of_value)
{
    const data_schema *expected = self->request->expected;
    data_schema *schema = &self->data->schema;
    for (size_t i = 0; i < self->distinct; i++)
        TRY(string_set_add(words, &word_of_value[i], spell(self->values[i]).text));
    if (!schema->names && !(expected && expected->task == TASK_CLASSIFY)) {
        schema->names = json_array();
        for (size_t i = 0; i < words->list.count; i++)
            TRY(json_push(schema->names, json_string(string_list_at(&words->list, i))));
    }
    for (size_t i = 0; i < self->samples->count; i++) {
        const double value = value_at(self, i);
        const double *found = bsearch(&value, self->values, self->distinct, sizeof value, by_value);
        memcpy((int32_t *)self->samples->targets + i, &word_of_value[found - self->values],
               sizeof(int32_t));
    }
    return labels_match(self->samples, words, schema, self->request);
}

static xarxa_status make_named_classes(const lone_target *self)
{
    TRY(check_class_count(self));
    string_set words = {0};
    int32_t *word_of_value;
    TRY(ALLOCATE(word_of_value, self->distinct));
    const xarxa_status status = name_classes(self, &words, word_of_value);
    free(word_of_value);
    string_set_free(&words);
    return status;
}

/* Arrays number the outputs of a model that got its names from other data. */
static bool goes_by_name(const lone_target *self)
{
    const data_schema *expected = self->request->expected;
    if (self->source.place == TARGETS_IN_TABLE)
        return true;
    if (!expected || expected->task != TASK_CLASSIFY)
        return !can_number_outputs(self) || (greatest(self) >= USUAL_CLASSES &&
                                             !fills_from(self, 0) && !are_wanted_as_outputs(self));
    const char *first = json_string_value(json_array_get(expected->names, 0));
    double number;
    if (self->source.place == TARGETS_IN_LIST)
        return first || !can_number_outputs(self);
    return first && !request_record(self->request, "table") &&
           !request_record(self->request, "pictures") && text_parse_real(first, &number);
}

static xarxa_status make_classes(const lone_target *self)
{
    return goes_by_name(self) ? make_named_classes(self)
                              : sample_set_change_task(self->samples, TASK_CLASSIFY);
}

static xarxa_status refuse_ambiguous(const lone_target *self)
{
    size_t first = 0;
    while (value_at(self, first) != self->values[0])
        first++;
    if (self->values[0] < 0)
        return FAIL(
            XARXA_ERROR_INPUT,
            "%s: sample %zu (from 0) has the label %s, but classes are numbered from 0; give "
            "`task=classify` if it is a class, `missing=%s` if it marks samples without "
            "one, or `task=regress` for quantities",
            self->samples->origin, self->samples->numbers ? self->samples->numbers[first] : first,
            spell(self->values[0]).text, spell(self->values[0]).text);
    return FAIL(XARXA_ERROR_INPUT,
                "%s: the labels are %zu whole numbers from %s to %s, which may be classes or "
                "quantities; give `task=classify` or `task=regress`",
                self->samples->origin, self->distinct, spell(self->values[0]).text,
                spell(greatest(self)).text);
}

/* A table says it in its column's own note. */
static xarxa_status note_guess(const lone_target *self, bool are_classes)
{
    if (self->source.place != TARGETS_IN_ARRAY || self->request->purpose != DATA_FOR_TRAINING)
        return XARXA_OK;
    if (are_classes)
        return note_add(&self->data->notes,
                        "the labels are integers, so they are classes; for quantities, give "
                        "`task=regress`\n");
    return note_add(&self->data->notes,
                    "the targets are %zu whole numbers from %s to %s%s, so they are quantities; "
                    "for classes, give `task=classify`\n",
                    self->distinct, spell(self->values[0]).text, spell(greatest(self)).text,
                    self->source.are_floats ? ", stored as floats" : ", not numbered as classes");
}

static xarxa_status guess(const lone_target *self)
{
    const target_place place = self->source.place;
    const bool are_few = self->distinct <= FEW_CLASSES && repeats(self);
    if (self->source.are_floats)
        return are_few ? note_guess(self, false) : XARXA_OK;
    if (target_is_named_as_class(self->source.column) || look_like_outputs(self) ||
        are_wanted_as_outputs(self) ||
        (are_few &&
         (place == TARGETS_IN_TABLE || (place == TARGETS_IN_LIST && self->values[0] < 0)))) {
        TRY(note_guess(self, true));
        return make_classes(self);
    }
    /* Were it not for the lowest, they would number classes. */
    const bool has_mark = place == TARGETS_IN_ARRAY && self->values[0] < 0 && self->distinct > 1 &&
                          self->values[1] == 0 && repeats(self) && fills_from(self, 0);
    if (can_number_outputs(self)) {
        self->data->outputs_as_classes = (size_t)greatest(self) + 1;
        self->data->targets_form_a_run = repeats(self) && fills_from(self, self->values[0]);
    }
    return are_few || has_mark ? refuse_ambiguous(self) : note_guess(self, false);
}

static xarxa_status settle_lone(lone_target *self, task_kind task)
{
    if (task == TASK_REGRESS || (task == TASK_NONE && !self->are_whole))
        return XARXA_OK;
    TRY(list_distinct(self));
    return task == TASK_CLASSIFY ? make_classes(self) : guess(self);
}

static xarxa_status refuse_several(const sample_set *samples, target_traits traits,
                                   const read_request *request)
{
    error_set("%s: a sample has %d targets, which are not one class, one-hot", samples->origin,
              samples->outputs);
    if (request->expected && request->expected->task == TASK_CLASSIFY)
        error_append(", but the model predicts one class");
    else if (traits.are_flags)
        error_append("; leave `task` out, or give `task=multilabel`, and each gets a probability "
                     "of its own");
    else
        error_append("; for quantities, give `task=regress`. For a class at each pixel, save NxHxW "
                     "beside pictures of that size, and give `task=classify`");
    return XARXA_ERROR_INPUT;
}

static xarxa_status settle_several(xarxa_data *data, sample_set *samples, target_source source,
                                   const read_request *request)
{
    const target_traits traits = targets_traits(samples);
    const bool are_integers = source.place == TARGETS_IN_ARRAY && !source.are_floats;
    if (request->task == TASK_REGRESS)
        return XARXA_OK;
    if (traits.are_one_hot && (request->task == TASK_CLASSIFY || are_integers))
        return sample_set_change_task(samples, TASK_CLASSIFY);
    if (request->task == TASK_CLASSIFY || (are_integers && !traits.are_flags))
        return refuse_several(samples, traits, request);
    data->has_flags = traits.are_flags;
    if (!traits.are_one_hot)
        return XARXA_OK;
    return note_add(&data->notes,
                    WARNING "the %d targets are one-hot, but each is predicted on its own, as a "
                            "regression; give `task=classify` for one class of %d, or "
                            "`task=regress` for quantities\n",
                    samples->outputs, samples->outputs);
}

xarxa_status targets_settle(xarxa_data *data, sample_set *samples, target_source source,
                            const read_request *request)
{
    if (samples->outputs > 1)
        return settle_several(data, samples, source, request);
    lone_target self = {data, samples, source, request, .are_whole = true};
    for (size_t i = 0; i < samples->count && self.are_whole; i++)
        self.are_whole = value_at(&self, i) == floor(value_at(&self, i));
    const xarxa_status status = settle_lone(&self, request->task);
    free(self.values);
    return status;
}
