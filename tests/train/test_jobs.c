/* Sample weights, folds, kept cells and importance, from a program's own arrays and columns. */
#include "data/data.h"
#include "support/testing.h"

enum { COUNT = 50, FEATURES = 3 };

static float inputs[COUNT][FEATURES], weights[COUNT];
static int32_t labels[COUNT];
static const xarxa_device_options one_thread = {XARXA_DEVICE_DEFAULTS, .threads = 1};

/* A fifth of the samples are of class 1, which the second feature shows. */
static xarxa_arrays make_arrays(void)
{
    for (int i = 0; i < COUNT; i++) {
        labels[i] = i % 5 == 0;
        weights[i] = (float)(1 + i % 3);
        for (int j = 0; j < FEATURES; j++)
            inputs[i][j] = signed_random(1, i * FEATURES + j) + (float)(j == 1 ? 3 * labels[i] : 0);
    }
    return (xarxa_arrays){XARXA_ARRAYS_DEFAULTS, .count = COUNT,   .channels = FEATURES,
                          .floats = inputs[0],   .labels = labels, .sample_weights = weights};
}

TEST(folds_share_out_every_sample_and_every_class)
{
    const xarxa_arrays arrays = make_arrays();
    int held[COUNT] = {0};
    for (int fold = 1; fold <= 5; fold++) {
        xarxa_data *data;
        assert_ok(
            xarxa_data_from_arrays(&data, &arrays, NULL,
                                   &(xarxa_data_options){XARXA_DATA_DEFAULTS, .folds = 5,
                                                         .fold = fold, .validation = "0.25"}));
        const data_part *const parts[] = {&data->fold, &data->validation, &data->training};
        const int counts[] = {10, 10, 30};
        int uses[COUNT] = {0};
        for (int part = 0; part < 3; part++) {
            int rare = 0;
            assert_int_equal(parts[part]->count, counts[part]);
            for (int i = 0; i < counts[part]; i++) {
                const uint32_t row = parts[part]->rows[i];
                rare += labels[row];
                held[row] += part == 0;
                assert_int_equal(uses[row]++, 0);
            }
            assert_int_equal(rare, counts[part] / 5);
        }
        xarxa_data_free(data);
    }
    for (int i = 0; i < COUNT; i++)
        assert_int_equal(held[i], 1);
}

static bool cancels_after_two_folds(void *context)
{
    return *(const int *)context == 2;
}

static void count_fold(const xarxa_folds *folds, void *context)
{
    *(int *)context = folds->finished;
}

TEST(arrays_are_cross_validated_and_cancelling_keeps_what_is_finished)
{
    const xarxa_arrays arrays = make_arrays();
    const xarxa_data_options reading = {XARXA_DATA_DEFAULTS, .folds = 5};
    int finished = 0;
    const xarxa_train_options training = {XARXA_TRAIN_DEFAULTS,
                                          &one_thread,
                                          .epochs = 30,
                                          .learning_rate = 0.2,
                                          .should_cancel = cancels_after_two_folds,
                                          .context = &finished};
    xarxa_data *data;
    xarxa_model *model;
    xarxa_folds *folds;
    assert_ok(xarxa_data_from_arrays(&data, &arrays, NULL, &reading));
    assert_ok(xarxa_model_create(&model, "linear 2", data));
    xarxa_fold_options options = {XARXA_FOLD_DEFAULTS, .data = &reading, .network = "linear 2",
                                  .train = &training, .on_fold = count_fold};
    assert_refused(xarxa_train_folds(&folds, model, data, &options), XARXA_ERROR_USAGE,
                   "its arrays");
    assert_null(folds);
    options.arrays = &arrays;
    assert_int_equal(xarxa_train_folds(&folds, model, data, &options), XARXA_CANCELLED);
    assert_int_equal(folds->finished, 2);
    assert_near(folds->mean.auc, 1, 1e-12);

    xarxa_importance *importance;
    assert_ok(xarxa_measure_importance(
        &importance, model, data,
        &(xarxa_importance_options){XARXA_IMPORTANCE_DEFAULTS, &one_thread, .limit = 40}));
    assert_int_equal(importance->samples, 40);
    assert_string_equal(importance->columns[0].name, "input_1");
    xarxa_importance_free(importance);
    xarxa_folds_free(folds);
    xarxa_model_free(model);
    xarxa_data_free(data);
}

