/* The numbers that particular kinds of op have, beyond their shapes and operands. */
#ifndef XARXA_DEVICE_OP_SETTINGS_H
#define XARXA_DEVICE_OP_SETTINGS_H

#include "device/activation.h"

#include <stddef.h>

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
    bool by_columns; /* as a linear layer's matrix lies, so that an embedding can share one */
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
    /* Of the probabilities, which needs STEP and `epilogue.dropout_layer`. That of a key in a query
     * is element (head * steps + query) * steps + key of the sample's mask. */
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

#endif
