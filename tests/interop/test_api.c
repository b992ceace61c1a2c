/* The parts of xarxa.h that a program with its own loop and its own memory uses. */
#include "support/problem.h"

static const xarxa_device_options one_thread = {XARXA_DEVICE_DEFAULTS, .threads = 1};

static const char convolutional[] = "input 2x4x3; conv 5 pad=1; batchnorm; relu; linear 3";
enum { SAMPLE = 2 * 4 * 3 };

static xarxa_arrays slice(const problem *source, size_t first, size_t count)
{
    return (xarxa_arrays){XARXA_ARRAYS_DEFAULTS,
                          .count = count,
                          .channels = 2,
                          .height = 4,
                          .width = 3,
                          .floats = source->inputs + first * SAMPLE,
                          .labels = source->labels + first};
}

static xarxa_trainer *trainer_for(xarxa_model *model, xarxa_train_options options)
{
    xarxa_trainer *trainer;
    options.size = sizeof options;
    options.device = &one_thread;
    assert_ok(xarxa_trainer_create(&trainer, model, &options));
    return trainer;
}

TEST(steps_give_the_bits_of_a_whole_run)
{
    const problem_kind kind = {convolutional, .samples = 21};
    const xarxa_train_options options = {
        .epochs = 2, .batch = 8, .no_shuffle = true, .schedule = "constant", .weight_decay = 0.1};
    problem whole = problem_create(kind), stepped = problem_create(kind);
    history seen = {0};
    assert_ok(problem_train(&whole, &seen, options));

    xarxa_trainer *trainer = trainer_for(stepped.model, options);
    for (int epoch = 0; epoch < 2; epoch++) {
        double sum = 0, loss;
        for (size_t first = 0; first < kind.samples; first += 8) {
            const xarxa_arrays batch = slice(&stepped, first, MIN(8, kind.samples - first));
            assert_ok(xarxa_trainer_step(trainer, &loss, &batch, 0));
            sum += loss * (double)batch.count;
        }
        assert_near(sum / (double)kind.samples, seen.epochs[epoch].train_loss, 1e-12);
    }
    assert_memory_not_equal(stepped.model->values, whole.model->values, model_bytes(whole.model));
    assert_ok(xarxa_trainer_update_model(trainer));
    assert_memory_equal(stepped.model->values, whole.model->values, model_bytes(whole.model));
    assert_int_equal(stepped.model->steps, 6);
    xarxa_trainer_free(trainer);
    problem_free(&whole);
    problem_free(&stepped);
}

TEST(bytes_with_channels_last_train_like_the_same_floats)
{
    problem source = problem_create((problem_kind){convolutional, .samples = 4});
    uint8_t bytes[4 * SAMPLE];
    for (size_t i = 0; i < COUNT_OF(bytes); i++) {
        bytes[i] = (uint8_t)random_at(5, i);
        source.inputs[i / SAMPLE * SAMPLE + i % 2 * (SAMPLE / 2) + i % SAMPLE / 2] = bytes[i];
    }
    xarxa_arrays batches[] = {slice(&source, 0, 4), slice(&source, 0, 4)};
    batches[1].floats = NULL;
    batches[1].bytes = bytes;
    batches[1].channels_last = true;
    double losses[2];
    for (int i = 0; i < 2; i++) {
        xarxa_trainer *trainer = trainer_for(source.model, (xarxa_train_options){0});
        assert_ok(xarxa_trainer_step(trainer, &losses[i], &batches[i], 0));
        xarxa_trainer_free(trainer);
    }
    assert_near(losses[1], losses[0], 0);
    problem_free(&source);
}

TEST(each_step_draws_its_own_dropout_and_takes_its_own_rate)
{
    problem source =
        problem_create((problem_kind){"input 2x4x3; dropout 0.5; linear 3", .samples = 4});
    const xarxa_arrays batch = slice(&source, 0, 4);
    xarxa_trainer *trainer = trainer_for(source.model, (xarxa_train_options){.optimizer = "sgd"});
    const float before = source.model->values[0];
    double first, second;
    assert_ok(xarxa_trainer_step(trainer, &first, &batch, 1e-20));
    assert_ok(xarxa_trainer_step(trainer, &second, &batch, 1e-20));
    assert_ok(xarxa_trainer_update_model(trainer));
    assert_near(source.model->values[0], before, 0);
    assert_true(fabs(first - second) > 1e-4);
    xarxa_trainer_free(trainer);
    problem_free(&source);
}

