/* Runs by steps, the options that shape the schedule, and the recipe of a chosen network. */
#include "options/choices.h"
#include "support/problem.h"

static const char mlp[] = "input 6; linear 16; tanh; dropout 0.2; linear 3";

/* 30 to train on: four batches of 8, the last one short. */
static const problem_kind small = {mlp, 40, .validation = "0.25"};

static history train_anew(problem_kind kind, xarxa_train_options options)
{
    problem self = problem_create(kind);
    history seen = {0};
    assert_ok(problem_train(&self, &seen, options));
    problem_free(&self);
    return seen;
}

static void assert_same_weights(const char *first, const char *second)
{
    xarxa_model *a, *b;
    assert_ok(xarxa_model_load(&a, first));
    assert_ok(xarxa_model_load(&b, second));
    assert_int_equal(a->steps, b->steps);
    assert_memory_equal(a->values, b->values, model_bytes(a));
    xarxa_model_free(a);
    xarxa_model_free(b);
}

TEST(steps_that_make_whole_epochs_give_the_bits_of_those_epochs)
{
    train_anew(small, (xarxa_train_options){.epochs = 6, .batch = 8, .folder = "epochs"});
    const history seen =
        train_anew(small, (xarxa_train_options){.steps = 24, .batch = 8, .folder = "steps"});
    assert_int_equal(seen.finish.epochs, 6);
    assert_int_equal(seen.finish.last_samples, 30);
    assert_same_weights("epochs", "steps");
}

TEST(a_partial_last_epoch_is_validated_and_counts_only_its_samples)
{
    problem self = problem_create(small);
    history seen = {0};
    assert_ok(problem_train(&self, &seen, (xarxa_train_options){.steps = 10, .batch = 8}));
    assert_int_equal(seen.steps, 10);
    assert_int_equal(self.model->steps, 10);
    assert_int_equal(seen.finish.stop, XARXA_STOP_STEPS);
    for (int i = 0; i < 3; i++) {
        assert_int_equal(seen.epochs[i].step, MIN(4 * i + 4, 10));
        assert_int_equal(seen.epochs[i].steps, 10);
        assert_int_equal(seen.epochs[i].epochs, 3);
        assert_int_equal(seen.epochs[i].last_samples, 16);
    }
    assert_near(seen.finish.samples_per_second * seen.finish.train_seconds, 2 * 30 + 16, 1e-6);
    xarxa_evaluation *after;
    assert_ok(xarxa_evaluate(&after, self.model, self.data, NULL));
    assert_near(seen.epochs[2].val_loss, after->loss, 1e-6);
    xarxa_evaluation_free(after);
    problem_free(&self);
}

TEST(a_run_by_steps_resumes_from_every_step)
{
    xarxa_train_options options = {.steps = 10,
                                   .batch = 8,
                                   .micro_batch = 3,
                                   .warmup = 3,
                                   .schedule = "linear",
                                   .final_learning_rate = 1e-4,
                                   .betas = "0.8,0.9",
                                   .weight_decay = 0.3,
                                   .decay = "matrices",
                                   .folder = "straight"};
    const history whole = train_anew(small, options);
    problem self = problem_create(small);
    history seen = {.cancel_after = 1};
    options.folder = "stopped";
    xarxa_status status = problem_train(&self, &seen, options);
    const xarxa_train_options again = recording(&seen, (xarxa_train_options){0});
    while (status == XARXA_CANCELLED) {
        seen.cancel_after++;
        status = xarxa_resume("stopped", self.data, &again);
    }
    assert_ok(status);
    assert_ok(xarxa_resume("stopped", self.data, &again)); /* and nothing is left */
    assert_int_equal(seen.steps, 10);
    assert_near(seen.finish.train_loss, whole.finish.train_loss, 0);
    assert_same_weights("straight", "stopped");
    assert_same_weights("straight/best.safetensors", "stopped/best.safetensors");
    problem_free(&self);
}

static xarxa_status resume_to(const problem *self, history *seen, xarxa_train_options total)
{
    total = recording(seen, total);
    return xarxa_resume("raised", self->data, &total);
}

