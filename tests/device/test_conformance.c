/* The conformance suite on the CPU: every instruction set that this machine has, cut for several
 * thread counts, and with a vendor's product. */
#include "support/conversions.h"

#include "base/json.h"
#include "conformance/conformance.h"
#include "device/cpu/isa.h"

static json_t *check_some(const char *name, const char *precision, int threads, int cases,
                          const char *ops)
{
    const xarxa_device_options device = {XARXA_DEVICE_DEFAULTS, .name = name,
                                         .precision = precision, .threads = threads};
    json_t *report, *result;
    assert_ok(conformance_run(
        &report, &(conformance_options){
                     .device = &device, .seed = (uint64_t)threads, .cases = cases, .ops = ops}));
    size_t i;
    json_array_foreach(json_object_get(report, "ops"), i, result)
    {
        const char *failure = json_string_value(json_object_get(result, "failure"));
        if (failure)
            FAIL_TEST("%s, %d threads, %s: %s", precision, threads,
                      json_string_value(json_object_get(result, "op")), failure);
    }
    assert_int_equal(json_integer_value(json_object_get(report, "passed")),
                     cases *
                         (ops ? json_array_size(json_object_get(report, "ops")) : OP_KIND_COUNT));
    return report;
}

static json_t *check(const char *name, const char *precision, int threads, int cases)
{
    return check_some(name, precision, threads, cases, NULL);
}

static json_t *kernels_of(const json_t *report, op_kind kind)
{
    const json_t *results = json_object_get(report, "ops");
    for (size_t i = 0; i < json_array_size(results); i++) {
        const json_t *result = json_array_get(results, i);
        if (strcmp(json_string_value(json_object_get(result, "op")), op_name(kind)) == 0)
            return json_object_get(result, "kernels");
    }
    FAIL_TEST("%s was not checked", op_name(kind));
    return NULL;
}

static void force(const char *isa)
{
    setenv("XARXA_ISA", isa, 1);
    const cpu_isa *chosen;
    if (cpu_isa_choose(&chosen) != XARXA_OK) {
        print_message("%s\n", xarxa_error_message());
        skip();
    }
    assert_string_equal(chosen->name, isa);
}

static void every_op_agrees_with_the_reference(void **state)
{
    force(*state);
    for (int threads = 1; threads <= 64; threads = threads == 3 ? 64 : threads + 1)
        json_decref(check("cpu", "fp32", threads, 25));
    for (int threads = 1; threads <= 64; threads *= 8) {
        json_decref(check("cpu", "fp16", threads, 20));
        json_decref(check("cpu", "bf16", threads + 1, 20));
    }
    device *cpu;
    assert_ok(device_open(&cpu, NULL));
    assert_converts(cpu);
    device_close(cpu);
}

TEST(the_reference_converts_every_value_and_every_tie)
{
    device *reference;
    assert_ok(device_open(&reference,
                          &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, .name = "reference"}));
    assert_converts(reference);
    device_close(reference);
}

static void the_cases_reach_every_algorithm(void **state)
{
    static const struct {
        op_kind kind;
        const char *kernel;
    } wanted[] = {
        {OP_LINEAR, "product"},
        {OP_LINEAR, "skinny product"},
        {OP_LINEAR, "sparse rows"},
        {OP_LINEAR_BACKWARD, "products"},
        {OP_LINEAR_BACKWARD, "products + update"},
        {OP_LINEAR_BACKWARD, "sparse rows + update"},
        {OP_CONV, "direct"},
        {OP_CONV, "direct + pool"},
        {OP_CONV, "winograd"},
        {OP_CONV, "winograd + pool"},
        {OP_CONV, "depthwise"},
        {OP_CONV, "grey 3x3"},
        {OP_CONV, "grey 3x3 + pool"},
        {OP_CONV_BACKWARD, "direct"},
        {OP_CONV_BACKWARD, "unpool + direct"},
        {OP_CONV_BACKWARD, "winograd"},
        {OP_CONV_BACKWARD, "unpool + winograd"},
        {OP_CONV_BACKWARD, "depthwise"},
        {OP_CONV_BACKWARD, "grey 3x3"},
        {OP_CONV_BACKWARD, "unpool + grey 3x3"},
        {OP_SEPARABLE, "separable"},
        {OP_NORM, "norm + pool"},
        {OP_NORM_BACKWARD, "unpool + norm backward"},
    };
    unsetenv("XARXA_ISA");
    json_t *report = check_some("cpu", *state, 1, 200, "linear,conv,separable,norm");
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        if (!json_object_get(kernels_of(report, wanted[i].kind), wanted[i].kernel))
            FAIL_TEST("no case of %s ran '%s'", op_name(wanted[i].kind), wanted[i].kernel);
    }
    json_decref(report);
}

TEST(winograd_can_be_turned_off)
{
    setenv("XARXA_WINOGRAD", "off", 1);
    json_t *report = check_some("cpu", "fp32", 1, 30, "conv"), *uses;
    unsetenv("XARXA_WINOGRAD");
    const char *kernel;
    for (op_kind kind = OP_CONV; kind <= OP_CONV_BACKWARD; kind++) {
        json_object_foreach(kernels_of(report, kind), kernel, uses)
            assert_null(strstr(kernel, "winograd"));
    }
    json_decref(report);
}

TEST(the_blas_device_agrees_with_the_reference)
{
    unsetenv("XARXA_ISA");
    device *opened;
    if (device_open(&opened, &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, .name = "blas"}) !=
        XARXA_OK) {
        print_message("%s\n", xarxa_error_message());
        skip();
    }
    device_close(opened);
    json_decref(check("blas", "fp32", 2, 50));
}

TEST(a_missing_or_wrong_library_or_instruction_set_is_named)
{
    const xarxa_device_options blas = {XARXA_DEVICE_DEFAULTS, .name = "blas"};
    device *opened;
    unsetenv("XARXA_ISA");
    setenv("XARXA_BLAS", "libnothing.so", 1);
    assert_refused(device_open(&opened, &blas), XARXA_ERROR_DEVICE, "install OpenBLAS");
    setenv("XARXA_BLAS", "libz.so.1", 1);
    assert_refused(device_open(&opened, &blas), XARXA_ERROR_DEVICE, "has no cblas_sgemm");
    unsetenv("XARXA_BLAS");
    setenv("XARXA_ISA", "avx3", 1);
    assert_refused(device_open(&opened, NULL), XARXA_ERROR_USAGE, "unknown XARXA_ISA 'avx3'");
}

#define ON(isa)                                                                                 \
    {                                                                                           \
        "every_op_agrees_with_the_reference on " isa, every_op_agrees_with_the_reference, NULL, \
            NULL, isa                                                                           \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        ON("portable"),
        ON("avx2"),
        ON("avx512"),
        ON("neon"),
        cmocka_unit_test_prestate(the_cases_reach_every_algorithm, "fp32"),
        cmocka_unit_test_prestate(the_cases_reach_every_algorithm, "fp16"),
        cmocka_unit_test(the_reference_converts_every_value_and_every_tie),
        cmocka_unit_test(winograd_can_be_turned_off),
        cmocka_unit_test(the_blas_device_agrees_with_the_reference),
        cmocka_unit_test(a_missing_or_wrong_library_or_instruction_set_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
