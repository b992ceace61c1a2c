/* 16-bit training: what stays in FP32, loss scaling, and what is said at the end of fp16's range.
 */
#include "support/problem.h"
#include "train/trainer/loss_scale.h"

static const xarxa_device_options fp16 = {XARXA_DEVICE_DEFAULTS, .precision = "fp16", .threads = 1};
static const xarxa_device_options bf16 = {XARXA_DEVICE_DEFAULTS, .precision = "bf16", .threads = 1};
static const char cnn[] = "input 2x6x6; conv 8 bias=no; batchnorm; relu; maxpool 2; linear 3";

static void scale_inputs(problem *self, float factor)
{
    const size_t count = self->data->training.count * xarxa_model_input_size(self->model);
    for (size_t i = 0; i < count; i++)
        self->inputs[i] *= factor;
}

static float *weights_of(const problem *self, int layer)
{
    return self->model->values + self->model->network->layers[layer].weights_offset;
}

/* ---- A trainer, driven a step at a time ---- */

typedef struct {
    problem problem;
    recipe recipe;
    cluster lone;
    trainer trainer;
    int64_t steps;
} rig;

enum { SAMPLES = 8 };

static void rig_open(rig *self, const char *description, xarxa_train_options options)
{
    *self = (rig){.problem = problem_create((problem_kind){description, .samples = SAMPLES}),
                  .lone = {.ranks = 1}};
    options.size = sizeof options;
    options.device = &fp16;
    assert_ok(recipe_read(&self->recipe, &options));
    assert_ok(recipe_fit(&self->recipe, self->problem.model, self->problem.data));
    assert_ok(trainer_open(&self->trainer, &self->lone, &self->recipe, self->problem.model,
                           &self->problem.data->training));
}

static void rig_close(rig *self)
{
    trainer_close(&self->trainer);
    problem_free(&self->problem);
}

static loss_scale rig_step(rig *self, double scale)
{
    loss_scale state;
    assert_ok(loss_scale_read(&self->trainer, &state));
    state.scale = scale > 0 ? scale : state.scale;
    assert_ok(loss_scale_write(&self->trainer, state, self->steps));
    assert_ok(trainer_step(&self->trainer, 0, (span){0, SAMPLES}, self->steps++, 0.01));
    assert_ok(loss_scale_read(&self->trainer, &state));
    return state;
}

