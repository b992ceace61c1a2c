/* Targets for descriptions, and for the files that hold models. */
#include "fuzz.h"

#include "base/file.h"
#include "inspect/inspect.h"
#include "model/model.h"

#include <string.h>

static const xarxa_device_options one_thread = {XARXA_DEVICE_DEFAULTS, .name = "cpu", .threads = 1};

/* The table that the seeds' models were trained on: seeds.py writes it. */
static const char table_path[] = "table.csv";

static bool is_quick_to_run(const network *network)
{
    enum { MOST_WORK = 20000 };
    size_t work = size_add(network->total_size, shape_size(network->input));
    for (const layer *each = network->layers; each < network->layers + network->count; each++) {
        const extent kernel = each->window.kernel;
        const size_t taps = size_multiply((size_t)kernel.height, (size_t)kernel.width);
        work = size_add(work, size_multiply(shape_size(each->output), MAX(taps, 1)));
    }
    return work <= MOST_WORK;
}

static void predict_and_step(xarxa_model *model)
{
    enum { BATCH = 2 };
    const shape input = model->network->input;
    float *inputs, *outputs;
    REQUIRE_OK(ALLOCATE(inputs, BATCH * shape_size(input)));
    REQUIRE_OK(ALLOCATE(outputs, BATCH * xarxa_model_output_size(model)));
    xarxa_predictor *predictor;
    const xarxa_predictor_options options = {XARXA_PREDICTOR_DEFAULTS, .device = &one_thread,
                                             .batch = BATCH};
    if (xarxa_predictor_create(&predictor, model, &options) == XARXA_OK)
        (void)xarxa_predict(predictor, outputs, inputs, BATCH);
    xarxa_predictor_free(predictor);

    const bool classifies = xarxa_model_class_count(model) > 0;
    const xarxa_arrays batch = {XARXA_ARRAYS_DEFAULTS,
                                .count = BATCH,
                                .channels = (int)shape_size(input),
                                .floats = inputs,
                                .labels = classifies ? (const int32_t[BATCH]){0, 1} : NULL,
                                .targets = classifies ? NULL : outputs,
                                .outputs = classifies ? 0 : (int)xarxa_model_output_size(model)};
    xarxa_trainer *trainer;
    const xarxa_train_options recipe = {XARXA_TRAIN_DEFAULTS, .device = &one_thread,
                                        .batch = BATCH};
    if (xarxa_trainer_create(&trainer, model, &recipe) == XARXA_OK)
        (void)xarxa_trainer_step(trainer, NULL, &batch, 0);
    xarxa_trainer_free(trainer);
    free(inputs);
    free(outputs);
}

/* A model that was accepted can be described and run, and opens again once it is saved. */
static void use_model(xarxa_model *model)
{
    json_t *facts;
    (void)inspect_model(&facts, model, 2, NULL);
    json_decref(facts);
    if (!is_quick_to_run(model->network))
        return;
    if (xarxa_model_save(model, "saved.safetensors") == XARXA_OK) {
        xarxa_model *again;
        REQUIRE_OK(xarxa_model_load(&again, "saved.safetensors"));
        REQUIRE(strcmp(xarxa_model_description(again), xarxa_model_description(model)) == 0);
        xarxa_model_free(again);
    }
    predict_and_step(model);
}

/* The first byte chooses what is known of the data. */
xarxa_status fuzz_description(fuzz_input input)
{
    static const network_fit fits[] = {
        {.outputs = 0},
        {.input = {2, 6, 5, SHAPE_IMAGE}, .outputs = 3},
        {.input = {7, 1, 1, SHAPE_FLAT}, .outputs = 1, .overrides = true},
        {.input = {3, 4, 4, SHAPE_IMAGE}, .outputs = 2, .head = 1}};
    const network_fit fit = fits[fuzz_take_choice(&input, COUNT_OF(fits))];
    char *text = fuzz_text(input);
    network *parsed, *again;
    const xarxa_status status = network_parse(&parsed, text, "subject", fit);
    free(text);
    TRY(status);
    /* What a model file keeps of it means the same. */
    REQUIRE_OK(network_parse(&again, parsed->description, "resolved", (network_fit){0}));
    REQUIRE(strcmp(again->description, parsed->description) == 0);
    REQUIRE(again->total_size == parsed->total_size);
    xarxa_model *model = NULL;
    if (is_quick_to_run(parsed) && xarxa_model_create(&model, parsed->description, NULL) == 0)
        use_model(model);
    xarxa_model_free(model);
    network_free(again);
    network_free(parsed);
    return XARXA_OK;
}

xarxa_status fuzz_onnx(fuzz_input input)
{
    xarxa_model *model;
    fuzz_write("subject.onnx", input);
    TRY(xarxa_model_load(&model, "subject.onnx"));
    use_model(model);
    xarxa_model_free(model);
    return XARXA_OK;
}

