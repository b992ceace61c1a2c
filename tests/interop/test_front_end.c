/* What a front end other than the command needs of xarxa.h. */
#include "support/problem.h"

static const xarxa_device_options one_thread = {XARXA_DEVICE_DEFAULTS, .threads = 1};

static void predict(const xarxa_model *model, float *outputs, const float *inputs, size_t count)
{
    xarxa_predictor *predictor;
    assert_ok(xarxa_predictor_create(
        &predictor, model,
        &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS, .device = &one_thread, .raw = true}));
    assert_ok(xarxa_predict(predictor, outputs, inputs, count));
    xarxa_predictor_free(predictor);
}

TEST(a_model_lists_its_shapes_layers_and_tensors)
{
    xarxa_model *model;
    int64_t sizes[XARXA_MAX_RANK];
    assert_ok(xarxa_model_create(
        &model, "input 2x5x4; conv 3 kernel=3x2 bias=no name=stem; batchnorm; linear 7", NULL));
    assert_string_equal(text_sizes(xarxa_model_input_shape(model, sizes), sizes).text, "2x5x4");
    assert_string_equal(text_sizes(xarxa_model_output_shape(model, sizes), sizes).text, "7");
    text_builder listed = {0};
    for (size_t i = 0; i < xarxa_model_layer_count(model); i++)
        assert_ok(text_append(&listed, "%s %s %s; ", xarxa_model_layer_name(model, i),
                              xarxa_model_layer_kind(model, i),
                              text_sizes(xarxa_model_layer_shape(model, i, sizes), sizes).text));
    for (size_t i = 0; i < xarxa_model_tensor_count(model); i++)
        assert_ok(text_append(&listed, "%s %s; ", xarxa_model_tensor_name(model, i),
                              text_sizes(xarxa_model_tensor_shape(model, i, sizes), sizes).text));
    assert_string_equal(
        listed.text,
        "stem conv 3x3x3; 1 batchnorm 3x3x3; 2 linear 7; stem.weight 3x2x3x2; 1.weight 3; 1.bias "
        "3; 1.running_mean 3; 1.running_var 3; 2.weight 7x27; 2.bias 7; ");
    assert_null(xarxa_model_layer_name(model, 3));
    assert_null(xarxa_model_tensor_name(model, 7));
    assert_int_equal(xarxa_model_tensor_shape(model, 7, sizes), 0);
    free(listed.text);
    xarxa_model_free(model);
}

TEST(a_tensor_that_is_set_has_pytorchs_layout_and_is_used)
{
    xarxa_model *model;
    assert_ok(
        xarxa_model_create(&model, "input 2x1x2; linear 1 name=fc; batchnorm eps=1e-30", NULL));
    const float inputs[] = {1, 2, 3, 4}, weights[] = {1000, 100, 10, 1};
    float output, read[4];
    predict(model, &output, inputs, 1); /* which folds the batch norm, for later predictors too */
    assert_ok(xarxa_model_set_tensor(model, "fc.weight", weights, 4));
    predict(model, &output, inputs, 1);
    assert_near(output, 1234, 0);

    assert_refused(xarxa_model_set_tensor(model, "fc.weight", (float[]){0, 0, NAN, 0}, 4),
                   XARXA_ERROR_INPUT, "value 2 (from 0) for 'fc.weight'");
    assert_refused(xarxa_model_set_tensor(model, "fc.weight", inputs, 3), XARXA_ERROR_USAGE, "1x4");
    assert_refused(xarxa_model_get_tensor(model, "fc.weigth", read, 4), XARXA_ERROR_USAGE,
                   "did you mean 'fc.weight'");
    assert_refused(xarxa_model_get_tensor(model, "fc.weight", NULL, 4), XARXA_ERROR_USAGE, "NULL");
    assert_refused(xarxa_model_set_tensor(model, "fc.weight", NULL, 4), XARXA_ERROR_USAGE, "NULL");
    assert_refused(xarxa_model_set_tensor(model, "1.running_var", &(float){-1}, 1),
                   XARXA_ERROR_INPUT, "negative");
    assert_ok(xarxa_model_get_tensor(model, "fc.weight", read, 4));
    assert_memory_equal(read, weights, sizeof weights);
    xarxa_model_free(model);
}

