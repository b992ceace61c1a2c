/* The choice of how many threads a short step runs on, on a made-up clock. */
#include "support/testing.h"

#include "device/cpu/tuner.h"

/* A step's seconds: its work is shared, each doubling of the threads adds to its barriers, and any
 * team at all may be held up by other programs. */
typedef struct {
    double work, barriers, held_up;
} step_cost;

static double seconds_on(step_cost cost, int threads)
{
    return cost.work / threads + cost.barriers * log2(threads) + (threads > 1 ? cost.held_up : 0);
}

/* The time that `steps` take, over what they would on the best width. */
static double simulate(tuner *self, double *now, int steps, step_cost cost)
{
    const double start = *now;
    for (int i = 0; i < steps; i++) {
        const double seconds = seconds_on(cost, tuner_threads(self));
        tuner_record(self, *now, *now + seconds);
        *now += seconds;
    }
    double best = INFINITY;
    for (int threads = self->widths[0].threads; threads > 0; threads /= 2)
        best = MIN(best, seconds_on(cost, threads));
    return (*now - start) / (steps * best);
}

TEST(the_fastest_width_is_kept_at_a_small_cost)
{
    const step_cost costs[] = {{190e-6, 5e-6, 0},
                               {160e-6, 140e-6, 0},
                               {400e-6, 40e-6, 0},
                               {200e-6, 0, 4e-3},
                               {6e-3, 10e-6, 0}};
    const int widths[] = {2, 7, 64};
    for (size_t i = 0; i < COUNT_OF(costs); i++)
        for (size_t j = 0; j < COUNT_OF(widths); j++) {
            tuner self = tuner_create(widths[j], 1);
            double now = 0;
            assert_true(simulate(&self, &now, 400000, costs[i]) < 1.04);
        }
}

TEST(a_run_of_some_milliseconds_finds_its_width_too)
{
    const step_cost costs[] = {{190e-6, 5e-6, 0}, {60e-6, 70e-6, 0}};
    for (size_t i = 0; i < COUNT_OF(costs); i++)
        for (int widest = 2; widest <= 8; widest *= 4) {
            tuner self = tuner_create(widest, 1);
            double now = 0;
            assert_true(simulate(&self, &now, 500, costs[i]) < 1.2);
        }
}

TEST(the_choice_follows_another_programs_coming_and_going)
{
    const step_cost idle = {190e-6, 5e-6, 0}, busy = {190e-6, 5e-6, 4e-3};
    tuner self = tuner_create(2, 1);
    double now = 0;
    simulate(&self, &now, 10000, idle);
    assert_true(simulate(&self, &now, 50000, busy) < 1.05);
    assert_true(simulate(&self, &now, 200000, idle) < 1.06);
}

TEST(a_long_step_is_never_tried_on_few_threads)
{
    tuner self = tuner_create(64, 12.5);
    double now = 0;
    simulate(&self, &now, 100000, (step_cost){.barriers = 1e-3});
    assert_int_equal(tuner_threads(&self), 16);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_fastest_width_is_kept_at_a_small_cost),
        cmocka_unit_test(a_run_of_some_milliseconds_finds_its_width_too),
        cmocka_unit_test(the_choice_follows_another_programs_coming_and_going),
        cmocka_unit_test(a_long_step_is_never_tried_on_few_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
