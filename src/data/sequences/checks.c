/* Refuses what a sequence cannot hold, by its sample and its step. */
#include "data/sequences.h"
#include "data/stored.h"

xarxa_status lengths_check(const char *origin, const int32_t *lengths, size_t count, int room)
{
    for (size_t i = 0; i < count; i++)
        if (lengths[i] < 1 || lengths[i] > room)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: sample %zu (from 0) has the length %d, but lengths run from 1 to the "
                        "%d steps that there is room for; correct it, or remove the sample",
                        origin, i, lengths[i], room);
    return XARXA_OK;
}

xarxa_status steps_check_finite(const char *origin, size_t sample, const float *values, int length,
                                int features)
{
    const size_t count = (size_t)length * (size_t)features;
    if (values_are_finite(values, count))
        return XARXA_OK;
    size_t i = 0;
    while (isfinite(values[i]))
        i++;
    return FAIL(XARXA_ERROR_INPUT,
                "%s: feature %zu at step %zu of sample %zu (all from 0) is %s; remove the sample, "
                "or fill in the value",
                origin, i % (size_t)features, i / (size_t)features, sample,
                isnan(values[i]) ? "NaN" : "infinite");
}

static float token_at(const void *values, element_type type, size_t index)
{
    return type == TYPE_U8 ? (float)((const uint8_t *)values)[index]
                           : ((const float *)values)[index];
}

/* Passes over the tokens below `limit`, and returns how many come before anything else. */
static size_t scan_tokens(const void *values, element_type type, size_t length, int limit,
                          int *count)
{
    for (size_t i = 0; i < length; i++) {
        const float token = token_at(values, type, i);
        if (!(token >= 0 && token < (float)limit) || (float)(int)token != token)
            return i;
        *count = MAX(*count, (int)token + 1);
    }
    return length;
}

xarxa_status steps_check_tokens(const char *origin, size_t sample, const void *values,
                                element_type type, int length, int limit)
{
    const size_t step = scan_tokens(values, type, (size_t)length, limit, &(int){0});
    if (step == (size_t)length)
        return XARXA_OK;
    const float token = token_at(values, type, step);
    error_set("%s: step %zu of sample %zu (both from 0) has the token %s, but ", origin, step,
              sample, text_real(token, 9).text);
    if (token < 0)
        error_append("tokens are numbered from 0; renumber them, or if this is padding, give the "
                     "sequences' lengths");
    else if (!isfinite(token) || floorf(token) != token)
        error_append("tokens are whole numbers; for measurements, use a network without an "
                     "embedding");
    else if (token >= (float)MAX_TOKENS)
        error_append("the limit is 2^24 different tokens; renumber them from 0");
    else
        error_append("the network's embedding has %d, from 0 to %d; renumber them, or train one "
                     "with tokens=%d or more",
                     limit, limit - 1, (int)token + 1);
    return XARXA_ERROR_INPUT;
}

xarxa_status sequences_count_tokens(const sample_set *self, int limit, int *count)
{
    const size_t stored = stored_count(self);
    *count = 0;
    /* Windows share their tokens, which are thus read once. */
    if (!stored_values(self) || (!self->lengths && scan_tokens(stored_values(self), self->type,
                                                               stored, limit, count) == stored))
        return XARXA_OK;
    for (size_t row = 0; row < self->count; row++) {
        const void *tokens = stored_sample(self, row);
        const size_t length = self->lengths ? (size_t)self->lengths[row] : shape_size(self->shape);
        if (scan_tokens(tokens, self->type, length, limit, count) < length)
            return steps_check_tokens(self->origin, sample_set_number(self, row), tokens,
                                      self->type, (int)length, limit);
    }
    return XARXA_OK;
}

xarxa_status sequences_check(sample_set *self)
{
    if (self->lengths)
        TRY(lengths_check(self->origin, self->lengths, self->count, sequences_room(self)));
    if (self->tokens > 0) {
        int count;
        TRY(sequences_count_tokens(self, MAX_TOKENS, &count));
        self->tokens = MAX(self->tokens, count);
        return XARXA_OK;
    }
    for (size_t row = 0; self->type == TYPE_F32 && row < self->count; row++)
        TRY(steps_check_finite(self->origin, sample_set_number(self, row), stored_sample(self, row),
                               sequences_length(self, row), self->shape.channels));
    return XARXA_OK;
}

/* The places of a row that are checked: not those that it leaves to the next. */
static size_t places_to_check(const sample_set *self, size_t row)
{
    if (self->lengths && self->target_steps == sequences_room(self))
        return (size_t)self->lengths[row];
    return row + 1 < self->count ? sample_set_own_places(self) : sample_set_places(self);
}

xarxa_status sequences_count_classes(const sample_set *self, int limit, int *count)
{
    *count = 0;
    for (size_t row = 0; row < self->count; row++) {
        const int32_t *labels = sample_set_labels(self, row);
        for (size_t step = 0, end = places_to_check(self, row); step < end; step++) {
            if (labels[step] != XARXA_IGNORE && (labels[step] < 0 || labels[step] >= limit))
                return FAIL(
                    XARXA_ERROR_INPUT,
                    "%s: step %zu of sample %zu (both from 0) has the label %d, but classes "
                    "run from 0 to %d; renumber them, and give -100 to a step that is to "
                    "be ignored",
                    self->origin, step, sample_set_number(self, row), labels[step], limit - 1);
            *count = MAX(*count, labels[step] + 1);
        }
    }
    return XARXA_OK;
}

xarxa_status sequences_check_targets(sample_set *self)
{
    if (self->task == TASK_CLASSIFY) {
        int count;
        TRY(sequences_count_classes(self, self->outputs > 0 ? self->outputs : MAX_CLASSES, &count));
        self->outputs = MAX(self->outputs, MAX(count, 1));
        return XARXA_OK;
    }
    const size_t outputs = (size_t)self->outputs;
    for (size_t row = 0; row < self->count; row++)
        for (size_t i = 0, end = places_to_check(self, row) * outputs; i < end; i++)
            if (isinf(sample_set_numbers(self, row)[i]))
                return FAIL(XARXA_ERROR_INPUT,
                            "%s: target %zu at step %zu of sample %zu (all from 0) is infinite; "
                            "correct it, or make it NaN to ignore the step",
                            self->origin, i % outputs, i / outputs, sample_set_number(self, row));
    return XARXA_OK;
}
