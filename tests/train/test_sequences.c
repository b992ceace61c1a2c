/* Sequences through the C interface: the caller's arrays, the predictor, and the trainer. */
#include "support/testing.h"

enum { COUNT = 6, STEPS = 8, FEATURES = 2, CLASSES = 3, SIZE = STEPS * FEATURES };

static const char tagger[] = "input 8x2; conv 4 pad=1; gru 3 bidirectional=yes; linear 3";
static const int32_t lengths[COUNT] = {8, 3, 5, 1, 4, 5};

typedef struct {
    float inputs[COUNT * SIZE];
    int32_t labels[COUNT * STEPS];
} sequences;

/* With room for `steps`, and what no check would pass beyond each length. */
static xarxa_arrays fill(sequences *self, size_t first, size_t count, int steps)
{
    for (size_t i = 0; i < count * (size_t)steps; i++) {
        const size_t row = first + i / (size_t)steps, step = i % (size_t)steps;
        const bool exists = step < (size_t)lengths[row];
        for (size_t j = 0; j < FEATURES; j++)
            self->inputs[i * FEATURES + j] = exists ? signed_random(row, step * FEATURES + j) : NAN;
        self->labels[i] = !exists ? 99 : step == 1 ? XARXA_IGNORE : (int32_t)(row + step) % CLASSES;
    }
    return (xarxa_arrays){XARXA_ARRAYS_DEFAULTS,  .count = count,
                          .steps = steps,         .channels = FEATURES,
                          .floats = self->inputs, .lengths = lengths + first,
                          .labels = self->labels, .target_steps = steps};
}

static xarxa_data *open_arrays(xarxa_arrays arrays)
{
    xarxa_data *data;
    assert_ok(xarxa_data_from_arrays(
        &data, &arrays, NULL, &(xarxa_data_options){XARXA_DATA_DEFAULTS, .validation = "0"}));
    return data;
}

static xarxa_model *create(const char *description)
{
    xarxa_model *model;
    assert_ok(xarxa_model_create(&model, description, NULL));
    return model;
}

static double loss_on(const xarxa_model *model, xarxa_arrays arrays)
{
    xarxa_data *data = open_arrays(arrays);
    xarxa_evaluation *result;
    assert_ok(xarxa_evaluate(&result, model, data, NULL));
    const double loss = result->loss;
    xarxa_evaluation_free(result);
    xarxa_data_free(data);
    return loss;
}

static void assert_same_steps(const float *actual, const float *expected, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!isnan(actual[i]) || !isnan(expected[i]))
            assert_near(actual[i], expected[i], 1e-6);
}

TEST(a_predictor_takes_lengths_and_other_steps)
{
    xarxa_model *model = create(tagger);
    xarxa_predictor *own, *shorter;
    xarxa_predictor_options options = {XARXA_PREDICTOR_DEFAULTS, .batch = 4};
    assert_ok(xarxa_predictor_create(&own, model, &options));
    options.steps = 5;
    assert_ok(xarxa_predictor_create(&shorter, model, &options));
    int64_t sizes[XARXA_MAX_RANK];
    assert_int_equal(xarxa_predictor_output_shape(shorter, sizes), 2);
    assert_true(sizes[0] == 5 && sizes[1] == CLASSES);

    sequences all, few;
    float together[COUNT][STEPS * CLASSES], again[COUNT][STEPS * CLASSES];
    xarxa_data *whole = open_arrays(fill(&all, 0, COUNT, STEPS));
    assert_ok(xarxa_predict_sequences(own, *together, all.inputs, lengths, COUNT));
    assert_ok(xarxa_predict(shorter, *again, all.inputs + (size_t)2 * SIZE, 1));
    assert_same_steps(together[2], *again, (size_t)5 * CLASSES);
    assert_true(isfinite(together[2][5 * CLASSES - 1]) && isnan(together[2][(size_t)5 * CLASSES]));

    xarxa_data *rest = open_arrays(fill(&few, 1, COUNT - 1, 5));
    assert_int_equal(xarxa_data_steps(rest), 5);
    assert_ok(xarxa_predict_data(own, *again, rest, 0, COUNT - 1));
    for (size_t i = 1; i < COUNT; i++)
        assert_same_steps(again[i - 1], together[i], COUNT_OF(*again));
    assert_refused(xarxa_predict_data(shorter, *again, whole, 0, 1), XARXA_ERROR_USAGE,
                   "xarxa_data_steps()");
    assert_refused(xarxa_predict_sequences(shorter, *again, all.inputs, lengths, 1),
                   XARXA_ERROR_INPUT, "sample 0 (from 0) has the length 8");
    assert_refused(xarxa_predict(own, *again, all.inputs, 2), XARXA_ERROR_INPUT,
                   "at step 3 of sample 1");
    xarxa_data_free(whole);
    xarxa_data_free(rest);
    xarxa_predictor_free(own);
    xarxa_predictor_free(shorter);
    xarxa_model_free(model);
}

