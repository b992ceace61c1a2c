/* The first values of a layer's tensors. */
#include "net/network.h"

#include <math.h>
#include <string.h>

/* The half-width of the uniform distribution with the variance that `init` asks for. */
static double uniform_bound(const parameter *self)
{
    if (self->init == INIT_UNIFORM)
        return self->spread;
    const double fan_in = (double)self->channels * self->taps;
    if (self->init == INIT_IDENTITY) /* as PyTorch starts a layer */
        return sqrt(1 / fan_in);
    const double fan_out = (double)self->columns * (self->rank > 2 ? self->taps : 1);
    return sqrt(6 / (self->init == INIT_KAIMING ? fan_in : fan_in + fan_out));
}

/* By Box and Muller's method. */
static double standard_normal(uint64_t key, size_t index)
{
    return sqrt(-2 * log(1 - random_unit(key, 2 * index))) *
           cos(2 * M_PI * random_unit(key, 2 * index + 1));
}

static void initialize_parameter(const parameter *self, float *values, uint64_t key)
{
    const size_t stride = parameter_stride(self->columns), columns = (size_t)self->columns;
    const bool constant =
        self->init == INIT_ZERO || self->init == INIT_ONE || self->init == INIT_CONSTANT;
    const float filler = self->init == INIT_CONSTANT ? self->spread : self->init == INIT_ONE;
    const double bound = uniform_bound(self);
    for (size_t row = 0; row < (size_t)self->taps * self->channels; row++)
        for (size_t column = 0, i = row * columns; column < columns; column++, i++)
            values[self->offset + row * stride + column] =
                constant                    ? filler
                : self->init == INIT_NORMAL ? (float)(self->spread * standard_normal(key, i))
                                            : (float)(bound * (2 * random_unit(key, i) - 1));
}

/* Output `column` becomes `sign` times the input of one row. */
static void copy_input(const parameter *self, float *values, size_t column, size_t chosen,
                       float sign)
{
    const size_t stride = parameter_stride(self->columns);
    for (size_t row = 0; row < (size_t)self->taps * self->channels; row++)
        values[self->offset + row * stride + column] = row == chosen ? sign : 0;
}

/* As torch.nn.init.dirac_ and eye_, whose inputs are in C,H,W order. */
static void initialize_as_identity(const parameter *self, float *values)
{
    const size_t channels = (size_t)self->channels, taps = (size_t)self->taps;
    const size_t width = (size_t)self->dimensions[self->rank - 1];
    const size_t centre = self->rank > 2 ? taps / width / 2 * width + width / 2 : 0;
    for (size_t i = 0; i < (size_t)MIN(self->columns, self->dimensions[1]); i++)
        copy_input(self, values, i,
                   self->rank > 2 ? centre * channels + i : i % taps * channels + i / taps, 1);
}

static void initialize_as_whitening(const parameter *self, float *values)
{
    const size_t filters = (size_t)self->columns / 2;
    for (size_t i = 0; i < filters; i++) {
        copy_input(self, values, i, i, 1);
        copy_input(self, values, filters + i, i, -1);
    }
}

/* A tied table has a column for each token. */
static void clear_padding(const parameter *self, float *values)
{
    const int token = self->padding - 1;
    for (int i = 0; i < self->dimensions[1]; i++)
        values[self->is_table ? parameter_row(self, token) + (size_t)i
                              : parameter_row(self, i) + (size_t)token] = 0;
}

static void copy_reused(const network *self, const layer *use, float *values)
{
    const layer *owner = &self->layers[use->owner];
    memcpy(values + use->weights_offset, values + owner->weights_offset,
           use->weights_size * sizeof *values);
    memcpy(values + use->statistics_offset, values + owner->statistics_offset,
           use->statistics_size * sizeof *values);
}

void network_copy_reused(const network *self, float *values)
{
    for (const layer *each = self->layers; each < self->layers + self->count; each++)
        if (each->reuses)
            copy_reused(self, each, values);
}

void network_initialize_layer(const network *self, int index, float *values, uint64_t seed)
{
    const layer *owner = &self->layers[index];
    if (owner->reuses) {
        copy_reused(self, owner, values);
        return;
    }
    const uint64_t key = random_at(random_key(seed, STREAM_WEIGHTS), (uint64_t)index);
    for (int i = 0; i < owner->parameter_count; i++)
        initialize_parameter(&owner->parameters[i], values,
                             i == 0 ? key : random_at(~key, (uint64_t)i));
    const parameter *first = owner->parameters;
    if (first->init == INIT_IDENTITY)
        initialize_as_identity(first, values);
    if (first->init == INIT_WHITEN)
        initialize_as_whitening(first, values);
    if (first->padding > 0)
        clear_padding(first, values);
}
