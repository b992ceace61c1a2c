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
#include "device/activation.h"
#include "device/loss_scaler.h"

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
    /* A depthwise OP_CONV, fused with the 1x1 conv before it, the one after it, or both. A device
     * need not have it. */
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
    /* OP_RAMPS fused into OP_LINEAR, and into its backward op. A device need not have these. */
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

/* What happens to each value on its way to OUTPUT: RESIDUAL is added, if present; then these, in
 * this order. */
typedef struct {
    activation activation;
    float dropout;         /* the probability of a zero; needs STEP */
    int dropout_layer;     /* keys the mask, which the backward pass thus draws again */
    activation derivative; /* multiplies by the derivative at SAVED */
} op_epilogue;

typedef struct {
    int height, width;
} extent;

/* How a kernel or a pool moves over an image. */
typedef struct {
    extent kernel, stride, dilation;
    int pad_top, pad_left, pad_bottom, pad_right;
} window;

typedef enum {
    POOL_MAX,
    POOL_AVERAGE,        /* over the values inside the image */
    POOL_AVERAGE_PADDED, /* over those inside the padded image */
} pool_kind;

typedef struct {
    float epsilon, momentum;
    size_t population; /* the values of a channel that its moments are taken from */
} norm_setting;

/* The batch norms before and after a conv may be fused into it. Each of these four fusions stands
 * for an op of the norm, and is there when the operand that it names is.
 *
 *   BEFORE_WEIGHTS  OP_NORM. INPUT is read through that norm and `activation`, and padded after
 *                   them. Forward, [RUNNING] is the norm's. Backward, the epilogue has at most
 *                   RESIDUAL and the derivative of `activation`, which needs no SAVED.
 *   AFTER_MOMENTS   Forward, OP_NORM_STATISTICS of OUTPUT as it is stored.
 *   AFTER_WEIGHTS   OP_NORM_BACKWARD. GRADIENT is that of the norm's result, and is read through
 *                   it; `pooled` then refers to that result. Without AFTER_SUMS the moments count
 *                   as constants.
 *   BEFORE_SUMS     OP_NORM_WEIGHT_GRADIENT, with OUTPUT as it is stored for its gradient. The
 *                   norm's input is BEFORE_INPUT, or with BEFORE_WEIGHTS it is INPUT. With
 *                   BEFORE_INDICES the norm is pooled, from twice the height and width. */
typedef struct {
    norm_setting before, after;
    activation activation;
} fused_norms;

typedef struct {
    int channels;                  /* of the depthwise conv */
    activation expanded, filtered; /* after EXPANSION, and before PROJECTION */
} separable_setting;

/* How a sequence's length at some layer follows from its length at the network's input. */
typedef struct {
    int added, divisor; /* zeros where it does not */
} length_rule;

typedef struct {
    int rows;
    bool by_columns; /* an embedding's lies as a linear layer's matrix would, to be shared with one
                      */
    bool broadcast;  /* its one row is that of every step */
    int padding;     /* an embedding's token that gets no gradient, counted from 1; or 0 */
} table_setting;

/* An input's number that is none counts as the nearest. */
typedef enum { RAMP_INPUT, RAMP_START, RAMP_END, RAMP_HEIGHT, RAMP_SHIFT, RAMP_ROWS } ramp_row;

typedef struct {
    int fields, inputs; /* the first is the op's `fields` */
    int bins;           /* about so many ramps follow each other; only a hint */
} ramps_setting;

typedef enum { PICK_FIRST, PICK_LAST, PICK_MEAN, PICK_SUM } pick_kind;

typedef struct {
    float epsilon;
    bool centers; /* a layer norm; otherwise it only divides by the root mean square */
} row_norm_setting;

typedef struct {
    float epsilon;
    int groups;
} group_norm_setting;

typedef enum {
    RESIZE_NEAREST,
    RESIZE_LINEAR,         /* the images' outer edges coincide */
    RESIZE_LINEAR_CORNERS, /* the centres of their corner pixels do */
} resize_kind;

typedef struct {
    int heads;
    bool causal;
    /* Of the shares, which needs STEP and `epilogue.dropout_layer`. That of a key in a query is
     * element (head * steps + query) * steps + key of the sample's mask. */
    float dropout;
    int capacity; /* the steps that STATE has room for */
} attention_setting;

