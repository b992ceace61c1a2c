/* Ops: the plain descriptors at which layers and devices meet. Layers emit them, the planner fuses
 * them and gives them memory, and devices run them. device/reference/ defines what each computes.
 *
 * Activations are dense and channels-last: [batch][height][width][channels].
 *
 * A layer's parameters are one matrix with a column for each output channel, and rows that are
 * parameter_stride() apart. The padding holds zeros, and so does that of its gradient.
 *   linear, conv   a row for each (kernel y, kernel x, input channel of the group); then the bias
 *   batch norm     the scale, then the shift; its statistics likewise: the mean, then the variance
 *   other norms    the scale, then the shift
 *   recurrent      a row a hidden unit, then the bias; a column a gate, in PyTorch's order
 *   table          a row for each token or step; or `by_columns`, a column for each
 *
 * A batch's sequences all take the same room. With LENGTHS each has only its first op_steps(): an
 * op heeds nothing beyond those, and writes zeros there.
 *
 * A table's sample is stored as `fields` floats, and field f stands for the inputs from FIELDS[f]
 * up to FIELDS[f + 1]. For one input it is a number. For several it says which of them is 1 among
 * zeros, from 0; or it is negative for a missing cell, and each of them is then its share. ENCODING
 * has three rows with a column for each input: a scale, a shift and that share.
 *
 * RAMPS has a column for each ramp, and the rows of `ramp_row`. A ramp of the input x is
 * shift + height * t, where t rises evenly from 0 to 1 as x goes from its start to its end. If its
 * end is not beyond its start, t is 1 between the two and 0 elsewhere. An op with RAMPS has them
 * for its `input`; its INPUT is fields, or without FIELDS the inputs themselves.
 *
 * In 16-bit precision an op computes in FP32 and rounds once, as it stores. Each op's row in
 * operands.c lists its operands, and says which of them are then of 16 bits. */
#ifndef XARXA_DEVICE_OP_H
#define XARXA_DEVICE_OP_H

#include "base/augment.h"
#include "device/loss_scaler.h"
#include "device/op_settings.h"

typedef struct device_buffer device_buffer;

