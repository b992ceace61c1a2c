/* Takes rectangles of values through a batch norm, forward and backward. */
#include "device/cpu/kernels/norm.h"

coefficients coefficients_find(norm_view norm, bool backward, channel_range channels,
                               float *scratch)
{
    const size_t stride = parameter_stride((int)norm.channels),
                 row = coefficients_floats(norm.channels) / 4;
    coefficients result;
    result.mean = scratch;
    result.scale = scratch + row;
    result.shift = scratch + 2 * row;
    result.slope = scratch + 3 * row;
    const float *moments = floats_of(norm.op, norm.moments),
                *weights = floats_of(norm.op, norm.weights);
    const float *sums = backward ? host_address(norm.op, norm.sums) : NULL;
    for (size_t i = channels.first / LANES * LANES; i < channels.first + channels.count;
         i += LANES) {
        const vec inverse = 1 / vec_sqrt(vec_load(moments + stride + i) + norm.setting.epsilon);
        const vec scale = vec_load(weights + i) * inverse;
        const vec share = -scale * (1 / (float)norm.setting.population);
        vec_store(result.mean + i, vec_load(moments + i));
        vec_store(result.scale + i, scale);
        vec_store(result.slope + i, sums ? share * inverse * vec_load(sums + i) : vec_zero());
        vec_store(result.shift + i, !backward ? vec_load(weights + stride + i)
                                    : sums    ? share * vec_load(sums + stride + i)
                                              : vec_zero());
    }
    return result;
}

void normalize_block(float *to, size_t stride, norm_view norm, const coefficients *c, bounds clamp,
                     patch at)
{
    const size_t channel = at.channels.first;
    const coefficients own = *c;
    array input = array_at(norm.op, norm.input, at.pixel * norm.channels + channel);
    BY_TYPE(input, {
        for (size_t row = 0; row < at.pixels; row++, to += stride)
            FOR_VECTORS(i, n, at.channels.count, {
                const vec value = array_load(input, row * norm.channels + i, n);
                vec_store_n(to + i, vec_clamp(clamp, normalized(&own, value, channel + i)), n);
            });
    });
}

INLINE void norm_backward_rows(float *to, size_t stride, array from, size_t from_stride,
                               array input, size_t input_stride, coefficients c, patch at)
{
    for (size_t row = 0; row < at.pixels; row++, to += stride)
        FOR_VECTORS(i, n, at.channels.count, {
            const size_t channel = at.channels.first + i;
            const vec distance =
                array_load(input, row * input_stride + i, n) - vec_load(c.mean + channel);
            const vec moved =
                vec_fma(distance, vec_load(c.slope + channel), vec_load(c.shift + channel));
            vec_store_n(to + i,
                        vec_fma(array_load(from, row * from_stride + i, n),
                                vec_load(c.scale + channel), moved),
                        n);
        });
}

void norm_backward_block(float *to, size_t stride, array from, size_t from_stride, norm_view norm,
                         const coefficients *c, patch at)
{
    array input = array_at(norm.op, norm.input, at.pixel * norm.channels + at.channels.first);
    if (from.type != input.type)
        norm_backward_rows(to, stride, array_of_floats(from.start), from_stride, input,
                           norm.channels, *c, at);
    else
        BY_TYPE(input, norm_backward_rows(to, stride, (array){from.start, input.type}, from_stride,
                                          input, norm.channels, *c, at));
}

void unpool_block(float *to, size_t stride, const op *self, patch at)
{
    const shape whole = self->output, pooled = shape_pooled(whole);
    const size_t channels = (size_t)whole.channels;
    const uint8_t *indices = host_address(self, SLOT_INDICES);
    array gradient = array_at(self, SLOT_GRADIENT, 0);
    for (size_t row = at.pixel / whole.width, x = at.pixel % whole.width; at.pixels > 0;
         row++, x = 0) {
        const size_t y = row % whole.height, end = MIN(x + at.pixels, (size_t)whole.width);
        const size_t source = (row / whole.height * pooled.height + y / 2) * pooled.width;
        /* An odd last row or column is in no window. */
        const size_t covered =
            y / 2 < (size_t)pooled.height ? MIN(2 * (size_t)pooled.width, end) : 0;
        at.pixels -= end - x;
        BY_TYPE(gradient, {
            for (; x < covered; x++, to += stride) {
                const size_t from = (source + x / 2) * channels + at.channels.first;
                FOR_VECTORS(i, n, at.channels.count, {
                    vec_store_n(to + i,
                                unpool(array_load(gradient, from + i, n),
                                       ivec_load_bytes(indices + from + i, n),
                                       (uint32_t)(y % 2 * 2 + x % 2)),
                                n);
                });
            }
        });
        clear_block(to, stride, end - x, at.channels.count);
        to += (end - x) * stride;
    }
}

void update_running_statistics(norm_view norm, channel_range channels)
{
    float *running = host_address(norm.op, SLOT_RUNNING);
    const size_t stride = parameter_stride((int)norm.channels);
    const float momentum = norm.setting.momentum;
    const double population = (double)norm.setting.population;
    const float corrections[] = {1, (float)(population / (population - 1))}; /* unbiased */
    for (size_t row = 0; running && row < 2; row++)
        for (size_t i = channels.first; i < channels.first + channels.count; i += LANES) {
            const vec latest =
                vec_load(floats_of(norm.op, norm.moments) + row * stride + i) * corrections[row];
            float *to = running + row * stride + i;
            vec_store(to, (1 - momentum) * vec_load(to) + momentum * latest);
        }
}
