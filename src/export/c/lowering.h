/* Lowering: from the ops of a prediction plan to the calls of a routine. */
#ifndef XARXA_EXPORT_C_LOWERING_H
#define XARXA_EXPORT_C_LOWERING_H

#include "device/host.h"
#include "engine/engine.h"
#include "export/c/routine.h"
#include "export/kernels/axis.h"

/* ---- planner.c ---- */

typedef bool fusion_test(const device *self, const op *fused);

/* Plans for one sample, with a model's folded weights on the host. It starts zeroed, and is closed
 * whether or not opening it worked. */
typedef struct {
    engine engine;
    plan_data data; /* a sample as xarxa_predict() takes it; its result stays channels-last */
    device_kind kind;
    device stand_in; /* which the planner asks about fusions, in the place of the engine's */
} planner;

xarxa_status planner_open(planner *self, const xarxa_model *model, fusion_test *supports);
void planner_close(planner *self);

/* The shape in which a plan's result is stored. */
shape planner_result(const planner *self);

/* ---- lowering.c ---- */

/* It starts zeroed, and is closed whether or not opening it worked. */
typedef struct {
    routine *routine;
    plan *plan;
    const device_buffer *state; /* of a stream, or NULL */
    argument *tensors;          /* by their numbers in the plan */
    size_t *last_readers;       /* likewise */
    const op *op;               /* that is being lowered */
} lowering;

xarxa_status lowering_open(lowering *self, routine *routine, const planner *planner,
                           const plan_data *data);
void lowering_close(lowering *self);

/* Moves on to the plan's next op; false after the last, or after a failure. */
bool lowering_next(lowering *self);

/* The op's operand, unless that is weights; and new room for its OUTPUT. */
argument lowering_operand(const lowering *self, op_slot slot);
argument lowering_result(lowering *self);

/* The same, but it is INPUT's room if nothing else needs that. */
argument lowering_result_over_input(lowering *self);

/* The same, and it holds INPUT's values. */
argument lowering_result_from_input(lowering *self);

/* Of the op's window, or its resizing. */
argument lowering_geometry(lowering *self, geometry of);
geometry op_geometry(const op *self);

/* Of ops that only move or pick values. `zero` pads. */
bool op_only_moves(const op *self);
op_slot op_moved_slot(const op *self);
void lower_move(lowering *self, argument zero);

/* The padding below and on the right, as the kernels of mean pools take them. */
argument pool_padding(const op *pool, int size);

/* ---- products.c ---- */

/* A linear layer, a convolution or a scale for each channel, all as a convolution. Its owner frees
 * `matrix`, whose last row is the bias. */
typedef struct {
    geometry geometry;
    size_t depth, columns;
    float *matrix; /* [depth + 1][columns] */
    bool has_bias, is_depthwise;
    op_slot input;
} product;

bool op_is_product(const op *self);
xarxa_status product_of(product *self, const op *source);

/* Copies rows of an operand without their padding, for the caller to free; NULL after a failure. */
float *rows_of(c_source *source, const op *self, op_slot slot, size_t rows, size_t columns);

/* ---- floats.c ---- */

fusion_test floats_support;

/* Lowers the whole plan, and returns its result. */
argument lower_floats(lowering *self);

/* The steps that a layer has, in a function with a `length`. */
argument steps_expression(routine *self, length_rule rule, int room);

/* ---- answers.c ---- */

void call_activation(routine *self, activation function, argument values, size_t count);

/* Makes xarxa_predict()'s numbers of the last layer's, which are in `outputs` in PyTorch's order.
 * Those of an autoencoder become its reconstruction, which is still scaled. */
void call_answers(routine *self, shape result);

/* Finishes `self`, which gives those numbers, as NAME_predict() and what else they call for. */
void finish_prediction(routine *self, shape result);

/* The table of kernels/standardize.h. */
argument input_scaling(routine *self);

#endif
