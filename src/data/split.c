/* Divides data into its training and validation parts. */
#include "data/data.h"

#include "base/random.h"
#include "data/forecast.h"

#include <math.h>

static xarxa_status take_all(data_part *part, const sample_set *samples)
{
    const size_t tile = sample_set_tile(samples);
    *part = (data_part){samples, .count = DIVIDE_UP(samples->count, tile)};
    if (samples->stream) /* its rows' numbers could be too many to hold as well */
        return XARXA_OK;
    TRY(ALLOCATE(part->rows, part->count));
    for (size_t i = 0; i < part->count; i++)
        part->rows[i] = (uint32_t)(i * tile);
    return XARXA_OK;
}

/* Shares `wanted` out among the classes as their sizes are, leaving each a sample to train on.
 * Data without classes is one class. */
static void share_out(size_t *quotas, size_t classes, size_t count, size_t wanted)
{
    size_t seen = 0, given = 0;
    for (size_t i = 0; i < classes; i++) {
        seen += quotas[i];
        const size_t due = (size_t)llround((double)seen * (double)wanted / (double)count);
        quotas[i] = MIN(due - given, MAX(quotas[i], 1) - 1);
        given += quotas[i];
    }
}

/* Marks the rows that go to validation, at random. */
static xarxa_status draw_rows(bool *drawn, const data_part *part, size_t wanted, int64_t seed)
{
    const sample_set *samples = part->samples;
    const int32_t *labels = sample_set_classes(samples);
    const size_t classes = labels ? (size_t)samples->outputs : 1;
    size_t *quotas;
    TRY(ALLOCATE(quotas, classes));
    for (size_t row = 0; row < part->count; row++)
        quotas[labels ? labels[row] : 0]++;
    share_out(quotas, classes, part->count, wanted);
    random_shuffle(part->rows, part->count, random_key((uint64_t)seed, STREAM_SPLIT));
    for (size_t i = part->count; i-- > 0;) {
        size_t *quota = &quotas[labels ? labels[part->rows[i]] : 0];
        drawn[part->rows[i]] = *quota > 0;
        *quota -= *quota > 0;
    }
    free(quotas);
    return XARXA_OK;
}

/* Each of several series is validated on its own end, unless that would leave it nothing to train
 * on. */
static xarxa_status split_each_series(xarxa_data *self, double fraction)
{
    data_part *training = &self->training, *validation = &self->validation;
    const sample_set *samples = validation->samples = training->samples;
    const size_t count = training->count, overlap = (size_t)samples->horizon - 1;
    TRY(ALLOCATE(validation->rows, count));
    training->count = 0;
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && series_of_sample(samples, end) == series_of_sample(samples, first))
            end++;
        size_t wanted = MAX((size_t)llround(fraction * (double)(end - first)), 1);
        wanted = wanted + overlap < end - first ? wanted : 0;
        for (size_t row = first; row < end; row++)
            if (row >= end - wanted)
                validation->rows[validation->count++] = (uint32_t)row;
            else if (wanted == 0 || row < end - wanted - overlap)
                training->rows[training->count++] = (uint32_t)row;
    }
    if (validation->count > 0)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT,
                "%s: the series are too short to validate on their ends; use a smaller `window` or "
                "`horizon`, or `validation=0`",
                samples->origin);
}

/* Both parts keep the file's order. A series is validated on its end, and loses the windows whose
 * targets reach into that. */
static xarxa_status split_off(xarxa_data *self, double fraction, int64_t seed)
{
    data_part *training = &self->training, *validation = &self->validation;
    if (training->samples->series && training->samples->series->series_count > 1)
        return split_each_series(self, fraction);
    const size_t count = training->count, horizon = (size_t)training->samples->horizon;
    const size_t rounded = (size_t)llround(fraction * (double)count);
    const size_t wanted = MIN(MAX(rounded, 1), count - 1);
    validation->samples = training->samples;
    TRY(ALLOCATE(validation->rows, wanted));
    bool *drawn;
    TRY(ALLOCATE(drawn, count));
    const xarxa_status status = horizon > 0 ? XARXA_OK : draw_rows(drawn, training, wanted, seed);
    training->count = 0;
    for (size_t row = 0; row < count; row++) {
        data_part *part =
            drawn[row] || (horizon > 0 && row >= count - wanted) ? validation : training;
        part->rows[part->count++] = (uint32_t)row;
    }
    free(drawn);
    if (horizon > training->count)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the series is too short to validate on its end; use a smaller `window` or "
                    "`horizon`, or `validation=0`",
                    training->samples->origin);
    training->count -= horizon > 0 && wanted > 0 ? horizon - 1 : 0;
    return status;
}

static bool validates_on_fraction(const xarxa_data_options *options, double *fraction)
{
    return options->validation && text_parse_real(options->validation, fraction);
}

bool data_validates_on_path(const xarxa_data_options *options)
{
    double fraction;
    return options->validation && !validates_on_fraction(options, &fraction);
}

xarxa_status data_validation_share(double *share, const xarxa_data_options *options, double usual)
{
    if (!validates_on_fraction(options, share))
        *share = options->validation ? 0 : usual;
    if (!(*share >= 0 && *share < 1))
        return FAIL(XARXA_ERROR_USAGE,
                    "`validation` must be a path, or at least 0 and below 1, not %s",
                    options->validation);
    return XARXA_OK;
}

xarxa_status data_split(xarxa_data *self, const xarxa_data_options *options, data_purpose purpose)
{
    if (options->limit < 0)
        return FAIL(XARXA_ERROR_USAGE, "`limit` must be at least 1");
    const bool has_test = self->test.count > 0;
    const bool test_only = has_test && purpose == DATA_FOR_PREDICTION;
    TRY(take_all(&self->training, test_only ? &self->test : &self->samples));
    if (options->limit > 0)
        self->training.count = MIN(self->training.count, (size_t)options->limit);

    double fraction;
    const bool is_trained_on = purpose == DATA_FOR_TRAINING;
    TRY(data_validation_share(&fraction, options,
                              is_trained_on && !has_test && options->folds == 0 ? 0.2 : 0));
    if (is_trained_on && options->fold != 0) {
        TRY(data_check_folds(self, options));
        return data_hold_fold(self, options, fraction);
    }
    return fraction > 0 && self->training.rows ? split_off(self, fraction, options->seed)
                                               : XARXA_OK;
}

xarxa_status data_finish(xarxa_data *self, const xarxa_data_options *options, data_purpose purpose)
{
    TRY(data_check_sets(self, purpose));
    if (self->schema.has_pixels && !self->samples.masks && options->image_size > 0)
        self->schema.input.height = self->schema.input.width = options->image_size;
    if (purpose == DATA_FOR_TRAINING)
        TRY(data_check_folds(self, options));
    if (!self->training.rows)
        TRY(data_split(self, options, purpose));
    double fraction;
    if (purpose == DATA_FOR_PREDICTION)
        return XARXA_OK;
    if (self->test.count > 0 && !validates_on_fraction(options, &fraction)) {
        self->validation_is_test = !options->validation;
        TRY(take_all(&self->validation, &self->test));
    }
    return data_check_weights(self, options);
}
