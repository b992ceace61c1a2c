/* Descriptions with sequences and repeated blocks: their shapes, tensors, first weights and errors.
 */
#include "net/network.h"
#include "support/testing.h"

static network *parse_for(const char *text, network_fit fit)
{
    network *parsed;
    assert_ok(network_parse(&parsed, text, "a.net", fit));
    return parsed;
}

static network *parse(const char *text)
{
    return parse_for(text, (network_fit){0});
}

static void assert_describes(const char *text, network_fit fit, const char *description)
{
    network *parsed = parse_for(text, fit);
    assert_string_equal(parsed->description, description);
    network_free(parsed);
}

TEST(options_give_pytorchs_shapes_and_parameter_counts)
{
    static const struct {
        const char *layers, *output;
        size_t parameters;
    } cases[] = {
        {"linear 7", "10x7", 6 * 7 + 7},
        {"flatten; linear 7", "7", 60 * 7 + 7},
        {"conv 4", "8x4", 4 * 6 * 3 + 4},
        {"conv 4 dilation=2 pad=causal bias=no", "10x4", 72},
        {"conv 4 stride=3 pad=2x1 bias=no", "4x4", 72},
        {"maxpool 3 ceil=yes", "4x6", 0},
        {"avgpool global", "6", 0},
        {"positions; classtoken", "11x6", 60 + 6},
        {"positions steps=12; pick last", "6", 72},
        {"layernorm; layernorm bias=no; rmsnorm", "10x6", 24},
        {"attention 2", "10x2", 0},
        {"lstm 5", "10x5", 20 * (6 + 5 + 2)},
        {"gru 5 bidirectional=yes", "10x10", 2 * 15 * (6 + 5 + 2)},
        {"linear 6 name=a; linear 6 tie=a; linear 6 tie=1 bias=no", "10x6", 36 + 6 + 6},
        {"linear 6 name=a frozen=bias; linear 6 reuse=a; linear 6 reuse=1", "10x6", 36 + 6},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char text[128];
        snprintf(text, sizeof text, "input 10x6; %s", cases[i].layers);
        network *parsed = parse(text);
        assert_string_equal(shape_text(network_output(parsed)).text, cases[i].output);
        assert_int_equal(network_parameter_count(parsed), cases[i].parameters);
        assert_describes(parsed->description, (network_fit){0}, parsed->description);
        network_free(parsed);
    }
}

TEST(a_block_is_written_out_with_each_rounds_own_names)
{
    assert_describes("input 4; linear 4 name=a; repeat 2 name=h; linear 4 name=a; add start; "
                     "mul a; end; repeat 1; linear 4 tie=a name=b; add h.0; end",
                     (network_fit){0},
                     "input 4\nlinear 4 name=a\n"
                     "linear 4 name=h.0.a\nadd a\nmul h.0.a name=h.0\n"
                     "linear 4 name=h.1.a\nadd h.0\nmul h.1.a name=h.1\n"
                     "linear 4 tie=a name=block2.0.b\nadd h.0\n");
    assert_describes("input 4; repeat 2; linear 4; end",
                     (network_fit){.outputs = 3, .overrides = true},
                     "input 4\nlinear 4\nlinear 3\n");
}

TEST(data_is_a_sequence_only_for_a_network_that_needs_one)
{
    const network_fit fit = {{1, 5, 3, SHAPE_IMAGE}, 2, .sequence = shape_sequence(5, 3)};
    assert_describes("linear 4; gru 2", fit, "input 5x3\nlinear 4\ngru 2\n");
    assert_describes("linear 4", fit, "input 1x5x3\nlinear 4\n");
    assert_describes("sequence; gru 2", fit, "input 1x5x3\nsequence\ngru 2\n");
    assert_describes("embedding 4 tokens=outputs name=a; linear outputs tie=a",
                     (network_fit){shape_flat(8), 6, .tokens = 7},
                     "input 8\nembedding 4 tokens=7 name=a\nlinear 7 tie=a\n");
}

TEST(a_layers_lengths_are_those_of_the_network_for_the_shorter_sequence)
{
    network *whole = parse("input 40x2; conv 3 kernel=4 stride=2 pad=1; classtoken; positions; "
                           "maxpool 3 stride=2 pad=1 ceil=yes; avgpool 2 stride=3 ceil=yes; gru 2");
    for (int steps = 9; steps <= 40; steps++) {
        network *shorter;
        assert_ok(network_with_steps(&shorter, whole, steps));
        for (int i = 0; i < whole->count; i++) {
            const op reader = {.input = whole->layers[i].output,
                               .length_rule = whole->layers[i].output_lengths};
            assert_int_equal(op_steps(&reader, &(float){(float)steps}, 0),
                             shorter->layers[i].output.width);
        }
        network_free(shorter);
    }
    network *longer;
    assert_int_equal(network_with_steps(&longer, whole, 50), XARXA_ERROR_INPUT);
    assert_contains(xarxa_error_message(), "positions has learned only 21");
    network_free(whole);
}

