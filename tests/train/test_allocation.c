/* The library's allocations, which the linker sends through here: a step makes none, and any one
 * of them may fail. */
#include "support/problem.h"

#include <errno.h>
#include <stdatomic.h>

static atomic_long allocations, failing; /* the latter is the number of the one to fail, or 0 */

static bool succeeds(void)
{
    return ++allocations != failing;
}

#define WRAP(type, name, failure, parameters, arguments)         \
    type __real_##name parameters;                               \
    type __wrap_##name parameters;                               \
    type __wrap_##name parameters                                \
    {                                                            \
        return succeeds() ? __real_##name arguments : (failure); \
    }

WRAP(void *, malloc, NULL, (size_t size), (size))
WRAP(void *, calloc, NULL, (size_t count, size_t size), (count, size))
WRAP(void *, realloc, NULL, (void *block, size_t size), (block, size))
WRAP(void *, aligned_alloc, NULL, (size_t alignment, size_t size), (alignment, size))
WRAP(int, posix_memalign, ENOMEM, (void **block, size_t alignment, size_t size),
     (block, alignment, size))

static const char description[] =
    "input 3x8x8; conv 16 pad=1 name=stem; batchnorm; relu; conv 16 pad=1; add stem; maxpool 2; "
    "dropout 0.2; linear 8; gelu; linear 3";

typedef struct {
    long at_start, at_last_step;
} counts;

static void note_start(const xarxa_progress *progress, void *context)
{
    if (progress->event == XARXA_EVENT_START)
        ((counts *)context)->at_start = allocations;
}

static bool note_step(void *context)
{
    ((counts *)context)->at_last_step = allocations;
    return false;
}

TEST(no_step_allocates)
{
    for (int micro_batch = 0; micro_batch <= 3; micro_batch += 3) {
        problem self = problem_create((problem_kind){description, 40, .validation = "0.25"});
        counts seen = {0};
        const long before = allocations;
        assert_ok(xarxa_train(
            self.model, self.data,
            &(xarxa_train_options){XARXA_TRAIN_DEFAULTS, .epochs = 3, .batch = 8,
                                   .micro_batch = micro_batch, .on_progress = note_start,
                                   .should_cancel = note_step, .context = &seen}));
        assert_true(seen.at_start > before); /* or the counting itself is broken */
        assert_int_equal(seen.at_last_step, seen.at_start);
        problem_free(&self);
    }
}

TEST(a_stream_allocates_nothing_once_it_is_created)
{
    enum { STEPS = 40 };
    static const char *const precisions[] = {"fp32", "fp16"};
    static float inputs[STEPS][3], outputs[STEPS][2];
    xarxa_model *model;
    assert_ok(xarxa_model_create(&model,
                                 "input 40x3; conv 12 pad=causal; batchnorm; lstm 12; attention 2 "
                                 "causal=yes; linear 2",
                                 NULL));
    for (size_t i = 0; i < COUNT_OF(precisions); i++) {
        const xarxa_device_options device = {XARXA_DEVICE_DEFAULTS, .precision = precisions[i]};
        xarxa_stream *stream;
        assert_ok(xarxa_stream_create(
            &stream, model,
            &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS, .device = &device, .batch = 19}));
        const long created = allocations;
        for (size_t steps = 0; steps <= STEPS; steps++) {
            assert_ok(xarxa_stream_feed(stream, outputs[0], inputs[0], steps));
            assert_ok(xarxa_stream_reset(stream));
        }
        assert_int_equal(allocations, created);
        xarxa_stream_free(stream);
    }
    xarxa_model_free(model);
}

static xarxa_status live_a_models_life(const problem *source)
{
    const xarxa_device_options device = {XARXA_DEVICE_DEFAULTS, .threads = 1};
    xarxa_model *model = NULL, *loaded = NULL;
    xarxa_predictor *predictor = NULL;
    xarxa_evaluation *evaluation = NULL;
    float outputs[3];
    xarxa_status status = xarxa_model_create(&model, description, source->data);
    if (status == XARXA_OK)
        status = xarxa_train(
            model, source->data,
            &(xarxa_train_options){XARXA_TRAIN_DEFAULTS, .epochs = 1, .device = &device});
    if (status == XARXA_OK)
        status = xarxa_model_save(model, "model.safetensors");
    if (status == XARXA_OK)
        status = xarxa_model_load(&loaded, "model.safetensors");
    if (status == XARXA_OK)
        status = xarxa_evaluate(&evaluation, loaded, source->data, &device);
    if (status == XARXA_OK)
        status = xarxa_predictor_create(
            &predictor, loaded,
            &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS, .batch = 1, .device = &device});
    if (status == XARXA_OK)
        status = xarxa_predict(predictor, outputs, source->inputs, 1);
    xarxa_predictor_free(predictor);
    xarxa_evaluation_free(evaluation);
    xarxa_model_free(loaded);
    xarxa_model_free(model);
    return status;
}

/* Under the address sanitizer this also finds what an error's path leaks or frees twice. */
TEST(any_allocation_may_fail_and_is_reported_as_lack_of_memory)
{
    problem source = problem_create((problem_kind){description, 4, .validation = "0.5"});
    allocations = 0;
    assert_ok(live_a_models_life(&source));
    const long total = allocations;
    long reported = 0;
    for (long i = 1; i <= total; i++) {
        allocations = 0;
        failing = i;
        const xarxa_status status = live_a_models_life(&source);
        failing = 0;
        if (status != XARXA_OK && status != XARXA_ERROR_MEMORY)
            FAIL_TEST("allocation %ld gave status %d: %s", i, status, xarxa_error_message());
        reported += status == XARXA_ERROR_MEMORY;
    }
    assert_true(reported > total / 2); /* a few can be done without */
    problem_free(&source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_step_allocates),
        cmocka_unit_test(a_stream_allocates_nothing_once_it_is_created),
        SCRATCH_TEST(any_allocation_may_fail_and_is_reported_as_lack_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
