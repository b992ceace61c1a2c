/* Each of the library's allocations fails in turn, under each call of the API. The call must say
 * so, and every block must be freed. The linker sends the allocations through here. */
#include "support/problem.h"

#include <errno.h>
#include <omp.h>

static struct {
    long countdown; /* the allocation that brings it to zero fails */
    bool tracking;
    void *live[1 << 14];
    size_t live_count;
} heap;

static bool must_fail(void)
{
    return heap.tracking && --heap.countdown == 0;
}

static void *remember(void *block)
{
    if (heap.tracking && block && heap.live_count < COUNT_OF(heap.live))
        heap.live[heap.live_count++] = block;
    return block;
}

static void forget(const void *block)
{
    for (size_t i = heap.live_count; i-- > 0;)
        if (heap.live[i] == block) {
            heap.live[i] = heap.live[--heap.live_count];
            return;
        }
}

void *__real_calloc(size_t count, size_t size), *__wrap_calloc(size_t count, size_t size);
void *__real_realloc(void *block, size_t size), *__wrap_realloc(void *block, size_t size);
int __real_posix_memalign(void **block, size_t alignment, size_t size);
int __wrap_posix_memalign(void **block, size_t alignment, size_t size);
void __real_free(void *block), __wrap_free(void *block);

void *__wrap_calloc(size_t count, size_t size)
{
    return must_fail() ? NULL : remember(__real_calloc(count, size));
}

void *__wrap_realloc(void *block, size_t size)
{
    if (must_fail())
        return NULL;
    forget(block);
    return remember(__real_realloc(block, size));
}

int __wrap_posix_memalign(void **block, size_t alignment, size_t size)
{
    const int error = must_fail() ? ENOMEM : __real_posix_memalign(block, alignment, size);
    remember(error ? NULL : *block);
    return error;
}

void __wrap_free(void *block)
{
    forget(block);
    __real_free(block);
}

/* Waiting for the disk, thousands of times, would take most of this test's time. */
int __wrap_fsync(int file);
int __wrap_fsync(int file)
{
    return file < 0 ? -1 : 0;
}

/* What one attempt makes. It is all freed afterwards, however far the attempt got. */
typedef struct {
    const problem *source;
    xarxa_data *data;
    xarxa_model *model, *copy;
    xarxa_trainer *trainer;
    xarxa_predictor *predictor;
    xarxa_evaluation *evaluation;
    xarxa_options *options;
    xarxa_table *table;
    xarxa_folds *folds;
    xarxa_importance *importance;
    xarxa_data *inputs;
    void *bytes;
    char *texts[2];
} attempt;

static const xarxa_device_options one_thread = {XARXA_DEVICE_DEFAULTS, .threads = 1};

static xarxa_status fine_tune_and_resume(attempt *self)
{
    const xarxa_model_options tuning = {XARXA_MODEL_DEFAULTS, .weights = "model.safetensors",
                                        .freeze = "stem", .reset = "fc"};
    xarxa_train_options options = {XARXA_TRAIN_DEFAULTS, .device = &one_thread, .epochs = 1,
                                   .folder = "run", .force = true};
    TRY(xarxa_model_create_with(&self->model, NULL, self->source->data, &tuning));
    TRY(xarxa_train(self->model, self->source->data, &options));
    options.epochs = 2;
    return xarxa_resume("run", self->source->data, &options);
}

static xarxa_status step_by_step(attempt *self)
{
    const float targets[2 * 3] = {1, 2, 3};
    const xarxa_arrays batch = {XARXA_ARRAYS_DEFAULTS,          .count = 2,         .channels = 4,
                                .floats = self->source->inputs, .targets = targets, .outputs = 3};
    const xarxa_train_options options = {XARXA_TRAIN_DEFAULTS, .device = &one_thread};
    double loss;
    TRY(xarxa_data_from_arrays(&self->data, &batch, &batch, NULL));
    TRY(xarxa_model_create(&self->model, "input 4; linear 5; relu; linear 3", NULL));
    TRY(xarxa_trainer_create(&self->trainer, self->model, &options));
    TRY(xarxa_trainer_step(self->trainer, &loss, &batch, 0));
    TRY(xarxa_trainer_update_model(self->trainer));
    TRY(xarxa_evaluate(&self->evaluation, self->model, self->data, &one_thread));
    return xarxa_model_export(self->model, "half.safetensors",
                              &(xarxa_export_options){XARXA_EXPORT_DEFAULTS, .precision = "fp16"});
}

