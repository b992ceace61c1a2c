/* The description language: what it accepts, the shapes that follow, and each of its errors. */
#include "net/network.h"
#include "support/testing.h"

static network *parse(const char *text)
{
    network *parsed;
    assert_ok(network_parse(&parsed, text, "a.net", (network_fit){0}));
    return parsed;
}

static void assert_wrong(const char *text, const char *message)
{
    network *parsed;
    if (network_parse(&parsed, text, "a.net", (network_fit){0}) != XARXA_ERROR_INPUT)
        FAIL_TEST("'%.200s' was not refused", text);
    assert_null(parsed);
    assert_contains(xarxa_error_message(), message);
}

TEST(options_give_pytorchs_shapes_and_parameter_counts)
{
    static const struct {
        const char *layers, *output;
        size_t parameters;
    } cases[] = {
        {"linear 7", "7", 4 * 9 * 10 * 7 + 7},
        {"linear 7 bias=no", "7", 4 * 9 * 10 * 7},
        {"conv 6", "6x7x8", 6 * 4 * 9 + 6},
        {"conv 6 kernel=1x5 bias=no", "6x9x6", 6 * 4 * 5},
        {"conv 6 stride=2x3", "6x4x3", 222},
        {"conv 6 pad=1x2", "6x9x12", 222},
        {"conv 6 pad=0x1x2x3", "6x9x12", 222},
        {"conv 6 dilation=2x3", "6x5x4", 222},
        {"conv 6 stride=2 pad=same", "6x5x5", 222},
        {"conv 6 groups=2", "6x7x8", 6 * 2 * 9 + 6},
        {"maxpool 2", "4x4x5", 0},
        {"maxpool 2 ceil=yes", "4x5x5", 0},
        {"maxpool 2 pad=1 ceil=yes", "4x5x6", 0},
        {"avgpool 3x2 stride=1 countpad=no", "4x7x9", 0},
        {"avgpool global", "4x1x1", 0},
        {"batchnorm eps=1e-3 momentum=0.5", "4x9x10", 8},
        {"flatten; batchnorm", "360", 720},
        {"dropout 0; leakyrelu slope=0.2; sigmoid beta=3; softmax", "4x9x10", 0},
        {"relu name=a; tanh from=input; add a", "4x9x10", 0},
        {"avgpool global; mul input", "4x9x10", 0},
        {"gelu; silu; concat 0", "8x9x10", 0},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[128];
        snprintf(text, sizeof text, "input 4x9x10; %s", cases[i].layers);
        network *parsed = parse(text);
        assert_string_equal(shape_text(network_output(parsed)).text, cases[i].output);
        assert_int_equal(network_parameter_count(parsed), cases[i].parameters);
        network *again = parse(parsed->description);
        assert_string_equal(again->description, parsed->description);
        network_free(parsed);
        network_free(again);
    }
}

TEST(pad_same_puts_the_odd_pixel_at_the_end)
{
    network *parsed = parse("input 1x6x6; conv 1 kernel=4x2 pad=same");
    const window *pads = &parsed->layers[0].window;
    assert_true(pads->pad_top == 1 && pads->pad_bottom == 2);
    assert_true(pads->pad_left == 0 && pads->pad_right == 1);
    network_free(parsed);
}

TEST(case_line_ends_tabs_comments_and_a_byte_order_mark_change_nothing)
{
    static const char *const spellings[] = {
        "input 4; linear 3; relu",
        "\xEF\xBB\xBFinput 4\r\nlinear 3\r\nrelu\r\n",
        "# as an old Mac saves it\rinput 4\rlinear 3 # three\rrelu\r",
        "# a; b\n\n\tINPUT\t4  # four\n  Linear 3 ;; ReLU;\n# the end",
    };
    for (size_t i = 0; i < COUNT_OF(spellings); i++) {
        network *parsed = parse(spellings[i]);
        assert_string_equal(parsed->description, "input 4\nlinear 3\nrelu\n");
        network_free(parsed);
    }
}