typedef enum {
    OP_GATHER, /* takes a batch out of the samples, augments it, and scales it */
    OP_LINEAR,
    /* With `updates` there is no WEIGHT_GRADIENT: once OUTPUT is computed, it goes into WEIGHTS as
     * in OP_UPDATE. */
    OP_LINEAR_BACKWARD,
    OP_CONV,
    OP_CONV_BACKWARD, /* only WEIGHT_GRADIENT and the fused norms need INPUT */
    OP_POOL,
    OP_POOL_BACKWARD,
    OP_NORM_STATISTICS,
    OP_NORM, /* also moves RUNNING towards MOMENTS */
    OP_NORM_WEIGHT_GRADIENT,
    OP_NORM_BACKWARD, /* without WEIGHT_GRADIENT the moments count as constants */
    OP_MAP,           /* a copy, and so its epilogue alone. OUTPUT may be RESIDUAL */
    OP_SOFTMAX,       /* over each pixel's channels; with `is_logarithm`, the logarithm of that */
    OP_SOFTMAX_BACKWARD, /* OTHER is that result */
    OP_MULTIPLY,         /* with `broadcast`, OTHER has one value a sample and channel */
    OP_MULTIPLY_SUM,     /* the product, summed over each sample's pixels */
    OP_CONCAT,           /* each pixel's channels from INPUT, then from OTHER */
    OP_SLICE,     /* each pixel's channels from `first_channel` on; zeros beyond either end */
    OP_TRANSPOSE, /* each sample's [pixels][channels] becomes [channels][pixels] */
    /* OUTPUT is its gradient, times SCALER's scale. Each pixel of `input` is a place with a target
     * of its own. A place whose class is negative, or whose first number is NaN, counts for
     * nothing. A sample's loss is the sum over its places, times `place_weight`; the gradient is
     * too. */
    OP_LOSS,
    OP_SQUARED_NORM,
    /* Moves SCALER on by a step, which is skipped unless SQUARED_NORM is finite. RUNNING then goes
     * back to BACKUP. */
    OP_LOSS_SCALE,
    /* Clips by SQUARED_NORM. SCALER unscales that and the gradient, or says to change nothing. */
    OP_UPDATE,
    /* The first half of an OP_UPDATE with Nesterov's momentum: OUTPUT is the direction in which the
     * weights would move. A step that is skipped leaves VELOCITY, and gives zeros. */
    OP_MOMENTUM,
    /* A weighted sum of INPUT and OTHER. With SQUARED_NORM, which is INPUT's, that is first divided
     * by its norm; with STEP, OTHER is multiplied by the learning rate. A step that SCALER skips
     * only copies INPUT, which OUTPUT may be. */
    OP_WEIGHTED_SUM,
    OP_MIRROR, /* left and right change places */
    OP_RESIZE, /* to the height and width of `output` */
    OP_RESIZE_BACKWARD,
    /* Of each sample's runs of channels, over all pixels. MOMENTS has two rows for each sample, in
     * which every channel has those of its group. */
    OP_GROUP_NORM,
    OP_GROUP_NORM_BACKWARD,
    OP_EXPAND, /* fields become their inputs, scaled */
    /* OP_EXPAND fused into OP_LINEAR, and into an OP_LINEAR_BACKWARD without OUTPUT. */
    OP_LOOKUP,
    OP_LOOKUP_BACKWARD,
    /* A depthwise OP_CONV, fused with the 1x1 conv before it, the one after it, or both. */
    OP_SEPARABLE,
    OP_EMBEDDING, /* each token's features; a number that is no token counts as the nearest */
    OP_EMBEDDING_BACKWARD,
    /* INPUT's steps become the last of OUTPUT, after zeros. Then each step gets the table's row of
     * its number added, if there is one. With STEP, the numbers start at its position. */
    OP_ADD_ROWS,
    OP_SUM_ROWS, /* the gradient of that table */
    OP_MASK,     /* a copy. With `repeats_last`, a sequence's last step is what follows it */
    OP_PICK,     /* the sum of the steps that op_picked() names, divided as it says */
    OP_PICK_BACKWARD,
    OP_ROW_NORM, /* of each pixel's channels */
    OP_ROW_NORM_BACKWARD,
    /* A step of INPUT has the queries, the keys and the values of all heads in turn. */
    OP_ATTENTION,
    OP_ATTENTION_BACKWARD, /* OTHER is the attention's output */
    /* Causal, on one sequence's further steps, from STEP's position on. STATE keeps the keys as
     * [channels][parameter_stride(capacity)], and then the values as [capacity][channels]. */
    OP_CACHED_ATTENTION,
    /* INPUT is the inputs' part of each gate, and OUTPUT each step's hidden state. It starts from
     * zeros, or from STATE: the hidden state, and then an LSTM's cell. */
    OP_RECURRENT,
    OP_RECURRENT_BACKWARD, /* OTHER is the hidden states */
    OP_RAMPS,
    /* OP_RAMPS fused into OP_LINEAR, and into its backward op. */
    OP_BLEND,
    OP_BLEND_BACKWARD,
    OP_KIND_COUNT
} op_kind;

/* The names of operands. Each means the same in every op that has it. */
#define OP_SLOTS(X)                                                                                \
    X(INPUT)                                                                                       \
    X(OTHER)    /* a second input */                                                               \
    X(GRADIENT) /* of the layer's output */                                                        \
    X(OUTPUT)   /* the result; of a backward op, the gradient of the layer's input */              \
    X(WEIGHTS)                                                                                     \
    X(MASTER) /* what an optimiser updates when WEIGHTS is 16-bit, and then rounds into that */    \
    X(WEIGHT_GRADIENT)                                                                             \
    X(VELOCITY)       /* SGD's momentum buffer, or Adam's first moment */                          \
    X(SQUARES)        /* Adam's second moment */                                                   \
    X(SQUARED_NORM)   /* of the whole gradient */                                                  \
    X(INDICES)        /* the place in each window of its first greatest value */                   \
    X(MOMENTS)        /* each channel's mean, and its biased variance */                           \
    X(RUNNING)        /* their running averages */                                                 \
    X(BACKUP)         /* RUNNING as it was before the step */                                      \
    X(RESIDUAL)       /* what the epilogue adds */                                                 \
    X(SAVED)          /* where the epilogue takes a derivative */                                  \
    X(STEP)           /* a step_state */                                                           \
    X(SCALER)         /* a loss_scaler */                                                          \
    X(SCALING)        /* a scale and a shift for each channel of the data */                       \
    X(FILL)           /* the pixel in a cutout, of the samples' type */                            \
    X(TARGETS)        /* of all the samples */                                                     \
    X(CLASS_WEIGHTS)  /* for cross entropy; for the pinball loss, each output's quantile */        \
    X(SAMPLE_WEIGHTS) /* in the loss, at each position of the epoch */                             \
    X(ORDER)          /* the row of the data at each position of the epoch */                      \
    X(LOSSES)         /* the loss of the sample at each position of the epoch */                   \
    X(FIELDS)                                                                                      \
    X(ENCODING)                                                                                    \
    X(RAMPS)                                                                                       \
    X(UNACTIVATED) /* what the epilogue gives an activation that does not rise; not pooled */      \
    X(CHOICES)  /* each place's likeliest class, and how many outrank its own; zeros if ignored */ \
    X(LENGTHS)  /* the steps of each of the batch's samples, as the network is given them */       \
    X(LOG_SUMS) /* of the exponentials of a query's scores: [batch][heads][steps] */               \
    X(GATES)    /* each step's i, f, g, o and cell; or r, z, n and the hidden state's part of n */ \
    X(STATE)    /* what a layer remembers of a stream */                                           \
    X(EXPANSION)  /* WEIGHTS of the 1x1 conv before a depthwise one */                             \
    X(PROJECTION) /* and of the one after it */                                                    \
    /* INPUT, MOMENTS, WEIGHTS and WEIGHT_GRADIENT of the batch norms around a conv */             \
    X(BEFORE_INPUT)                                                                                \
    X(BEFORE_MOMENTS)                                                                              \
    X(BEFORE_WEIGHTS)                                                                              \
    X(BEFORE_INDICES) /* and INDICES, of its pool */                                               \
    X(BEFORE_SUMS)                                                                                 \
    X(AFTER_INPUT)                                                                                 \
    X(AFTER_MOMENTS)                                                                               \
    X(AFTER_WEIGHTS)                                                                               \
    X(AFTER_SUMS)