static xarxa_status through_onnx(attempt *self)
{
    const xarxa_predictor_options options = {XARXA_PREDICTOR_DEFAULTS, .device = &one_thread};
    float outputs[3];
    TRY(xarxa_model_export(self->source->model, "model.onnx", NULL));
    TRY(xarxa_model_load(&self->model, "model.onnx"));
    TRY(xarxa_predictor_create(&self->predictor, self->model, &options));
    return xarxa_predict_data(self->predictor, outputs, self->source->data, 0, 1);
}

static xarxa_status open_sequences(attempt *self)
{
    return xarxa_model_load(&self->model, "steps.onnx");
}

static xarxa_status as_a_front_end(attempt *self)
{
    static const double sizes[] = {1, 2, 4, 3, 9, 5};
    static const char *const kinds[] = {"a", "b", "a", "b", "a", "b"};
    size_t size;
    TRY(xarxa_options_create(&self->options));
    TRY(xarxa_options_set(self->options, "target", "kind"));
    TRY(xarxa_table_create(&self->table, COUNT_OF(sizes)));
    TRY(xarxa_table_add_numbers(self->table, "size", sizes));
    TRY(xarxa_table_add_texts(self->table, "kind", kinds));
    xarxa_options_data(self->options)->table = self->table;
    TRY(xarxa_data_open(&self->data, NULL, xarxa_options_data(self->options)));
    TRY(xarxa_model_create(&self->model, NULL, self->data));
    return xarxa_model_save_memory(self->model, &self->bytes, &size);
}

static xarxa_status as_a_binding(attempt *self)
{
    static const float x[] = {1, 2, 3, 4};
    static const int8_t y[] = {0, 1, XARXA_IGNORE, 1};
    const xarxa_samples samples = {XARXA_SAMPLES_DEFAULTS,
                                   .x = {x, "f4", 1, {4}},
                                   .y = {y, "i1", 1, {4}},
                                   .sample_weights = {x, "f4", 1, {4}},
                                   .classes = (const char *const[]){"b", "a"},
                                   .class_count = 2};
    const xarxa_data_options reading = {XARXA_DATA_DEFAULTS, .samples = &samples};
    TRY(xarxa_data_open(&self->data, NULL, &reading));
    TRY(xarxa_model_create(&self->model, "linear outputs", self->data));
    TRY(xarxa_model_copy(&self->copy, self->model));
    TRY(xarxa_model_open_data(&self->inputs, self->copy, NULL, &reading));
    TRY(xarxa_trainer_create(&self->trainer, self->copy,
                             &(xarxa_train_options){XARXA_TRAIN_DEFAULTS, .device = &one_thread}));
    TRY(xarxa_trainer_step_data(self->trainer, NULL, self->inputs, 0, 3, NULL));
    TRY(xarxa_evaluate(&self->evaluation, self->model, self->inputs, &one_thread));
    TRY(xarxa_evaluation_describe(&self->texts[0], self->evaluation, NULL, self->model));
    return xarxa_model_describe(&self->texts[1], self->model, 0, NULL);
}

static xarxa_status as_a_job_on_a_table(attempt *self)
{
    const xarxa_data_options reading = {XARXA_DATA_DEFAULTS, .sample_weights = "w", .folds = 2,
                                        .keep = "w"};
    const xarxa_train_options training = {XARXA_TRAIN_DEFAULTS, .device = &one_thread, .epochs = 1};
    const xarxa_fold_options folding = {XARXA_FOLD_DEFAULTS, .path = "a.csv", .data = &reading,
                                        .network = "linear 2", .train = &training};
    TRY(xarxa_data_open(&self->data, "a.csv", &reading));
    TRY(xarxa_model_create(&self->model, folding.network, self->data));
    TRY(xarxa_train_folds(&self->folds, self->model, self->data, &folding));
    TRY(xarxa_model_open_inputs(&self->inputs, self->model, "a.csv", &reading));
    return xarxa_measure_importance(
        &self->importance, self->model, self->data,
        &(xarxa_importance_options){XARXA_IMPORTANCE_DEFAULTS, .device = &one_thread});
}