static void assert_same_state(const rig *left, const rig *right)
{
    const network *network = left->problem.model->network;
    const plan_state *a = &left->trainer.engine.setting.state;
    const plan_state *b = &right->trainer.engine.setting.state;
    const tensor pairs[][2] = {{a->weights, b->weights},
                               {a->rounded, b->rounded},
                               {a->velocity, b->velocity},
                               {a->squares, b->squares}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        assert_memory_equal(engine_floats_in_place(&left->trainer.engine, pairs[i][0]),
                            engine_floats_in_place(&right->trainer.engine, pairs[i][1]),
                            type_size(pairs[i][0].type) *
                                (i == 0 ? network->total_size : network->weights_size));
}

/* Nor does it count for Adam, so the steps after it are those of a run that never took it. */
TEST(a_step_that_overflows_changes_nothing_but_the_scale)
{
    for (int micro_batch = 0; micro_batch <= 4; micro_batch += 4) {
        rig steady, upset;
        const xarxa_train_options options = {.micro_batch = micro_batch, .weight_decay = 0.1};
        rig_open(&steady, cnn, options);
        rig_open(&upset, cnn, options);
        rig_step(&steady, 256);
        rig_step(&upset, 256);
        const loss_scale after = rig_step(&upset, LOSS_SCALE_GREATEST);
        assert_true(after.skipped == 1 && after.streak == 0);
        assert_near(after.scale, LOSS_SCALE_GREATEST / 2, 0);
        assert_same_state(&steady, &upset);
        rig_step(&steady, 256);
        assert_int_equal(rig_step(&upset, 256).skipped, 1);
        assert_same_state(&steady, &upset);
        rig_close(&steady);
        rig_close(&upset);
    }
}

TEST(the_scale_doubles_after_a_streak_of_good_steps)
{
    rig self;
    rig_open(&self, "input 6; linear 3", (xarxa_train_options){0});
    for (int step = 1; step < (int)LOSS_SCALE_STREAK; step++)
        assert_near(rig_step(&self, step == 1 ? 4 : 0).scale, 4, 0);
    assert_near(rig_step(&self, 0).scale, 8, 0);
    rig_close(&self);
}

/* ---- Whole runs ---- */

static double loss_after(problem_kind kind, float factor, xarxa_train_options options)
{
    problem self = problem_create(kind);
    scale_inputs(&self, factor);
    history seen = {0};
    assert_ok(problem_train(&self, &seen, options));
    xarxa_evaluation *result;
    assert_ok(xarxa_evaluate(&result, self.model, self.data, options.device));
    const double loss = result->loss;
    xarxa_evaluation_free(result);
    problem_free(&self);
    return loss;
}

/* The variance is then a million, and the running one is what the evaluation uses. */
TEST(batch_norm_trains_on_activations_with_a_deviation_of_a_thousand)
{
    const problem_kind kind = {cnn, .samples = 32};
    xarxa_train_options options = {.epochs = 40, .batch = 16, .learning_rate = 0.01};
    const float factor = 1225; /* uniform inputs have 1 / sqrt(3), and Kaiming's gain is sqrt(2) */
    const double wide = loss_after(kind, factor, options);
    options.device = &fp16;
    assert_true(wide < 0.3); /* from ln 3 */
    assert_near(loss_after(kind, factor, options), wide, 0.03);
}

/* Each update is a hundredth of bf16's last place: only master weights can add them up. */
TEST(updates_too_small_for_16_bits_still_add_up)
{
    const xarxa_device_options *devices[] = {NULL, &fp16, &bf16};
    double moved[3];
    for (size_t i = 0; i < COUNT_OF(devices); i++) {
        problem self = problem_create((problem_kind){"input 6; linear 3", .samples = 8});
        weights_of(&self, 0)[0] = 1;
        assert_ok(problem_train(&self, &(history){0},
                                (xarxa_train_options){.device = devices[i],
                                                      .epochs = 50,
                                                      .learning_rate = 4e-5,
                                                      .schedule = "constant"}));
        moved[i] = weights_of(&self, 0)[0] - 1;
        assert_near(moved[i], moved[0], 1e-4);
        problem_free(&self);
    }
    assert_near(fabs(moved[0]), 50 * 4e-5, 1e-4); /* Adam moves by its rate */
}

/* The first layer's gradient is about 1e-8, which fp16 would round to nothing. */
TEST(loss_scaling_keeps_a_gradient_below_the_range_and_clipping_sees_it_unscaled)
{
    double moved[2];
    for (int narrow = 0; narrow < 2; narrow++) {
        problem self =
            problem_create((problem_kind){"input 6; linear 4; linear 4; linear 3", .samples = 64});
        const layer *layers = self.model->network->layers;
        for (size_t i = 0; i < layers[1].weights_size + layers[2].weights_size; i++)
            weights_of(&self, 1)[i] *= 0x1p-10f;
        float *bias = self.model->values + layers[0].parameters[1].offset;
        const size_t place = (size_t)(bias - self.model->values);
        assert_ok(problem_train(&self, &(history){0},
                                (xarxa_train_options){.device = narrow ? &fp16 : NULL,
                                                      .epochs = 1,
                                                      .optimizer = "sgd",
                                                      .schedule = "constant",
                                                      .clip = 0.01}));
        moved[narrow] = self.model->values[place];
        problem_free(&self);
    }
    assert_true(moved[0] != 0 && fabs(moved[0]) < 1e-9);
    assert_near(moved[1], moved[0], 0.02 * fabs(moved[0]));
}

/* Targets of this size overflow the first scales. */
static problem far_targets(float size)
{
    problem self = problem_create((problem_kind){cnn, 24, .regression = true});
    for (size_t i = 0; i < (size_t)24 * 3; i++)
        self.targets[i] *= size;
    return self;
}

TEST(a_resumed_run_keeps_its_scale_and_gives_the_same_bits)
{
    xarxa_train_options options = {.device = &fp16, .epochs = 8, .batch = 8, .folder = "whole"};
    problem whole = far_targets(3000), parts = far_targets(3000);
    history once = {0}, seen = {.cancel_after = 1};
    assert_ok(problem_train(&whole, &once, options));
    assert_in_range(once.finish.skipped_steps, 3, 12);
    assert_near(once.finish.loss_scale, ldexp(8192, -(int)once.finish.skipped_steps), 0);

    options.folder = "parts";
    xarxa_status status = problem_train(&parts, &seen, options);
    const xarxa_train_options again = recording(&seen, (xarxa_train_options){0});
    while (status == XARXA_CANCELLED) {
        seen.cancel_after++;
        status = xarxa_resume("parts", parts.data, &again);
    }
    assert_ok(status);
    assert_string_equal(seen.finish.precision, "fp16");
    assert_int_equal(seen.finish.skipped_steps, once.finish.skipped_steps);
    xarxa_model *resumed;
    assert_ok(xarxa_model_load(&resumed, "parts"));
    assert_memory_equal(resumed->values, whole.model->values, model_bytes(resumed));
    xarxa_model_free(resumed);
    problem_free(&whole);
    problem_free(&parts);
}

TEST(a_resumed_run_keeps_its_streak)
{
    const problem_kind kind = {"input 6; linear 3", .samples = (size_t)LOSS_SCALE_STREAK};
    problem self = problem_create(kind);
    history seen = {.cancel_after = 700};
    const xarxa_train_options options = {.device = &fp16, .epochs = 1, .batch = 1, .folder = "run"};
    assert_int_equal(problem_train(&self, &seen, options), XARXA_CANCELLED);
    assert_near(seen.finish.loss_scale, 1024, 0);
    const xarxa_train_options again = recording(&seen, (xarxa_train_options){0});
    assert_ok(xarxa_resume("run", self.data, &again));
    assert_near(seen.finish.loss_scale, 2048, 0);
    problem_free(&self);
}

/* ---- Beyond the range ---- */

static void assert_only_fp16_refuses(problem *self, int epochs, xarxa_status status,
                                     const char *part)
{
    xarxa_train_options options = {.device = &fp16, .epochs = epochs, .batch = 8};
    assert_refused(problem_train(self, &(history){0}, options), status, part);
    assert_contains(xarxa_error_message(), "`precision=bf16");
    options.device = &bf16;
    assert_ok(problem_train(self, &(history){0}, options));
    problem_free(self);
}

TEST(training_names_the_tensor_that_leaves_the_range)
{
    const problem_kind kind = {"input 6; linear 8 name=first; linear 8 name=wide; linear 3",
                               .samples = 24};
    problem self = problem_create(kind);
    self.inputs[6 * 20 + 4] = -70000;
    assert_only_fp16_refuses(&self, 1, XARXA_ERROR_INPUT, "holds -70000 in feature 5 of 6");

    self = problem_create(kind);
    weights_of(&self, 1)[3] = 65520;
    assert_only_fp16_refuses(&self, 1, XARXA_ERROR_INPUT, "'wide.weight' holds 65520");

    self = problem_create(kind);
    self.inputs[6 * 11] = 60000;
    weights_of(&self, 0)[0] = 0.5f;
    weights_of(&self, 1)[0] = 10;
    assert_only_fp16_refuses(&self, 1, XARXA_ERROR_DIVERGED, "the output of layer 'wide'");

    self = far_targets(1e12f);
    assert_only_fp16_refuses(&self, 20, XARXA_ERROR_DIVERGED,
                             "has collapsed: the gradient of the loss");
    self = far_targets(1e12f);
    assert_only_fp16_refuses(&self, 1, XARXA_ERROR_DIVERGED, "every step was skipped");
}

TEST(prediction_names_the_tensor_that_leaves_the_range)
{
    problem self =
        problem_create((problem_kind){"input 2; linear 2 name=wide; linear 2", .samples = 2});
    weights_of(&self, 0)[0] = 4;
    xarxa_predictor *predictor;
    assert_ok(xarxa_predictor_create(
        &predictor, self.model,
        &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS, .device = &fp16}));
    float outputs[2];
    assert_refused(xarxa_predict(predictor, outputs, (float[]){1e5f, 0}, 1), XARXA_ERROR_INPUT,
                   "the input holds 100000");
    assert_refused(xarxa_predict(predictor, outputs, (float[]){2e4f, 0}, 1), XARXA_ERROR_INPUT,
                   "the output of layer 'wide'");
    assert_ok(xarxa_predict(predictor, outputs, (float[]){1e4f, 0}, 1));
    assert_near(outputs[0] + outputs[1], 1, 1e-6);
    xarxa_predictor_free(predictor);
    problem_free(&self);
}

