/* A plan: every op of one step at one batch size, fused, with its memory assigned. It is made
 * once and then replayed. */
#ifndef XARXA_PLAN_PLAN_H
#define XARXA_PLAN_PLAN_H

#include "device/device.h"
#include "measure/profile.h"
#include "net/network.h"

typedef enum {
    PLAN_PREDICT,    /* the outputs */
    PLAN_EVALUATE,   /* the outputs and each sample's loss */
    PLAN_STEP,       /* a whole training step */
    PLAN_GRADIENT,   /* the first block of a batch: sets the gradient */
    PLAN_ACCUMULATE, /* a later block: adds to it */
    PLAN_UPDATE,     /* the optimiser, after the last block */
    PLAN_ROUND,      /* the 16-bit copy of weights that something else has changed */
} plan_goal;

static inline bool plan_trains(plan_goal goal)
{
    return goal != PLAN_PREDICT && goal != PLAN_EVALUATE && goal != PLAN_ROUND;
}

static inline bool plan_takes_samples(plan_goal goal)
{
    return goal != PLAN_UPDATE && goal != PLAN_ROUND;
}

/* What lasts from step to step. All but `step` and `scaler` are laid out like the network's flat
 * array. */
typedef struct {
    tensor weights, step;
    tensor gradient, block_gradient, velocity, squares;
    tensor rounded; /* in 16-bit precision, the copy of the weights that products read */
    /* To train in fp16; with batch norm, room for its statistics as they were before the step. */
    tensor scaler, earlier_statistics;
} plan_state;

/* A frozen body is the layers up to `last`, of which the rest read only that one's output. */
typedef struct {
    enum {
        BODY_RUNS,  /* with the rest, as if there were none */
        BODY_ALONE, /* its output is the plan's */
        BODY_KEPT,  /* its output is the samples, as it is stored but in C,H,W order */
    } use;
    int last;
} plan_body;

/* Where the samples are. Without `order`, or when `staged`, `samples` holds just the batch. */
typedef struct {
    const network *network; /* the setting's, for sequences of other steps than that has; or NULL */
    tensor samples, input_scaling;
    tensor targets, target_scaling, class_weights;
    tensor quantiles; /* of each output, for the pinball loss */
    tensor order, losses, sample_weights;
    size_t rows, positions;
    bool planar, staged;

    augmentation augmentation;
    tensor fill; /* of its cutouts */

    /* Windows overlap in `samples`, and `window_order` has the row at which each position's
     * starts, unless `order` does. */
    tensor window_order;
    size_t window_rows, overlap;

    /* Unless it is 0, a sample is this many fields, which OP_EXPAND scales. `input_scaling` then
     * leaves them as they are. */
    int field_count;
    tensor fields, encoding;

    /* Of sequences whose lengths differ: a float for each row, or without `order` for each of the
     * batch. `unit_scaling` is the two rows that leave one channel as it is. */
    tensor lengths, unit_scaling;
    float place_weight;    /* of a result at each step; 0 for the mean over all of them */
    size_t target_overlap; /* the values that a row of `targets` shares with the next */
    tensor choices;        /* if present, evaluation writes the loss's CHOICES there */

    /* The result stays an image, and `targets` has a class for each of its pixels. Those move with
     * their picture, and are only the batch's if `staged_targets`. */
    bool has_pixels, staged_targets;

    /* With this, a batch is the next steps of one sequence, from the step's `position` on. It has
     * the network's `state_size` floats, which begin as zeros. */
    tensor stream_state;

    plan_body body;

    /* The targets are the scaled samples themselves. `targets` is then room for one batch of them,
     * which every plan fills, in the order of its output. */
    bool reconstructs;
} plan_data;

/* What ranks that share a batch do between two stages of a plan. */
typedef struct {
    enum {
        EXCHANGE_NONE,
        EXCHANGE_MOMENTS,   /* a batch norm's mean and variance become those of the whole batch */
        EXCHANGE_NORM_SUMS, /* and so does the gradient of its scale and shift */
        EXCHANGE_BUCKET,    /* start to sum a part of the gradient */
        EXCHANGE_POLL,      /* move those sums on */
        EXCHANGE_FINISH,    /* wait for them */
    } kind;
    tensor values;
    size_t count;
} plan_exchange;

