/* Generating: the logits behind each character, and the draw from them. */
#include "model/model.h"
#include "predict/generator.h"
#include "predict/sampling.h"
#include "support/testing.h"

enum { CONTEXT = 16, LETTERS = 26, WRITTEN = 40 };
static const char letters[] = "abcdefghijklmnopqrstuvwxyz";

static xarxa_model *model_of_letters(const char *network, int context)
{
    char text[4 * LETTERS + 1];
    snprintf(text, sizeof text, "%s%s%s%s", letters, letters, letters, letters);
    write_text("letters.txt", text);
    xarxa_data *data;
    xarxa_model *model;
    assert_ok(xarxa_data_open(
        &data, "letters.txt",
        &(xarxa_data_options){XARXA_DATA_DEFAULTS, .context = context, .validation = "0"}));
    assert_ok(xarxa_model_create(&model, network, data));
    xarxa_data_free(data);
    return model;
}

/* `whole` reads all of `text` that the generator may remember: from `first` on, which moves as the
 * manual says. */
static void check_logits(const xarxa_model *model, const xarxa_model *whole, const char *prompt)
{
    const size_t room = (size_t)network_steps(whole->network);
    float tokens[128] = {0}, logits[128 * LETTERS];
    size_t count = strlen(prompt), first = count > room ? count - room : 0;
    for (size_t i = 0; i < count; i++)
        tokens[i] = (float)(prompt[i] - 'a');
    xarxa_generator *generator;
    xarxa_predictor *predictor;
    assert_ok(xarxa_generator_create(
        &generator, model, &(xarxa_generator_options){XARXA_GENERATOR_DEFAULTS, .prompt = prompt}));
    assert_ok(xarxa_predictor_create(
        &predictor, whole,
        &(xarxa_predictor_options){XARXA_PREDICTOR_DEFAULTS, .batch = 1, .raw = true}));
    for (int i = 0; i < WRITTEN; i++) {
        const char *character;
        assert_ok(xarxa_generator_next(generator, &character));
        first = count - first > room ? count - room / 2 : first;
        assert_ok(xarxa_predict(predictor, logits, tokens + first, 1));
        for (size_t j = 0; j < LETTERS; j++) /* they are about 1, and summed in another order */
            assert_near(generator_logits(generator)[j], logits[(count - first - 1) * LETTERS + j],
                        1e-5);
        tokens[count++] = (float)(*character - 'a');
    }
    xarxa_generator_free(generator);
    xarxa_predictor_free(predictor);
}

TEST(the_cache_gives_the_logits_of_a_whole_pass)
{
    xarxa_model *model = model_of_letters("gpt-small", CONTEXT);
    check_logits(model, model, "hello");
    check_logits(model, model, letters);
    xarxa_model_free(model);
}

/* First weights follow from the seed, whatever the context. */
TEST(a_recurrent_model_remembers_beyond_its_context)
{
    const char *network = "embedding 8 tokens=outputs std=1; lstm 12; linear outputs";
    xarxa_model *model = model_of_letters(network, 4);
    xarxa_model *longer = model_of_letters(network, LETTERS + WRITTEN);
    check_logits(model, longer, letters);
    xarxa_model_free(model);
    xarxa_model_free(longer);
}

TEST(an_alphabet_that_does_not_fit_its_model_is_refused)
{
    static const char *const cases[][2] = {{"ba", "Unicode's order"},
                                           {"", "Unicode's order"},
                                           {"0abcdefghijklmnopqrstuvwxyz", "has 27 characters"}};
    xarxa_model *model = model_of_letters("embedding 4 tokens=outputs; linear outputs", 4);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        xarxa_generator *generator;
        assert_ok(json_put(model->schema.reader, "alphabet", json_text(cases[i][0])));
        assert_refused(xarxa_generator_create(&generator, model, NULL), XARXA_ERROR_INPUT,
                       cases[i][1]);
    }
    xarxa_model_free(model);
}

/* Chances that are evenly spread give each token its share, to within one of them. */
static void check_shares(const float *logits, int count, int top, double temperature)
{
    enum { CHANCES = 2000 };
    float scratch[LETTERS];
    double weights[LETTERS], sum = 0;
    int drawn[LETTERS] = {0};
    for (int i = 0; i < count; i++) {
        int rank = 0;
        for (int j = 0; j < count; j++)
            rank += logits[j] > logits[i] || (logits[j] == logits[i] && j < i);
        sum += weights[i] = top == 0 || rank < top ? exp(logits[i] / temperature) : 0;
    }
    for (int i = 0; i < CHANCES; i++)
        drawn[sample_token(&(token_sampler){count, top, temperature, scratch}, logits,
                           (double)i / CHANCES)]++;
    for (int i = 0; i < count; i++)
        assert_near(drawn[i], CHANCES * weights[i] / sum, weights[i] > 0 ? 1.01 : 0);
}

TEST(tokens_are_drawn_by_their_softmax_among_the_top)
{
    for (uint64_t key = 0; key < 6; key++) {
        float logits[LETTERS];
        for (size_t i = 0; i < LETTERS; i++) /* every other time with many ties */
            logits[i] = key % 2 ? roundf(2 * signed_random(key, i)) : 2 * signed_random(key, i);
        for (int top = 0; top <= LETTERS + 1; top++)
            check_shares(logits, LETTERS, top, key < 3 ? 1 : 0.6);
    }
}

TEST(the_coldest_draws_take_the_first_likeliest)
{
    const float logits[] = {-3e38f, 3e38f, 1, 3e38f};
    float scratch[4];
    assert_int_equal(sample_token(&(token_sampler){4, 0, 0, scratch}, logits, 0.9), 1);
    assert_int_equal(sample_token(&(token_sampler){3, 0, 1e-320, scratch}, logits, 0.9), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        SCRATCH_TEST(the_cache_gives_the_logits_of_a_whole_pass),
        SCRATCH_TEST(a_recurrent_model_remembers_beyond_its_context),
        SCRATCH_TEST(an_alphabet_that_does_not_fit_its_model_is_refused),
        cmocka_unit_test(tokens_are_drawn_by_their_softmax_among_the_top),
        cmocka_unit_test(the_coldest_draws_take_the_first_likeliest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
