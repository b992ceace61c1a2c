/* xarxa bench: a network's speed on random data, through real training or prediction. */
#include "base/random.h"
#include "base/system.h"
#include "command.h"
#include "energy.h"
#include "inspect/meters.h"

#include <limits.h>

/* Enough samples that they do not all stay in cache, as real ones would not. */
enum { DATA_VALUES = 4 << 20, MOST_SAMPLES = 1 << 16, WARM_UP_STEPS = 2 };

typedef struct {
    const settings *settings;
    xarxa_model *model;
    json_t *facts, *result;
    xarxa_arrays arrays;
    float *inputs, *targets;
    uint8_t *pixels; /* in the place of `inputs` */
    int32_t *labels;
    size_t batch;
    int steps_left;
    double deadline;
    double cold_samples, cold_seconds; /* up to the first report */
    char *profile;
} benchmark;

/* The sizes alone. A sequence or a picture that the network keeps has a target at each place. */
static xarxa_arrays describe_arrays(const benchmark *self)
{
    int64_t sizes[XARXA_MAX_RANK] = {0};
    const int rank = xarxa_model_input_shape(self->model, sizes);
    const bool has_steps = rank == 2 || number_at(self->facts, "tokens") > 0;
    const char *loss = self->settings->options.train.loss;
    int64_t result[XARXA_MAX_RANK];
    const bool has_pixels = xarxa_model_output_shape(self->model, result) == 3 && rank == 3 &&
                            result[1] == sizes[1] && result[2] == sizes[2] &&
                            sizes[1] * sizes[2] > 1 && result[0] > 1 &&
                            (!loss || text_same_word(loss, "ce"));
    const int target_steps =
        has_pixels ? (int)(sizes[1] * sizes[2]) : (int)number_at(self->facts, "output_steps");
    return (xarxa_arrays){XARXA_ARRAYS_DEFAULTS,
                          .steps = has_steps ? (int)sizes[0] : 0,
                          .channels = (int)sizes[has_steps],
                          .height = has_steps ? 0 : (int)sizes[1],
                          .width = (int)sizes[2],
                          .target_steps = target_steps,
                          .outputs =
                              (int)xarxa_model_output_size(self->model) / MAX(target_steps, 1)};
}

static xarxa_status generate(benchmark *self)
{
    xarxa_arrays *arrays = &self->arrays;
    *arrays = describe_arrays(self);
    const size_t size = xarxa_model_input_size(self->model);
    const size_t outputs = xarxa_model_output_size(self->model);
    const size_t places = (size_t)MAX(arrays->target_steps, 1);
    const size_t count =
        ROUND_UP(MAX(MIN(DATA_VALUES / MAX(size, outputs), MOST_SAMPLES), 1), self->batch);
    if (size_multiply(count, size + outputs) > system_memory_bytes() / sizeof(float))
        return FAIL(XARXA_ERROR_MEMORY, "a batch of %zu does not fit in this machine's %s",
                    self->batch, text_bytes(system_memory_bytes()).text);
    /* Real pictures are trained on as bytes. Small ones need no normalising. */
    const bool as_bytes = arrays->width > 0 && !self->settings->inference;
    const uint64_t tokens = (uint64_t)number_at(self->facts, "tokens");
    TRY(as_bytes ? ALLOCATE_ALIGNED(self->pixels, count * size)
                 : ALLOCATE_ALIGNED(self->inputs, count * size));
    TRY(ALLOCATE_ALIGNED(self->targets, count * outputs));
    TRY(ALLOCATE(self->labels, count * places));
    const uint64_t key = random_key((uint64_t)self->settings->options.train.seed, STREAM_GENERATED);
    for (size_t i = 0; i < count * size; i++)
        if (as_bytes)
            self->pixels[i] = (uint8_t)(1 + random_at(key, i) % 3);
        else
            self->inputs[i] = tokens > 0 ? (float)(random_at(key, i) % tokens)
                                         : (float)(2 * random_unit(key, i) - 1);
    for (size_t i = 0; i < count * outputs; i++)
        self->targets[i] = (float)random_unit(key + 1, i);
    for (size_t i = 0; i < count * places; i++)
        self->labels[i] = (int32_t)(i % (size_t)arrays->outputs);

    const char *loss = self->settings->options.train.loss;
    const bool classifies = arrays->outputs > 1 && (!loss || text_same_word(loss, "ce"));
    arrays->count = count;
    arrays->channels_last = as_bytes;
    arrays->floats = self->inputs;
    arrays->bytes = self->pixels;
    arrays->labels = classifies ? self->labels : NULL;
    arrays->targets = classifies ? NULL : self->targets;
    return XARXA_OK;
}

