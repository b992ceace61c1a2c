/* Loss, accuracy and errors over a part of the data, summed on the host in double precision. */
#include "evaluate/evaluator.h"

#include "data/quantiles.h"
#include "evaluate/ranking.h"

#include <math.h>
#include <string.h>

enum {
    MAX_CONFUSION_CLASSES = 2048,
    MAX_KEPT_TARGETS = 4,
    GREATEST_BATCH = 256,
    BATCH_VALUES = 4 << 20
};

static size_t choose_batch(const network *network, size_t known_to_fit)
{
    size_t largest = shape_size(network->input);
    for (int i = 0; i < network->count; i++)
        largest = MAX(largest, shape_size(network->layers[i].output));
    return MIN(MAX(known_to_fit, BATCH_VALUES / 4 / largest), GREATEST_BATCH);
}

/* Of one place. An autoencoder's is the whole sample. */
static size_t outputs_of(const evaluator *self)
{
    return self->feed.data.reconstructs ? shape_size(self->feed.part->samples->shape)
                                        : model_outputs(self->feed.engine->model);
}

size_t evaluator_target_count(const evaluator *self)
{
    return outputs_of(self) / (size_t)MAX(quantiles_of(&self->feed.engine->model->schema).count, 1);
}

/* A score for each class of each step could be far more than is worth downloading. */
static xarxa_status allocate_batch(evaluator *self, size_t classes)
{
    engine *engine = self->feed.engine;
    const size_t outputs = outputs_of(self), places = self->batch * evaluator_places(self);
    if (evaluator_places(self) == 1 || classes != outputs || self->replace)
        return ALLOCATE(self->outputs, places * outputs);
    TRY(ALLOCATE(self->choices, 2 * places));
    return engine_allocate(engine, &self->feed.data.choices, TYPE_I32, 2 * places, NULL);
}

xarxa_status evaluator_open(evaluator *self, engine *engine, const data_part *part, size_t batch)
{
    const xarxa_model *model = engine->model;
    const size_t classes = xarxa_model_class_count(model);
    TRY(feed_choose_tiles(&self->feed, &part, model, false));
    self->batch = MIN(choose_batch(model->network, batch), part->count);
    TRY(feed_start(
        &self->feed, engine, part,
        &(feed_options){.batch = self->batch,
                        .use = engine->setting.constant_weights ? FEED_ONCE : FEED_VALIDATION}));
    if (self->feed.resized)
        self->batch = MIN(self->batch, choose_batch(self->feed.resized, batch));
    TRY(feed_check_range(&self->feed, part->count));
    TRY(allocate_batch(self, classes));
    TRY(evaluator_open_labels(self));
    TRY(evaluator_open_autoencoder(self));
    const bool has_steps = part->samples->target_steps > 0;
    const size_t outputs = outputs_of(self);
    self->kept =
        classes > 0 || self->inputs ? 1 : MIN(evaluator_target_count(self), MAX_KEPT_TARGETS);
    ranking_choose_samples(self);
    const size_t of_samples = part->count * (1 + self->kept + has_steps);
    self->values = of_samples + evaluator_open_series(self) + evaluator_open_masks(self) +
                   (self->example_count + self->ranked) * outputs;
    TRY(ALLOCATE(self->losses, self->values));
    self->forecasts = self->previews = self->losses + of_samples;
    self->predictions = self->losses + part->count;
    self->shown = has_steps ? self->predictions + part->count * self->kept : NULL;
    self->scores = self->losses + self->values - self->ranked * outputs;
    self->examples = self->scores - self->example_count * outputs;
    self->result.samples = part->count;
    self->result.places = part->samples->weights
                              ? part->count
                              : (size_t)llround(feed_loss_divisor(&self->feed, 0, part->count) *
                                                (double)evaluator_places(self));
    self->result.classes = classes;
    if (classes == 0)
        TRY(ALLOCATE(self->errors, outputs));
    if (classes > 0)
        TRY(ALLOCATE(self->result.per_class, classes));
    if (classes > 0 && classes <= MAX_CONFUSION_CLASSES)
        TRY(ALLOCATE(self->result.confusion, classes * classes));
    plan *prepared;
    return engine_prepare(engine, (plan_request){PLAN_EVALUATE, (int)self->batch, &self->feed.data},
                          &prepared);
}

void evaluation_free_arrays(xarxa_evaluation *result)
{
    free(result->per_class);
    free(result->confusion);
    free(result->each_auc);
    free(result->per_target);
    free(result->per_label);
}

void evaluator_close(evaluator *self)
{
    feed_close(&self->feed);
    free(self->outputs);
    free(self->choices);
    free(self->losses);
    free(self->errors);
    free(self->inputs);
    free(self->sorted);
    evaluation_free_arrays(&self->result);
    *self = (evaluator){0};
}

static void clear(evaluator *self, size_t outputs)
{
    xarxa_evaluation *result = &self->result;
    result->loss = result->accuracy = result->top5_accuracy = 0;
    result->rmse = result->mae = result->r2 = 0;
    result->coverage = isnan(result->coverage) ? NAN : 0;
    memset(self->losses, 0, self->values * sizeof(float));
    if (self->errors)
        memset(self->errors, 0, outputs * sizeof *self->errors);
    if (result->per_class)
        memset(result->per_class, 0, result->classes * sizeof *result->per_class);
    if (result->per_label)
        memset(result->per_label, 0, result->labels * sizeof *result->per_label);
    if (result->confusion)
        memset(result->confusion, 0, result->classes * result->classes * sizeof(size_t));
}

