/* A feed: one part of the data on a device, with the order in which an epoch takes it. */
#ifndef XARXA_ENGINE_FEED_FEED_H
#define XARXA_ENGINE_FEED_FEED_H

#include "data/loader.h"
#include "data/masks/tiles.h"
#include "engine/fields.h"

/* The output of a frozen body for each sample, which is computed when it is first needed. */
typedef struct {
    plan_data source; /* the samples themselves, for the body alone */
    size_t batch;     /* the same for every run of the body, and so is its rounding */
    size_t size;      /* of a sample's output */
    uint32_t *slots;  /* by row of the data: where its output is kept */
    uint32_t *order;  /* the slot at each position of the epoch */
    bool *is_kept;    /* by slot */
    size_t missing;
    float *outputs; /* of one batch */
} kept_features;

/* It starts zeroed, and is closed whether or not opening it worked. */
typedef struct {
    engine *engine;
    const data_part *part;
    plan_data data;
    field_tables fields;
    uint32_t *order;        /* the row at each position of the epoch */
    uint32_t *window_order; /* of a series: where each of those windows starts; else NULL */
    float *losses;
    size_t first_bad_loss; /* 1 + the first position whose loss was seen not to be finite, or 0 */
    float *class_weights;  /* or NULL */

    /* Of samples with weights, at each position of the epoch; otherwise zeros. They average 1. */
    float *sample_weights;
    double *sample_weight_before;
    double weight_ratio; /* of the whole part's weight in the loss, with them and without */

    /* Samples that the host must make, or that are too many for the device, go to it a batch at a
     * time. */
    loader *loader;
    bool crops_photos;
    void *staged;
    size_t staged_capacity, staged_size; /* in samples, and the values of each */

    /* Of sequences; otherwise zeros. */
    network *resized;      /* if their steps are not the model's */
    float *lengths;        /* as the device takes them */
    void *marked_targets;  /* a copy in which the loss can tell all places that do not count */
    double *weight_before; /* each position of the epoch, unless every place weighs the same */

    /* Of targets that move with their pictures; otherwise zeros. */
    augmentation target_moves;
    float *moved_target;

    /* Of pictures with masks that are cut to the network's size; otherwise zeros. */
    tiling tiles;
    int32_t *staged_labels;
    double *counted_shares; /* by row: of a picture's pixels, each with its class's weight */

    kept_features features; /* zeros unless `data` has them for its samples */
} feed;

typedef struct {
    size_t batch;                                           /* the most samples in one feed_run() */
    const char *augment, *class_weights;                    /* as in xarxa_train_options */
    enum { FEED_ONCE, FEED_TRAINING, FEED_VALIDATION } use; /* the last two recur, unchanged */
} feed_options;

/* Checks the samples and their targets against the engine's model. They start in their own order.
 */
xarxa_status feed_start(feed *self, engine *engine, const data_part *part,
                        const feed_options *options);
void feed_close(feed *self);

/* A row's targets as the loss has them. A place counts unless it begins with a negative class, or
 * with NaN. */
static inline const void *feed_targets(const feed *self, size_t row)
{
    const sample_set *samples = self->part->samples;
    const float *all = self->marked_targets ? self->marked_targets : samples->targets;
    return all + row * sample_set_target_step(samples);
}

/* Where the samples themselves are. */
static inline const plan_data *feed_source(const feed *self)
{
    return self->data.body.use == BODY_KEPT ? &self->features.source : &self->data;
}

/* Whether the device has all that any batch needs. */
static inline bool feed_is_resident(const feed *self)
{
    return self->data.body.use == BODY_KEPT || (!self->staged && !self->moved_target);
}

/* Puts the samples in the order that this seed gives this epoch; of a text, draws its windows. */
xarxa_status feed_shuffle(feed *self, uint64_t seed, int epoch);

/* Runs a plan on `batch` samples from `step->position` on. With `outputs`, waits for them. Their
 * augmentation is drawn from `step->random_key`. */
xarxa_status feed_run(feed *self, plan_goal goal, int batch, const step_state *step,
                      float *outputs);