/* ---- safetensors ---- */

/* No mutation keeps a header's length right. An input is therefore a header and, as a second part,
 * the tensors' bytes. */
static xarxa_status parse_parts(safetensors *file, fuzz_input input)
{
    const fuzz_input header = fuzz_take_part(&input);
    const uint64_t length = header.size;
    const size_t size = sizeof length + header.size + input.size;
    REQUIRE_OK(ALLOCATE(file->file, size));
    memcpy(file->file, &length, sizeof length);
    memcpy(file->file + sizeof length, header.bytes, header.size);
    memcpy(file->file + sizeof length + header.size, input.bytes, input.size);
    return safetensors_parse(file, file->file, size);
}

/* Nor does any keep a checksum right. The seeds have none, and call their `format_version` just
 * `version`, so that none is expected. Our own writer then makes a true file of them. */
static void write_with_checksum(const safetensors *file, const char *path)
{
    safetensors copy = {.metadata = json_deep_copy(file->metadata)};
    if (safetensors_metadata(file, "version"))
        REQUIRE_OK(safetensors_set(&copy, "format_version", safetensors_metadata(file, "version")));
    for (size_t i = 0; i < file->count; i++) {
        const stored_tensor *t = &file->tensors[i];
        void *bytes;
        REQUIRE_OK(safetensors_add(&copy, t->name, t->type, t->rank, t->dimensions, &bytes));
        memcpy(bytes, t->bytes, t->size);
    }
    REQUIRE_OK(safetensors_write(&copy, path));
    safetensors_free(&copy);
}

static xarxa_status open_model(const char *path)
{
    xarxa_model *model;
    TRY(xarxa_model_load(&model, path));
    use_model(model);
    /* A model file also says how to read a table. */
    xarxa_data *data;
    xarxa_evaluation *evaluation = NULL;
    if (xarxa_model_open_data(&data, model, table_path, NULL) == XARXA_OK &&
        is_quick_to_run(model->network))
        (void)xarxa_evaluate(&evaluation, model, data, &one_thread);
    xarxa_evaluation_free(evaluation);
    xarxa_data_free(data);
    xarxa_model_free(model);
    return XARXA_OK;
}

static xarxa_status open_weights(const char *path)
{
    const xarxa_model_options options = {XARXA_MODEL_DEFAULTS, .weights = path,
                                         .normalize = "none"};
    xarxa_model *model;
    TRY(xarxa_model_create_with(&model, "input 2; linear 2; batchnorm", NULL, &options));
    xarxa_model_free(model);
    return XARXA_OK;
}

/* The first byte chooses between the parts of a model, those of bare weights, and a whole file. */
xarxa_status fuzz_safetensors(fuzz_input input)
{
    const unsigned form = fuzz_take_choice(&input, 3);
    if (form == 2) {
        fuzz_write("subject", input);
        return input.size > 0 && input.bytes[0] == 8 ? NOT_OURS : open_weights("subject");
    }
    safetensors file = {0};
    const xarxa_status status = parse_parts(&file, input);
    if (status == XARXA_OK)
        write_with_checksum(&file, "subject");
    safetensors_free(&file);
    TRY(status);
    return form == 0 ? open_model("subject") : open_weights("subject");
}

/* A checkpoint could name any file as its data. */
static bool names_other_files(const safetensors *file)
{
    const char *text = safetensors_metadata(file, "training");
    json_t *record = json_loads(text ? text : "", 0, NULL);
    const json_t *source = json_object_get(record, "data");
    const char *path = json_string_value(json_object_get(source, "path"));
    const char *validation = json_string_value(json_object_get(source, "validation"));
    const bool does = (path && strcmp(path, table_path) != 0) ||
                      (validation && !text_parse_real(validation, &(double){0}));
    json_decref(record);
    return does;
}

static bool at_once(void *context)
{
    (void)context;
    return true;
}

/* Resumes a run for one step, after which it writes its files. */
xarxa_status fuzz_checkpoint(fuzz_input input)
{
    safetensors file = {0};
    xarxa_status status = parse_parts(&file, input);
    if (status == XARXA_OK && names_other_files(&file))
        status = NOT_OURS;
    REQUIRE_OK(file_make_folder("run"));
    if (status == XARXA_OK)
        write_with_checksum(&file, "run/checkpoint.safetensors");
    safetensors_free(&file);
    TRY(status);
    fuzz_write("run/metrics.jsonl", (fuzz_input){0});
    status = xarxa_resume("run", NULL,
                          &(xarxa_train_options){XARXA_TRAIN_DEFAULTS, .device = &one_thread,
                                                 .should_cancel = at_once});
    return status == XARXA_CANCELLED ? XARXA_OK : status;
}
