/* The target for plain text. An input is a byte that chooses how it is opened, the text, a later
 * one for the model of the first, and a prompt. */
#include "fuzz.h"

#include "data/sequences.h"
#include "data/stored.h"
#include "model/model.h"

static const xarxa_data_options openings[] = {
    {XARXA_DATA_DEFAULTS, .context = 4},
    {XARXA_DATA_DEFAULTS, .context = 1, .validation = "0.5"},
    {XARXA_DATA_DEFAULTS, .context = 7, .validation = "0", .limit = 2},
    {XARXA_DATA_DEFAULTS, .context = 3, .validation = "later"},
    {XARXA_DATA_DEFAULTS, .context = 2, .encoding = "shift_jis"},
};

static void check_window(const sample_set *set, size_t row)
{
    REQUIRE(row < set->count && row + stored_fields(set) <= stored_count(set));
    const float *tokens = stored_sample(set, row);
    for (size_t i = 0; i < stored_fields(set); i++) {
        REQUIRE(tokens[i] >= 0 && tokens[i] < (float)set->tokens);
        if (set->targets && i > 0 && sample_set_counts(set, row, i - 1))
            REQUIRE((float)sample_set_labels(set, row)[i - 1] == tokens[i]);
    }
}

static void check_part(const data_part *part)
{
    for (size_t i = 0; i < part->count; i++)
        check_window(part->samples, part->rows[i]);
    if (part->drawn_rows == 0)
        return;
    check_window(part->samples, part->drawn_rows - 1);
    REQUIRE(sample_set_counts(part->samples, part->drawn_rows - 1,
                              sample_set_places(part->samples) - 1));
}

static void use_model(const xarxa_model *model, const char *prompt)
{
    for (data_purpose purpose = DATA_FOR_EVALUATION; purpose <= DATA_FOR_PREDICTION; purpose++) {
        xarxa_data *other;
        if (data_open(&other, "later", NULL, purpose, &model->schema) == XARXA_OK &&
            other->samples.is_text)
            check_part(&other->training);
        xarxa_data_free(other);
    }
    const xarxa_device_options device = {XARXA_DEVICE_DEFAULTS, .threads = 1};
    xarxa_generator *generator;
    if (xarxa_generator_create(&generator, model,
                               &(xarxa_generator_options){XARXA_GENERATOR_DEFAULTS,
                                                          .device = &device, .prompt = prompt,
                                                          .top = 2}) != XARXA_OK)
        return;
    for (int i = 0; i < 9; i++) {
        const char *character;
        REQUIRE_OK(xarxa_generator_next(generator, &character));
        REQUIRE(*character && text_is_utf8(character));
    }
    xarxa_generator_free(generator);
}

xarxa_status fuzz_text_file(fuzz_input input)
{
    const xarxa_data_options *options = &openings[fuzz_take_choice(&input, COUNT_OF(openings))];
    fuzz_write("subject", fuzz_take_part(&input));
    fuzz_write("later", fuzz_take_part(&input));
    xarxa_data *data;
    TRY(xarxa_data_open(&data, "subject", options));
    REQUIRE(data->training.count > 0);
    check_part(&data->training);
    check_part(&data->validation);
    xarxa_model *model;
    REQUIRE_OK(
        xarxa_model_create(&model, "embedding 2 tokens=outputs; positions; linear outputs", data));
    char *prompt = fuzz_text(input);
    use_model(model, prompt);
    free(prompt);
    xarxa_model_free(model);
    xarxa_data_free(data);
    return XARXA_OK;
}