static xarxa_status on_pictures_in_memory(attempt *self)
{
    static const char file[] = "P6 3 1 255 abcdefghi";
    const xarxa_picture frame = {XARXA_PICTURE_DEFAULTS, file, 2, 2, .format = "bgra"};
    const xarxa_picture bytes = {XARXA_PICTURE_DEFAULTS, .file = file, sizeof file - 1};
    float values[4 * 4];
    TRY(xarxa_model_create(&self->model, "input 1x4x4; linear 2", NULL));
    TRY(xarxa_predictor_create(
        &self->predictor, self->model,
        &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS, .device = &one_thread}));
    TRY(xarxa_predict_picture(self->predictor, values, &frame));
    TRY(xarxa_predict_picture(self->predictor, values, &bytes));
    return xarxa_model_prepare_picture(self->model, values, &frame);
}

static xarxa_status on_a_task(attempt *self, const char *task)
{
    const xarxa_data_options reading = {XARXA_DATA_DEFAULTS, .task = task, .target = "tags"};
    float outputs[3];
    TRY(xarxa_data_open(&self->data, "a.csv", &reading));
    TRY(xarxa_model_create(&self->model, "linear outputs", self->data));
    TRY(xarxa_train(
        self->model, self->data,
        &(xarxa_train_options){XARXA_TRAIN_DEFAULTS, .device = &one_thread, .epochs = 1}));
    TRY(xarxa_model_open_data(&self->inputs, self->model, "a.csv", NULL));
    TRY(xarxa_evaluate(&self->evaluation, self->model, self->inputs, &one_thread));
    TRY(xarxa_predictor_create(
        &self->predictor, self->model,
        &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS, .device = &one_thread}));
    return xarxa_predict_data(self->predictor, outputs, self->inputs, 0, 1);
}

static xarxa_status with_several_labels(attempt *self)
{
    return on_a_task(self, "multilabel");
}

static xarxa_status as_an_autoencoder(attempt *self)
{
    return on_a_task(self, "reconstruct");
}

static xarxa_status as_a_segmentation(attempt *self)
{
    const xarxa_data_options reading = {XARXA_DATA_DEFAULTS, .image_size = 2, .validation = "0.5"};
    const xarxa_train_options training = {XARXA_TRAIN_DEFAULTS, .device = &one_thread, .epochs = 1,
                                          .class_weights = "balanced"};
    TRY(xarxa_data_open(&self->data, "pairs.csv", &reading));
    TRY(xarxa_model_create(&self->model, "conv 2 kernel=1", self->data));
    TRY(xarxa_train(self->model, self->data, &training));
    TRY(xarxa_predictor_create(
        &self->predictor, self->model,
        &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS, .device = &one_thread}));
    uint8_t pixels[9] = {0};
    return xarxa_segment(self->predictor, (int32_t[9]){0},
                         &(xarxa_picture){XARXA_PICTURE_DEFAULTS, pixels, 3, 3, .format = "grey"});
}

static xarxa_status as_source_code(attempt *self)
{
    xarxa_export_report report = {XARXA_EXPORT_REPORT_DEFAULTS};
    xarxa_export_options options = {XARXA_EXPORT_DEFAULTS, .report = &report};
    TRY(xarxa_data_open(&self->data, "a.csv", NULL));
    TRY(xarxa_model_create(&self->model, "linear 2; tanh; linear outputs", self->data));
    TRY(xarxa_model_export(self->model, "floats.c", &options));
    options.precision = "int8";
    options.data = self->data;
    TRY(xarxa_model_export(self->model, "integers.c", &options));
    assert_true(report.measured > 0 && report.flash_bytes > 0);
    return HAS_ONNX ? xarxa_model_export(
                          self->model, "whole.onnx",
                          &(xarxa_export_options){XARXA_EXPORT_DEFAULTS, .complete = true})
                    : XARXA_OK;
}

