/* A stream gives at each step what a whole pass over the sequence so far does. */
#include "model/model.h"
#include "support/testing.h"

static const char *const networks[] = {
    "input 20x5; lstm 19; lstm 8; linear 3",
    "input 20x5; gru 21; tanh; linear 3; softmax",
    "input 20; embedding 9 tokens=300; gru 7; dropout 0.5; linear 4",
    "input 20x3; conv 16 kernel=3 pad=causal; batchnorm; relu name=stem;"
    "conv 16 kernel=2 dilation=5 pad=causal; batchnorm; gelu; add stem;"
    "conv 16 kernel=4 groups=16 pad=causal bias=no; batchnorm; relu; conv 7 kernel=1; batchnorm",
    "input 20x1; batchnorm; conv 6 kernel=9 pad=causal name=a; sigmoid; mul a; concat input;"
    "rmsnorm; linear 2",
    "input 20x4; linear 10; positions; linear 30; attention 2 causal=yes; lstm 5; linear 6",
    "gpt-small",
};

/* Every value is drawn, so that no bias, scale or statistic is hidden by its start. */
static xarxa_model *random_model(const char *description)
{
    xarxa_model *model;
    assert_ok(xarxa_model_create(&model, description, NULL));
    for (size_t i = 0; i < xarxa_model_tensor_count(model); i++) {
        const char *name = xarxa_model_tensor_name(model, i);
        int64_t sizes[XARXA_MAX_RANK];
        size_t count = 1;
        const int rank = xarxa_model_tensor_shape(model, i, sizes);
        for (int axis = 0; axis < rank; axis++)
            count *= (size_t)sizes[axis];
        const float spread = rank > 1 ? 1.5f * sqrtf((float)sizes[0] / (float)count) : 0.3f;
        const bool is_scale = rank == 1 && (strstr(name, "weight") || strstr(name, "_var"));
        float *values;
        assert_ok(ALLOCATE(values, count));
        for (size_t j = 0; j < count; j++)
            values[j] = (float)is_scale + spread * signed_random(i, j);
        assert_ok(xarxa_model_set_tensor(model, name, values, count));
        free(values);
    }
    return model;
}

static float *random_steps(const xarxa_model *model, size_t count)
{
    const int tokens = model->network->tokens;
    float *values;
    assert_ok(ALLOCATE(values, count));
    for (size_t i = 0; i < count; i++)
        values[i] = tokens > 0 ? (float)random_below(77, i, tokens) : signed_random(77, i);
    return values;
}

static float *poisoned(size_t count)
{
    float *values;
    assert_ok(ALLOCATE(values, count));
    for (size_t i = 0; i < count; i++)
        values[i] = NAN;
    return values;
}

static float *whole_pass(const xarxa_model *model, const float *inputs, bool raw)
{
    const xarxa_device_options device = {XARXA_DEVICE_DEFAULTS, .name = "reference"};
    xarxa_predictor *predictor;
    assert_ok(xarxa_predictor_create(&predictor, model,
                                     &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS,
                                                                .device = &device, .batch = 1,
                                                                .raw = raw}));
    float *outputs = poisoned(xarxa_model_output_size(model));
    assert_ok(xarxa_predict(predictor, outputs, inputs, 1));
    xarxa_predictor_free(predictor);
    return outputs;
}

/* Feeds `steps`, in calls that grow by `growth` from one step. */
static void feed_in_pieces(xarxa_stream *stream, float *outputs, const float *inputs, size_t steps,
                           size_t growth)
{
    for (size_t done = 0, piece = 1; done < steps; done += piece, piece += growth)
        assert_ok(xarxa_stream_feed(stream, outputs + done * xarxa_stream_output_size(stream),
                                    inputs + done * xarxa_stream_input_size(stream),
                                    MIN(piece, steps - done)));
}

/* `tolerance` is a share of the greatest value. */
static void assert_all_near(const float *actual, const float *expected, size_t count,
                            double tolerance)
{
    float greatest = 0;
    for (size_t i = 0; i < count; i++)
        greatest = fmaxf(greatest, fabsf(expected[i]));
    assert_true(greatest > 0.01);
    for (size_t i = 0; i < count; i++)
        assert_near(actual[i], expected[i], tolerance * greatest);
}

