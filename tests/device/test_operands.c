/* An op is held to its row, and the activations to their limits. */
#include "conformance/cases.h"
#include "device/device.h"
#include "support/testing.h"

TEST(an_op_that_departs_from_its_row_is_refused)
{
    op gather = case_op(OP_GATHER, 1);
    assert_ok(op_check(&gather));
    gather.tensors[SLOT_MOMENTS].type = TYPE_F32;
    assert_refused(op_check(&gather), XARXA_ERROR_DEVICE, "MOMENTS is not one of its operands");
    gather.tensors[SLOT_MOMENTS].type = gather.tensors[SLOT_SCALING].type = TYPE_NONE;
    assert_refused(op_check(&gather), XARXA_ERROR_DEVICE, "SCALING is missing");
    gather.tensors[SLOT_SCALING].type = TYPE_BF16;
    assert_refused(op_check(&gather), XARXA_ERROR_DEVICE, "SCALING has the wrong type");
}

TEST(the_suite_draws_every_operand_of_every_row)
{
    for (op_kind kind = 0; kind < OP_KIND_COUNT; kind++) {
        bool seen[SLOT_COUNT] = {false};
        for (uint64_t key = 0; key < 300; key++) {
            op drawn = case_op(kind, key);
            case_narrow(&drawn, TYPE_F16, key);
            for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
                seen[slot] |= op_has(&drawn, slot);
        }
        for (op_slot slot = 0; slot < SLOT_COUNT; slot++)
            if (seen[slot] != (op_definitions[kind].operands[slot].access != ACCESS_NONE))
                FAIL_TEST("%s of %s", op_slot_names[slot], op_name(kind));
    }
}

TEST(the_suite_draws_masks_that_come_a_batch_at_a_time)
{
    bool seen = false;
    for (uint64_t key = 0; key < 300; key++) {
        const op loss = case_op(OP_LOSS, key);
        seen |= loss.data.staged && loss.tensors[SLOT_TARGETS].type == TYPE_I32 &&
                augmentation_is_on(&loss.data.augmentation);
    }
    assert_true(seen);
}

static const float extremes[16] = {-3e38f, -1e10f, -100, -20, -3,  -1e-20f, 0,     1e-20f,
                                   3,      9.5f,   20,   50,  100, 1e10f,   3e38f, NAN};

/* The function of the extremes; or its derivative there, as an input's. */
static void map_extremes(float *results, const char *name, op_epilogue epilogue)
{
    device *used;
    device_buffer *values, *ones;
    device_routine *routine;
    const float all_ones[16] = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};
    assert_ok(device_open(&used, &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, name}));
    assert_ok(device_copy_in(used, &values, extremes, sizeof extremes));
    assert_ok(device_copy_in(used, &ones, all_ones, sizeof all_ones));
    op map = {OP_MAP,
              "map",
              .batch = 1,
              .input = shape_flat(16),
              .output = shape_flat(16),
              .epilogue = epilogue};
    map.tensors[SLOT_INPUT] = map.tensors[SLOT_OUTPUT] = (tensor){TYPE_F32, .buffer = ones};
    map.tensors[epilogue.derivative.kind ? SLOT_SAVED : SLOT_INPUT] =
        (tensor){TYPE_F32, .buffer = values};
    assert_ok(used->kind->prepare(used, &routine, &map, 1));
    assert_ok(used->kind->run(used, routine));
    assert_ok(used->kind->download(used, results, ones, 0, sizeof extremes));
    device_release(used, routine);
    device_free(used, values);
    device_free(used, ones);
    device_close(used);
}

TEST(activations_hold_far_from_zero_and_keep_a_nan)
{
    for (int kind = 1; kind < ACTIVATION_KIND_COUNT; kind++)
        for (int slope = 0; slope < 1 + !activations[kind].rises; slope++) {
            op_epilogue epilogue = {0};
            *(slope ? &epilogue.derivative : &epilogue.activation) =
                activation_default((activation_kind)kind);
            float actual[16], expected[16];
            map_extremes(actual, "cpu", epilogue);
            map_extremes(expected, "reference", epilogue);
            for (int i = 0; i < 15; i++)
                if (!(fabsf(actual[i] - expected[i]) <= 1e-6f * fmaxf(1, fabsf(expected[i]))))
                    FAIL_TEST("%s%s at %g is %g, not %g", activations[kind].symbol,
                              slope ? "'" : "", extremes[i], actual[i], expected[i]);
            assert_true(slope || (isnan(actual[15]) && isnan(expected[15])));
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_op_that_departs_from_its_row_is_refused),
        cmocka_unit_test(the_suite_draws_every_operand_of_every_row),
        cmocka_unit_test(the_suite_draws_masks_that_come_a_batch_at_a_time),
        cmocka_unit_test(activations_hold_far_from_zero_and_keep_a_nan),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
