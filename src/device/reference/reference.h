/* The reference device: each op's definition, as plain loops in double precision. It is the oracle
 * for every other device, so it is written to be read, and shares no arithmetic with them. */
#ifndef XARXA_DEVICE_REFERENCE_REFERENCE_H
#define XARXA_DEVICE_REFERENCE_REFERENCE_H

#include "device/host.h"
#include "device/norm_view.h"

#include <math.h>

/* Element `index` of an operand, whatever its type. */
double reference_load(const op *self, op_slot slot, size_t index);
void reference_store(const op *self, op_slot slot, size_t index, double value);

/* Takes `value` through the epilogue into element `index` of OUTPUT. */
void reference_finish(const op *self, size_t index, double value);

/* A place in a batch of images. */
typedef struct {
    int sample, y, x, channel;
} place;

static inline size_t place_index(shape image, place at)
{
    return (((size_t)at.sample * image.height + at.y) * image.width + at.x) * image.channels +
           at.channel;
}

static inline place place_of(shape image, size_t index)
{
    const size_t pixel = index / image.channels, row = pixel / image.width;
    return (place){(int)(row / image.height), (int)(row % image.height), (int)(pixel % image.width),
                   (int)(index % image.channels)};
}

/* Moves `at` from an output to the input under tap `tap` of its window; false in the padding. */
bool reference_tap_input(const op *self, int tap, place *at);

/* Moves `at` from an input to the output whose tap `tap` lies on it; false if there is none. */
bool reference_tap_output(const op *self, int tap, place *at);

/* Fills OUTPUT with `value_at` each place of the layer's output: pooled, if the op is. */
void reference_produce(const op *self, double (*value_at)(const void *context, place at),
                       const void *context);

/* The gradient at a place of the layer's output: unpooled, if the op is pooled. */
double reference_gradient(const op *self, place at);

/* The work of a batch norm, in an op of its own or fused into a conv. The two that return a value
 * give the norm's result, and the gradient of its input, at element `index`. */
void reference_take_statistics(norm_view norm);
double reference_normalized(norm_view norm, size_t index);
void reference_update_running_statistics(norm_view norm);
void reference_take_sums(norm_view norm, shape image,
                         double (*gradient_at)(const op *self, place at));
double reference_norm_input_gradient(norm_view norm, size_t index, double gradient);

/* Takes one weight through the optimiser. */
void reference_update_weight(const op *self, size_t index, double gradient);

typedef void reference_kernel(const op *self);
reference_kernel reference_gather, reference_linear, reference_linear_backward, reference_pool,
    reference_pool_backward, reference_norm_statistics, reference_norm,
    reference_norm_weight_gradient, reference_norm_backward, reference_map, reference_softmax,
    reference_softmax_backward, reference_multiply, reference_multiply_sum, reference_concat,
    reference_slice, reference_transpose, reference_loss, reference_squared_norm,
    reference_loss_scale, reference_update, reference_momentum, reference_weighted_sum,
    reference_mirror, reference_resize, reference_group_norm, reference_expand, reference_embedding,
    reference_add_rows, reference_sum_rows, reference_mask, reference_pick, reference_pick_backward,
    reference_row_norm;

/* These keep factors or sums in `scratch`, and the functions after them say how many. */
typedef void reference_scratch_kernel(const op *self, double *scratch);
reference_scratch_kernel reference_conv, reference_conv_backward, reference_resize_backward,
    reference_group_norm_backward, reference_separable, reference_embedding_backward,
    reference_row_norm_backward, reference_attention, reference_attention_backward,
    reference_cached_attention, reference_recurrent, reference_recurrent_backward;

typedef size_t reference_scratch_size(const op *self);
reference_scratch_size reference_conv_scratch, reference_resize_scratch,
    reference_weight_gradient_scratch, reference_attention_scratch, reference_recurrent_scratch,
    reference_separable_scratch;

static inline size_t reference_steps(const op *self, size_t sample)
{
    return (size_t)op_steps(self, host_address(self, SLOT_LENGTHS), sample);
}

/* Writes WEIGHT_GRADIENT, if the op has one, from sums that lie as it does. */
void reference_store_weight_gradient(const op *self, const double *sums);

static inline double logistic(double x)
{
    return 1 / (1 + exp(-x));
}

/* `saved` is the output of an activation that rises, and the input of any other. */
double reference_activate(activation function, double x);
double reference_derivative(activation function, double saved);

/* Finds the pixel that augmentation has brought to `at`; false if none has come there. */
bool reference_move_back(const augmentation *self, const picture_changes *changes, place *at);

#endif
