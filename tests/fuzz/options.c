/* The target for options that are set by name, and for the lists, pairs and patterns in their
 * values. An input is a byte that chooses the data, and then a name and a value in turn. */
#include "fuzz.h"

#include "options/options.h"

#include <string.h>

static const struct {
    const char *path, *window;
} sources[] = {{"table.csv", NULL}, {"table.csv", "2"}, {"pictures", NULL}};

static xarxa_status set_all(xarxa_options *options, fuzz_input input)
{
    xarxa_status status = XARXA_OK;
    while (status == XARXA_OK && input.size > 0) {
        char *name = fuzz_text(fuzz_take_part(&input)), *value = fuzz_text(fuzz_take_part(&input));
        status = xarxa_options_set(options, name, value);
        free(name);
        free(value);
    }
    return status;
}

/* What a checkpoint keeps of a recipe can be read again. */
static void record_and_restore(const xarxa_train_options *recipe)
{
    json_t *record = options_record(SCOPE(train), recipe);
    xarxa_train_options again = {XARXA_TRAIN_DEFAULTS};
    REQUIRE(record);
    REQUIRE_OK(options_restore(SCOPE(train), &again, record));
    REQUIRE(again.epochs == recipe->epochs && again.learning_rate == recipe->learning_rate);
    json_decref(record);
}

/* A number has been read by now, and could ask for any amount of work. A path could name any file,
 * and a device any driver. */
static bool is_safe_to_use(const option *row, const xarxa_options *options)
{
    static const char *const unused[] = {"out",          "trace",         "weights",
                                         "load-kernels", "write-kernels", "gpu-libs"};
    const char *validation = options->data.validation, *kernel = options->filter.kernel;
    const char *device = options->device.name;
    if (strcmp(row->name, "val") == 0)
        return validation && text_parse_real(validation, &(double){0});
    if (strcmp(row->name, "kernel") == 0)
        return kernel && !strchr(kernel, '/');
    if (strcmp(row->name, "device") == 0)
        return device && (text_starts_with(device, "cpu") || text_starts_with(device, "reference"));
    return row->type == OPTION_TEXT && !TEXT_IS_AMONG(row->name, unused);
}

static bool at_once(void *context)
{
    (void)context;
    return true;
}

static xarxa_status use_model(xarxa_model *model, const xarxa_data *data, xarxa_options *options)
{
    options->train.should_cancel = at_once;
    xarxa_status status = xarxa_train(model, data, &options->train);
    if (status != XARXA_OK && status != XARXA_CANCELLED)
        return status;
    xarxa_predictor *predictor;
    TRY(xarxa_predictor_create(&predictor, model, &options->predictor));
    float *outputs;
    REQUIRE_OK(ALLOCATE(outputs, xarxa_predictor_output_size(predictor)));
    status = xarxa_predict_data(predictor, outputs, data, 0, 1);
    free(outputs);
    xarxa_predictor_free(predictor);
    return status;
}

static xarxa_status use_texts(xarxa_options *options, const char *path)
{
    uint8_t from[] = {0, 255, 7, 128}, to[sizeof from];
    if (options->filter.kernel)
        TRY(xarxa_filter(&(xarxa_image){to, 2, 2, 0, 1}, &(xarxa_image){from, 2, 2, 0, 1},
                         &options->filter));
    xarxa_data *data;
    TRY(xarxa_data_open(&data, path, &options->data));
    xarxa_model *model;
    xarxa_status status = xarxa_model_create_with(
        &model, "flatten; linear 2 name=body.0; linear outputs name=head", data, &options->model);
    if (status == XARXA_OK)
        status = use_model(model, data, options);
    xarxa_model_free(model);
    xarxa_data_free(data);
    return status;
}

static xarxa_status set_and_use(xarxa_options *options, fuzz_input input)
{
    const unsigned source = fuzz_take_choice(&input, COUNT_OF(sources));
    TRY(set_all(options, input));
    TRY(xarxa_check_train_options(&options->train));
    record_and_restore(&options->train);
    for (const option *each = option_table; each->name; each++)
        if (!is_safe_to_use(each, options))
            REQUIRE_OK(xarxa_options_set(options, each->name, NULL));
    REQUIRE_OK(xarxa_options_set(options, "threads", "1"));
    REQUIRE_OK(xarxa_options_set(options, "window", sources[source].window));
    return use_texts(options, sources[source].path);
}

xarxa_status fuzz_options(fuzz_input input)
{
    xarxa_options *options;
    REQUIRE_OK(xarxa_options_create(&options));
    const xarxa_status status = set_and_use(options, input);
    xarxa_options_free(options);
    return status;
}