TEST(a_model_in_memory_has_the_bytes_of_its_file)
{
    problem source =
        problem_create((problem_kind){"input 5; linear 4; batchnorm; linear 3", .samples = 4});
    void *bytes;
    size_t size;
    file_contents file;
    assert_ok(xarxa_model_save_memory(source.model, &bytes, &size));
    assert_ok(xarxa_model_save(source.model, "model.safetensors"));
    assert_ok(file_read(&file, "model.safetensors", 1 << 20));
    assert_int_equal(size, file.size);
    assert_memory_equal(bytes, file.bytes, size);
    free(file.bytes);
    xarxa_bytes_free(bytes);
    problem_free(&source);
}

TEST(an_option_is_set_by_either_name_in_every_struct_that_has_it)
{
    xarxa_options *options;
    char word[] = "sgd";
    assert_ok(xarxa_options_create(&options));
    const char *const settings[][2] = {{"lr", "0.5"},         {"weight_decay", "0.25"},
                                       {"micro-batch", "3"},  {"batch", "full"},
                                       {"seed", "7"},         {"nesterov", "yes"},
                                       {"optimizer", word},   {"device", "reference"},
                                       {"validation", "0.1"}, {"epochs", "3"},
                                       {"epochs", NULL}};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        assert_ok(xarxa_options_set(options, settings[i][0], settings[i][1]));
    word[0] = '\0';
    assert_refused(xarxa_options_set(options, "lr", "-1"), XARXA_ERROR_USAGE,
                   "`learning_rate` needs a number above 0, not '-1'");
    assert_refused(xarxa_options_set(options, "weigth_decay", "1"), XARXA_ERROR_USAGE,
                   "did you mean 'weight_decay'");
    const xarxa_train_options *train = xarxa_options_train(options);
    assert_true(train->learning_rate == 0.5 && train->weight_decay == 0.25 && train->nesterov);
    assert_true(train->micro_batch == 3 && train->batch == XARXA_FULL_BATCH && train->epochs == 0);
    assert_true(train->seed == 7 && xarxa_options_data(options)->seed == 7 &&
                xarxa_options_model(options)->seed == 7);
    assert_string_equal(train->optimizer, "sgd");
    assert_string_equal(train->device->name, "reference");
    assert_string_equal(xarxa_options_data(options)->validation, "0.1");
    assert_refused(xarxa_check_train_options(train), XARXA_ERROR_USAGE,
                   "`nesterov` needs `momentum`");
    xarxa_options_free(options);
}

TEST(every_listed_option_takes_its_own_choices)
{
    xarxa_options *options;
    assert_ok(xarxa_options_create(&options));
    xarxa_option_info info = {XARXA_OPTION_INFO_DEFAULTS};
    int choices = 0;
    for (size_t i = 0; i < xarxa_option_count(); i++) {
        assert_ok(xarxa_option_describe(&info, i));
        assert_true(info.help || info.choices || info.fallback);
        assert_non_null(info.section);
        assert_int_equal(info.is_flag, strcmp(info.range, "yes or no") == 0);
        assert_ok(xarxa_options_set(options, info.command_name, NULL));
        for (const char *const *choice = info.choices; choice && *choice; choice++, choices++)
            assert_ok(xarxa_options_set(options, info.name, *choice));
    }
    assert_true(choices > 30);
    assert_refused(xarxa_option_describe(&info, xarxa_option_count()), XARXA_ERROR_USAGE,
                   "no option");
    xarxa_options_free(options);
}

