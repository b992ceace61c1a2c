/* How well probabilities put the samples of a class before the rest. An evaluator keeps the outputs
 * that this needs: of all its samples, or of one in each run of so many. */
#ifndef XARXA_EVALUATE_RANKING_H
#define XARXA_EVALUATE_RANKING_H

#include "evaluate/evaluator.h"

/* Sets `ranked`, which is 0 unless the outputs are probabilities of a sample's classes or flags. */
void ranking_choose_samples(evaluator *self);

/* Keeps the outputs of the batch's `sample`, if its position is one of those. */
void ranking_take(evaluator *self, size_t sample, size_t position);

/* Sets `auc` and `each_auc`. The evaluator's `scores` become probabilities. */
xarxa_status ranking_measure(xarxa_evaluation *result, evaluator *self);

/* Makes probabilities of outputs that are laid out as the evaluator's `scores`. */
void ranking_interpret(const evaluator *self, float *scores);

/* One of those samples, as one output sees it. */
typedef struct {
    float score, weight;
    bool is_positive;
} ranked_sample;

ranked_sample ranking_sample(const evaluator *self, const float *probabilities, size_t index,
                             size_t output);

/* The chance that a positive sample has a higher score than a negative one, with half for a tie;
 * NaN without both. */
xarxa_status ranking_auc(double *auc, const evaluator *self, const float *probabilities,
                         size_t output);

#endif