#define OP_SLOT_ENUMERATOR(name) SLOT_##name,
typedef enum { OP_SLOTS(OP_SLOT_ENUMERATOR) SLOT_COUNT } op_slot;

typedef struct {
    element_type type; /* TYPE_NONE for an absent operand */
    int id;            /* the planner's number for a tensor of its arena, else 0 */
    device_buffer *buffer;
    size_t offset; /* in bytes; a multiple of 16 elements */
} tensor;

/* All that changes from one step to the next. It lives on the device, so that ops never change. */
typedef struct {
    uint64_t random_key; /* this epoch's, for dropout and augmentation */
    uint32_t position;   /* of the batch's first sample in the epoch */
    float learning_rate;
    float gradient_scale;    /* of each sample's loss: 1 / the whole batch's weight */
    float first_correction;  /* Adam's 1 / (1 - beta1^t) */
    float second_correction; /* Adam's 1 / sqrt(1 - beta2^t) */
    uint32_t unused;
} step_state;

typedef struct {
    op_kind kind;
    const char *layer; /* the name to show in a profile */
    bool backward;     /* likewise, the pass */

    int batch;
    shape input, output; /* a sample's, as the forward pass sees them, and before `pooled` */
    window window;       /* conv, pool */
    tensor tensors[SLOT_COUNT];
    op_epilogue epilogue;

    /* A 2x2 maximum pool of stride 2 is fused into a conv or a batch norm. Forward, OUTPUT is
     * pooled before the epilogue, and [INDICES] is written. Backward, GRADIENT is that of the
     * pooled values, and INDICES says where each belongs. */
    bool pooled;
    fused_norms norms;
    length_rule length_rule; /* of `input`, with LENGTHS */

    bool has_bias; /* without it a product does not touch that row; a row norm's gradient is 0 */
    bool constant_weights; /* they, FIELDS and ENCODING are in place at `prepare` for good */
    bool updates;          /* linear and lookup backward */
    optimizer optimizer;   /* with `updates`, OP_UPDATE, and for its betas OP_LOSS_SCALE */

    union {
        int groups;
        pool_kind pool;
        bool broadcast;
        int first_channel;
        bool is_logarithm;
        int fields;
        struct {
            size_t count;
            sum_factors factors;
        };
        norm_setting norm;
        separable_setting separable;
        table_setting table;
        ramps_setting ramps;
        bool repeats_last;
        pick_kind pick;
        row_norm_setting row_norm;
        group_norm_setting group_norm;
        resize_kind resize;
        attention_setting attention;
        recurrent_setting recurrent;
        struct {
            size_t rows;      /* of the data */
            size_t positions; /* in an epoch */
            size_t overlap;   /* the values that a row shares with the next, as windows do */
            bool planar;      /* gather: samples are stored as [channels][pixels] */
            bool staged;      /* INPUT, or a loss's TARGETS, holds only the batch, despite ORDER */
            /* With ORDER: of `input`, or any that a flat one is stored as. Labels move too. */
            augmentation augmentation;
            loss_kind loss;
            float label_smoothing;
            float place_weight;
        } data;
    };
} op;

static inline bool op_has(const op *self, op_slot slot)
{
    return self->tensors[slot].type != TYPE_NONE;
}

