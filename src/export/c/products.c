/* Takes the weights of an op that multiplies by some, and sees it as a convolution. */
#include "export/c/lowering.h"

#include <math.h>
#include <string.h>

static void copy_rows(float *dense, const float *padded, size_t rows, size_t columns)
{
    for (size_t i = 0; i < rows; i++)
        memcpy(dense + i * columns, padded + i * parameter_stride((int)columns),
               columns * sizeof *dense);
}

float *rows_of(c_source *source, const op *self, op_slot slot, size_t rows, size_t columns)
{
    float *dense;
    source_try(source, ALLOCATE(dense, rows * columns));
    if (dense)
        copy_rows(dense, host_address(self, slot), rows, columns);
    return dense;
}

bool op_is_product(const op *self)
{
    return self->kind == OP_LINEAR || self->kind == OP_CONV || self->kind == OP_CONV_BACKWARD ||
           self->kind == OP_NORM || (self->kind == OP_ADD_ROWS && self->table.broadcast);
}

/* A transposed convolution is a plain one with mirrored filters, over an input that has gaps. */
static axis transposed_axis(axis along)
{
    return (axis){along.outputs,  along.inputs,
                  along.taps,     1,
                  along.dilation, (along.taps - 1) * along.dilation - along.padding,
                  along.stride};
}

static geometry geometry_of(const op *self)
{
    const axis one = {1, 1, 1, 1, 1, 0, 1};
    const int channels = self->output.channels, pixels = (int)shape_pixels(self->output);
    if (self->kind == OP_LINEAR)
        return (geometry){one, one, (int)op_weight_rows(self), channels, 1};
    if (self->kind == OP_NORM || self->kind == OP_ADD_ROWS)
        return (geometry){one, {pixels, pixels, 1, 1, 1, 0, 1}, channels, channels, channels};
    const geometry plain = op_geometry(self);
    if (self->kind == OP_CONV)
        return plain;
    return (geometry){transposed_axis(plain.y), transposed_axis(plain.x), plain.out_channels,
                      plain.in_channels, plain.groups};
}

static void take_transposed(product *self, const float *weights)
{
    const geometry *of = &self->geometry;
    const size_t inputs = (size_t)(of->in_channels / of->groups), taps = self->depth / inputs;
    const size_t outputs = self->columns / (size_t)of->groups;
    const size_t stride = parameter_stride(of->in_channels);
    for (size_t k = 0; k < self->depth; k++)
        for (size_t n = 0; n < self->columns; n++)
            self->matrix[k * self->columns + n] =
                weights[((taps - 1 - k / inputs) * outputs + n % outputs) * stride +
                        n / outputs * inputs + k % inputs];
}

static void take_norm(product *self, const op *norm)
{
    const float *scale = host_address(norm, SLOT_WEIGHTS), *mean = host_address(norm, SLOT_MOMENTS);
    const size_t stride = parameter_stride((int)self->columns);
    for (size_t i = 0; i < self->columns; i++) {
        const double factor = scale[i] / sqrt((double)mean[stride + i] + norm->norm.epsilon);
        self->matrix[i] = (float)factor;
        self->matrix[self->columns + i] = (float)(scale[stride + i] - mean[i] * factor);
    }
}

xarxa_status product_of(product *self, const op *source)
{
    const geometry of = geometry_of(source);
    const bool is_transposed = source->kind == OP_CONV_BACKWARD;
    const bool is_affine = source->kind == OP_NORM || source->kind == OP_ADD_ROWS;
    *self = (product){of,
                      (size_t)of.y.taps * (size_t)of.x.taps * (size_t)(of.in_channels / of.groups),
                      (size_t)of.out_channels,
                      .has_bias = source->has_bias || is_affine,
                      .is_depthwise = (is_affine || of.groups > 1) && of.groups == of.in_channels &&
                                      of.groups == of.out_channels,
                      .input = is_transposed ? SLOT_GRADIENT : SLOT_INPUT};
    TRY(ALLOCATE(self->matrix, (self->depth + 1) * self->columns));
    const float *weights = host_address(source, SLOT_WEIGHTS);
    if (is_transposed) {
        take_transposed(self, weights);
    } else if (source->kind == OP_NORM) {
        take_norm(self, source);
    } else if (source->kind == OP_ADD_ROWS) {
        for (size_t i = 0; i < self->columns; i++)
            self->matrix[i] = 1;
        copy_rows(self->matrix + self->columns, weights, 1, self->columns);
    } else {
        copy_rows(self->matrix, weights, self->depth + self->has_bias, self->columns);
    }
    return XARXA_OK;
}