TEST(a_trainer_steps_on_batches_of_any_padding)
{
    xarxa_model *model = create(tagger);
    xarxa_trainer *trainer;
    assert_ok(xarxa_trainer_create(
        &trainer, model,
        &(xarxa_train_options){XARXA_TRAIN_DEFAULTS, .batch = COUNT, .optimizer = "sgd"}));
    sequences storage;
    /* The first has no lengths; the last is padded beyond the model's steps. */
    static const int batches[][3] = {{0, 1, STEPS}, {0, COUNT, STEPS}, {1, 4, 5}, {0, 3, 11}};
    double loss;
    for (size_t i = 0; i < COUNT_OF(batches); i++) {
        xarxa_arrays batch =
            fill(&storage, (size_t)batches[i][0], (size_t)batches[i][1], batches[i][2]);
        batch.lengths = i == 0 ? NULL : batch.lengths;
        const double expected = loss_on(model, batch);
        assert_ok(xarxa_trainer_step(trainer, &loss, &batch, 0.1));
        assert_near(loss, expected, 1e-6);
        assert_ok(xarxa_trainer_update_model(trainer));
        assert_true(loss_on(model, batch) < expected);
    }

    xarxa_arrays batch = fill(&storage, 0, 1, STEPS);
    const double before = loss_on(model, batch);
    for (size_t i = 0; i < STEPS; i++)
        storage.labels[i] = XARXA_IGNORE;
    assert_ok(xarxa_trainer_step(trainer, &loss, &batch, 0.1));
    assert_ok(xarxa_trainer_update_model(trainer));
    assert_near(loss, 0, 0);
    assert_near(loss_on(model, fill(&storage, 0, 1, STEPS)), before, 0);
    batch.target_steps = 0;
    assert_refused(xarxa_trainer_step(trainer, &loss, &batch, 0), XARXA_ERROR_INPUT, "must be 8");
    xarxa_trainer_free(trainer);
    xarxa_model_free(model);
}

TEST(tokens_and_lengths_that_do_not_fit_are_named)
{
    xarxa_model *model = create("input 3; embedding 2 tokens=5; positions; pick last; linear 2");
    const uint8_t tokens[] = {0, 1, 2, 3, 4, 5, 0, 0};
    xarxa_arrays batch = {XARXA_ARRAYS_DEFAULTS, .count = 2, .steps = 3, .bytes = tokens,
                          .labels = (const int32_t[]){0, 1}};
    xarxa_trainer *trainer;
    assert_ok(xarxa_trainer_create(&trainer, model, NULL));
    assert_refused(xarxa_trainer_step(trainer, NULL, &batch, 0), XARXA_ERROR_INPUT,
                   "step 2 of sample 1 (both from 0) has the token 5");
    batch.lengths = (const int32_t[]){3, 2};
    assert_ok(xarxa_trainer_step(trainer, NULL, &batch, 0));
    batch.steps = 4;
    batch.lengths = (const int32_t[]){4, 1};
    assert_refused(xarxa_trainer_step(trainer, NULL, &batch, 0), XARXA_ERROR_INPUT,
                   "sample 0 (from 0) has 4 steps");
    xarxa_trainer_free(trainer);

    xarxa_predictor *predictor;
    xarxa_predictor_options options = {XARXA_PREDICTOR_DEFAULTS, .steps = 4};
    assert_refused(xarxa_predictor_create(&predictor, model, &options), XARXA_ERROR_INPUT,
                   "positions has learned only 3");
    assert_ok(xarxa_predictor_create(&predictor, model, NULL));
    float outputs[2];
    assert_refused(xarxa_predict(predictor, outputs, (const float[]){1, 0.5f, 2}, 1),
                   XARXA_ERROR_INPUT, "step 1 of sample 0 (both from 0) has the token 0.5");
    xarxa_predictor_free(predictor);
    xarxa_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_predictor_takes_lengths_and_other_steps),
        cmocka_unit_test(a_trainer_steps_on_batches_of_any_padding),
        cmocka_unit_test(tokens_and_lengths_that_do_not_fit_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
