/* Segmentation through the C API: the caller's arrays, a trainer's steps, and pictures of any size.
 */
#include "data/masks/tiles.h"
#include "support/testing.h"

enum { COUNT = 8, HEIGHT = 8, WIDTH = 12, PIXELS = HEIGHT * WIDTH };

static const char network[] = "input 1x8x12; conv 2 kernel=1";
static uint8_t bytes[COUNT * PIXELS];
static int32_t labels[COUNT * PIXELS];

static xarxa_arrays make_arrays(void)
{
    for (size_t i = 0; i < COUNT_OF(bytes); i++) {
        bytes[i] = (uint8_t)(random_at(1, i) % 2 * 200);
        labels[i] = i % 7 == 0 ? XARXA_IGNORE : bytes[i] > 0;
    }
    return (xarxa_arrays){XARXA_ARRAYS_DEFAULTS, .count = COUNT,        .channels = 1,
                          .height = HEIGHT,      .width = WIDTH,        .bytes = bytes,
                          .labels = labels,      .target_steps = PIXELS};
}

static void assert_segments(const xarxa_model *model)
{
    enum { WIDE = 37, HIGH = 21, STRIDE = 4 * WIDE + 3 };
    static uint8_t frame[HIGH * STRIDE];
    static int32_t classes[HIGH * WIDE];
    for (size_t i = 0; i < COUNT_OF(classes); i++) {
        uint8_t *pixel = frame + i / WIDE * STRIDE + i % WIDE * 4;
        memset(pixel, (int)(random_at(2, i) % 2 * 200), 3);
        pixel[3] = UINT8_MAX;
        classes[i] = -1;
    }
    xarxa_picture picture = {XARXA_PICTURE_DEFAULTS, frame, WIDE, HIGH, STRIDE, .format = "bgra"};
    xarxa_predictor *predictor;
    assert_ok(xarxa_predictor_create(&predictor, model, NULL));
    assert_ok(xarxa_segment(predictor, classes, &picture));
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        assert_int_equal(classes[i], random_at(2, i) % 2);
    size_t width, height;
    assert_ok(xarxa_picture_size(
        &(xarxa_picture){XARXA_PICTURE_DEFAULTS, .file = "P5 3 1 255 abc", 14}, &width, &height));
    assert_true(width == 3 && height == 1);
    picture.stride = WIDE;
    assert_refused(xarxa_segment(predictor, classes, &picture), XARXA_ERROR_USAGE, "stride");

    float inputs[PIXELS], shares[2 * PIXELS];
    for (size_t i = 0; i < PIXELS; i++)
        inputs[i] = bytes[i];
    assert_ok(xarxa_predict(predictor, shares, inputs, 1));
    for (size_t i = 0; i < PIXELS; i++) {
        assert_near(shares[i] + shares[PIXELS + i], 1, 1e-6);
        assert_int_equal(shares[PIXELS + i] > 0.5f, bytes[i] > 0);
    }

    float of_picture[2 * PIXELS];
    picture = (xarxa_picture){XARXA_PICTURE_DEFAULTS, bytes, WIDTH, HEIGHT, .format = "grey"};
    assert_ok(xarxa_predict_picture(predictor, of_picture, &picture));
    assert_memory_equal(of_picture, shares, sizeof shares);
    picture.width++;
    assert_refused(xarxa_predict_picture(predictor, of_picture, &picture), XARXA_ERROR_USAGE,
                   "xarxa_segment()");
    assert_refused(xarxa_model_prepare_picture(model, inputs, &picture), XARXA_ERROR_USAGE,
                   "xarxa_segment()");
    xarxa_predictor_free(predictor);
}

TEST(arrays_with_a_label_for_each_pixel_are_a_segmentation)
{
    const xarxa_arrays arrays = make_arrays();
    xarxa_data *data;
    xarxa_model *model;
    xarxa_evaluation *result;
    assert_ok(xarxa_data_from_arrays(&data, &arrays, &arrays, NULL));
    assert_ok(xarxa_model_create(&model, network, data));
    assert_ok(xarxa_train(model, data,
                          &(xarxa_train_options){XARXA_TRAIN_DEFAULTS, .epochs = 40,
                                                 .learning_rate = 0.2, .augment = "flip,shift"}));
    assert_ok(xarxa_evaluate(&result, model, data, NULL));
    assert_int_equal(result->places, COUNT * PIXELS - DIVIDE_UP(COUNT * PIXELS, 7));
    assert_near(result->iou, 1, 0);
    assert_segments(model);
    xarxa_evaluation_free(result);
    xarxa_model_free(model);
    xarxa_data_free(data);
}

TEST(a_trainer_learns_from_its_first_batch_that_it_segments)
{
    xarxa_arrays arrays = make_arrays();
    xarxa_model *model;
    xarxa_trainer *trainer;
    assert_ok(xarxa_model_create_with(
        &model, network, NULL, &(xarxa_model_options){XARXA_MODEL_DEFAULTS, .normalize = "unit"}));
    assert_ok(xarxa_trainer_create(&trainer, model,
                                   &(xarxa_train_options){XARXA_TRAIN_DEFAULTS, .batch = COUNT}));
    for (int step = 0; step < 60; step++)
        assert_ok(xarxa_trainer_step(trainer, NULL, &arrays, 0.2));
    arrays.height = WIDTH;
    arrays.width = HEIGHT;
    assert_refused(xarxa_trainer_step(trainer, NULL, &arrays, 0), XARXA_ERROR_INPUT, "1x12x8");
    assert_ok(xarxa_trainer_update_model(trainer));
    xarxa_trainer_free(trainer);
    assert_int_equal(xarxa_model_class_count(model), 2);
    assert_segments(model);
    xarxa_model_free(model);
}

TEST(each_pixel_is_given_by_one_tile_and_away_from_its_edge)
{
    for (int side = 1; side <= 130; side++)
        for (int length = 1; length < 4 * side + 3; length++) {
            const shape whole = {1, 1, length, SHAPE_IMAGE}, input = {1, 1, side, SHAPE_IMAGE};
            int end = 0;
            for (int i = 0; i < tiles_along(length, side); i++) {
                const tile each = tile_at(whole, input, (size_t)i);
                const int after = each.seen.left + side - each.given.left - each.given.width;
                assert_int_equal(each.given.left, end);
                end += each.given.width;
                assert_true(each.given.width > 0 && each.seen.left >= 0 && after >= 0);
                assert_true(each.seen.left + side <= MAX(length, side));
                assert_true(i == 0 || each.given.left - each.seen.left >= side / 16);
                assert_true(end == length || after >= side / 16);
            }
            assert_int_equal(end, length);
        }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(arrays_with_a_label_for_each_pixel_are_a_segmentation),
        cmocka_unit_test(a_trainer_learns_from_its_first_batch_that_it_segments),
        cmocka_unit_test(each_pixel_is_given_by_one_tile_and_away_from_its_edge),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
