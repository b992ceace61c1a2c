/* Pictures in memory that are refused, and autoencoders and labels of a program's own arrays. */
#include "support/testing.h"

enum { COUNT = 16, FEATURES = 4 };

static const xarxa_device_options one_thread = {XARXA_DEVICE_DEFAULTS, .threads = 1};

TEST(a_wrong_picture_is_refused_with_its_cause)
{
    xarxa_model *model, *of_steps;
    assert_ok(xarxa_model_create(&model, "input 3x2x2; linear 2", NULL));
    assert_ok(xarxa_model_create(&of_steps, "input 4x3; gru 2", NULL));
    const uint8_t pixels[2 * 2 * 3] = {0};
    const char file[] = "P6 9000 9000 255 abc";
    const struct {
        xarxa_picture picture;
        const char *message;
    } cases[] = {
        {{XARXA_PICTURE_DEFAULTS}, "give its pixels"},
        {{XARXA_PICTURE_DEFAULTS, pixels, 2, 2, .file = file}, "give its pixels"},
        {{XARXA_PICTURE_DEFAULTS, pixels, .width = 2}, "no pixels"},
        {{XARXA_PICTURE_DEFAULTS, pixels, 2, 2, .stride = 5}, "takes 6 bytes"},
        {{XARXA_PICTURE_DEFAULTS, pixels, 2, 2, .format = "yuv"}, "'yuv'"},
        {{XARXA_PICTURE_DEFAULTS, pixels, SIZE_MAX, .height = 2}, "the limit is 2^28"},
        {{XARXA_PICTURE_DEFAULTS, .file = file}, "empty"},
        {{XARXA_PICTURE_DEFAULTS, .file = file + 1, 8}, "this is not a JPEG"},
        {{XARXA_PICTURE_DEFAULTS, .file = file, sizeof file}, "truncated"},
    };
    float inputs[2 * 2 * 3];
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_int_not_equal(xarxa_model_prepare_picture(model, inputs, &cases[i].picture),
                             XARXA_OK);
        assert_contains(xarxa_error_message(), cases[i].message);
    }
    const xarxa_picture sound = {XARXA_PICTURE_DEFAULTS, pixels, 2, .height = 2};
    assert_ok(xarxa_model_prepare_picture(model, inputs, &sound));
    assert_refused(xarxa_model_prepare_picture(of_steps, inputs, &sound), XARXA_ERROR_USAGE,
                   "sequences");
    xarxa_model_free(of_steps);
    xarxa_model_free(model);
}

static xarxa_arrays make_arrays(float *values)
{
    for (size_t i = 0; i < (size_t)COUNT * FEATURES; i++)
        values[i] = signed_random(1, i);
    return (xarxa_arrays){XARXA_ARRAYS_DEFAULTS, COUNT, FEATURES, .floats = values};
}

TEST(an_autoencoders_own_loop_takes_inputs_alone)
{
    float values[COUNT * FEATURES], errors[COUNT];
    const xarxa_arrays arrays = make_arrays(values);
    const xarxa_train_options training = {XARXA_TRAIN_DEFAULTS, &one_thread, .epochs = 1};
    xarxa_data *data;
    xarxa_model *model;
    assert_ok(xarxa_data_from_arrays(
        &data, &arrays, NULL, &(xarxa_data_options){XARXA_DATA_DEFAULTS, .task = "reconstruct"}));
    assert_ok(xarxa_model_create(&model, "linear 2; linear outputs", data));
    assert_ok(xarxa_train(model, data, &training));
    assert_string_equal(xarxa_model_task(model), "reconstruct");
    assert_true(xarxa_model_threshold(model) > 0);

    xarxa_predictor *predictor;
    assert_ok(xarxa_predictor_create(&predictor, model, NULL));
    assert_int_equal(xarxa_predictor_output_size(predictor), 1);
    assert_ok(xarxa_predict(predictor, errors, values, COUNT));
    xarxa_predictor_free(predictor);
    double mean = 0, loss;
    for (size_t i = 0; i < COUNT; i++)
        mean += errors[i] / COUNT;

    xarxa_trainer *trainer;
    assert_ok(xarxa_trainer_create(&trainer, model, &training));
    assert_ok(xarxa_trainer_step(trainer, &loss, &arrays, 0));
    assert_near(loss, mean, 1e-5);
    assert_ok(xarxa_trainer_update_model(trainer));
    assert_true(isnan(xarxa_model_threshold(model)));
    xarxa_trainer_free(trainer);
    xarxa_model_free(model);
    xarxa_data_free(data);
}

TEST(arrays_of_flags_are_counted_by_label)
{
    float values[COUNT * FEATURES], flags[COUNT * 2] = {1, 1, 1};
    xarxa_arrays arrays = make_arrays(values);
    arrays.targets = flags;
    arrays.outputs = 2;
    const xarxa_data_options reading = {XARXA_DATA_DEFAULTS, "0", .task = "multilabel"};
    xarxa_data *data;
    xarxa_model *model;
    xarxa_evaluation *result;
    assert_ok(xarxa_data_from_arrays(&data, &arrays, NULL, &reading));
    assert_ok(xarxa_model_create(&model, "linear outputs", data));
    assert_ok(xarxa_evaluate(&result, model, data, &one_thread));
    assert_int_equal(result->labels, 2);
    assert_int_equal(result->per_label[0].samples, 2);
    assert_int_equal(result->per_label[1].samples, 1);
    xarxa_evaluation_free(result);
    xarxa_model_free(model);
    xarxa_data_free(data);
    flags[5] = 0.5f;
    assert_refused(xarxa_data_from_arrays(&data, &arrays, NULL, &reading), XARXA_ERROR_INPUT,
                   "sample 2 (from 0)");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_wrong_picture_is_refused_with_its_cause),
        cmocka_unit_test(an_autoencoders_own_loop_takes_inputs_alone),
        cmocka_unit_test(arrays_of_flags_are_counted_by_label),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
