/* A model in 8-bit integers. Each tensor has a step and a zero, which calibration chooses, and the
 * weights have a step for each output channel. */
#ifndef XARXA_EXPORT_INT8_INT8_H
#define XARXA_EXPORT_INT8_INT8_H

#include "cluster/cluster.h"
#include "engine/feed/feed.h"
#include "export/c/lowering.h"
#include "export/kernels/levels.h"

#include <limits.h>

/* ---- samples.c ---- */

/* A part's samples as the exported network takes them. It starts zeroed, and is closed whether or
 * not opening it worked. */
typedef struct {
    xarxa_model unscaled;
    engine engine;
    feed feed; /* whose part has the tiles of pictures that are cut */
    float *values;
} plain_samples;

xarxa_status plain_samples_open(plain_samples *self, const c_source *source, const data_part *part,
                                size_t batch);
void plain_samples_close(plain_samples *self);

/* Fills `values`. */
xarxa_status plain_samples_read(plain_samples *self, span positions);

/* ---- calibrate.c ---- */

/* Counts a tensor's values by the upper half of their bits, and so to within 0.4%. */
enum { HISTOGRAM_BINS = 1 << 16 };
typedef struct {
    uint64_t *counts;
    float least, greatest; /* zero lies between them */
} histogram;

/* It starts zeroed, and is freed whether or not making it worked. */
typedef struct {
    histogram *tensors; /* by their numbers in a prediction plan */
    size_t tensor_count, samples;
    bool inputs_are_bytes;
} calibration;

/* Runs the model on some of the data's training samples. */
xarxa_status calibrate(calibration *self, const c_source *source, const xarxa_data *data);
void calibration_free(calibration *self);

/* ---- grid.c ---- */

/* The integers from `low` to `high`, of which i stands for (i - zero) * step. */
typedef struct {
    double step;
    int zero, low, high;
} grid;

static inline bool grid_is_wide(grid self)
{
    return self.high > SCHAR_MAX;
}

/* Of 8 bits, for all the values that were seen. */
grid grid_covering(const histogram *seen);

/* Of 8 bits, with the least squared error in what `function` makes of those values. */
xarxa_status grid_fit(grid *self, const histogram *seen, activation function);

/* From -`limit` to `limit`, for values of up to this size. */
grid grid_wide(double greatest, int limit);

/* The nearest integer that there is. */
int grid_level(grid self, double value);

ratio ratio_near(double factor);

/* ---- weights.c ---- */

/* Its owner frees both. The weights of a depthwise product lie as its matrix does; the others have
 * a row for each output channel. */
typedef struct {
    signed char *weights;
    channel *channels;
} integer_product;

xarxa_status quantize_product(integer_product *self, const product *floats, grid input,
                              grid output);

/* ---- support.c ---- */

fusion_test integers_support;

/* Names each layer that has no integer form. */
xarxa_status integers_check_plan(const plan *checked, const network *network);

/* Whether an op makes integers of the caller's floats. */
static inline bool op_takes_floats(const op *self)
{
    return self->kind == OP_GATHER || self->kind == OP_RAMPS;
}

/* The next op that reads a tensor: the first after NULL, and NULL after the last. */
const op *plan_next_reader(const plan *self, int tensor, const op *previous);

/* ---- inputs.c, integers.c ---- */

/* Two routines, one after the other. It starts zeroed but for their `source`. */
typedef struct {
    routine quantize, network;
    size_t input_count, input_size; /* of the integers between them, and the bytes of each */
    shape result;                   /* of `short`s, channels last */
    double output_step;
    const layer *softmax; /* that ends the network and is left to floats, or NULL */
} integer_model;

typedef struct {
    lowering lowering; /* into the model's `network` */
    integer_model *model;
    const calibration *calibration;
    grid *grids; /* by the tensors' numbers */
} integer_lowering;

/* Of the op's OUTPUT, by what its readers make of it. */
grid integers_choose_grid(integer_lowering *self, const op *writer);

/* Fills `quantize`, for all ops that take floats; and then `network`, for the others. */
void lower_inputs(integer_lowering *self);
void lower_integers(integer_lowering *self);

/* ---- interpret.c: runs the routines with the kernels that are exported ---- */

size_t interpreter_workspace_bytes(const integer_model *model);

/* Gives the last layer's values, in C,H,W order if it `is_planar`. */
void interpret(float *outputs, const float *inputs, const integer_model *model, bool is_planar,
               void *workspace);

/* ---- measure.c ---- */

/* Evaluates the model with floats and with integers, and warns if much is lost. */
xarxa_status integers_measure(xarxa_export_report *report, const integer_model *integers,
                              const xarxa_data *data);

/* ---- functions.c ---- */

/* NAME_predict() in integers, and its two parts. */
xarxa_status source_add_integer_network(c_source *self, xarxa_export_report *report,
                                        const xarxa_data *data);

#endif