/* In either pass. */
static inline bool op_is_conv(const op *self)
{
    return self->kind == OP_CONV || self->kind == OP_CONV_BACKWARD;
}

static inline bool op_is_linear(const op *self)
{
    return self->kind == OP_LINEAR || self->kind == OP_LINEAR_BACKWARD;
}

/* Whether a backward op computes the gradient of its weights, to store it or to apply it. */
static inline bool op_learns(const op *self)
{
    return self->updates || op_has(self, SLOT_WEIGHT_GRADIENT);
}

/* Whether a batch norm is fused into a conv, in any of the four ways. */
static inline bool op_has_norms(const op *self)
{
    return op_has(self, SLOT_BEFORE_MOMENTS) || op_has(self, SLOT_AFTER_MOMENTS);
}

/* Whether it also changes what the conv reads. */
static inline bool op_reads_through_norm(const op *self)
{
    return op_has(self, SLOT_BEFORE_WEIGHTS) || op_has(self, SLOT_AFTER_WEIGHTS);
}

/* Whether each channel of a conv has its own kernel. */
static inline bool op_is_depthwise(const op *conv)
{
    return conv->groups > 1 && conv->groups == conv->input.channels &&
           conv->groups == conv->output.channels;
}

/* Whether each output pixel of a conv reads only the input pixel in its own place. */
static inline bool op_is_pointwise(const op *conv)
{
    return conv->window.kernel.height == 1 && conv->window.kernel.width == 1 &&
           conv->window.stride.height == 1 && conv->window.stride.width == 1 &&
           shape_pixels(conv->input) == shape_pixels(conv->output);
}

/* The inputs that a table's fields stand for. */
static inline int op_encoded_inputs(const op *self)
{
    return op_has(self, SLOT_RAMPS) ? self->ramps.inputs : (int)shape_size(self->input);
}

static inline int ramp_input(float number, int inputs)
{
    return number >= (float)inputs ? inputs - 1 : number > 0 ? (int)number : 0;
}

/* The F32 weights that an optimiser works on. */
static inline op_slot op_master_slot(const op *self)
{
    return op_has(self, SLOT_MASTER) ? SLOT_MASTER : SLOT_WEIGHTS;
}

/* Rows of floats start on cache lines, so kernels load whole vectors of weights and need no packed
 * copy. Multiples of 1 kB are avoided, because a column of them would crowd into a few cache sets.
 */
static inline size_t parameter_stride(int columns)
{
    const size_t stride = ROUND_UP((size_t)columns, 16);
    return stride % 256 == 0 ? stride + 16 : stride;
}

static inline shape shape_pooled(shape self)
{
    return (shape){self.channels, self.height / 2, self.width / 2, SHAPE_IMAGE};
}

/* Whether the op finds each sample among all the data's, at the row that ORDER gives. */
static inline bool op_takes_rows(const op *self)
{
    return op_has(self, SLOT_ORDER) && !self->data.staged;
}

/* The values from the start of one row of a gather's data to that of the next. */
static inline size_t op_sample_step(const op *self)
{
    return shape_size(self->input) - self->data.overlap;
}

/* The same for a loss's TARGETS. */
static inline size_t op_target_step(const op *self)
{
    const bool has_classes = self->tensors[SLOT_TARGETS].type == TYPE_I32;
    return (has_classes ? shape_pixels(self->input) : shape_size(self->input)) - self->data.overlap;
}

/* The steps that a sample has; `lengths` are those of LENGTHS, or NULL. */
static inline int op_steps(const op *self, const float *lengths, size_t sample)
{
    if (!lengths)
        return self->input.width;
    const int steps = ((int)lengths[sample] + self->length_rule.added) / self->length_rule.divisor;
    return MAX(1, MIN(steps, self->input.width));
}

typedef struct {
    int first, end, divisor;
} step_range;

static inline step_range op_picked(const op *self, int steps)
{
    return (step_range){self->pick == PICK_LAST ? steps - 1 : 0,
                        self->pick == PICK_FIRST ? 1 : steps, self->pick == PICK_MEAN ? steps : 1};
}

/* Element i of a sample is dropped when RANDOM_SCRAMBLE(i, key) is below the threshold. */
static inline uint64_t dropout_key(const op *self, const step_state *step, size_t sample)
{
    const uint64_t layer_key = random_at(step->random_key, (uint64_t)self->epilogue.dropout_layer);
    return random_at(layer_key, step->position + sample);
}

static inline uint32_t dropout_threshold(float probability)
{
    return (uint32_t)((double)probability * 0x1p32);
}

#endif
