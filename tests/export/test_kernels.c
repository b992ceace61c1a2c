/* The functions that exported C has in the place of math.h's, against those in double. All kernels
 * of floats are included, so that the project's warnings and linters reach them too. */
#include "support/testing.h"

#pragma GCC diagnostic ignored "-Wunused-function"

typedef float value;

#include "export/kernels/add.h"
#include "export/kernels/aligned.h"
#include "export/kernels/attention.h"
#include "export/kernels/cached_attention.h"
#include "export/kernels/convolve.h"
#include "export/kernels/copy_nth_run.h"
#include "export/kernels/embed.h"
#include "export/kernels/filter_channels.h"
#include "export/kernels/gru.h"
#include "export/kernels/lstm.h"
#include "export/kernels/mean_squared_error.h"
#include "export/kernels/multiply_runs.h"
#include "export/kernels/normal_below.h"
#include "export/kernels/normalize.h"
#include "export/kernels/pad_steps.h"
#include "export/kernels/pool_mean.h"
#include "export/kernels/ramps.h"
#include "export/kernels/rescale.h"
#include "export/kernels/rescale_planes.h"
#include "export/kernels/resize_linear.h"
#include "export/kernels/softmax_planes.h"
#include "export/kernels/sort_quantiles.h"
#include "export/kernels/standardize.h"
#include "export/kernels/steps_left.h"
#include "export/kernels/sum_runs.h"

#include <float.h>

enum { POINTS = 20000 };

/* From -87 to 87, and dense near zero, where a series must not lose digits. */
static float point(int i)
{
    return (i % 2 ? -87.f : 87.f) * powf(1e-8f, (float)i / POINTS);
}

static bool is_within(float actual, double expected, double roundings)
{
    return fabs(actual - expected) <= roundings * FLT_EPSILON * fabs(expected);
}

static void exponentials_are_within_a_few_roundings(void **state)
{
    (void)state;
    for (int i = 0; i < POINTS; i++) {
        const double x = point(i);
        assert_true(is_within(exponential(point(i), 0), exp(x), 2));
        assert_true(is_within(exponential(point(i), 1), expm1(x), 2));
        assert_true(is_within(logistic(point(i)), 1 / (1 + exp(-x)), 3));
        assert_true(is_within(hyperbolic_tangent(point(i)), tanh(x), 3));
        assert_true(fabs(normal_below(point(i)) - erfc(-x / sqrt(2)) / 2) < 3 * FLT_EPSILON);
    }
}

static void huge_values_saturate(void **state)
{
    (void)state;
    const float sizes[] = {88, 1e10f, FLT_MAX, INFINITY};
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        assert_true(logistic(sizes[i]) == 1 && logistic(-sizes[i]) < 1e-37f);
        assert_true(hyperbolic_tangent(sizes[i]) == 1 && hyperbolic_tangent(-sizes[i]) == -1);
        assert_true(normal_below(sizes[i]) == 1 && normal_below(-sizes[i]) < 1e-37f);
    }
}

/* Or a network that overflows would give probabilities that look like any others. */
static void what_is_no_number_stays_so(void **state)
{
    (void)state;
    assert_true(isnan(logistic(NAN)) && isnan(hyperbolic_tangent(-NAN)));
    float rows[] = {0, NAN, INFINITY, 0};
    softmax(rows, 2, 2, false);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++)
        assert_true(isnan(rows[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(exponentials_are_within_a_few_roundings),
        cmocka_unit_test(huge_values_saturate),
        cmocka_unit_test(what_is_no_number_stays_so),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