TEST(first_weights_have_the_spread_that_is_asked_for)
{
    network *parsed = parse("input 3; embedding 200 tokens=100; linear 100 init=normal std=0.5; "
                            "lstm 100");
    /* A uniform distribution's fourth moment is 1.8 of its variance's square, and a normal's 3. */
    static const struct {
        int layer, parameter;
        double deviation, kurtosis;
    } cases[] = {{0, 0, 0.02, 3}, {1, 0, 0.5, 3}, {2, 0, 0.0577, 1.8}, {2, 2, 0.0577, 1.8}};
    float *values, *dense;
    assert_ok(network_allocate_values(parsed, &values));
    assert_ok(ALLOCATE(dense, 40000));
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const parameter *drawn = &parsed->layers[cases[i].layer].parameters[cases[i].parameter];
        network_initialize_layer(parsed, cases[i].layer, values, 1);
        parameter_export(drawn, dense, values);
        double moments[3] = {0};
        for (size_t j = 0, count = parameter_size(drawn); j < count; j++)
            for (int power = 0; power < 3; power++)
                moments[power] += pow(dense[j] / cases[i].deviation, 1 << power) / (double)count;
        /* Four standard errors, of 20,000 values. */
        assert_near(moments[0], 0, 0.03);
        assert_near(moments[1], 1, 0.04);
        assert_near(moments[2], cases[i].kurtosis, 0.28);
    }
    const parameter *recurrent = parsed->layers[2].parameters;
    assert_true(values[recurrent[0].offset] != values[recurrent[2].offset]);
    free(values);
    free(dense);
    network_free(parsed);
}

TEST(each_error_names_its_place_its_cause_and_the_remedy)
{
    static const char *const cases[][2] = {
        {"input 5x12; attention 3", ":2: 3 heads do not divide the width of 4"},
        {"input 5x12; attention 3", "use 2, or put 'linear 18' before it"},
        {"input 5x8; attention 2", "put 'linear 24' before it"},
        {"input 5x6; attention 2 dropout=1", "below 1"},
        {"input 12; lstm 3", "needs a sequence, but its input is a list, 12; begin with"},
        {"input 1x4x4; positions", "put 'sequence' before it"},
        {"input 2x1x5; sequence; add input", "an image and a sequence"},
        {"input 5x2; sequence", "needs an image"},
        {"input 5x2; positions steps=4", "has 5 steps, but positions has learned only 4; cut it"},
        {"input 5x2; pick middle", "first and last"},
        {"input 5x2; conv 3 kernel=3x3", "one number of steps"},
        {"input 5x2; conv 3 kernel=6", "spans 6 steps, but its input has 5"},
        {"input 5x2; conv 3 pad=1x1x1x1", "'causal'"},
        {"input 5x2; rmsnorm bias=no", "no option 'bias'"},
        {"input 5x2; lstm 100000000", "limit of 2^30"},
        {"input 5; embedding 4", "tokens=N"},
        {"input 5; embedding 4 tokens=outputs", "needs data"},
        {"input 5; relu; embedding 4 tokens=3", "put it first"},
        {"input 5; embedding 4 tokens=3; linear 2 from=input", "both an embedding's tokens and"},
        {"input 5; embedding 4 tokens=3 name=a; linear 4 tie=a", "give it 3 outputs and 4 inputs"},
        {"input 5; relu name=a; linear 5 tie=a", "a is a relu"},
        {"input 5; linear 5 name=a tie=a", "an earlier embedding or linear"},
        {"input 5; linear 5 tie=input", "an earlier embedding or linear"},
        {"input 1x2x2; linear 4 name=a; linear 4 tie=a", "put 'flatten' before each"},
        {"input 5; linear 4 name=a; linear 4 reuse=a", "a linear with weights of the same shapes"},
        {"input 5; relu name=a; relu reuse=a", "and a is none"},
        {"input 5; linear 5 reuse=input", "an earlier layer"},
        {"input 5; linear 5 name=a; linear 5 tie=a; linear 5 reuse=a", "cannot be reused"},
        {"input 5; linear 5 name=a; linear 5 reuse=a; linear 5 tie=a", "a is reused"},
        {"input 5; embedding 4 tokens=3 padding=3", "from 0 to 2, not '3'"},
        {"input 5; batchnorm frozen=bias,running_var", "not 'running_var'; it has weight, bias"},
        {"input 5; relu frozen=yes", "no option 'frozen'"},
        {"input 5; linear 5 std=1", "goes with init=normal"},
        {"input 5; repeat 2; relu", ":2: this 'repeat' has no 'end'"},
        {"input 5; relu; end", ":3: this 'end' has no 'repeat'"},
        {"input 5; repeat 2; end", "no layer between"},
        {"input 5; relu name=a=b; repeat 2; relu; add start; end",
         ":5: add cannot name the layer 'a=b'"},
        {"input 5; repeat 2; repeat 2; relu; end; end", ":3: blocks do not nest"},
        {"input 5; repeat 0; relu; end", "whole number from 1"},
        {"input 5; repeat 2; relu; end 2", "unexpected '2'"},
        {"input 5; repeat 1000000000; relu; end", "limit of 4,096"},
        {"input 5; repeat 2; relu; add a; end", ":4: no earlier layer is called 'a'"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        network *parsed;
        if (network_parse(&parsed, cases[i][0], "a.net", (network_fit){0}) != XARXA_ERROR_INPUT)
            FAIL_TEST("'%s' was not refused", cases[i][0]);
        assert_contains(xarxa_error_message(), cases[i][1]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(options_give_pytorchs_shapes_and_parameter_counts),
        cmocka_unit_test(a_block_is_written_out_with_each_rounds_own_names),
        cmocka_unit_test(data_is_a_sequence_only_for_a_network_that_needs_one),
        cmocka_unit_test(a_layers_lengths_are_those_of_the_network_for_the_shorter_sequence),
        cmocka_unit_test(first_weights_have_the_spread_that_is_asked_for),
        cmocka_unit_test(each_error_names_its_place_its_cause_and_the_remedy),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