typedef enum { CELL_LSTM, CELL_GRU } cell_kind;

static inline int cell_gates(cell_kind cell)
{
    return cell == CELL_LSTM ? 4 : 3;
}

typedef struct {
    cell_kind cell;
    bool reverse; /* from each sequence's last step to its first */
} recurrent_setting;

typedef enum {
    LOSS_CE,
    LOSS_MSE,
    LOSS_BCE,
    LOSS_MAE,
    LOSS_HUBER,
    LOSS_PINBALL,
    LOSS_KIND_COUNT
} loss_kind;
/* No op has Muon for its optimiser: the planner makes that of products. */
typedef enum { OPTIMIZER_ADAMW, OPTIMIZER_ADAM, OPTIMIZER_SGD, OPTIMIZER_MUON } optimizer_kind;

typedef struct {
    optimizer_kind kind;
    bool nesterov;
    float momentum, weight_decay;
    float clip;          /* the greatest norm of the whole gradient; 0 for any */
    double beta1, beta2; /* Adam's; doubles, since 1 - beta would cancel in a float */
    size_t decay_end;    /* WEIGHTS do not decay from this element on, a row's first; 0 if all do */
} optimizer;

#define ADAM_EPSILON 1e-8

typedef struct {
    float input, other;
} sum_factors;

#define NORM_EPSILON 1e-20 /* is added to a norm, so that zeros stay zeros */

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

/* A batch norm, with the names that an op has for its operands. */
typedef struct {
    const op *op;
    op_slot input, moments, weights, sums;
    size_t channels;
    norm_setting setting;
} norm_view;

static inline norm_view op_norm(const op *self)
{
    return (norm_view){self,         SLOT_INPUT,           SLOT_MOMENTS,
                       SLOT_WEIGHTS, SLOT_WEIGHT_GRADIENT, (size_t)self->input.channels,
                       self->norm};
}

/* Of the norm whose sums a conv takes. */
static inline shape op_tallied_shape(const op *conv)
{
    const int factor = op_has(conv, SLOT_BEFORE_INDICES) ? 2 : 1;
    const shape image = conv->kind == OP_CONV ? conv->output : conv->input;
    return (shape){image.channels, factor * image.height, factor * image.width, SHAPE_IMAGE};
}

static inline norm_view op_norm_before(const op *conv)
{
    const op_slot input = op_has(conv, SLOT_BEFORE_INPUT) ? SLOT_BEFORE_INPUT : SLOT_INPUT;
    return (norm_view){conv,
                       input,
                       SLOT_BEFORE_MOMENTS,
                       SLOT_BEFORE_WEIGHTS,
                       SLOT_BEFORE_SUMS,
                       (size_t)conv->input.channels,
                       conv->norms.before};
}

static inline norm_view op_norm_after(const op *conv)
{
    const op_slot input = op_has(conv, SLOT_AFTER_INPUT) ? SLOT_AFTER_INPUT : SLOT_OUTPUT;
    return (norm_view){conv,
                       input,
                       SLOT_AFTER_MOMENTS,
                       SLOT_AFTER_WEIGHTS,
                       SLOT_AFTER_SUMS,
                       (size_t)conv->output.channels,
                       conv->norms.after};
}

/* ---- operands.c: a row for each kind of op ---- */

typedef enum {
    ACCESS_NONE, /* the op has no such operand */
    ACCESS_READ,
    ACCESS_WRITE,
    ACCESS_UPDATE,         /* both */
    ACCESS_READ_OR_UPDATE, /* as `updates` says */
} operand_access;

