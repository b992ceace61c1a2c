/* Measures a model on a part of the data: for `eval`, and after each epoch. */
#ifndef XARXA_EVALUATE_EVALUATOR_H
#define XARXA_EVALUATE_EVALUATOR_H

#include "cluster/sum.h"
#include "engine/feed/feed.h"

#include <math.h>

struct target_errors {
    double absolute, squared;
    double count, mean, spread; /* of the targets, by Welford's method */
};

static inline void target_errors_add(struct target_errors *self, double predicted, double target,
                                     double weight)
{
    if (weight == 0)
        return;
    const double error = predicted - target, distance = target - self->mean;
    self->absolute += weight * fabs(error);
    self->squared += weight * error * error;
    self->count += weight;
    self->mean += distance / (self->count / weight);
    self->spread += weight * distance * (target - self->mean);
}

/* It starts zeroed, and is closed whether or not opening it worked. */
typedef struct {
    feed feed;
    size_t batch;
    float *outputs;               /* of a batch */
    int32_t *choices;             /* in their place, where the device scores each step */
    struct target_errors *errors; /* for each target */
    xarxa_evaluation result;

    /* For each sample of the part: its loss, and `kept` values, which are its predicted class or
     * its first predicted targets, as those are stored. Where each step has a result, those are of
     * the step in `shown`: a mistake if there is any, or -1 if none counts. All lie in the
     * allocation of `losses`, which has `values` floats. */
    float *losses, *predictions, *shown;
    size_t kept, values;

    /* The outputs of `ranked` samples lie there too: see ranking.h. `ranks` is set before opening.
     */
    enum { RANK_NONE, RANK_SOME, RANK_ALL } ranks;
    size_t ranked;
    float *scores;

    /* Of a series, in that allocation too: for each row of its last `drawn` forecasts that do not
     * overlap, the first target's lowest, middle and highest value. */
    float *forecasts;
    size_t drawn;
    double total_weight; /* of its samples */

    /* Of an autoencoder, whose kept value is a sample's error. That allocation also has the whole
     * reconstruction of a few pictures, which are evenly spread. */
    float *inputs; /* of a batch, scaled */
    float *examples, *sorted;
    size_t example_count;
    double threshold; /* that these samples' errors give; NaN for other models */

    /* Of a segmentation, in the place of `forecasts`: some of the predicted masks, shrunk. */
    float *previews;

    /* If it is set before opening, it gives the outputs that are scored in the place of the model's
     * own. The loss stays the model's. */
    xarxa_status (*replace)(void *context, span batch, float *outputs);
    void *replace_context;
} evaluator;

/* Of a sample: its steps or pixels that have targets of their own, or 1. */
static inline size_t evaluator_places(const evaluator *self)
{
    return sample_set_places(self->feed.part->samples);
}

static inline double evaluator_weight(const evaluator *self, size_t position)
{
    return self->feed.sample_weights ? self->feed.sample_weights[position] : 1;
}

/* `batch` is one that is known to fit; a larger is used where samples are small. */
xarxa_status evaluator_open(evaluator *self, engine *engine, const data_part *part, size_t batch);
void evaluator_close(evaluator *self);

/* Fills `result`, from the weights that the engine has now. Ranks take a share each, and all
 * get the whole result, but for `r2`, which is that of their own share. */
xarxa_status evaluator_run(evaluator *self, cluster *cluster);

/* The errors of a forecast's quantiles are all the median's, and so count once. */
size_t evaluator_target_count(const evaluator *self);

/* Frees what a result points to. */
void evaluation_free_arrays(xarxa_evaluation *result);

/* ---- scores.c ---- */

/* Of the latest batch's `sample`, which is at this position. */
void evaluator_score_classes(evaluator *self, size_t sample, size_t position);
void evaluator_score_numbers(evaluator *self, size_t sample, size_t position);

void evaluation_count_class(xarxa_evaluation *result, size_t label, size_t predicted);

/* ---- labels.c. These do nothing unless the outputs are probabilities of flags ---- */

xarxa_status evaluator_open_labels(evaluator *self);

/* Counts one place's labels. */
void evaluator_score_labels(evaluator *self, const float *logits, const float *targets,
                            size_t position);

/* Once the counts are those of all ranks. */
void evaluation_conclude_labels(xarxa_evaluation *result, bool is_multilabel);

/* ---- autoencoder.c ---- */

/* Sets `example_count`; the evaluator is to give `examples` room for so many samples. */
xarxa_status evaluator_open_autoencoder(evaluator *self);

/* Takes the errors of a batch whose `outputs` have come. */
xarxa_status evaluator_score_reconstructions(evaluator *self, span batch);

/* Once it has the errors of all ranks. It does nothing for other models. */
void evaluator_conclude_errors(evaluator *self);

static inline size_t evaluator_example_position(const evaluator *self, size_t example)
{
    return example * (self->feed.part->count / self->example_count);
}

/* ---- series.c. These do nothing for other data ---- */

/* Sets the baselines and `drawn`, and returns the floats that `forecasts` needs. */
size_t evaluator_open_series(evaluator *self);

/* Adds a sample's share to `coverage`, and leaves the median in the place of each quantile. */
void evaluator_score_forecast(evaluator *self, float *outputs, const float *targets,
                              size_t position);

/* Warns if a forecast with this error is no better than the baselines of `result`. */
void evaluation_judge_forecast(const xarxa_evaluation *result, double rmse);

/* ---- masks.c. These do nothing for other data ---- */

enum { MOST_PREVIEWS = 6, PREVIEW_SIDE = 128 };

/* A picture that a report shows. Its preview has a class for every `step`th pixel. */
typedef struct {
    size_t row;
    shape mask;
    int step, width, height;
} mask_preview;

size_t evaluator_preview_count(const evaluator *self);
mask_preview evaluator_preview(const evaluator *self, size_t index);

/* Returns the floats that `previews` needs. */
size_t evaluator_open_masks(const evaluator *self);

/* Adds what the batch's `sample`, at this position, has of any preview. */
void evaluator_preview_mask(evaluator *self, size_t sample, size_t position);

double evaluation_mean_iou(const xarxa_evaluation *result);

#endif