static xarxa_predictor *predictor_of(const problem *self, const xarxa_device_options *device,
                                     const char *layer)
{
    xarxa_predictor *predictor;
    const xarxa_predictor_options options = {XARXA_PREDICTOR_DEFAULTS, .device = device,
                                             .layer = layer};
    assert_ok(xarxa_predictor_create(&predictor, self->model, &options));
    return predictor;
}

TEST(predictors_share_one_rounded_copy_unless_they_look_behind_a_fold)
{
    problem self =
        problem_create((problem_kind){"input 6; linear 3 name=a; batchnorm", .samples = 8});
    assert_ok(problem_train(&self, &(history){0}, (xarxa_train_options){.learning_rate = 0.1}));
    const char *const layers[] = {NULL, "a", NULL};
    const uint16_t *first = NULL;
    for (size_t i = 0; i < COUNT_OF(layers); i++) {
        xarxa_predictor *wide = predictor_of(&self, NULL, layers[i]);
        xarxa_predictor *narrow = predictor_of(&self, &fp16, layers[i]);
        first = first ? first : model_share_rounded(self.model, TYPE_F16, NULL);
        assert_true(first && first == model_share_rounded(self.model, TYPE_F16, NULL));
        float expected[3], actual[3];
        assert_ok(xarxa_predict(wide, expected, self.inputs, 1));
        assert_ok(xarxa_predict(narrow, actual, self.inputs, 1));
        for (size_t j = 0; j < 3; j++)
            assert_near(actual[j], expected[j], 4e-3);
        xarxa_predictor_free(wide);
        xarxa_predictor_free(narrow);
    }
    problem_free(&self);
}