static void check_device(const xarxa_model *model, const float *inputs, const float *expected,
                         const char *name, const char *precision)
{
    /* Sums in another order; or some eight roundings to 11 or to 8 bits. */
    const double tolerance = strcmp(precision, "fp32") == 0   ? 1e-5
                             : strcmp(precision, "fp16") == 0 ? 0x1p-8
                                                              : 0x1p-5;
    const xarxa_device_options device = {XARXA_DEVICE_DEFAULTS, .name = name,
                                         .precision = precision, .threads = 2};
    const size_t count = xarxa_model_output_size(model);
    xarxa_stream *stream;
    assert_ok(
        xarxa_stream_create(&stream, model,
                            &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS, .device = &device,
                                                       .batch = 6, .raw = true}));
    for (size_t growth = 0; growth <= 6; growth += 6) {
        float *outputs = poisoned(count);
        feed_in_pieces(stream, outputs, inputs, (size_t)network_steps(model->network), growth);
        assert_all_near(outputs, expected, count, tolerance);
        assert_ok(xarxa_stream_reset(stream));
        free(outputs);
    }
    xarxa_stream_free(stream);
}

/* XARXA_TEST_DEVICE may name one more, such as a GPU. */
TEST(each_step_is_that_of_a_whole_pass_on_every_device_and_precision)
{
    const char *const devices[] = {"cpu", "reference", getenv("XARXA_TEST_DEVICE")};
    const char *const precisions[] = {"fp32", "fp16", "bf16"};
    for (size_t i = 0; i < COUNT_OF(networks); i++) {
        xarxa_model *model = random_model(networks[i]);
        float *inputs = random_steps(model, xarxa_model_input_size(model));
        float *expected = whole_pass(model, inputs, true);
        const bool is_large = network_is_builtin(networks[i]);
        for (size_t j = 0; j < COUNT_OF(devices) && devices[j]; j++)
            for (size_t k = 0; k < (is_large && j == 1 ? 1 : COUNT_OF(precisions)); k++)
                check_device(model, inputs, expected, devices[j], precisions[k]);
        free(inputs);
        free(expected);
        xarxa_model_free(model);
    }
}

/* The weights do not depend on the input's length, so a longer network has the same. */
TEST(a_recurrent_or_convolutional_stream_has_no_end)
{
    enum { STEPS = 300 };
    const char *const layers = "; conv 8 kernel=3 dilation=2 pad=causal; lstm 6; gru 5; linear 2";
    char text[2][128];
    snprintf(text[0], sizeof text[0], "input 4x3%s", layers);
    snprintf(text[1], sizeof text[1], "input %dx3%s", STEPS, layers);
    xarxa_model *model = random_model(text[0]), *longer = random_model(text[1]);
    float *inputs = random_steps(longer, 3 * (size_t)STEPS), *outputs = poisoned(2 * (size_t)STEPS);
    float *expected = whole_pass(longer, inputs, true);
    xarxa_stream *stream;
    assert_ok(xarxa_stream_create(
        &stream, model, &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS, .raw = true}));
    feed_in_pieces(stream, outputs, inputs, STEPS, 37);
    assert_all_near(outputs, expected, 2 * (size_t)STEPS, 1e-5);
    assert_true(xarxa_stream_room(stream) == SIZE_MAX);
    xarxa_stream_free(stream);
    xarxa_model_free(model);
    xarxa_model_free(longer);
    free(inputs);
    free(outputs);
    free(expected);
}

static void set_scaling(scaling *self, int count, double mean)
{
    assert_ok(scaling_resize(self, count));
    for (int i = 0; i < count; i++) {
        self->mean[i] = mean + i;
        self->deviation[i] = 2 + i;
    }
}

TEST(a_stream_normalises_and_answers_as_a_predictor_does)
{
    for (int regresses = 0; regresses < 2; regresses++) {
        xarxa_model *model = random_model("input 7x20; gru 6; pick last; linear 3");
        set_scaling(&model->inputs, 20, -9);
        if (regresses) {
            model_set_task(model, TASK_REGRESS);
            set_scaling(&model->targets, 3, 5);
        }
        float *inputs = random_steps(model, 140), *expected = whole_pass(model, inputs, false);
        const float sum = expected[0] + expected[1] + expected[2];
        assert_true(regresses ? sum > 5 : fabsf(sum - 1) < 1e-6);
        xarxa_stream *stream;
        float outputs[3] = {NAN, NAN, NAN};
        assert_ok(xarxa_stream_create(&stream, model, NULL));
        assert_ok(xarxa_stream_feed(stream, NULL, inputs, 6));
        assert_ok(xarxa_stream_feed(stream, outputs, inputs + 120, 1));
        assert_all_near(outputs, expected, 3, 1e-5);
        xarxa_stream_free(stream);
        xarxa_model_free(model);
        free(inputs);
        free(expected);
    }
}

