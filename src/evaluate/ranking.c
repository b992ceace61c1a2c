/* Keeps an evaluation's probabilities, and measures the area under their ROC curves. */
#include "evaluate/ranking.h"

#include "base/random.h"
#include "data/targets.h"
#include "predict/outputs.h"

#include <math.h>
#include <string.h>

/* 256 MB holds ImageNet's validation. With 20,000 samples a curve is within about 1% of the whole
 * part's, which is a line's width on a page. */
enum { MOST_SCORES = 1 << 26, SOME_SAMPLES = 20000, SOME_OUTPUTS = 20 };

static size_t outputs_of(const evaluator *self)
{
    return model_outputs(self->feed.engine->model);
}

static bool has_probabilities(const evaluator *self)
{
    const sample_set *samples = self->feed.part->samples;
    if (samples->target_steps > 0)
        return false;
    if (samples->task != TASK_REGRESS)
        return samples->task == TASK_CLASSIFY;
    return self->feed.engine->model->loss == LOSS_BCE && targets_traits(samples).are_flags;
}

void ranking_choose_samples(evaluator *self)
{
    const size_t count = self->feed.part->count, outputs = outputs_of(self);
    if (self->ranks == RANK_NONE || (self->ranks == RANK_SOME && outputs > SOME_OUTPUTS) ||
        !has_probabilities(self))
        return;
    if (self->ranks == RANK_SOME)
        self->ranked = count / DIVIDE_UP(count, SOME_SAMPLES);
    else if (size_multiply(count, outputs) <= MOST_SCORES)
        self->ranked = count;
    else
        call_note(
            "there is no AUC: it needs all probabilities at once, and these are more than 2^26; "
            "evaluate on fewer samples for it\n");
}

static size_t stride_of(const evaluator *self)
{
    return self->feed.part->count / self->ranked;
}

/* Anywhere in its run, since a file's classes may take turns. */
static size_t position_of(const evaluator *self, size_t index)
{
    return index * stride_of(self) + (size_t)random_below(0, index, (int)stride_of(self));
}

void ranking_take(evaluator *self, size_t sample, size_t position)
{
    if (self->ranked == 0)
        return;
    const size_t index = position / stride_of(self), outputs = outputs_of(self);
    if (index < self->ranked && position_of(self, index) == position)
        memcpy(self->scores + index * outputs, self->outputs + sample * outputs,
               outputs * sizeof(float));
}

void ranking_interpret(const evaluator *self, float *scores)
{
    const size_t outputs = outputs_of(self);
    for (size_t i = 0; i < self->ranked; i++)
        outputs_interpret(self->feed.engine->model, scores + i * outputs, outputs, NULL);
}

ranked_sample ranking_sample(const evaluator *self, const float *probabilities, size_t index,
                             size_t output)
{
    const sample_set *samples = self->feed.part->samples;
    const size_t row = self->feed.part->rows[position_of(self, index)], outputs = outputs_of(self);
    /* A lone output is the probability of the second class. */
    const bool is_positive =
        samples->task == TASK_CLASSIFY
            ? (size_t)*sample_set_labels(samples, row) == (outputs > 1 ? output : 1)
            : sample_set_numbers(samples, row)[output] == 1;
    return (ranked_sample){probabilities[index * outputs + output],
                           (float)sample_set_weight(samples, row), is_positive};
}

/* A score that positive samples have, and the weight of those that have it or a higher one. */
typedef struct {
    float score;
    double weight;
} level;

static int by_rising_score(const void *a, const void *b)
{
    const level *left = a, *right = b;
    return (left->score > right->score) - (left->score < right->score);
}

/* Leaves the distinct scores, and after them one with no weight. Returns their number. */
static size_t merge_levels(level *levels, size_t count)
{
    qsort(levels, count, sizeof *levels, by_rising_score);
    size_t distinct = 0;
    for (size_t i = 0; i < count; i++)
        if (distinct > 0 && levels[distinct - 1].score == levels[i].score)
            levels[distinct - 1].weight += levels[i].weight;
        else
            levels[distinct++] = levels[i];
    levels[distinct] = (level){INFINITY, 0};
    for (size_t i = distinct; i-- > 0;)
        levels[i].weight += levels[i + 1].weight;
    return distinct;
}

static double weight_above(const level *levels, size_t count, float score)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        const size_t middle = (low + high) / 2;
        if (levels[middle].score < score)
            low = middle + 1;
        else
            high = middle;
    }
    return low < count && levels[low].score == score
               ? (levels[low].weight + levels[low + 1].weight) / 2
               : levels[low].weight;
}

/* Only the positives are sorted: of all classes together, they are one for each sample. */
xarxa_status ranking_auc(double *auc, const evaluator *self, const float *probabilities,
                         size_t output)
{
    level *levels;
    TRY(ALLOCATE(levels, self->ranked + 1));
    size_t count = 0;
    bool has_nan = false;
    for (size_t i = 0; i < self->ranked; i++) {
        const ranked_sample each = ranking_sample(self, probabilities, i, output);
        has_nan |= isnan(each.score) != 0;
        if (each.is_positive)
            levels[count++] = (level){each.score, each.weight};
    }
    count = merge_levels(levels, has_nan ? 0 : count);
    double pairs = 0, negatives = 0;
    for (size_t i = 0; count > 0 && i < self->ranked; i++) {
        const ranked_sample each = ranking_sample(self, probabilities, i, output);
        if (each.is_positive)
            continue;
        pairs += each.weight * weight_above(levels, count, each.score);
        negatives += each.weight;
    }
    *auc = negatives > 0 && levels[0].weight > 0 ? pairs / (negatives * levels[0].weight) : NAN;
    free(levels);
    return XARXA_OK;
}

xarxa_status ranking_measure(xarxa_evaluation *result, evaluator *self)
{
    result->auc = NAN;
    if (self->ranked == 0)
        return XARXA_OK;
    const size_t outputs = outputs_of(self), count = MAX(outputs, result->classes);
    ranking_interpret(self, self->scores);
    TRY(ALLOCATE(result->each_auc, count));
    double sum = 0, known = 0;
    for (size_t i = 0; i < count; i++) {
        TRY(ranking_auc(&result->each_auc[i], self, self->scores,
                        result->classes == 2 ? outputs - 1 : i));
        known += !isnan(result->each_auc[i]);
        sum += isnan(result->each_auc[i]) ? 0 : result->each_auc[i];
    }
    result->auc = known > 0 ? sum / known : NAN;
    return XARXA_OK;
}