TEST(a_greater_total_takes_up_an_epoch_where_it_was_cut)
{
    xarxa_train_options options = {
        .steps = 14, .batch = 8, .schedule = "constant", .folder = "long"};
    const history whole = train_anew(small, options);
    problem self = problem_create(small);
    history seen = {0};
    options.steps = 1;
    options.folder = "raised";
    assert_ok(problem_train(&self, &seen, options));
    seen.cancel_after = 2; /* inside the first epoch, which is already the best */
    assert_int_equal(resume_to(&self, &seen, (xarxa_train_options){.steps = 6}), XARXA_CANCELLED);
    assert_refused(resume_to(&self, &seen, (xarxa_train_options){.steps = 2}), XARXA_ERROR_USAGE,
                   "it has reached 2");
    assert_ok(resume_to(&self, &seen, (xarxa_train_options){0}));
    assert_ok(resume_to(&self, &seen, (xarxa_train_options){.epochs = 2}));
    assert_int_equal(seen.steps, 8);
    assert_refused(resume_to(&self, &seen, (xarxa_train_options){.epochs = 4, .steps = 14}),
                   XARXA_ERROR_USAGE, "give one");
    assert_ok(resume_to(&self, &seen, (xarxa_train_options){.steps = 14}));
    assert_int_equal(seen.steps, 14);
    for (int i = 0; i < 4; i++)
        assert_near(seen.epochs[i].train_loss, whole.epochs[i].train_loss, 0);
    assert_same_weights("long", "raised");
    problem_free(&self);
}

TEST(a_warm_up_of_zero_survives_a_checkpoint)
{
    problem self = problem_create((problem_kind){mlp, .samples = 4});
    history seen = {.cancel_after = 1};
    const xarxa_train_options options = {.steps = 60, .warmup = XARXA_ZERO, .folder = "cold"};
    assert_int_equal(problem_train(&self, &seen, options), XARXA_CANCELLED);
    const xarxa_train_options again = recording(&seen, (xarxa_train_options){.warmup = 9});
    assert_ok(xarxa_resume("cold", self.data, &again));
    assert_near(seen.epochs[0].learning_rate, ADAM_RATE, 1e-15);
    assert_near(seen.epochs[30].learning_rate, ADAM_RATE / 2, 1e-15);
    problem_free(&self);
}

/* Bit i of `matrices` gives the network's i-th trained tensor a rank of 2. */
static problem step_with_ranks(unsigned matrices, xarxa_train_options options)
{
    problem self =
        problem_create((problem_kind){"input 6; linear 5; batchnorm; linear 3", .samples = 8});
    for (int i = 0; i < 6; i++) {
        parameter *each = &self.model->network->layers[i / 2].parameters[i % 2];
        each->rank = matrices >> i & 1 ? 2 : 1;
        self.model->values[each->offset] = 0.5f;
    }
    options.steps = 1;
    options.optimizer = "sgd";
    options.learning_rate = 0.1;
    assert_ok(problem_train(&self, &(history){0}, options));
    return self;
}

TEST(only_matrices_decay_in_whatever_order_a_layer_has_them)
{
    problem plain = step_with_ranks(0, (xarxa_train_options){0});
    for (unsigned bits = 0; bits < 128; bits++) {
        const double clip = bits >> 6 ? 1000 : 0; /* which keeps the updates apart */
        problem decayed = step_with_ranks(
            bits, (xarxa_train_options){.weight_decay = 2, .decay = "matrices", .clip = clip});
        for (int i = 0; i < 6; i++) {
            const size_t at = plain.model->network->layers[i / 2].parameters[i % 2].offset;
            assert_near(plain.model->values[at] - decayed.model->values[at],
                        bits >> i & 1 ? 0.1 * 2 * 0.5 : 0, 1e-6);
        }
        problem_free(&decayed);
    }
    problem_free(&plain);
}

/* ---- Chosen recipes ---- */

static const char chosen[] = "steps=40 batch=12 lr=0.001 betas=0.9,0.99 weight_decay=0.1 "
                             "decay=matrices clip=1 warmup=8 final_lr=0.0001";

/* Sets "NAME=VALUE ...", with or without a note's backticks. */
static void set_all(xarxa_options *options, const char *words)
{
    char *copy, *rest;
    assert_ok(text_copy(&copy, words));
    for (char *name = strtok_r(copy, " `\n", &rest); name; name = strtok_r(NULL, " `\n", &rest)) {
        char *value = strchr(name, '=');
        if (value)
            *value++ = '\0';
        assert_ok(xarxa_options_set(options, name, value ? value : "yes"));
    }
    free(copy);
}

/* The note is as expected, and its options give the same bits to a model without a recipe. */
static void assert_chooses(const char *recipe_text, const char *given, const char *expected)
{
    xarxa_options *options;
    assert_ok(xarxa_options_create(&options));
    set_all(options, given);
    problem self = problem_create(small), plain = problem_create(small);
    assert_ok(model_choose_recipe(self.model, recipe_text));
    assert_ok(problem_train(&self, &(history){0}, *xarxa_options_train(options)));
    char note[512] = "";
    if (*expected)
        snprintf(note, sizeof note, "chose the recipe: %s\n", expected);
    assert_string_equal(xarxa_notes(), note);
    set_all(options, expected);
    assert_ok(problem_train(&plain, &(history){0}, *xarxa_options_train(options)));
    assert_memory_equal(self.model->values, plain.model->values, model_bytes(self.model));
    problem_free(&self);
    problem_free(&plain);
    xarxa_options_free(options);
}