typedef enum {
    SIZE_OF_INPUT,  /* a batch of `input` */
    SIZE_OF_OUTPUT, /* a batch of `output`, after `pooled` */
    SIZE_OF_REST,   /* what the output has beyond the input */
    SIZE_OF_FACTOR, /* the input's, or with `broadcast` a value a sample and channel */
    SIZE_OF_MATRIX, /* the parameters of a linear or a conv */
    SIZE_OF_ROW,    /* a padded row, with a column for each output channel */
    SIZE_OF_TWO_ROWS,
    SIZE_OF_TWO_INPUT_ROWS, /* with a column for each input channel */
    SIZE_OF_UNPOOLED,       /* a batch of `output`, before `pooled` */
    SIZE_OF_NORM_INPUT,     /* a batch of `input`, before the pool of BEFORE_INDICES */
    SIZE_OF_RANGE,          /* `count` values of a flat array */
    SIZE_OF_ONE,
    SIZE_OF_SAMPLES, /* an `input` for each row of the data, or else a batch of them */
    SIZE_OF_TARGETS, /* for each row of the data a class a place, or an `input` of floats */
    SIZE_OF_EPOCH,   /* a value for each of its positions */
    SIZE_OF_STEP,
    SIZE_OF_SCALER,
    SIZE_OF_FIELDS,    /* a batch of `fields` */
    SIZE_OF_BOUNDS,    /* one more than `fields` */
    SIZE_OF_ENCODING,  /* three padded rows, with a column for each input */
    SIZE_OF_EXPANSION, /* the three matrices of OP_SEPARABLE */
    SIZE_OF_FILTERS,
    SIZE_OF_PROJECTION,
    SIZE_OF_BATCH, /* a value a sample */
    SIZE_OF_CHOICES,
    SIZE_OF_TABLE,
    SIZE_OF_QUERIES,    /* a value for each head of each step */
    SIZE_OF_RECURRENCE, /* the matrix from the hidden state to the gates */
    SIZE_OF_GATES,
    SIZE_OF_STATE,
    SIZE_OF_RAMPS,
    SIZE_OF_SAMPLE_ROWS, /* two for each sample */
} operand_size;

typedef enum {
    HOLDS_F32,
    HOLDS_PRECISION, /* the op's: F32, or its one 16-bit type */
    HOLDS_EITHER,    /* of those two: the network's result stays F32, and so do master weights */
    HOLDS_U8,
    HOLDS_I32,
    HOLDS_U8_OR_F32,
    HOLDS_U8_OR_I32, /* U8 wherever that is enough */
    HOLDS_I32_OR_F32,
} operand_type;

typedef struct {
    operand_access access;
    operand_size size;
    operand_type type;
    bool is_optional;
} op_operand;

typedef struct {
    const char *symbol, *name; /* "OP_CONV_BACKWARD", "conv backward" */
    op_operand operands[SLOT_COUNT];
} op_definition;

extern const op_definition op_definitions[OP_KIND_COUNT];
extern const char *const op_slot_names[SLOT_COUNT];

static inline const op_operand *op_operand_of(const op *self, op_slot slot)
{
    return &op_definitions[self->kind].operands[slot];
}

static inline const char *op_name(op_kind kind)
{
    return op_definitions[kind].name;
}

/* ---- op.c: what follows from that row ---- */

/* Refuses an op that lacks an operand of its row, or has another, or one of the wrong type. */
xarxa_status op_check(const op *self);

/* The type of its 16-bit operands; F32 if it has none. */
element_type op_precision(const op *self);

/* Whether its OUTPUT may be of this type. */
bool op_can_store(const op *self, element_type type);

/* Whether it works on `count` values of the flat arrays, and so has no shapes. */
bool op_is_flat(op_kind kind);

/* Whether an operand spans the data, of which the op touches only a batch. */
bool op_spans_data(const op *self, op_slot slot);

/* Whether an op of this kind may have an epilogue; and whether this one has. */
bool op_takes_epilogue(op_kind kind);
bool op_has_epilogue(const op *self);

/* The floats of STATE, which follow from the op's shapes and setting alone. */
size_t op_state_size(const op *self);

/* The rows of the matrix in WEIGHTS, without the bias. */
size_t op_weight_rows(const op *self);

/* The shape of one sample of OUTPUT. */
shape op_result_shape(const op *self);

/* The elements and the bytes of an operand; 0 if it is absent. */
size_t op_elements(const op *self, op_slot slot);
size_t op_bytes(const op *self, op_slot slot);

bool op_reads(const op *self, op_slot slot);
bool op_writes(const op *self, op_slot slot);

/* The work by the definition, whatever the algorithm: the floating-point operations of the
 * products, and the bytes that must move at least once. */
double op_flops(const op *self);
double op_traffic(const op *self);

#endif
