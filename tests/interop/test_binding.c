/* What a binding in another language needs of xarxa.h. tests/python/ holds its results to the
 * command's; this has what only C can do to it, and runs under the sanitizers. */
#include "support/problem.h"

#include <errno.h>

static const xarxa_device_options one_thread = {XARXA_DEVICE_DEFAULTS, .threads = 1};

/* Constant, so that a write to them faults. */
static const float inputs[4][2] = {{1, 2}, {3, 4}, {5, 6}, {7, 8}};
static const int64_t labels[4] = {0, 1, XARXA_IGNORE, 0};
static const char *const classes[] = {"pear", "apple"};

static xarxa_samples named_samples(void)
{
    return (xarxa_samples){XARXA_SAMPLES_DEFAULTS, .x = {inputs, "f4", 2, {4, 2}},
                           .y = {labels, "i8", 1, {4}}, .classes = classes, .class_count = 2};
}

static xarxa_status open_samples(xarxa_data **data, xarxa_samples samples)
{
    return xarxa_data_open(
        data, NULL,
        &(xarxa_data_options){XARXA_DATA_DEFAULTS, .validation = "0", .samples = &samples});
}

static void assert_takes_json(xarxa_status status, char **text, const char *key, double expected)
{
    assert_ok(status);
    json_t *facts = json_loads(*text, 0, NULL);
    assert_near(number_at(facts, key), expected, 0);
    json_decref(facts);
    xarxa_bytes_free(*text);
}

TEST(floats_are_lent_unless_a_sample_has_to_go)
{
    xarxa_data *data;
    xarxa_samples samples = named_samples();
    assert_ok(open_samples(&data, samples));
    assert_int_equal(xarxa_data_training_count(data), 3);
    assert_memory_equal(data->samples.inputs, ((float[]){1, 2, 3, 4, 7, 8}), 6 * sizeof(float));
    assert_memory_equal(data->samples.targets, ((int32_t[]){0, 1, 0}), 3 * sizeof(int32_t));
    xarxa_data_free(data);

    samples.x.sizes[0] = samples.y.sizes[0] = 2;
    assert_ok(open_samples(&data, samples));
    assert_ptr_equal(data->samples.inputs, inputs);
    xarxa_data_free(data);
}

TEST(classes_keep_their_order_and_are_then_matched_by_name)
{
    xarxa_data *data, *other;
    xarxa_model *model;
    xarxa_samples samples = named_samples();
    assert_ok(open_samples(&data, samples));
    assert_ok(xarxa_model_create(&model, "linear outputs", data));
    assert_string_equal(xarxa_model_output_name(model, 0), "pear");
    samples.classes = (const char *const[]){"apple", "pear"};
    const xarxa_data_options reading = {XARXA_DATA_DEFAULTS, .samples = &samples};
    assert_ok(xarxa_model_open_training_data(&other, model, NULL, &reading));
    assert_memory_equal(other->samples.targets, ((int32_t[]){1, 0, 1}), 3 * sizeof(int32_t));
    assert_int_equal(xarxa_data_validation_count(other), 1);
    xarxa_data_free(other);
    xarxa_model_free(model);
    xarxa_data_free(data);
}

#define assert_samples_refused(member, value, status, part)         \
    do {                                                            \
        xarxa_data *data;                                           \
        xarxa_samples samples = named_samples();                    \
        samples.member = (value);                                   \
        assert_refused(open_samples(&data, samples), status, part); \
        assert_null(data);                                          \
    } while (0)

TEST(malformed_arrays_are_refused)
{
    assert_samples_refused(size, 0, XARXA_ERROR_USAGE, "_DEFAULTS");
    assert_samples_refused(x.values, NULL, XARXA_ERROR_USAGE, "x needs its values");
    assert_samples_refused(x.type, NULL, XARXA_ERROR_USAGE, "such as f4");
    assert_samples_refused(y.type, "c8", XARXA_ERROR_USAGE, "y needs");
    assert_samples_refused(x.rank, XARXA_MAX_RANK + 1, XARXA_ERROR_USAGE, "at most 8 axes");
    assert_samples_refused(x.sizes[1], -2, XARXA_ERROR_USAGE, "axis 1 is negative");
    assert_samples_refused(x.sizes[1], INT64_MAX, XARXA_ERROR_INPUT, "limit");
}