static void fail_each_allocation(xarxa_status (*calls)(attempt *self))
{
    problem source = problem_create((problem_kind){
        "input 2x4x4; conv 3 name=stem; batchnorm; gelu; linear 3 name=fc", .samples = 4});
    assert_ok(xarxa_model_save(source.model, "model.safetensors"));
    long failures = 0, reported = 0;
    for (bool failed = true; failed; failures += failed) {
        attempt made = {.source = &source};
        heap.countdown = failures + 1;
        heap.tracking = true;
        const xarxa_status status = calls(&made);
        xarxa_folds_free(made.folds);
        xarxa_importance_free(made.importance);
        xarxa_data_free(made.inputs);
        xarxa_evaluation_free(made.evaluation);
        xarxa_predictor_free(made.predictor);
        xarxa_trainer_free(made.trainer);
        xarxa_model_free(made.model);
        xarxa_model_free(made.copy);
        xarxa_data_free(made.data);
        xarxa_table_free(made.table);
        xarxa_options_free(made.options);
        xarxa_bytes_free(made.bytes);
        xarxa_bytes_free(made.texts[0]);
        xarxa_bytes_free(made.texts[1]);
        heap.tracking = false;
        failed = heap.countdown <= 0;
        reported += status != XARXA_OK;
        if (heap.live_count > 0 ||
            (status != XARXA_OK && !(failed && status == XARXA_ERROR_MEMORY)))
            FAIL_TEST("allocation %ld left %zu blocks, and status %d: %s", failures + 1,
                      heap.live_count, status, xarxa_error_message());
    }
    print_message("%ld allocations failed, and %ld were reported\n", failures, reported);
    assert_true(reported > 50 && reported >= failures * 9 / 10); /* a few can be done without */
    problem_free(&source);
}

TEST(fine_tuning_and_resuming_report_it_and_leak_nothing)
{
    fail_each_allocation(fine_tune_and_resume);
}

TEST(a_loop_of_steps_reports_it_and_leaks_nothing)
{
    fail_each_allocation(step_by_step);
}

TEST(a_front_ends_calls_report_it_and_leak_nothing)
{
    fail_each_allocation(as_a_front_end);
    fail_each_allocation(as_a_binding);
}

TEST(weights_folds_and_importance_report_it_and_leak_nothing)
{
    write_text("a.csv", "k,w,y\na,1,p\nb,2,q\na,1,q\nb,3,p\na,2,p\nb,1,q\na,1,p\nb,1,q\n");
    fail_each_allocation(as_a_job_on_a_table);
}

TEST(pictures_in_memory_report_it_and_leak_nothing)
{
    fail_each_allocation(on_pictures_in_memory);
}

TEST(labels_and_autoencoders_report_it_and_leak_nothing)
{
    write_text("a.csv", "k,x,tags\na,1,cat|dog\nb,2,Cat\na,4,\nb,3,dog;eel\na,2,eel\n");
    fail_each_allocation(with_several_labels);
    fail_each_allocation(as_an_autoencoder);
}

TEST(a_segmentation_reports_it_and_leaks_nothing)
{
    omp_set_num_threads(1); /* the count of allocations is not shared between threads */
    write_text("a.pgm", "P2 3 2 255 1 2 3 4 5 6");
    write_text("a_mask.pgm", "P2 3 2 255 0 1 1 0 255 1");
    write_text("pairs.csv", "a.pgm,a_mask.pgm\na.pgm,a_mask.pgm\n");
    fail_each_allocation(as_a_segmentation);
}

TEST(exporting_the_whole_way_reports_it_and_leaks_nothing)
{
    omp_set_num_threads(1);
    write_text(
        "a.csv",
        "k,t,y\na,1700000001,p\nb,1700000004,q\na,1700000001,q\nb,1700000002,p\na,1700000002,p\n");
    fail_each_allocation(as_source_code);
}

TEST(onnx_reports_it_and_leaks_nothing)
{
    if (!HAS_ONNX)
        skip();
    fail_each_allocation(through_onnx);
    xarxa_model *model;
    assert_ok(xarxa_model_create(&model,
                                 "input 4x6; classtoken; attention 2 causal=yes; rmsnorm; gru 2; "
                                 "scale; rearrange 10 axes=5x2 order=1x0",
                                 NULL));
    assert_ok(xarxa_model_export(model, "steps.onnx", NULL));
    xarxa_model_free(model);
    fail_each_allocation(open_sequences);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(fine_tuning_and_resuming_report_it_and_leak_nothing),
        SCRATCH_TEST(a_loop_of_steps_reports_it_and_leaks_nothing),
        SCRATCH_TEST(a_front_ends_calls_report_it_and_leak_nothing),
        SCRATCH_TEST(weights_folds_and_importance_report_it_and_leak_nothing),
        SCRATCH_TEST(pictures_in_memory_report_it_and_leak_nothing),
        SCRATCH_TEST(labels_and_autoencoders_report_it_and_leak_nothing),
        SCRATCH_TEST(a_segmentation_reports_it_and_leaks_nothing),
        SCRATCH_TEST(exporting_the_whole_way_reports_it_and_leaks_nothing),
        SCRATCH_TEST(onnx_reports_it_and_leaks_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
