/* A small training problem: a model, and seeded samples that fit it. */
#ifndef XARXA_TESTS_PROBLEM_H
#define XARXA_TESTS_PROBLEM_H

#include "model/model.h"
#include "support/testing.h"

typedef struct {
    xarxa_model *model;
    xarxa_data *data;
    float *inputs, *targets;
    int32_t *labels;
} problem;

typedef struct {
    const char *description; /* with every size */
    size_t samples;
    const char *validation; /* none by default */
    bool regression;        /* the targets are then between 0 and 1 */
} problem_kind;

static inline problem problem_create(problem_kind kind)
{
    network *parsed;
    assert_ok(network_parse(&parsed, kind.description, "problem", (network_fit){0}));
    const shape input = parsed->input;
    const size_t outputs = shape_size(network_output(parsed));
    const int tokens = parsed->tokens, steps = network_steps(parsed);
    network_free(parsed);

    problem self = {0};
    assert_ok(ALLOCATE(self.inputs, kind.samples * shape_size(input)));
    assert_ok(ALLOCATE(self.targets, kind.samples * outputs));
    assert_ok(ALLOCATE(self.labels, kind.samples));
    for (size_t i = 0; i < kind.samples * shape_size(input); i++)
        self.inputs[i] = tokens > 0 ? (float)random_below(1, i, tokens) : signed_random(1, i);
    for (size_t i = 0; i < kind.samples * outputs; i++)
        self.targets[i] = (float)random_unit(2, i);
    for (size_t i = 0; i < kind.samples; i++)
        self.labels[i] = (int32_t)(random_at(3, i) % MAX(outputs, 2));

    const xarxa_arrays arrays = {XARXA_ARRAYS_DEFAULTS,
                                 .count = kind.samples,
                                 .channels = tokens > 0 ? 0 : input.channels,
                                 .steps = steps,
                                 .height = input.kind != SHAPE_IMAGE ? 0 : input.height,
                                 .width = input.kind != SHAPE_IMAGE ? 0 : input.width,
                                 .floats = self.inputs,
                                 .labels = kind.regression ? NULL : self.labels,
                                 .targets = kind.regression ? self.targets : NULL,
                                 .outputs = (int)(kind.regression ? outputs : MAX(outputs, 2))};
    const xarxa_data_options reading = {XARXA_DATA_DEFAULTS,
                                        .validation = kind.validation ? kind.validation : "0"};
    assert_ok(xarxa_data_from_arrays(&self.data, &arrays, NULL, &reading));
    const xarxa_model_options unscaled = {XARXA_MODEL_DEFAULTS, .normalize = "none"};
    assert_ok(xarxa_model_create_with(&self.model, kind.description, self.data, &unscaled));
    return self;
}

static inline void problem_free(problem *self)
{
    xarxa_model_free(self->model);
    xarxa_data_free(self->data);
    free(self->inputs);
    free(self->targets);
    free(self->labels);
}

static inline size_t model_bytes(const xarxa_model *model)
{
    return model->network->total_size * sizeof(float);
}

/* What the callbacks of one run were told. */
typedef struct {
    xarxa_progress epochs[64], finish;
    int steps, cancel_after; /* 0 for never */
} history;

static inline void history_record(const xarxa_progress *progress, void *context)
{
    history *self = context;
    if (progress->event == XARXA_EVENT_EPOCH && progress->epoch <= (int)COUNT_OF(self->epochs))
        self->epochs[progress->epoch - 1] = *progress;
    if (progress->event == XARXA_EVENT_FINISH)
        self->finish = *progress;
}

static inline bool history_count_step(void *context)
{
    history *self = context;
    return ++self->steps == self->cancel_after;
}

/* Completes `options`: one thread of the default device unless they name one, and the callbacks. */
static inline xarxa_train_options recording(history *seen, xarxa_train_options options)
{
    static const xarxa_device_options one_thread = {XARXA_DEVICE_DEFAULTS, .threads = 1};
    options.size = sizeof options;
    options.device = options.device ? options.device : &one_thread;
    options.on_progress = history_record;
    options.should_cancel = history_count_step;
    options.context = seen;
    return options;
}

static inline xarxa_status problem_train(problem *self, history *seen, xarxa_train_options options)
{
    options = recording(seen, options);
    return xarxa_train(self->model, self->data, &options);
}

#endif