TEST(a_layer_that_looks_ahead_is_named)
{
    static const char *const cases[][2] = {
        {"input 9x3; gru 4 bidirectional=yes name=both", "layer 'both' (gru) is bidirectional"},
        {"input 9x3; attention 1", "(attention) is not causal; give it causal=yes"},
        {"input 9x3; conv 4 pad=same", "(conv) is not causal; give it pad=causal"},
        {"input 9x3; conv 4 pad=causal stride=2", "has a stride"},
        {"input 9x3; lstm 4; avgpool global", "layer '1' (avgpool) takes the mean of all steps"},
        {"input 9x3; flatten; linear 2", "use 'pick last'"},
        {"input 9; linear 2", "the network's input is a list, 9; use xarxa_predict()"},
        {"input 3x4x4; sequence; gru 2", "the network's input is an image"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        xarxa_model *model = random_model(cases[i][0]);
        xarxa_stream *stream;
        assert_refused(xarxa_stream_create(&stream, model, NULL), XARXA_ERROR_INPUT, cases[i][1]);
        assert_null(stream);
        xarxa_model_free(model);
    }
}

TEST(the_layers_before_one_that_looks_ahead_can_stream)
{
    xarxa_model *model = random_model("input 9x3; lstm 4 name=body; avgpool global; linear 2");
    xarxa_stream *stream;
    assert_ok(xarxa_stream_create(
        &stream, model, &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS, .layer = "body"}));
    assert_int_equal(xarxa_stream_output_size(stream), 4);
    xarxa_stream_free(stream);
    xarxa_model_free(model);
}

TEST(a_refused_step_is_named_and_none_of_its_call_is_taken)
{
    xarxa_model *model =
        random_model("input 4; embedding 6 tokens=5; positions name=places; gru 2");
    const float tokens[] = {1, 4, 0, 2, 3}, wrong[] = {5, -1, 0.5f, NAN};
    float outputs[8], *expected = whole_pass(model, tokens, true);
    xarxa_stream *stream;
    assert_ok(xarxa_stream_create(
        &stream, model, &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS, .raw = true}));
    assert_ok(xarxa_stream_feed(stream, outputs, tokens, 1));
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        assert_refused(xarxa_stream_feed(stream, NULL, (const float[]){3, wrong[i]}, 2),
                       XARXA_ERROR_INPUT, "step 2 (from 0) of the stream has the token");
        assert_contains(xarxa_error_message(), "from 0 to 4");
    }
    assert_refused(xarxa_stream_feed(stream, NULL, tokens + 1, 4), XARXA_ERROR_USAGE,
                   "past the 4 steps that layer 'places' (positions) has room for; call "
                   "xarxa_stream_reset()");
    assert_int_equal(xarxa_stream_room(stream), 3);
    assert_ok(xarxa_stream_feed(stream, outputs + 2, tokens + 1, 3));
    assert_all_near(outputs, expected, 8, 1e-5);
    xarxa_stream_free(stream);
    xarxa_model_free(model);
    free(expected);
}

TEST(a_value_that_cannot_be_computed_with_is_named)
{
    xarxa_model *model = random_model("input 4x2; gru 2");
    const xarxa_device_options device = {XARXA_DEVICE_DEFAULTS, .precision = "fp16"};
    xarxa_stream *stream;
    assert_ok(xarxa_stream_create(
        &stream, model, &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS, .device = &device}));
    assert_refused(xarxa_stream_feed(stream, NULL, (const float[]){0, 0, 0, NAN}, 2),
                   XARXA_ERROR_INPUT, "value 1 of step 1 (both from 0) of the stream is NaN");
    assert_refused(xarxa_stream_feed(stream, NULL, (const float[]){1e6f, 0}, 1), XARXA_ERROR_INPUT,
                   "step 0 (from 0) of the stream: the input holds 1e+06");
    xarxa_stream_free(stream);
    xarxa_model_free(model);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_step_is_that_of_a_whole_pass_on_every_device_and_precision),
        cmocka_unit_test(a_recurrent_or_convolutional_stream_has_no_end),
        cmocka_unit_test(a_stream_normalises_and_answers_as_a_predictor_does),
        cmocka_unit_test(a_layer_that_looks_ahead_is_named),
        cmocka_unit_test(the_layers_before_one_that_looks_ahead_can_stream),
        cmocka_unit_test(a_refused_step_is_named_and_none_of_its_call_is_taken),
        cmocka_unit_test(a_value_that_cannot_be_computed_with_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