static void record(benchmark *self, double samples_per_second, const char *cost)
{
    const double flops = number_at(json_object_get(self->facts, cost), "flops");
    json_decref(self->result);
    self->result =
        json_pack("{so so sI sb sO}", "samples_per_second", json_figure(samples_per_second),
                  "gflops", json_figure(1e-9 * flops * samples_per_second), "batch",
                  (json_int_t)self->batch, "inference", self->settings->inference, "precision",
                  json_object_get(self->facts, "precision"));
}

static void on_progress(const xarxa_progress *progress, void *context)
{
    benchmark *self = context;
    if (progress->event == XARXA_EVENT_START) {
        print_call_notes(self->settings);
        self->deadline += system_seconds();
    }
    print_later_notes(self->settings);
    /* The first steps touch their memory for the first time. They count only in a run that is
     * hardly longer. */
    const double seconds = progress->train_seconds,
                 samples = seconds * progress->samples_per_second;
    if (progress->event != XARXA_EVENT_START && self->cold_seconds == 0) {
        self->cold_samples = samples;
        self->cold_seconds = seconds;
    }
    if (progress->event != XARXA_EVENT_FINISH)
        return;
    const double warm_samples = samples - self->cold_samples;
    record(self,
           warm_samples > self->cold_samples / 2 ? warm_samples / (seconds - self->cold_seconds)
                                                 : progress->samples_per_second,
           "training");
    (void)add_run_energy(self->result, progress);
    free(self->profile);
    (void)text_copy(&self->profile, progress->profile);
}

static bool is_over(void *context)
{
    benchmark *self = context;
    self->steps_left -= self->steps_left > 0;
    return self->steps_left == 0 && system_seconds() >= self->deadline;
}

static xarxa_status time_training(benchmark *self, double seconds)
{
    const settings *settings = self->settings;
    xarxa_train_options options = settings->options.train;
    options.epochs = INT_MAX;
    options.optimizer = options.optimizer ? options.optimizer : "sgd";
    options.schedule = "constant";
    options.learning_rate = 1e-4; /* random targets must not make it diverge */
    options.on_progress = on_progress;
    options.should_cancel = is_over;
    options.context = self;
    self->steps_left = WARM_UP_STEPS;
    self->deadline = seconds;

    xarxa_data *data;
    TRY(xarxa_data_from_arrays(&data, &self->arrays, NULL,
                               &(xarxa_data_options){XARXA_DATA_DEFAULTS, .validation = "0"}));
    xarxa_model *model;
    xarxa_status status = xarxa_model_create_with(
        &model, xarxa_model_description(self->model), data,
        &(xarxa_model_options){XARXA_MODEL_DEFAULTS, .seed = settings->options.train.seed,
                               .normalize = "none"});
    if (status == XARXA_OK)
        status = xarxa_train(model, data, &options);
    xarxa_model_free(model);
    xarxa_data_free(data);
    return status == XARXA_CANCELLED ? XARXA_OK : status;
}

/* A server's inputs have just been written, so one batch is used again and again. */
static xarxa_status predict_for(benchmark *self, xarxa_predictor *predictor, double seconds)
{
    energy_meter *meter = NULL;
    xarxa_status status = meter_start(&meter, self->settings);
    const double start = system_seconds();
    double elapsed = 0;
    size_t samples = 0;
    for (; status == XARXA_OK && elapsed < seconds; samples += self->batch) {
        status = xarxa_predict(predictor, self->targets, self->inputs, self->batch);
        elapsed = system_seconds() - start;
    }
    energy_stop(meter);
    record(self, (double)samples / elapsed, "prediction");
    return meter_finish(meter, status, self->result, (double)samples);
}

static xarxa_status time_predictor(benchmark *self, xarxa_predictor *predictor, profile **profile,
                                   double seconds)
{
    const xarxa_train_options *options = &self->settings->options.train;
    for (int i = 0; i < WARM_UP_STEPS; i++)
        TRY(xarxa_predict(predictor, self->targets, self->inputs, self->batch));
    if (options->profile || options->trace)
        TRY(inspect_profile_predictor(profile, predictor, options->trace != NULL));
    if (options->trace)
        TRY(profile_check_trace_path(options->trace));
    TRY(predict_for(self, predictor, seconds));
    if (options->trace)
        TRY(profile_write_trace(*profile, options->trace));
    if (!options->profile)
        return XARXA_OK;
    json_t *rows = profile_rows(*profile);
    const xarxa_status status = json_serialize(&self->profile, rows);
    json_decref(rows);
    return status;
}