TEST(a_chosen_recipe_fills_what_is_left_open_and_gives_way_to_the_rest)
{
    static const char *const cases[][2] = {
        {"", "`steps=40` `batch=12` `learning_rate=0.001` `warmup=8` `final_learning_rate=0.0001` "
             "`betas=0.9,0.99` `weight_decay=0.1` `decay=matrices` `clip=1`"},
        {"weight-decay=0 clip=0 warmup=0 final-lr=0 batch=full",
         "`steps=40` `learning_rate=0.001` `betas=0.9,0.99`"},
        {"epochs=5 lr=0.03 weight-decay=0.2 clip=2 batch=8",
         "`warmup=4` `final_learning_rate=0.003` `betas=0.9,0.99` `decay=matrices`"},
        {"optimizer=sgd steps=400", "`batch=12` `warmup=8` `final_learning_rate=0.005` `clip=1`"},
        {"optimizer=adam schedule=constant steps=4",
         "`batch=12` `learning_rate=0.001` `warmup=0` `betas=0.9,0.99` `clip=1`"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        assert_chooses(chosen, cases[i][0], cases[i][1]);
}

TEST(any_chosen_recipe_avoids_contradicting_its_caller)
{
    static const char sgd[] = "optimizer=sgd momentum=0.9 nesterov=yes lr=0.1 schedule=step";
    assert_chooses(sgd, "lr=0.01", "`optimizer=sgd` `schedule=step` `momentum=0.9` `nesterov`");
    assert_chooses(sgd, "momentum=0 final-lr=0.01", "`optimizer=sgd` `learning_rate=0.1`");
    assert_chooses(sgd, "betas=0.5,0.9", "`schedule=step`");
    assert_chooses("epochs=3 label_smoothing=0.1", "steps=2 loss=mse", "");
    assert_chooses("epochs=30 batch=full warmup=20", "", "`epochs=30` `batch=full` `warmup=3`");
}

TEST(a_chosen_length_gives_way_to_a_budget_of_time)
{
    assert_chooses("steps=3 batch=4", "time=1e6 epochs=2", "`batch=4`");
    problem self = problem_create(small);
    history seen = {0};
    assert_ok(model_choose_recipe(self.model, "steps=1"));
    assert_ok(problem_train(&self, &seen, (xarxa_train_options){.time = 0.01}));
    assert_int_equal(seen.finish.stop, XARXA_STOP_TIME);
    problem_free(&self);
}

TEST(a_checkpoint_has_the_chosen_options_and_a_model_file_has_none)
{
    problem whole = problem_create(small), parts = problem_create(small);
    assert_ok(model_choose_recipe(whole.model, chosen));
    assert_ok(model_choose_recipe(parts.model, chosen));
    assert_ok(problem_train(&whole, &(history){0}, (xarxa_train_options){.folder = "all"}));
    history seen = {.cancel_after = 5};
    assert_int_equal(problem_train(&parts, &seen, (xarxa_train_options){.folder = "some"}),
                     XARXA_CANCELLED);
    assert_ok(xarxa_resume("some", parts.data, NULL));
    assert_same_weights("all", "some");

    xarxa_model_free(whole.model);
    assert_ok(xarxa_model_load(&whole.model, "all"));
    assert_ok(problem_train(&whole, &seen, (xarxa_train_options){0}));
    assert_int_equal(seen.finish.epoch, 10);
    assert_string_equal(xarxa_notes(), "");

    assert_ok(model_choose_recipe(parts.model, "threads=2"));
    assert_refused(problem_train(&parts, &seen, (xarxa_train_options){0}), XARXA_ERROR_USAGE,
                   "'threads' is not");
    problem_free(&whole);
    problem_free(&parts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(steps_that_make_whole_epochs_give_the_bits_of_those_epochs),
        SCRATCH_TEST(a_partial_last_epoch_is_validated_and_counts_only_its_samples),
        SCRATCH_TEST(a_run_by_steps_resumes_from_every_step),
        SCRATCH_TEST(a_greater_total_takes_up_an_epoch_where_it_was_cut),
        SCRATCH_TEST(a_warm_up_of_zero_survives_a_checkpoint),
        cmocka_unit_test(only_matrices_decay_in_whatever_order_a_layer_has_them),
        SCRATCH_TEST(a_chosen_recipe_fills_what_is_left_open_and_gives_way_to_the_rest),
        SCRATCH_TEST(any_chosen_recipe_avoids_contradicting_its_caller),
        SCRATCH_TEST(a_chosen_length_gives_way_to_a_budget_of_time),
        SCRATCH_TEST(a_checkpoint_has_the_chosen_options_and_a_model_file_has_none),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
