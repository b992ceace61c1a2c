/* Refuses samples that cannot be trained on, and sets that do not go together. */
#include "data/sequences.h"
#include "data/stored.h"

#include <math.h>
#include <string.h>

/* Only the greatest exponent carries into the sign. It has no branch, so that it is vectorised. */
static inline __attribute__((always_inline)) bool has_no_carry(const float *values, size_t count)
{
    uint32_t carries = 0;
#pragma omp simd reduction(| : carries)
    for (size_t i = 0; i < count; i++) {
        uint32_t bits;
        memcpy(&bits, &values[i], sizeof bits);
        carries |= (bits & 0x7F800000) + 0x00800000;
    }
    return carries >> 31 == 0;
}

/* A prediction pays for this on every call. In 128-bit vectors it took a sixth of a small MLP's. */
#ifdef __x86_64__
__attribute__((target("avx2"))) static bool all_finite_avx2(const float *values, size_t count)
{
    return has_no_carry(values, count);
}
#endif

bool values_are_finite(const float *values, size_t count)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2"))
        return all_finite_avx2(values, count);
#endif
    return has_no_carry(values, count);
}

xarxa_status values_check_finite(const char *origin, const char *what, const float *values,
                                 size_t first, size_t count, size_t size)
{
    if (values_are_finite(values, count * size))
        return XARXA_OK;
    size_t i = 0;
    while (isfinite(values[i]))
        i++;
    return FAIL(
        XARXA_ERROR_INPUT,
        "%s: %s %zu of sample %zu (both from 0) is %s; remove the sample, or fill in the value",
        origin, what, i % size, first + i / size, isnan(values[i]) ? "NaN" : "infinite");
}

static xarxa_status check_labels(sample_set *self)
{
    const int32_t *labels = self->targets;
    const int limit = self->outputs > 0 ? self->outputs : MAX_CLASSES;
    for (size_t i = 0; i < self->count; i++) {
        if (labels[i] < 0 || labels[i] >= limit)
            return FAIL(XARXA_ERROR_INPUT,
                        "%s: sample %zu (from 0) has the label %d, but classes run from 0 to %d; "
                        "renumber them, or give quantities as targets",
                        self->origin, i, labels[i], limit - 1);
        self->outputs = MAX(self->outputs, labels[i] + 1);
    }
    return XARXA_OK;
}

xarxa_status sample_set_check_weights(const sample_set *self)
{
    if (!self->weights)
        return XARXA_OK;
    if (self->target_steps > 0)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: `sample_weights` are for samples with one result, and these have one at "
                    "each %s; leave them out",
                    self->origin, sample_set_place_name(self));
    bool any_counts = false;
    for (size_t i = 0; i < self->count; i++) {
        if (!(self->weights[i] >= 0 && isfinite(self->weights[i])))
            return FAIL(
                XARXA_ERROR_INPUT,
                "%s: sample %zu (from 0) has the weight %s; give a finite number of at least 0",
                self->origin, i, text_real(self->weights[i], 6).text);
        any_counts |= self->weights[i] > 0;
    }
    if (!any_counts)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: all `sample_weights` are 0, so nothing counts; give some a weight",
                    self->origin);
    return XARXA_OK;
}

xarxa_status sample_set_check(sample_set *self)
{
    const size_t size = shape_size(self->shape);
    if (self->count == 0 || size == 0)
        return FAIL(XARXA_ERROR_INPUT, "%s: there are no samples", self->origin);
    if (self->count > INT32_MAX || size > SHAPE_MAX_SIZE)
        return FAIL(XARXA_ERROR_INPUT, "%s: the limits are 2^31 samples, of 2^30 values each",
                    self->origin);
    if (self->rows)
        TRY(stored_check_rows(self));
    if (self->tokens > 0 || self->shape.kind == SHAPE_SEQUENCE)
        TRY(sequences_check(self));
    else if (self->type == TYPE_F32 && self->inputs)
        TRY(values_check_finite(self->origin, "value", self->inputs, 0, self->count, size));
    TRY(sample_set_check_weights(self));
    return sample_set_check_targets(self);
}

xarxa_status sample_set_check_targets(sample_set *self)
{
    if (self->masks) /* they were checked as they were read */
        return XARXA_OK;
    if (self->target_steps > 0)
        return sequences_check_targets(self);
    if (self->task == TASK_REGRESS)
        return values_check_finite(self->origin, "target", self->targets, 0, self->count,
                                   (size_t)self->outputs);
    return self->task == TASK_CLASSIFY ? check_labels(self) : XARXA_OK;
}

/* Sequences may differ in their steps, and pictures with masks in their sizes. */
static bool are_alike(const sample_set *a, const sample_set *b)
{
    if (a->mask.channels > 0 && b->mask.channels > 0)
        return a->shape.channels == b->shape.channels;
    if (a->shape.kind == SHAPE_SEQUENCE && b->shape.kind == SHAPE_SEQUENCE)
        return a->shape.channels == b->shape.channels;
    return (a->tokens > 0 && b->tokens > 0) || shape_size(a->shape) == shape_size(b->shape);
}

static bool have_like_targets(const sample_set *a, const sample_set *b)
{
    return a->task == b->task && (a->target_steps > 0) == (b->target_steps > 0) &&
           (a->task != TASK_REGRESS || a->outputs == b->outputs);
}

xarxa_status data_check_sets(xarxa_data *self, data_purpose purpose)
{
    sample_set *samples = &self->samples, *test = &self->test;
    TRY(sample_set_check(samples));
    if (purpose != DATA_FOR_PREDICTION && samples->task == TASK_NONE)
        return FAIL(XARXA_ERROR_INPUT, "%s: the samples have no labels or targets",
                    samples->origin);
    self->schema.input = samples->shape;
    self->schema.task = samples->task;
    self->schema.outputs = samples->outputs;
    self->schema.tokens = samples->tokens;
    self->schema.has_pixels |= samples->mask.channels > 0;
    if (test->count == 0)
        return XARXA_OK;
    TRY(sample_set_check(test));
    if (!are_alike(test, samples))
        return FAIL(XARXA_ERROR_INPUT, "%s: the samples are %s, but those of %s are %s",
                    test->origin, shape_text(test->shape).text, samples->origin,
                    shape_text(samples->shape).text);
    if (purpose != DATA_FOR_PREDICTION && !have_like_targets(test, samples))
        return FAIL(XARXA_ERROR_INPUT, "%s: the targets are not of the kind that %s has",
                    test->origin, samples->origin);
    self->schema.outputs = MAX(samples->outputs, test->outputs);
    self->schema.tokens = MAX(samples->tokens, test->tokens);
    return XARXA_OK;
}

static xarxa_status check_part(const data_part *part, const char *name)
{
    if (part->count == 0 || data_part_weight(part) > 0)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT,
                "%s: the `sample_weights` of %s are all 0; remove the samples that have no weight, "
                "or divide them with another `seed`",
                part->samples->origin, name);
}

xarxa_status data_check_weights(const xarxa_data *self, const xarxa_data_options *options)
{
    if (options->sample_weights && !self->columns)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: `sample_weights` names a column, and this is no table; leave it out",
                    self->samples.origin);
    TRY(check_part(&self->training, "the training part"));
    TRY(check_part(&self->validation, "the validation part"));
    return check_part(&self->fold, "the fold");
}