TEST(a_trainer_that_overflows_says_where_and_keeps_a_good_model)
{
    problem self = problem_create((problem_kind){cnn, .samples = 8});
    xarxa_trainer *trainer;
    assert_ok(xarxa_trainer_create(&trainer, self.model,
                                   &(xarxa_train_options){XARXA_TRAIN_DEFAULTS, .device = &fp16}));
    const xarxa_arrays batch = {XARXA_ARRAYS_DEFAULTS, .count = 8, .channels = 2,
                                .height = 6,           .width = 6, .floats = self.inputs,
                                .labels = self.labels};
    double loss;
    assert_ok(xarxa_trainer_step(trainer, &loss, &batch, 0));
    assert_ok(xarxa_trainer_update_model(trainer));
    float *good = malloc(model_bytes(self.model));
    assert_non_null(memcpy(good, self.model->values, model_bytes(self.model)));
    scale_inputs(&self, 65000);
    assert_refused(xarxa_trainer_step(trainer, &loss, &batch, 0), XARXA_ERROR_DIVERGED,
                   "the output of layer '0' (conv)");
    scale_inputs(&self, 2);
    assert_refused(xarxa_trainer_step(trainer, &loss, &batch, 0), XARXA_ERROR_INPUT,
                   "the batch: the input holds");
    assert_ok(xarxa_trainer_update_model(trainer));
    assert_memory_equal(self.model->values, good, model_bytes(self.model));
    free(good);
    xarxa_trainer_free(trainer);
    problem_free(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_that_overflows_changes_nothing_but_the_scale),
        cmocka_unit_test(the_scale_doubles_after_a_streak_of_good_steps),
        cmocka_unit_test(batch_norm_trains_on_activations_with_a_deviation_of_a_thousand),
        cmocka_unit_test(updates_too_small_for_16_bits_still_add_up),
        cmocka_unit_test(
            loss_scaling_keeps_a_gradient_below_the_range_and_clipping_sees_it_unscaled),
        SCRATCH_TEST(a_resumed_run_keeps_its_scale_and_gives_the_same_bits),
        SCRATCH_TEST(a_resumed_run_keeps_its_streak),
        cmocka_unit_test(training_names_the_tensor_that_leaves_the_range),
        cmocka_unit_test(prediction_names_the_tensor_that_leaves_the_range),
        cmocka_unit_test(predictors_share_one_rounded_copy_unless_they_look_behind_a_fold),
        cmocka_unit_test(a_trainer_that_overflows_says_where_and_keeps_a_good_model),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