static void summarize(evaluator *self, size_t outputs)
{
    xarxa_evaluation *result = &self->result;
    const double places = self->feed.sample_weights
                              ? feed_loss_divisor(&self->feed, 0, result->samples)
                              : (double)result->places;
    const double values = places * (double)outputs;
    result->loss /= feed_loss_divisor(&self->feed, 0, result->samples);
    result->accuracy = self->errors && !result->labels ? NAN : result->accuracy / places;
    result->top5_accuracy = self->errors ? NAN : result->top5_accuracy / places;
    for (size_t i = 0; self->errors && i < outputs; i++) {
        const struct target_errors *errors = &self->errors[i];
        result->mae += errors->absolute / values;
        result->rmse += errors->squared / values;
        result->r2 +=
            errors->spread > 0 ? (1 - errors->squared / errors->spread) / (double)outputs : NAN;
    }
    if (!self->errors)
        result->rmse = result->mae = result->r2 = NAN;
}

static xarxa_status run_batch(evaluator *self, span batch)
{
    TRY(feed_run(&self->feed, PLAN_EVALUATE, (int)batch.count,
                 &(step_state){.position = (uint32_t)batch.first}, self->outputs));
    if (self->replace)
        TRY(self->replace(self->replace_context, batch, self->outputs));
    if (self->inputs)
        return evaluator_score_reconstructions(self, batch);
    if (self->choices)
        TRY(engine_download(self->feed.engine, self->choices, self->feed.data.choices,
                            2 * batch.count * evaluator_places(self)));
    for (size_t i = 0; i < batch.count; i++) {
        if (self->shown)
            self->shown[batch.first + i] = -1;
        (self->errors ? evaluator_score_numbers : evaluator_score_classes)(self, i,
                                                                           batch.first + i);
        ranking_take(self, i, batch.first + i);
        evaluator_preview_mask(self, i, batch.first + i);
    }
    return XARXA_OK;
}

static xarxa_status total_counts(cluster *cluster, size_t *counts, size_t count)
{
    enum { AT_ONCE = 4096 };
    double totals[AT_ONCE];
    for (size_t first = 0; cluster->ranks > 1 && first < count; first += AT_ONCE) {
        const size_t taken = MIN(count - first, AT_ONCE);
        for (size_t i = 0; i < taken; i++)
            totals[i] = (double)counts[first + i];
        TRY(cluster_allreduce(cluster, totals, taken));
        for (size_t i = 0; i < taken; i++)
            counts[first + i] = (size_t)totals[i];
    }
    return XARXA_OK;
}

/* Every rank has each sample's prediction by now. Those of steps were counted as they came. */
static xarxa_status count_classes(evaluator *self, cluster *cluster)
{
    const data_part *part = self->feed.part;
    xarxa_evaluation *result = &self->result;
    for (size_t i = 0; !self->shown && i < part->count; i++)
        evaluation_count_class(result, (size_t)*sample_set_labels(part->samples, part->rows[i]),
                               (size_t)self->predictions[i]);
    if (!self->shown)
        return XARXA_OK;
    TRY(total_counts(cluster, (size_t *)result->per_class,
                     result->classes * sizeof *result->per_class / sizeof(size_t)));
    return total_counts(cluster, result->confusion,
                        result->confusion ? result->classes * result->classes : 0);
}

/* Each rank has its share's terms of every mean, and zeros for the samples of the others. */
static xarxa_status combine(evaluator *self, cluster *cluster)
{
    xarxa_evaluation *result = &self->result;
    double *const means[] = {&result->loss, &result->accuracy, &result->top5_accuracy,
                             &result->mae,  &result->rmse,     &result->coverage};
    double totals[COUNT_OF(means)];
    for (size_t i = 0; i < COUNT_OF(means); i++)
        totals[i] = *means[i];
    TRY(cluster_allreduce(cluster, totals, COUNT_OF(totals)));
    for (size_t i = 0; i < COUNT_OF(means); i++)
        *means[i] = totals[i];
    return sum_floats(cluster, self->losses, self->values);
}

xarxa_status evaluator_run(evaluator *self, cluster *cluster)
{
    xarxa_evaluation *result = &self->result;
    const size_t outputs = outputs_of(self);
    const span own = span_share((span){0, result->samples}, cluster->rank, cluster->ranks, 1);
    clear(self, outputs);
    for (size_t seen = 0; seen < own.count; seen += self->batch)
        TRY(run_batch(self, (span){own.first + seen, MIN(self->batch, own.count - seen)}));
    TRY(feed_add_losses(&self->feed, own.first, own.first + own.count, &result->loss));
    for (size_t i = 0; i < own.count; i++) {
        const double divisor = feed_loss_divisor(&self->feed, own.first + i, own.first + i + 1);
        self->losses[own.first + i] = divisor > 0 ? (float)(self->feed.losses[i] / divisor) : 0;
    }
    summarize(self, outputs);
    TRY(combine(self, cluster));
    result->rmse = sqrt(result->rmse); /* of the mean square */
    TRY(total_counts(cluster, (size_t *)result->per_label,
                     result->labels * sizeof *result->per_label / sizeof(size_t)));
    evaluation_conclude_labels(result, self->feed.engine->model->schema.is_multilabel);
    evaluator_conclude_errors(self);
    if (!self->errors)
        TRY(count_classes(self, cluster));
    result->iou = self->feed.data.has_pixels ? evaluation_mean_iou(result) : NAN;
    return XARXA_OK;
}