enum { PLAN_GREATEST_BUCKET = 1 << 26 };

typedef struct {
    xarxa_status (*run)(void *context, const plan_exchange *exchange); /* NULL for a lone rank */
    void *context;
    /* The samples, over all ranks, that batch norm takes its statistics from; 0 for the plan's own.
     * It may change between plans, and is part of what tells them apart. */
    int norm_batch;
} plan_exchanger;

/* The same for every plan of a run. */
typedef struct {
    const network *network;
    const device *device;
    plan_state state;
    int result; /* the layer whose output is returned, or goes into the loss */
    loss_kind loss;
    float label_smoothing;
    optimizer optimizer;
    double muon_rate; /* as a multiple of the step's learning rate */
    bool decays_only_matrices;
    plan_exchanger exchanger;
    bool constant_weights;
    bool no_fusion; /* for tests */
} plan_setting;

/* Batch norm's running statistics, which follow the trained weights in their flat array. */
static inline tensor plan_statistics(const plan_setting *setting)
{
    return tensor_from(setting->state.weights, setting->network->weights_size);
}

static inline size_t plan_statistics_size(const plan_setting *setting)
{
    return setting->network->total_size - setting->network->weights_size;
}

typedef struct {
    plan_goal goal;
    int batch;
    const plan_data *data;
} plan_request;

/* Ops that a device runs in one go. A lone rank's plan is one stage. */
typedef struct {
    size_t first, count;
    device_routine *routine;
    plan_exchange exchange; /* after them */
} plan_stage;

typedef struct {
    plan_request request;
    int norm_batch;
    program program;
    tensor output;      /* [batch][outputs] in C,H,W order, when predicting or evaluating */
    size_t output_size; /* of a sample */
    size_t arena_bytes;
    plan_stage *stages;
    size_t stage_count;
    size_t *profile_rows;
    device_series *series; /* of a whole step's only stage, or NULL */
    size_t series_length;
} plan;

/* Needs no buffer to exist, so it also serves to ask what a plan would cost. */
xarxa_status plan_create(plan **self, const plan_setting *setting, plan_request request);

/* Whether plan_create would make this plan again. */
bool plan_serves(const plan *self, const plan_setting *setting, plan_request request);

/* Puts the intermediate tensors in `arena` and has the device prepare the ops. Plans that do not
 * run at the same time may share an arena, and a plan may be bound again to another. */
xarxa_status plan_bind(plan *self, device *device, device_buffer *arena);

/* With a profile, the ops run one by one and are timed. */
xarxa_status plan_run(plan *self, device *device, const plan_exchanger *exchanger,
                      profile *profile);

/* Gives a bound plan its `series`, if its device has such and no rank exchanges within it. */
xarxa_status plan_prepare_series(plan *self, device *device);

void plan_free(plan *self, device *device);

/* ---- The passes of plan_create, in their order ---- */

void plan_emit_backup(plan *self, const plan_setting *setting);
xarxa_status plan_emit(plan *self, const plan_setting *setting);
xarxa_status plan_fuse(plan *self, const device *device);
void plan_emit_update(plan *self, const plan_setting *setting);
xarxa_status plan_assign_memory(plan *self);
xarxa_status plan_cut(plan *self, const plan_setting *setting);

/* ---- sharing.c, for plan_emit_update() ---- */

/* Gives a layer that is reused the gradients of all its uses. For a norm that
 * is to be `exact`, clears those that no tensor of its own is trained by. */
void plan_gather_gradients(program *self, const plan_setting *setting, bool exact);

/* Copies such a layer's tensors to its further uses, for the plans that do not train. */
void plan_renew_copies(program *self, const plan_setting *setting);

/* Of update.c: to = from + [residual], over `size` values. */
void plan_emit_copy(program *self, tensor to, tensor from, tensor residual, size_t size);

/* ---- muon.c, for plan_emit_update() ---- */

/* The floats at the start of a layer's weights that Muon trains; AdamW has the rest. */
size_t plan_muon_size(const plan_setting *setting, const layer *trained);

/* `squared_norm` is the whole gradient's, if that is clipped. */
void plan_emit_muon(program *self, const plan_setting *setting, const layer *trained,
                    tensor squared_norm);

#endif