TEST(options_without_effect_are_noted_for_a_c_caller)
{
    problem source = problem_create((problem_kind){"input 3; linear 2", .samples = 4});
    assert_ok(problem_train(&source, &(history){0},
                            (xarxa_train_options){.epochs = 1, .local_batchnorm = true}));
    assert_contains(xarxa_notes(), "`local_batchnorm` has no effect");
    assert_ok(problem_train(&source, &(history){0}, (xarxa_train_options){.epochs = 1}));
    assert_string_equal(xarxa_notes(), "");
    problem_free(&source);

    xarxa_data *data;
    write_text("table.csv", "a,label\n1.5,x\n2.5,y\n0.5,x\n3.5,y\n");
    assert_ok(xarxa_data_open(&data, "table.csv",
                              &(xarxa_data_options){XARXA_DATA_DEFAULTS, .skip_bad = true}));
    assert_contains(xarxa_data_notes(data), "`skip_bad` has no effect");
    xarxa_data_free(data);
}

static xarxa_arrays whole_batch(const problem *source, size_t count)
{
    return (xarxa_arrays){
        XARXA_ARRAYS_DEFAULTS,      .count = count, .channels = 3, .floats = source->inputs,
        .targets = source->targets, .outputs = 2};
}

TEST(a_step_at_a_rate_of_zero_moves_no_weight)
{
    problem source =
        problem_create((problem_kind){"input 3; linear 2 name=fc", 4, .regression = true});
    const xarxa_arrays batch = whole_batch(&source, 4);
    float before[6], after[6];
    xarxa_trainer *trainer;
    assert_ok(xarxa_model_get_tensor(source.model, "fc.weight", before, 6));
    assert_ok(xarxa_trainer_create(
        &trainer, source.model,
        &(xarxa_train_options){XARXA_TRAIN_DEFAULTS, &one_thread, .weight_decay = 0.1}));
    for (int exact = 1; exact >= 0; exact--) {
        assert_ok((exact ? xarxa_trainer_step_at : xarxa_trainer_step)(trainer, NULL, &batch, 0));
        assert_ok(xarxa_trainer_update_model(trainer));
        assert_ok(xarxa_model_get_tensor(source.model, "fc.weight", after, 6));
        for (int i = 0; i < 6; i++)
            assert_int_equal(before[i] == after[i], exact);
    }
    xarxa_trainer_free(trainer);
    problem_free(&source);
}

/* The gradient is about 2 * 96 / 8, which overflows at the first scale of 4,096 and not at the
 * next. */
TEST(a_trainer_counts_the_steps_that_it_skips)
{
    problem source = problem_create((problem_kind){"input 3; linear 2", 4, .regression = true});
    for (int i = 0; i < 8; i++)
        source.targets[i] = 96;
    const xarxa_device_options fp16 = {XARXA_DEVICE_DEFAULTS, .precision = "fp16", .threads = 1};
    const xarxa_arrays batch = whole_batch(&source, 4);
    xarxa_trainer *trainer;
    int64_t skipped[12];
    assert_ok(xarxa_trainer_create(
        &trainer, source.model, &(xarxa_train_options){XARXA_TRAIN_DEFAULTS, &fp16, .batch = 4}));
    for (size_t step = 0; step < COUNT_OF(skipped); step++) {
        assert_ok(xarxa_trainer_skipped_steps(trainer, &skipped[step]));
        assert_ok(xarxa_trainer_step(trainer, NULL, &batch, 0));
    }
    assert_true(skipped[0] == 0 && skipped[1] == 1 && skipped[11] == skipped[10]);
    xarxa_trainer_free(trainer);
    problem_free(&source);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(a_model_lists_its_shapes_layers_and_tensors),
        SCRATCH_TEST(a_tensor_that_is_set_has_pytorchs_layout_and_is_used),
        SCRATCH_TEST(a_model_in_memory_has_the_bytes_of_its_file),
        SCRATCH_TEST(an_option_is_set_by_either_name_in_every_struct_that_has_it),
        SCRATCH_TEST(every_listed_option_takes_its_own_choices),
        SCRATCH_TEST(options_without_effect_are_noted_for_a_c_caller),
        SCRATCH_TEST(a_step_at_a_rate_of_zero_moves_no_weight),
        SCRATCH_TEST(a_trainer_counts_the_steps_that_it_skips),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