TEST(a_model_made_without_data_takes_its_task_from_the_first_batch)
{
    const float x[] = {1, -1}, y[] = {3, -2, -3, 2};
    xarxa_arrays batch = {XARXA_ARRAYS_DEFAULTS, .count = 2,   .channels = 1,
                          .floats = x,           .targets = y, .outputs = 2};
    xarxa_model *model;
    assert_ok(xarxa_model_create(&model, "input 1; linear 2", NULL));
    xarxa_trainer *trainer = trainer_for(model, (xarxa_train_options){.optimizer = "sgd"});
    double loss;
    for (int step = 0; step < 30; step++)
        assert_ok(xarxa_trainer_step(trainer, &loss, &batch, 0.5));
    assert_near(loss, 0, 1e-9);
    assert_int_equal(xarxa_model_class_count(model), 0);

    batch.targets = NULL;
    batch.labels = (const int32_t[]){0, 1};
    assert_refused(xarxa_trainer_step(trainer, NULL, &batch, 0), XARXA_ERROR_INPUT, "numbers");
    xarxa_trainer_free(trainer);
    xarxa_model_free(model);
}

TEST(a_model_made_without_data_takes_its_task_from_its_first_run)
{
    problem source = problem_create((problem_kind){convolutional, 8, .regression = true});
    xarxa_model_free(source.model);
    assert_ok(xarxa_model_create(&source.model, convolutional, NULL));
    history seen = {0};
    assert_ok(problem_train(&source, &seen, (xarxa_train_options){.epochs = 1}));
    assert_int_equal(xarxa_model_class_count(source.model), 0);
    assert_int_equal(source.model->loss, LOSS_MSE);
    problem_free(&source);
}

TEST(a_bad_batch_is_refused_and_divergence_leaves_the_model_alone)
{
    problem source =
        problem_create((problem_kind){"input 2x4x3; linear 4; batchnorm; linear 3", .samples = 9});
    xarxa_trainer *trainer = trainer_for(
        source.model, (xarxa_train_options){.batch = 8, .optimizer = "sgd", .loss = "mse"});
    xarxa_arrays batch = slice(&source, 0, 9);
    assert_refused(xarxa_trainer_step(trainer, NULL, &batch, 0), XARXA_ERROR_USAGE, "1 to 8");
    batch.count = 1;
    assert_refused(xarxa_trainer_step(trainer, NULL, &batch, 0), XARXA_ERROR_USAGE, "batchnorm");
    batch.count = 8;
    batch.width = 2;
    assert_refused(xarxa_trainer_step(trainer, NULL, &batch, 0), XARXA_ERROR_INPUT, "2x4x2");
    batch.width = 3;
    source.labels[2] = 3;
    assert_refused(xarxa_trainer_step(trainer, NULL, &batch, 0), XARXA_ERROR_INPUT, "label 3");
    source.labels[2] = 0;

    const float before = source.model->values[0];
    xarxa_status status = XARXA_OK;
    double loss;
    for (int step = 0; step < 20 && status == XARXA_OK; step++)
        status = xarxa_trainer_step(trainer, &loss, &batch, 1e20);
    assert_refused(status, XARXA_ERROR_DIVERGED, "learning_rate");
    assert_refused(xarxa_trainer_update_model(trainer), XARXA_ERROR_DIVERGED, "the weights");
    assert_near(source.model->values[0], before, 0);
    xarxa_trainer_free(trainer);
    problem_free(&source);
}

TEST(a_target_that_is_no_probability_is_refused_with_its_sample)
{
    const float x[] = {1, -1}, y[] = {0, 1, 0.5f, 2};
    const xarxa_arrays batch = {XARXA_ARRAYS_DEFAULTS, .count = 2,   .channels = 1,
                                .floats = x,           .targets = y, .outputs = 2};
    xarxa_model *model;
    assert_ok(xarxa_model_create(&model, "input 1; linear 2", NULL));
    xarxa_trainer *trainer = trainer_for(model, (xarxa_train_options){.loss = "bce"});
    assert_refused(xarxa_trainer_step(trainer, NULL, &batch, 0), XARXA_ERROR_INPUT,
                   "the batch: sample 1 (from 0) has the target 2,");
    xarxa_trainer_free(trainer);
    xarxa_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(steps_give_the_bits_of_a_whole_run),
        cmocka_unit_test(bytes_with_channels_last_train_like_the_same_floats),
        cmocka_unit_test(each_step_draws_its_own_dropout_and_takes_its_own_rate),
        cmocka_unit_test(a_model_made_without_data_takes_its_task_from_the_first_batch),
        cmocka_unit_test(a_model_made_without_data_takes_its_task_from_its_first_run),
        cmocka_unit_test(a_bad_batch_is_refused_and_divergence_leaves_the_model_alone),
        cmocka_unit_test(a_target_that_is_no_probability_is_refused_with_its_sample),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
