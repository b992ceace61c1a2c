/* Divides data for one fold of a cross-validation. */
#include "data/data.h"

#include "base/random.h"
#include "base/sort.h"

#include <math.h>

/* The only one of the first `count` samples that is not of the others' class; else SIZE_MAX. */
static size_t find_lone_sample(const sample_set *samples, size_t count)
{
    const int32_t *labels = sample_set_classes(samples);
    if (!labels || count < 3)
        return SIZE_MAX;
    const int32_t usual = labels[0] == labels[1] ? labels[0] : labels[2];
    size_t lone = SIZE_MAX, others = 0;
    for (size_t row = 0; row < count; row++)
        if (labels[row] != usual) {
            lone = row;
            others++;
        }
    return others == 1 ? lone : SIZE_MAX;
}

xarxa_status data_check_folds(const xarxa_data *self, const xarxa_data_options *options)
{
    const sample_set *samples = &self->samples;
    if (options->folds == 0 && options->fold == 0)
        return XARXA_OK;
    if (options->folds < 2)
        return FAIL(XARXA_ERROR_USAGE, "`folds` must be at least 2");
    if (options->fold < 0 || options->fold > options->folds)
        return FAIL(XARXA_ERROR_USAGE, "there are %d `folds`, and so no fold %d", options->folds,
                    options->fold);
    if (samples->horizon > 0 || samples->is_text)
        return FAIL(XARXA_ERROR_USAGE,
                    "%s: `folds` cannot divide a %s: its windows overlap, so a model would be "
                    "measured on what it has seen; validate on its end, with `validation`",
                    samples->origin, samples->is_text ? "text" : "series");
    const size_t count =
        options->limit > 0 ? MIN(samples->count, (size_t)options->limit) : samples->count;
    if ((size_t)options->folds > count)
        return FAIL(XARXA_ERROR_USAGE, "%s: there are %zu samples, too few for `folds=%d`",
                    samples->origin, count, options->folds);
    const size_t lone = find_lone_sample(samples, count);
    if (lone == SIZE_MAX)
        return XARXA_OK;
    char name[256];
    sample_set_name(samples, lone, name, sizeof name);
    return FAIL(XARXA_ERROR_INPUT,
                "%s: only this sample is of a second class, so without it there is nothing to "
                "learn; add more of its class, or leave `folds` out",
                name);
}

/* Shuffles the rows, and then groups them by class. Whatever is dealt out along that order gets its
 * share of each class. */
static xarxa_status order_by_class(uint32_t *order, const data_part *part, int64_t seed)
{
    const sample_set *samples = part->samples;
    const int32_t *labels = sample_set_classes(samples);
    size_t *starts, classes = 1;
    for (size_t row = 0; labels && row < part->count; row++)
        classes = MAX(classes, (size_t)labels[row] + 1);
    TRY(ALLOCATE(starts, classes + 1));
    for (size_t row = 0; labels && row < part->count; row++)
        starts[labels[row] + 1]++;
    for (size_t i = 1; i < classes; i++)
        starts[i] += starts[i - 1];
    random_shuffle(part->rows, part->count, random_key((uint64_t)seed, STREAM_FOLDS));
    for (size_t i = 0; i < part->count; i++)
        order[starts[labels ? labels[part->rows[i]] : 0]++] = part->rows[i];
    free(starts);
    return XARXA_OK;
}

static void assign_rows(xarxa_data *self, const uint32_t *order, const xarxa_data_options *options,
                        double share)
{
    const size_t count = self->training.count, folds = (size_t)options->folds;
    const size_t fold = (size_t)options->fold - 1, rest = count - DIVIDE_UP(count - fold, folds);
    const size_t rounded = (size_t)llround(share * (double)rest);
    const size_t wanted = share > 0 ? MIN(MAX(rounded, 1), rest - 1) : 0;
    self->training.count = 0;
    for (size_t i = 0, seen = 0; i < count; i++) {
        data_part *part = &self->fold;
        if (i % folds != fold)
            part = ++seen * wanted / rest > self->validation.count ? &self->validation
                                                                   : &self->training;
        part->rows[part->count++] = order[i];
    }
    data_part *const parts[] = {&self->training, &self->validation, &self->fold};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        sort_rows(parts[i]->rows, parts[i]->count);
}

xarxa_status data_hold_fold(xarxa_data *self, const xarxa_data_options *options, double share)
{
    const size_t count = self->training.count;
    self->fold.samples = self->training.samples;
    TRY(ALLOCATE(self->fold.rows, DIVIDE_UP(count, (size_t)options->folds)));
    if (share > 0) {
        self->validation.samples = self->training.samples;
        TRY(ALLOCATE(self->validation.rows, count));
    }
    uint32_t *order;
    TRY(ALLOCATE(order, count));
    const xarxa_status status = order_by_class(order, &self->training, options->seed);
    if (status == XARXA_OK)
        assign_rows(self, order, options, share);
    free(order);
    return status;
}
