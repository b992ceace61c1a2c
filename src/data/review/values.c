/* Warns of values that would give a wrong model: no variety, a count of rows, a few far out. */
#include "data/review/review.h"

#include "base/file.h"
#include "data/table/series/series.h"

#include <math.h>

enum { MOST_NAMED = 5 };

typedef struct {
    xarxa_data *data;
    measurement found;
    bool is_trained_on;
} review;

typedef struct {
    char text[160];
} variable_text;

static variable_text variable_name(const measurement *found, const variable *self)
{
    const char *noun = found->of_targets                                ? "target"
                       : self->name                                     ? "column"
                       : found->part->samples->shape.kind == SHAPE_FLAT ? "input"
                                                                        : "channel";
    variable_text result;
    if (self->name)
        snprintf(result.text, sizeof result.text, "%s '%.100s'", noun, self->name);
    else if (found->variable_count == 1)
        snprintf(result.text, sizeof result.text, "the %s", found->of_targets ? noun : "input");
    else
        snprintf(result.text, sizeof result.text, "%s %zu (from 0)", noun,
                 (size_t)(self - found->variables));
    return result;
}

static bool is_constant(const variable *self)
{
    return self->least.value == self->greatest.value;
}

/* Among pixels or counts of words, some that are always the blank value are ordinary. That is the
 * value which most of the others start from. */
static bool is_sparse(const measurement *found, float blank)
{
    enum { LEAST_INPUTS = 16 };
    size_t sharing = 0, varying = 0;
    for (const variable *each = found->variables; each < found->variables + found->variable_count;
         each++) {
        varying += !is_constant(each);
        sharing += !is_constant(each) && each->least.value == blank;
    }
    return found->variable_count >= LEAST_INPUTS && 2 * sharing > varying;
}

/* The year may be there to date the rows of a short series. */
static bool is_useless_constant(const measurement *found, const variable *self)
{
    return is_constant(self) &&
           !(found->part->samples->horizon > 0 && self->name && name_is_of_time(self->name));
}

/* The first variable that never varies and should; else NULL. */
static const variable *first_constant(const measurement *found)
{
    for (size_t i = 0; i < found->variable_count; i++) {
        const variable *each = &found->variables[i];
        if (is_useless_constant(found, each))
            return !each->name && is_sparse(found, each->least.value) ? NULL : each;
    }
    return NULL;
}

static xarxa_status warn_of_constants(const review *self)
{
    const measurement *found = &self->found;
    const variable *first = first_constant(found);
    if (!first || found->rows < found->part->count)
        return XARXA_OK;
    text_builder *notes = &self->data->notes;
    TRY(note_add(notes, WARNING "%s: ", found->part->samples->origin));
    size_t count = 0;
    for (const variable *each = first; each < found->variables + found->variable_count; each++)
        if (is_useless_constant(found, each) && count++ < MOST_NAMED)
            TRY(note_add(notes, "%s%s", count > 1 ? ", " : "", variable_name(found, each).text));
    if (count > MOST_NAMED)
        TRY(note_add(notes, " and %zu more", count - MOST_NAMED));
    TRY(note_add(notes, " never var%s in the training part, so nothing can be learnt %s %s",
                 count > 1 ? "y" : "ies", found->of_targets ? "of" : "from",
                 count > 1 ? "them" : "it"));
    return first->name && !found->of_targets ? note_add(notes, "; `ignore` leaves columns out\n")
                                             : note_add(notes, "\n");
}

static xarxa_status warn_of_likeness(const review *self)
{
    const measurement *found = &self->found;
    const sample_set *samples = found->part->samples;
    return note_add(&self->data->notes, WARNING "%s: all %s samples%s have the same %s, so %s\n",
                    samples->origin, text_count((double)found->rows).text,
                    found->rows < found->part->count ? " that were looked at" : "",
                    found->of_targets ? "targets"
                    : samples->files  ? "pixels"
                                      : "inputs",
                    found->of_targets ? "there is nothing to learn"
                                      : "no network can tell them apart");
}

/* Evenly spaced inputs are how a curve is sampled, and time is an input of a series. */
static bool counts_rows(const measurement *found, const variable *self)
{
    enum { LEAST_ROWS = 16 };
    const data_part *part = found->part;
    const sample_set *samples = part->samples;
    const bool classifies = samples->task == TASK_CLASSIFY;
    if (found->rows < LEAST_ROWS || samples->horizon > 0 || shape_size(samples->shape) == 1 ||
        !(self->rises || self->falls))
        return false;
    if (!classifies && self->name && column_names_a_quantity(self->name))
        return false;
    /* With gaps, where rows were removed. */
    const double most = 2.0 * (part->rows[part->count - 1] - part->rows[0]);
    return (self->has_whole_steps && fabsf(self->latest - self->start) <= most) ||
           (self->is_linear && classifies);
}

static xarxa_status warn_of_counter(const review *self, const variable *counter)
{
    text_builder *notes = &self->data->notes;
    TRY(note_add(notes,
                 WARNING "%s: %s only counts the rows, so a network can learn their order in the "
                         "place of the task; ",
                 self->found.part->samples->origin, variable_name(&self->found, counter).text));
    return counter->name ? note_add(notes, "`ignore` leaves it out\n")
                         : note_add(notes, "remove it from the array\n");
}

static const extreme *farthest_value(const variable *self)
{
    return self->centre - self->least.value > self->greatest.value - self->centre ? &self->least
                                                                                  : &self->greatest;
}

