/* Rounds a product's weights to 8 bits, with a step for each output channel. */
#include "export/int8/int8.h"

#include <math.h>

/* Rounding at most doubles a term, so the greatest sum that any input can give stays in 31 bits. */
static const double greatest_sum = 0.99 * 0x1p30;

static double choose_step(const product *of, size_t column, grid input)
{
    const double reach = MAX(input.high - input.zero, input.zero - input.low);
    double greatest = 0, sum = fabsf(of->matrix[of->depth * of->columns + column]) / input.step;
    for (size_t k = 0; k < of->depth; k++) {
        const double size = fabsf(of->matrix[k * of->columns + column]);
        greatest = MAX(greatest, size);
        sum += size * reach;
    }
    return sum > 0 ? MAX(greatest / SCHAR_MAX, sum / greatest_sum) : 1;
}

xarxa_status quantize_product(integer_product *self, const product *floats, grid input, grid output)
{
    const size_t depth = floats->depth, columns = floats->columns;
    TRY(ALLOCATE(self->weights, depth * columns));
    TRY(ALLOCATE(self->channels, columns));
    for (size_t n = 0; n < columns; n++) {
        const double step = choose_step(floats, n, input);
        for (size_t k = 0; k < depth; k++)
            self->weights[floats->is_depthwise ? k * columns + n : n * depth + k] =
                (signed char)lround(floats->matrix[k * columns + n] / step);
        self->channels[n] =
            (channel){(int32)lround(floats->matrix[depth * columns + n] / (step * input.step)),
                      ratio_near(step * input.step / output.step)};
    }
    return XARXA_OK;
}