/* Of three steps, of which the first has no weights. */
static void step_on(double *losses, const xarxa_arrays *batch)
{
    xarxa_model *model;
    xarxa_trainer *trainer;
    assert_ok(xarxa_model_create(&model, "input 3; linear 2", NULL));
    assert_ok(xarxa_trainer_create(
        &trainer, model,
        &(xarxa_train_options){XARXA_TRAIN_DEFAULTS, &one_thread, .optimizer = "sgd"}));
    xarxa_arrays first = make_arrays();
    first.sample_weights = NULL;
    for (int i = 0; i < 3; i++)
        assert_ok(xarxa_trainer_step(trainer, &losses[i], i == 0 ? &first : batch, 0.5));
    xarxa_trainer_free(trainer);
    xarxa_model_free(model);
}

TEST(a_step_weighs_its_batch_as_if_samples_were_repeated)
{
    xarxa_arrays weighted = make_arrays(), repeated = weighted;
    float more_inputs[COUNT][FEATURES];
    int32_t more_labels[COUNT];
    weighted.count = 12;
    repeated.count = 0;
    for (size_t i = 0; i < weighted.count; i++)
        for (int copy = 0; copy < (int)weights[i]; copy++) {
            memcpy(more_inputs[repeated.count], inputs[i], sizeof *inputs);
            more_labels[repeated.count++] = labels[i];
        }
    repeated.floats = more_inputs[0];
    repeated.labels = more_labels;
    repeated.sample_weights = NULL;
    double losses[2][3];
    step_on(losses[0], &weighted);
    step_on(losses[1], &repeated);
    for (int i = 0; i < 3; i++)
        assert_near(losses[0][i], losses[1][i], 1e-6); /* the order of sums differs */
}

TEST(a_weight_that_is_no_amount_is_named)
{
    const xarxa_arrays arrays = make_arrays();
    const float faults[] = {-1, NAN, INFINITY};
    xarxa_data *data;
    for (size_t i = 0; i < COUNT_OF(faults); i++) {
        weights[7] = faults[i];
        assert_refused(xarxa_data_from_arrays(&data, &arrays, NULL, NULL), XARXA_ERROR_INPUT,
                       "sample 7 (from 0) has the weight");
    }
    for (int i = 0; i < COUNT; i++)
        weights[i] = i == COUNT - 1;
    assert_refused(xarxa_data_from_arrays(&data, &arrays, NULL,
                                          &(xarxa_data_options){XARXA_DATA_DEFAULTS, .limit = 9}),
                   XARXA_ERROR_INPUT, "of the training part are all 0");
}

TEST(a_programs_own_columns_are_kept)
{
    xarxa_table *table;
    xarxa_model *model;
    xarxa_data *data;
    const char *const ids[] = {" 007", NULL};
    const double numbers[] = {0.1, 3};
    assert_ok(xarxa_table_create(&table, 2));
    assert_ok(xarxa_table_add_texts(table, "id", ids));
    assert_ok(xarxa_table_add_numbers(table, "x", numbers));
    assert_ok(xarxa_model_create(&model, "input 1; linear 2", NULL));
    assert_ok(xarxa_model_open_inputs(&data, model, NULL,
                                      &(xarxa_data_options){XARXA_DATA_DEFAULTS, .table = table,
                                                            .ignore = "id", .keep = "x,id"}));
    xarxa_table_free(table);
    assert_int_equal(xarxa_data_kept_count(data), 2);
    assert_string_equal(xarxa_data_kept_name(data, 1), "id");
    assert_string_equal(xarxa_data_kept_cell(data, 0, 0), "0.1");
    assert_string_equal(xarxa_data_kept_cell(data, 0, 1), " 007");
    assert_string_equal(xarxa_data_kept_cell(data, 1, 1), "");
    assert_null(xarxa_data_kept_cell(data, 2, 0));
    xarxa_data_free(data);
    xarxa_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(folds_share_out_every_sample_and_every_class),
        cmocka_unit_test(arrays_are_cross_validated_and_cancelling_keeps_what_is_finished),
        cmocka_unit_test(a_step_weighs_its_batch_as_if_samples_were_repeated),
        cmocka_unit_test(a_weight_that_is_no_amount_is_named),
        cmocka_unit_test(a_programs_own_columns_are_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