/* Like feed_run(), but the plan is searched by range_find_overflow(), and takes no step. */
xarxa_status feed_find_overflow(feed *self, plan_goal goal, int batch, const step_state *step);

/* Adds the losses of positions `first` to `end` to `sum`, one by one, so that the total does not
 * depend on how often it is asked for. Waits for the device. */
xarxa_status feed_add_losses(feed *self, size_t first, size_t end, double *sum);

/* ---- samples.c ---- */

/* The threads that decode beside the caller's: the rest of a CPU device's, or for a GPU all CPUs.
 */
int feed_helper_count(const device *device);

xarxa_status feed_place_samples(feed *self, const feed_options *options);

/* Brings `order` to the device. */
xarxa_status feed_place_order(feed *self);

/* With `staged`: brings the batch from `step->position` on to the device. */
xarxa_status feed_stage(feed *self, size_t batch, const step_state *step);

/* Refuses the first `count` samples if they do not fit the precision. Those that are not in memory
 * are checked as they arrive. */
xarxa_status feed_check_range(const feed *self, size_t count);

/* Brings the samples and their targets to the device again, after they have changed in place. They
 * may have gained lengths. */
xarxa_status feed_reload(feed *self);

/* ---- features.c ---- */

/* Has `data` take a frozen body's output for its samples, if that never changes and is worth its
 * memory. */
xarxa_status feed_keep_features(feed *self, const feed_options *options);
xarxa_status feed_order_features(feed *self);

/* Computes those of a batch that are not kept yet. */
xarxa_status feed_fill_features(feed *self, size_t batch, const step_state *step);
void kept_features_free(kept_features *self);

/* ---- targets.c ---- */

xarxa_status feed_choose_target_moves(feed *self, const augmentation *of_samples);
xarxa_status feed_place_targets(feed *self);

/* Does to the targets at these positions what the gather does to their samples. */
xarxa_status feed_move_targets(feed *self, size_t first, size_t count, uint64_t epoch_key);

/* ---- tiles.c ---- */

/* Before feed_start(): replaces `*part` with its crops, or else its tiles, if it needs such. */
xarxa_status feed_choose_tiles(feed *self, const data_part **part, const xarxa_model *model,
                               bool crops);

static inline bool feed_is_tiled(const feed *self)
{
    return self->tiles.source != NULL;
}

/* The labels of the latest batch's `sample`, which is at this position. */
static inline const int32_t *feed_labels(const feed *self, size_t sample, size_t position)
{
    return feed_is_tiled(self)
               ? self->staged_labels + sample * sample_set_places(self->part->samples)
               : feed_targets(self, self->order[position]);
}

/* Refuses augmentation that the masks cannot follow, and drops `crop` where crops are cut. */
xarxa_status feed_move_masks(feed *self, augmentation *of_samples);

/* These are for a feed that is tiled, in the place of the like ones of other samples. */
xarxa_status feed_place_tiles(feed *self, size_t batch);
xarxa_status feed_order_tiles(feed *self);
xarxa_status feed_stage_tiles(feed *self, size_t batch, const step_state *step);

/* The share of a picture that `crop` leaves on average; the rest has no labels. */
double feed_kept_share(const feed *self);

/* ---- sequences.c ---- */

/* Brings the lengths to the device, if there are any. */
xarxa_status feed_place_lengths(feed *self);

/* Makes or renews `marked_targets`, if the samples' own would not do. */
xarxa_status feed_mark_targets(feed *self);

/* Makes or renews `weight_before`, if places differ. */
xarxa_status feed_weigh_places(feed *self);

/* What the losses of positions `first` to `end` are divided by, for their mean. */
double feed_loss_divisor(const feed *self, size_t first, size_t end);

/* ---- sample_weights.c ---- */

/* Brings the samples' weights, if they have any, to the device in the epoch's order. */
xarxa_status feed_weigh_samples(feed *self);

/* ---- class_weights.c ---- */

/* Gives each class that has samples the same total weight. */
xarxa_status feed_balance_classes(feed *self);

/* The weight in the loss of the samples at positions `first` to `end`. Without ignored places it
 * averages 1 a sample. */
double feed_weight(const feed *self, size_t first, size_t end);

#endif