TEST(targets_that_do_not_fit_are_refused)
{
    assert_samples_refused(y.values, NULL, XARXA_ERROR_USAGE, "there are no targets");
    assert_samples_refused(y.sizes[0], 3, XARXA_ERROR_INPUT, "3 labels");
    assert_samples_refused(class_count, 0, XARXA_ERROR_INPUT, "not 0");
    assert_samples_refused(class_count, 1, XARXA_ERROR_INPUT, "at least two");
    const char *const twins[] = {"a", "a"}, *const unnamed[] = {"a", NULL};
    assert_samples_refused(classes, twins, XARXA_ERROR_INPUT, "two classes are called 'a'");
    assert_samples_refused(classes, unnamed, XARXA_ERROR_USAGE, "class 1 (from 0) needs a name");
    assert_samples_refused(y.values, ((int64_t[]){0, 1, 2, 0}), XARXA_ERROR_INPUT, "label 2");
}

TEST(a_copy_has_the_same_file_and_is_trained_apart)
{
    problem source = problem_create(
        (problem_kind){"input 3; linear 4 name=a; batchnorm; linear 2", .samples = 8});
    assert_ok(xarxa_model_freeze(source.model, "a"));
    xarxa_model *copy;
    assert_ok(xarxa_model_copy(&copy, source.model));
    void *files[3];
    size_t size;
    assert_ok(xarxa_model_save_memory(copy, &files[0], &size));
    assert_ok(xarxa_train(copy, source.data,
                          &(xarxa_train_options){XARXA_TRAIN_DEFAULTS, .device = &one_thread}));
    assert_ok(xarxa_model_save_memory(copy, &files[1], &(size_t){0}));
    assert_ok(xarxa_model_save_memory(source.model, &files[2], &size));
    assert_memory_equal(files[0], files[2], size);
    assert_memory_not_equal(files[0], files[1], size);
    float weights[2][12];
    assert_ok(xarxa_model_get_tensor(source.model, "a.weight", weights[0], 12));
    problem_free(&source);
    assert_ok(xarxa_model_get_tensor(copy, "a.weight", weights[1], 12));
    assert_memory_equal(weights[0], weights[1], sizeof weights[0]);
    for (size_t i = 0; i < COUNT_OF(files); i++)
        xarxa_bytes_free(files[i]);
    xarxa_model_free(copy);
}

TEST(a_task_is_settled_once)
{
    xarxa_model *model;
    assert_ok(xarxa_model_create(&model, "input 2; linear 3", NULL));
    assert_refused(xarxa_model_set_task(model, "guess"), XARXA_ERROR_USAGE, "classify");
    assert_refused(xarxa_model_set_task(model, "reconstruct"), XARXA_ERROR_INPUT, "3");
    assert_ok(xarxa_model_set_task(model, "multilabel"));
    assert_int_equal(model->loss, LOSS_BCE);
    assert_refused(xarxa_model_set_task(model, "regress"), XARXA_ERROR_USAGE, "made to multilabel");
    assert_ok(xarxa_model_set_task(model, NULL));
    assert_ok(xarxa_model_set_task(model, "regress"));
    assert_string_equal(xarxa_model_task(model), "regress");
    assert_int_equal(model->loss, LOSS_MSE);
    xarxa_model_free(model);
}

TEST(a_step_on_data_is_the_step_on_its_arrays)
{
    problem source = problem_create((problem_kind){"input 2x3x3; conv 2; linear 3", .samples = 8});
    const xarxa_arrays batch = {
        XARXA_ARRAYS_DEFAULTS,      4, 2, 3, 3, .floats = source.inputs + 36,
        .labels = source.labels + 2};
    xarxa_model *models[2] = {source.model};
    assert_ok(xarxa_model_copy(&models[1], source.model));
    double losses[2];
    for (int i = 0; i < 2; i++) {
        xarxa_trainer *trainer;
        assert_ok(xarxa_trainer_create(
            &trainer, models[i],
            &(xarxa_train_options){XARXA_TRAIN_DEFAULTS, .device = &one_thread}));
        assert_refused(xarxa_trainer_step_data(trainer, NULL, source.data, 6, 3, NULL),
                       XARXA_ERROR_USAGE, "some of the 8 samples");
        assert_ok(i ? xarxa_trainer_step(trainer, &losses[i], &batch, 0.5)
                    : xarxa_trainer_step_data(trainer, losses, source.data, 2, 4, &(double){0.5}));
        assert_ok(xarxa_trainer_update_model(trainer));
        xarxa_trainer_free(trainer);
    }
    assert_near(losses[0], losses[1], 0);
    assert_memory_equal(models[0]->values, models[1]->values, model_bytes(models[0]));
    xarxa_model_free(models[1]);
    problem_free(&source);
}

typedef struct {
    int cancel;
    char *facts;
} listener;

