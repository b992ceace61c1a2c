/* What a page shows of a validation pass's probabilities: how they rank the samples, and whether
 * they come true as often as they say. */
#include "evaluate/ranking.h"
#include "train/facts/facts.h"

#include <math.h>
#include <string.h>

enum { CALIBRATION_BINS = 10 };

/* The way, along both axes together, from one point of a curve to the next. */
static const double point_spacing = 0.02;

typedef struct {
    const evaluator *validator;
    float *probabilities;
    size_t outputs;
    ranked_sample *samples; /* room for one output's */
} curve_source;

static int by_falling_score(const void *a, const void *b)
{
    const ranked_sample *left = a, *right = b;
    return (left->score < right->score) - (left->score > right->score);
}

static xarxa_status add_point(json_t *points, double x, double y)
{
    return json_push(points, json_pack("[ff]", round(1e4 * x) / 1e4, round(1e4 * y) / 1e4));
}

/* Samples of one score are passed together, which draws a tie as a slope. */
static xarxa_status add_roc(json_t *curves, const curve_source *self, size_t output)
{
    double auc, totals[2] = {0, 0}, shares[2] = {0, 0}, drawn = 0;
    TRY(ranking_auc(&auc, self->validator, self->probabilities, output));
    if (isnan(auc))
        return XARXA_OK;
    const size_t count = self->validator->ranked;
    ranked_sample *samples = self->samples;
    for (size_t i = 0; i < count; i++) {
        samples[i] = ranking_sample(self->validator, self->probabilities, i, output);
        totals[samples[i].is_positive] += samples[i].weight;
    }
    qsort(samples, count, sizeof *samples, by_falling_score);
    const bool is_second = self->validator->result.classes == 2;
    json_t *points = json_array();
    TRY(json_push(curves, json_pack("{sI sf so}", "output", (json_int_t)(is_second ? 1 : output),
                                    "auc", auc, "points", points)));
    TRY(add_point(points, 0, 0));
    for (size_t i = 0; i < count; i++) {
        shares[samples[i].is_positive] += samples[i].weight / totals[samples[i].is_positive];
        if (i + 1 < count && (samples[i + 1].score == samples[i].score ||
                              shares[0] + shares[1] < drawn + point_spacing))
            continue;
        TRY(add_point(points, shares[0], shares[1]));
        drawn = shares[0] + shares[1];
    }
    return XARXA_OK;
}

typedef struct {
    double weight, predicted, observed;
    json_int_t samples;
} calibration_bin;

static void add_to_bin(calibration_bin *bins, ranked_sample sample)
{
    const double probability = fmin(fmax(sample.score, 0), 1);
    calibration_bin *bin = &bins[MIN((int)(probability * CALIBRATION_BINS), CALIBRATION_BINS - 1)];
    bin->weight += sample.weight;
    bin->predicted += sample.weight * probability;
    bin->observed += (double)sample.weight * sample.is_positive;
    bin->samples++;
}

/* Of two classes, the second's probability; of more, the likeliest's; of flags, every one. */
static xarxa_status add_calibration(json_t *facts, const curve_source *self)
{
    const size_t classes = self->validator->result.classes, outputs = self->outputs;
    calibration_bin bins[CALIBRATION_BINS] = {{0}};
    for (size_t i = 0; i < self->validator->ranked; i++) {
        const float *row = self->probabilities + i * outputs;
        size_t first = classes == 2 ? outputs - 1 : 0;
        for (size_t output = 1; classes > 2 && output < outputs; output++)
            first = row[output] > row[first] ? output : first;
        for (size_t output = first; output < (classes > 0 ? first + 1 : outputs); output++)
            add_to_bin(bins, ranking_sample(self->validator, self->probabilities, i, output));
    }
    json_t *list = json_array();
    TRY(json_put(facts, "calibration", list));
    for (const calibration_bin *bin = bins; bin < bins + CALIBRATION_BINS; bin++)
        if (bin->weight > 0)
            TRY(json_push(list, json_pack("[ffI]", bin->predicted / bin->weight,
                                          bin->observed / bin->weight, bin->samples)));
    return XARXA_OK;
}

static xarxa_status add_curves(json_t *facts, curve_source *self, const validation_pass *pass)
{
    const evaluator *validator = self->validator;
    const size_t values = validator->ranked * self->outputs;
    TRY(ALLOCATE(self->samples, validator->ranked));
    TRY(ALLOCATE(self->probabilities, values));
    memcpy(self->probabilities, validation_pass_array(pass, validator, validator->scores),
           values * sizeof(float));
    ranking_interpret(validator, self->probabilities);
    TRY(json_put(facts, "ranked", json_integer((json_int_t)validator->ranked)));
    json_t *curves = json_array();
    TRY(json_put(facts, "roc", curves));
    for (size_t i = validator->result.classes == 2 ? self->outputs - 1 : 0; i < self->outputs; i++)
        TRY(add_roc(curves, self, i));
    return add_calibration(facts, self);
}

xarxa_status facts_add_curves(json_t *facts, const validation_pass *pass, const run *run)
{
    if (run->validator.ranked == 0)
        return XARXA_OK;
    curve_source source = {&run->validator, .outputs = model_outputs(run->model)};
    const xarxa_status status = add_curves(facts, &source, pass);
    free(source.probabilities);
    free(source.samples);
    return status;
}