TEST(a_layer_is_named_after_its_position_unless_it_has_a_name)
{
    network *parsed = parse("input 4; linear 3; relu name=middle; linear 2");
    assert_int_equal(network_find(parsed, "0"), 0);
    assert_int_equal(network_find(parsed, "1"), -1);
    assert_int_equal(network_find(parsed, "middle"), 1);
    assert_int_equal(network_find(parsed, "2"), 2);
    network_free(parsed);
}

TEST(each_error_names_its_place_and_its_cause)
{
    static const char *const cases[][2] = {
        {"maxpol 2", "unknown layer 'maxpol'; did you mean 'maxpool'?"},
        {"perceiver", "the layers are linear, conv"},
        {"conv 4 kernal=3", "no option 'kernal'; did you mean 'kernel'?"},
        {"relu colour=red", "it has from, name"},
        {"conv 4 pad=1 pad=2", "'pad' is given twice"},
        {"conv 4 pad = 1", "no space around the '='"},
        {"conv", "should be followed by the number of output channels"},
        {"relu linear 4", "unexpected 'linear' after relu"},
        {"linear 0", "whole number from 1"},
        {"linear -3", "whole number from 1"},
        {"linear 99999999999999999999", "whole number from 1"},
        {"linear 1000000000", "limit of 2^31"},
        {"linear outputs", "needs data"},
        {"linear 4 bias=maybe", "yes and no"},
        {"linear 4 init=he", "kaiming, xavier, normal, identity and whiten"},
        {"conv 4 kernel=3x", "like 3 or 3x5"},
        {"conv 4 stride=0", "like 3 or 3x5"},
        {"conv 4 pad=1x2x3", "top, left, bottom"},
        {"conv 4 groups=3", "should divide both"},
        {"conv 4 kernel=9", "9x9 window of this conv is larger than its input, 4x8x8"},
        {"flatten; conv 4", "needs an image"},
        {"maxpool 2 pad=2", "padding should be less"},
        {"dropout 1", "below 1"},
        {"dropout 0,5", "below 1"},
        {"dropout nan", "below 1"},
        {"batchnorm momentum=2", "from 0 to 1"},
        {"batchnorm eps=0", "eps should be"},
        {"sigmoid beta=0", "beta should be"},
        {"add stem", "no earlier layer is called 'stem'"},
        {"relu name=stem; relu from=stme", "did you mean 'stem'?"},
        {"relu name=a from=a", "no earlier layer"},
        {"relu name=a; relu name=a", "'a' is taken"},
        {"relu name=input", "name of the data"},
        {"conv 2 pad=1; add input", "cannot add 4x8x8 to 2x8x8"},
        {"maxpool 2; mul input", "cannot multiply"},
        {"maxpool 2; concat input", "one height and width"},
        {"relu; tanh from=input", "nothing reads this layer's output"},
        {"input 4", "comes once"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[128];
        snprintf(text, sizeof text, "input 4x8x8\r\n# comment\r\n%s\r\n", cases[i][0]);
        assert_wrong(text, cases[i][1]);
        assert_contains(xarxa_error_message(), "a.net:3: ");
    }
    assert_wrong("input 4; relu; rulu", "a.net:3: ");
    assert_wrong("# nothing", "a.net: there are no layers");
    assert_wrong("relu", "the input's shape is not known");
    assert_wrong("input 2x2x2x2; relu", "like 784, 96x7 (steps, features) or 3x32x32");
    assert_wrong("input 3x65536x65536; relu", "limit of 2^30");
}

TEST(the_limits_are_4096_layers_and_one_mebibyte)
{
    text_builder text = {0};
    assert_ok(text_append(&text, "input 1"));
    for (int i = 0; i < 4096; i++)
        assert_ok(text_append(&text, "\nrelu"));
    network_free(parse(text.text));
    assert_ok(text_append(&text, "\nrelu"));
    assert_wrong(text.text, "limit of 4,096");

    text.length = 0;
    assert_ok(text_append(&text, "%-*s", 1 << 20, "input 1; relu"));
    network_free(parse(text.text));
    assert_ok(text_append(&text, " "));
    assert_wrong(text.text, "limit of 1 MiB");
    free(text.text);
}

TEST(only_a_built_in_network_is_fitted_to_the_data)
{
    const network_fit fit = {.input = {3, 12, 12, SHAPE_IMAGE}, .outputs = 5, .overrides = true};
    text_builder notes = {0};
    network *opened;
    assert_ok(network_open(&opened, "mlp-tiny", fit, &notes));
    assert_string_equal(opened->description, "input 3x12x12\nflatten\nlinear 5\n");
    assert_contains(notes.text, "fitted mlp-tiny");
    network_free(opened);

    write_text("my own.net", "input 7\nlinear 2\n");
    assert_ok(network_open(&opened, "my own.net", fit, &notes));
    assert_string_equal(opened->description, "input 7\nlinear 2\n");
    network_free(opened);

    assert_ok(network_open(&opened, "linear outputs", fit, &notes));
    assert_string_equal(opened->description, "input 3x12x12\nlinear 5\n");
    network_free(opened);

    assert_refused(network_open(&opened, "resnet81", fit, &notes), XARXA_ERROR_INPUT,
                   "did you mean 'resnet18'?");
    assert_ok(file_replace_bytes("wide.net", "r\0e\0l\0u\0", 8));
    assert_refused(network_open(&opened, "wide.net", fit, &notes), XARXA_ERROR_INPUT, "UTF-16");
    free(notes.text);
}

TEST(first_weights_have_kaimings_variance_before_a_relu_and_else_xaviers)
{
    static const struct {
        const char *text;
        double variance;
    } cases[] = {
        {"input 400; linear 100; relu", 2.0 / 400},
        {"input 400; linear 100; batchnorm; gelu", 2.0 / 400},
        {"input 400; linear 100; tanh; relu", 2.0 / 500},
        {"input 400; linear 100; linear 1; relu", 2.0 / 500},
        {"input 400; linear 100 init=xavier; relu", 2.0 / 500},
        {"input 400; linear 100 init=kaiming", 2.0 / 400},
        {"input 40x3x3; conv 100; relu", 2.0 / 360},
        {"input 40x3x3; conv 100", 2.0 / 1260},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        network *parsed = parse(cases[i].text);
        float *values;
        assert_ok(ALLOCATE(values, parsed->total_size));
        network_initialize_layer(parsed, 0, values, 0);
        double sum = 0, squares = 0;
        for (size_t j = 0; j < parsed->total_size; j++) {
            sum += values[j];
            squares += (double)values[j] * values[j];
        }
        /* Four standard errors, for 36,000 uniform values or more. */
        const double count = (double)parameter_size(&parsed->layers[0].parameters[0]);
        assert_near(squares / count / cases[i].variance, 1, 0.02);
        assert_near(sum / count / sqrt(cases[i].variance), 0, 0.021);
        free(values);
        network_free(parsed);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_give_pytorchs_shapes_and_parameter_counts),
        cmocka_unit_test(pad_same_puts_the_odd_pixel_at_the_end),
        cmocka_unit_test(case_line_ends_tabs_comments_and_a_byte_order_mark_change_nothing),
        cmocka_unit_test(a_layer_is_named_after_its_position_unless_it_has_a_name),
        cmocka_unit_test(each_error_names_its_place_and_its_cause),
        cmocka_unit_test(the_limits_are_4096_layers_and_one_mebibyte),
        SCRATCH_TEST(only_a_built_in_network_is_fitted_to_the_data),
        cmocka_unit_test(first_weights_have_kaimings_variance_before_a_relu_and_else_xaviers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
