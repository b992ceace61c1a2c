/* `init=whiten`: filters that turn the data's patches into uncorrelated values of unit variance. */
#include "data/stored.h"
#include "model/create/creation.h"

#include <math.h>
#include <string.h>

/* A covariance of up to 256 values settles with far fewer patches than these give. */
enum { MOST_PICTURES = 500, PATCHES_A_PICTURE = 64, MOST_SWEEPS = 30 };

/* As a share of a value's mean variance, it is added to each eigenvalue, so that a direction
 * in which the pictures hardly vary is not magnified without limit. */
static const double variance_floor = 0.0005;

typedef struct {
    const xarxa_model *model;
    const layer *conv;
    const data_part *part;
    bool planar;
    size_t size;     /* of a patch, in the order of the matrix's rows */
    double *moments; /* [size][size]: the second moments; in the end, their eigenvalues */
    double *vectors; /* a row for each eigenvector */
    void *picture;
} whitener;

static double value_at(const whitener *self, int y, int x, size_t channel)
{
    const shape input = self->conv->input;
    if (y < 0 || y >= input.height || x < 0 || x >= input.width)
        return 0;
    const sample_set *samples = self->part->samples;
    const size_t pixel = (size_t)y * (size_t)input.width + (size_t)x;
    const size_t index = self->planar ? channel * shape_pixels(input) + pixel
                                      : pixel * (size_t)input.channels + channel;
    const double stored = stored_value(self->picture, samples->type, index);
    const scaling *inputs = &self->model->inputs;
    return stored * scaling_scale(inputs, channel) +
           scaling_shift(inputs, channel, offset_at(samples->input_offsets, channel));
}

static void add_patch(whitener *self, uint64_t key)
{
    const window *window = &self->conv->window;
    const shape output = self->conv->output;
    const int top = random_below(key, 0, output.height) * window->stride.height - window->pad_top;
    const int left = random_below(key, 1, output.width) * window->stride.width - window->pad_left;
    const size_t channels = (size_t)self->conv->input.channels;
    double patch[MAX_WHITENED_PATCH];
    for (size_t i = 0; i < self->size; i++) {
        const int tap = (int)(i / channels);
        patch[i] =
            value_at(self, top + tap / window->kernel.width * window->dilation.height,
                     left + tap % window->kernel.width * window->dilation.width, i % channels);
    }
    for (size_t i = 0; i < self->size; i++)
        for (size_t j = 0; j <= i; j++)
            self->moments[i * self->size + j] += patch[i] * patch[j];
}

static xarxa_status measure(whitener *self)
{
    const size_t count = MIN(self->part->count, MOST_PICTURES), size = self->size;
    for (size_t i = 0; i < count; i++) {
        const size_t row = self->part->rows[i * self->part->count / count];
        TRY(sample_set_read(self->part->samples, row, self->picture));
        for (size_t patch = 0; patch < PATCHES_A_PICTURE; patch++)
            add_patch(self, random_at(i, patch));
    }
    for (size_t i = 0; i < size; i++)
        for (size_t j = 0; j <= i; j++)
            self->moments[j * size + i] = self->moments[i * size + j] /=
                (double)(count * PATCHES_A_PICTURE);
    return XARXA_OK;
}

static void rotate(double *first, double *second, size_t step, size_t count, double cosine,
                   double sine)
{
    for (size_t i = 0; i < count * step; i += step) {
        const double kept = first[i];
        first[i] = cosine * kept - sine * second[i];
        second[i] = sine * kept + cosine * second[i];
    }
}

/* One of Jacobi's: a rotation for each pair. False once none was needed. */
static bool sweep(whitener *self, double negligible)
{
    const size_t n = self->size;
    double *a = self->moments;
    bool has_turned = false;
    for (size_t p = 0; p < n; p++)
        for (size_t q = p + 1; q < n; q++) {
            if (!(fabs(a[p * n + q]) > negligible))
                continue;
            const double ratio = (a[q * n + q] - a[p * n + p]) / (2 * a[p * n + q]);
            const double tangent = copysign(1, ratio) / (fabs(ratio) + sqrt(ratio * ratio + 1));
            const double cosine = 1 / sqrt(tangent * tangent + 1), sine = tangent * cosine;
            rotate(a + p * n, a + q * n, 1, n, cosine, sine);
            rotate(a + p, a + q, n, n, cosine, sine);
            rotate(self->vectors + p * n, self->vectors + q * n, 1, n, cosine, sine);
            has_turned = true;
        }
    return has_turned;
}

/* The directions that vary most come first. */
static void write_filters(whitener *self, float *weights, double floor)
{
    const size_t n = self->size, filters = (size_t)self->conv->output.channels / 2;
    const size_t stride = parameter_stride(self->conv->output.channels);
    double *a = self->moments;
    for (size_t filter = 0; filter < filters; filter++) {
        size_t best = 0;
        for (size_t i = 1; i < n; i++)
            best = a[i * n + i] > a[best * n + best] ? i : best;
        const double scale = 1 / sqrt(fmax(a[best * n + best], 0) + floor);
        a[best * n + best] = -INFINITY;
        for (size_t i = 0; i < n; i++) {
            weights[i * stride + filter] = (float)(scale * self->vectors[best * n + i]);
            weights[i * stride + filters + filter] = -weights[i * stride + filter];
        }
    }
}

static xarxa_status whiten(whitener *self, float *weights)
{
    const size_t n = self->size;
    TRY(sample_set_view(self->part->samples, self->conv->input, &self->planar));
    TRY(ALLOCATE(self->moments, n * n));
    TRY(ALLOCATE(self->vectors, n * n));
    self->picture = memory_allocate(shape_size(self->conv->input), sizeof(float));
    TRY(self->picture ? measure(self) : XARXA_ERROR_MEMORY);
    double variance = 0;
    for (size_t i = 0; i < n; i++) {
        self->vectors[i * n + i] = 1;
        variance += self->moments[i * n + i] / (double)n;
    }
    if (!(variance > 1e-30 && variance < 1e30)) /* blank pictures: any filters will do */
        return XARXA_OK;
    for (int i = 0; i < MOST_SWEEPS && sweep(self, 1e-12 * variance); i++)
        continue;
    write_filters(self, weights, variance_floor * variance);
    return XARXA_OK;
}

xarxa_status model_whiten(xarxa_model *self, const layer *first, const data_part *training)
{
    const parameter *matrix = first->parameters;
    whitener state = {.model = self,
                      .conv = first,
                      .part = training,
                      .size = (size_t)matrix->taps * (size_t)matrix->channels};
    const xarxa_status status = training->rows && training->count > 0
                                    ? whiten(&state, self->values + matrix->offset)
                                    : XARXA_OK;
    free(state.moments);
    free(state.vectors);
    free(state.picture);
    return status;
}
