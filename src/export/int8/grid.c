/* Chooses what a tensor's integers stand for. A narrower range has finer steps and clips more. */
#include "device/reference/reference.h"
#include "export/int8/int8.h"

#include <math.h>

/* Each end is tried at so many places, each 2^(1/8) times nearer to zero, and at zero. */
enum { TRIED_ENDS = 96, LEVELS = 255 };

/* For a tensor that was all zeros. The next layer's bias counts in these, so they must be fine. */
static const double dead_step = 0x1p-40;

/* Zero is exact, since padding and rectifiers need it. */
static grid grid_between(double least, double greatest)
{
    const double step = greatest > least ? (greatest - least) / LEVELS : dead_step;
    return (grid){step, SCHAR_MIN + (int)lround(-least / step), SCHAR_MIN, SCHAR_MAX};
}

grid grid_covering(const histogram *seen)
{
    return grid_between(seen->least, seen->greatest);
}

grid grid_wide(double greatest, int limit)
{
    return (grid){greatest > 0 ? greatest / limit : dead_step, 0, -limit, limit};
}

int grid_level(grid self, double value)
{
    return (int)lround(fmax(self.low, fmin(value / self.step + self.zero, self.high)));
}

typedef struct {
    double count, value;
    double result, slope; /* of the function there */
} bin;

typedef struct {
    bin *bins;
    size_t count;
    activation function;
} distribution;

/* Zeros are left out, having no error. */
static xarxa_status list_bins(distribution *self, const histogram *seen)
{
    TRY(ALLOCATE(self->bins, HISTOGRAM_BINS));
    for (uint32_t i = 0; i < HISTOGRAM_BINS; i++) {
        const double edge = float_from_bf16((uint16_t)i), width = edge / 128;
        if (seen->counts[i] == 0 || edge == 0)
            continue;
        const double result = reference_activate(self->function, edge);
        self->bins[self->count++] =
            (bin){(double)seen->counts[i], edge, result,
                  (reference_activate(self->function, edge + width) - result) / width};
    }
    return XARXA_OK;
}

/* Rounding is taken for even noise of one step's width. */
static double error_between(const distribution *self, const double ends[2])
{
    const double step = (ends[1] - ends[0]) / LEVELS;
    const double lowest = reference_activate(self->function, ends[0]);
    const double highest = reference_activate(self->function, ends[1]);
    double sum = 0;
    for (const bin *each = self->bins; each < self->bins + self->count; each++) {
        const double error = each->value < ends[0]   ? each->result - lowest
                             : each->value > ends[1] ? each->result - highest
                                                     : each->slope * step / sqrt(12);
        sum += each->count * error * error;
    }
    return sum;
}

static void move_end(double ends[2], int which, double farthest, const distribution *values)
{
    double tried[2] = {ends[0], ends[1]}, least_error = INFINITY;
    for (int i = 0; i <= TRIED_ENDS; i++) {
        tried[which] = i < TRIED_ENDS ? farthest * exp2(-i / 8.0) : 0;
        const double error = error_between(values, tried);
        if (error < least_error && tried[0] < tried[1]) {
            least_error = error;
            ends[which] = tried[which];
        }
    }
}

xarxa_status grid_fit(grid *self, const histogram *seen, activation function)
{
    distribution values = {.function = function};
    TRY(list_bins(&values, seen));
    double ends[2] = {seen->least, seen->greatest};
    for (int turn = 0; turn < 4; turn++)
        move_end(ends, turn % 2, turn % 2 ? seen->greatest : seen->least, &values);
    free(values.bins);
    *self = grid_between(ends[0], ends[1]);
    return XARXA_OK;
}

/* From 2^14 on, the least difference already takes an output beyond its range. */
ratio ratio_near(double factor)
{
    int exponent;
    const double fraction = frexp(factor, &exponent);
    if (exponent > 14)
        return (ratio){factor > 0 ? SHRT_MAX : -SHRT_MAX, 1};
    if (exponent < 15 - 62)
        return (ratio){0, 1};
    const long multiplier = lround(ldexp(fraction, 15));
    return (ratio){(short)MAX(-SHRT_MAX, MIN(multiplier, SHRT_MAX)), (short)(15 - exponent)};
}