/* 99, -999 and so on; in a float, the longer ones have become powers of ten. */
static bool is_all_nines(float value)
{
    return fabsf(value) >= 99 &&
           (float)(pow(10, round(log10(fabs((double)value)))) - 1) == fabsf(value);
}

/* Values are far if a gap parts them from the rest, which a heavy tail has not: even in Pareto's
 * with the exponent 1, only one column in 100 has a greatest value 100 times its second. A code
 * for a missing value shows by its looks, so it may be nearer and more common. */
static size_t count_far_values(const variable *self, size_t values, float *reach)
{
    enum { GAP = 100, CODE_GAP = 8, SHARE = 20, CODE_SHARE = 3, LEAST_REST = 10 };
    const extreme *farthest = farthest_value(self);
    /* Surveys' codes begin at 77. A smaller number that recurs is the top of a scale. */
    const bool may_be_code = farthest->value <= 0 || farthest->value >= 77 || self->offset != 0;
    size_t beyond = 0, rest = 0;
    for (const octave *each = self->octaves; each < self->octaves + OCTAVES; each++)
        beyond += each->count;
    *reach = 0;
    for (const octave *each = self->octaves; each < self->octaves + OCTAVES; each++) {
        if (each->count == 0)
            continue;
        const bool is_code = is_all_nines(farthest->value) ||
                             (may_be_code && farthest->count > 2 && 2 * farthest->count >= beyond);
        if (rest >= MAX(beyond, LEAST_REST) &&
            beyond <= MAX(values / (is_code ? CODE_SHARE : SHARE), 1) &&
            each->nearest >= *reach * (float)(is_code ? CODE_GAP : GAP))
            return beyond;
        *reach = each->farthest;
        rest += each->count;
        beyond -= each->count;
    }
    return 0;
}

static short_text value_text(const variable *of, float value)
{
    return of->offset == 0 ? text_float(value) : text_real(of->offset + value, 15);
}

static xarxa_status warn_of_far_values(const review *self, const variable *of, size_t count,
                                       float reach)
{
    const sample_set *samples = self->found.part->samples;
    const extreme *farthest = farthest_value(of);
    text_builder *notes = &self->data->notes;
    path_text place;
    sample_set_name(samples, farthest->row, place.text, sizeof place.text);
    TRY(note_add(notes,
                 WARNING "%s has %s%s value%s far beyond the rest, which lie within %s of %s, such "
                         "as %s in sample %s; ",
                 variable_name(&self->found, of).text,
                 self->found.rows < self->found.part->count ? "at least " : "",
                 text_count((double)count).text, text_plural(count), text_real(reach, 3).text,
                 value_text(of, of->centre).text, value_text(of, farthest->value).text,
                 place.text));
    return self->data->columns
               ? note_add(notes, "if that stands for a missing value, name it in `missing`\n")
               : note_add(notes, "if that stands for a missing value, fill it in or remove the "
                                 "sample\n");
}

static xarxa_status warn_of_each(const review *self, const variable *each, size_t *warned)
{
    const measurement *found = &self->found;
    float reach;
    const size_t far = count_far_values(each, found->rows * each->count, &reach);
    if (far > 0 && (*warned)++ < MOST_NAMED)
        TRY(warn_of_far_values(self, each, far, reach));
    if (self->is_trained_on && !found->of_targets && counts_rows(found, each) &&
        (*warned)++ < MOST_NAMED)
        TRY(warn_of_counter(self, each));
    return XARXA_OK;
}

static xarxa_status judge(review *self)
{
    measurement *found = &self->found;
    const sample_set *samples = found->part->samples;
    TRY(measurement_take(found, self->data, false));
    /* What a sample of the rows suggests, only all of them can show. */
    const bool is_streamed = samples->files && !samples->inputs;
    if (found->rows < found->part->count && !is_streamed &&
        (found->are_alike || (self->is_trained_on && first_constant(found)))) {
        measurement_free(found);
        TRY(measurement_take(found, self->data, true));
    }
    if (found->rows < FEW_SAMPLES)
        return XARXA_OK;
    if (found->are_alike)
        return self->is_trained_on || !found->of_targets ? warn_of_likeness(self) : XARXA_OK;
    if (self->is_trained_on)
        TRY(warn_of_constants(self));
    size_t warned = 0;
    for (size_t i = 0; i < found->variable_count; i++)
        TRY(warn_of_each(self, &found->variables[i], &warned));
    if (warned > MOST_NAMED)
        TRY(note_add(&self->data->notes, WARNING "%s: %zu more have far values or count the rows\n",
                     samples->origin, warned - MOST_NAMED));
    return XARXA_OK;
}

xarxa_status review_values(xarxa_data *self, const data_part *part, bool is_trained_on)
{
    if (part->count < FEW_SAMPLES)
        return XARXA_OK;
    /* A series' targets are among its inputs. */
    const bool has_numbers = part->samples->task == TASK_REGRESS && part->samples->horizon == 0 &&
                             (is_trained_on || !self->schema.is_multilabel);
    const bool has_tokens = part->samples->tokens > 0; /* which measure nothing */
    for (int of_targets = has_tokens; of_targets <= has_numbers; of_targets++) {
        review state = {self, {.part = part, .of_targets = of_targets}, is_trained_on};
        const xarxa_status status = judge(&state);
        measurement_free(&state.found);
        TRY(status);
    }
    return XARXA_OK;
}