static xarxa_status time_prediction(benchmark *self, double seconds)
{
    xarxa_predictor *predictor;
    TRY(xarxa_predictor_create(&predictor, self->model,
                               &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS,
                                                          .device = &self->settings->options.device,
                                                          .batch = (int)self->batch, .raw = true}));
    print_call_notes(self->settings);
    profile *profile = NULL;
    const xarxa_status status = time_predictor(self, predictor, &profile, seconds);
    print_later_notes(self->settings);
    profile_free(profile);
    xarxa_predictor_free(predictor);
    return status;
}

static xarxa_status measure(benchmark *self)
{
    const settings *settings = self->settings;
    TRY(xarxa_model_create(&self->model, settings->network, NULL));
    TRY(inspect_model(&self->facts, self->model, (int)self->batch,
                      settings->options.device.precision));
    TRY(generate(self));
    const double seconds = settings->seconds > 0 ? settings->seconds : 2;
    TRY(settings->inference ? time_prediction(self, seconds) : time_training(self, seconds));
    if (self->profile)
        TRY(add_profile(self->result, self->profile, &settings->options.device));
    if (settings->json)
        return print_json(json_incref(self->result));
    const double speed = number_at(self->result, "samples_per_second");
    printf("%s samples/s, %.1f GFLOP/s, %s for a batch of %zu\n",
           speed < 100 ? text_real(speed, 3).text : text_count(speed).text,
           number_at(self->result, "gflops"), duration_text((double)self->batch / speed).text,
           self->batch);
    print_energy(stdout, self->result);
    print_profile(stdout, self->result);
    return XARXA_OK;
}

static xarxa_status run(const settings *settings)
{
    TRY(settings_expect_arguments(settings, 0, 0, NULL));
    if (!settings->network)
        return FAIL(XARXA_ERROR_USAGE, "bench needs --net NET, such as --net mlp-medium");
    if (settings->inference) {
        note_if_given(settings, "optimizer", "--inference does not train");
        note_if_given(settings, "loss", "--inference does not train");
        note_if_given(settings, "augment", "--inference does not train");
    }
    benchmark state = {
        .settings = settings,
        .batch = settings->options.train.batch ? (size_t)settings->options.train.batch : 64};
    const xarxa_status status = measure(&state);
    xarxa_model_free(state.model);
    json_decref(state.facts);
    json_decref(state.result);
    free(state.inputs);
    free(state.pixels);
    free(state.targets);
    free(state.labels);
    free(state.profile);
    return status;
}

static const option_group own_group = {
    "Workload",
    .options =
        (const option[]){
            {"net", "NET", OPTION_TEXT, SETTING(network),
             "a description, its file, or a built-in's name"},
            {"batch", "N", OPTION_COUNT, .places = {PLACE(train, batch)}, "samples in a step [64]"},
            {"seconds", "S", OPTION_POSITIVE, SETTING(seconds), "how long to run [2]"},
            {"inference", NULL, OPTION_FLAG, SETTING(inference), "time prediction, not training"},
            {"optimizer", "NAME", OPTION_TEXT, .places = {PLACE(train, optimizer)},
             .choices = optimizer_names, .fallback = "sgd"},
            {"loss", "NAME", OPTION_TEXT, .places = {PLACE(train, loss)}, .choices = loss_names,
             .fallback = "ce"},
            {"augment", "LIST", OPTION_TEXT, .places = {PLACE(train, augment)},
             "for images: any of flip,alternate,crop,shift,cutout"},
            {"seed", "N", OPTION_INTEGER, .places = {PLACE(train, seed)},
             "of the data and the weights [0]"},
            {0},
        },
};

const command bench_command = {
    .name = "bench",
    .summary = "time a network's training or prediction on random data",
    .usage = "xarxa bench --net NET [--batch N] [--seconds S] [--inference]",
    .examples = "xarxa bench --net vgg3-bn --profile\n"
                "xarxa bench --net resnet18 --batch 1 --inference --profile",
    .groups = (const option_group *const[]){&own_group, &device_group, &measuring_group,
                                            &energy_group, &output_group, NULL},
    .run = run,
};