static void stop_after_two_epochs(const xarxa_progress *progress, void *context)
{
    listener *self = context;
    self->cancel |= progress->event == XARXA_EVENT_EPOCH && progress->epoch == 2;
    if (progress->event == XARXA_EVENT_FINISH)
        assert_ok(text_format(&self->facts, "{\"runs\": [%s], \"step\": %d}", progress->facts,
                              (int)progress->step));
}

TEST(a_run_without_a_folder_stops_at_a_flag_and_gives_its_facts)
{
    problem source =
        problem_create((problem_kind){"input 3; linear 2", .samples = 8, .validation = "0.25"});
    listener heard = {0};
    const xarxa_train_options options = {XARXA_TRAIN_DEFAULTS, .device = &one_thread,
                                         .batch = 2,           .on_progress = stop_after_two_epochs,
                                         .context = &heard,    .cancel = &heard.cancel,
                                         .gives_facts = true};
    assert_int_equal(xarxa_train(source.model, source.data, &options), XARXA_CANCELLED);
    char *page;
    assert_ok(xarxa_report_draw(&page, heard.facts));
    assert_contains(page, "\"stopped_by\":\"interrupted\"");
    xarxa_bytes_free(page);
    assert_takes_json(XARXA_OK, &heard.facts, "step", 6);
    assert_refused(xarxa_report_draw(&page, "{\"runs\": []}"), XARXA_ERROR_INPUT, "list of runs");
    assert_null(page);
    problem_free(&source);
}

TEST(facts_come_as_json)
{
    problem source = problem_create((problem_kind){"input 3; linear 2", .samples = 8});
    xarxa_evaluation *figures;
    char *text;
    assert_takes_json(xarxa_model_describe(&text, source.model, 0, NULL), &text, "parameters", 8);
    assert_refused(xarxa_model_describe(&text, source.model, -1, NULL), XARXA_ERROR_USAGE, "batch");
    assert_refused(xarxa_model_describe(&text, source.model, 1, "fp8"), XARXA_ERROR_USAGE, "fp8");
    assert_null(text);
    assert_takes_json(xarxa_data_describe(&text, source.data), &text, "training_samples", 8);
    assert_ok(xarxa_evaluate(&figures, source.model, source.data, &one_thread));
    assert_takes_json(xarxa_evaluation_describe(&text, figures, NULL, source.model), &text, "loss",
                      figures->loss);
    assert_takes_json(xarxa_folds_describe(&text, &(xarxa_folds){.count = 3}), &text, "count", 3);
    xarxa_evaluation_free(figures);
    problem_free(&source);
}

TEST(categories_may_look_like_numbers)
{
    static const char *const zones[] = {"1", "2", "3", "1", "2", NULL};
    static const double prices[] = {0.5, 1, 2, 3, 4, 5};
    xarxa_table *table;
    xarxa_data *data;
    assert_ok(xarxa_table_create(&table, COUNT_OF(zones)));
    assert_ok(xarxa_table_add_texts(table, "floor", zones));
    assert_ok(xarxa_table_add_categories(table, "zone", zones));
    assert_ok(xarxa_table_add_numbers(table, "y", prices));
    assert_ok(xarxa_data_open(
        &data, NULL,
        &(xarxa_data_options){XARXA_DATA_DEFAULTS, .validation = "0", .table = table}));
    assert_string_equal(text_at(json_array_get(data->columns, 0), "kind"), "number");
    assert_string_equal(text_at(json_array_get(data->columns, 1), "kind"), "category");
    xarxa_data_free(data);
    xarxa_table_free(table);
}

TEST(only_the_systems_refusal_has_a_number)
{
    xarxa_model *model;
    assert_int_equal(xarxa_model_load(&model, "/absent/model.safetensors"), XARXA_ERROR_IO);
    error_prefix("a place");
    assert_int_equal(xarxa_error_number(), ENOENT);
    assert_int_equal(xarxa_model_create(&model, NULL, NULL), XARXA_ERROR_USAGE);
    assert_int_equal(xarxa_error_number(), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats_are_lent_unless_a_sample_has_to_go),
        cmocka_unit_test(classes_keep_their_order_and_are_then_matched_by_name),
        cmocka_unit_test(malformed_arrays_are_refused),
        cmocka_unit_test(targets_that_do_not_fit_are_refused),
        cmocka_unit_test(a_copy_has_the_same_file_and_is_trained_apart),
        cmocka_unit_test(a_task_is_settled_once),
        cmocka_unit_test(a_step_on_data_is_the_step_on_its_arrays),
        cmocka_unit_test(a_run_without_a_folder_stops_at_a_flag_and_gives_its_facts),
        cmocka_unit_test(facts_come_as_json),
        cmocka_unit_test(categories_may_look_like_numbers),
        cmocka_unit_test(only_the_systems_refusal_has_a_number),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
