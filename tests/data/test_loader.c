/* Augmentation, the loader's queue, staging for a small device, and the validation split. */
#include "data/pictures.h"
#include "data/pictures/crop.h"
#include "engine/feed/feed.h"
#include "support/testing.h"

enum { COUNT = 90, SIDE = 16, CHANNELS = 3, SIZE = CHANNELS * SIDE * SIDE };

/* No value is 0, so that padding shows. */
static void fill_bytes(uint8_t *values, size_t count, uint64_t key)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (uint8_t)(1 + random_at(key, i) % 255);
}

static size_t place(bool planar, int channel, int y, int x)
{
    return (size_t)(planar ? (channel * SIDE + y) * SIDE + x : (y * SIDE + x) * CHANNELS + channel);
}

static void augment_whole(void *result, const augmentation *how, element_type type,
                          const void *sample, const void *fill, uint64_t key)
{
    augment_rows(result, &(changed_picture){how, augment_draw(how, key, 0), type, sample, fill}, 0,
                 SIZE / augment_row_size(how));
}

static bool is_moved(const uint8_t *result, const uint8_t *sample, bool planar, int right, int down,
                     bool mirrored)
{
    for (int i = 0; i < SIZE; i++) {
        const int channel = i % CHANNELS, x = i / CHANNELS % SIDE, y = i / CHANNELS / SIDE;
        const int from_x = (mirrored ? SIDE - 1 - x : x) - right, from_y = y - down;
        const bool inside = from_x >= 0 && from_x < SIDE && from_y >= 0 && from_y < SIDE;
        if (result[place(planar, channel, y, x)] !=
            (inside ? sample[place(planar, channel, from_y, from_x)] : 0))
            return false;
    }
    return true;
}

TEST(crop_and_flip_give_every_shift_of_up_to_an_eighth_both_ways_round)
{
    enum { PAD = SIDE / 8, SHIFTS = 2 * PAD + 1, WAYS = 2 * SHIFTS * SHIFTS, DRAWS = 20 * WAYS };
    uint8_t sample[SIZE], result[SIZE];
    fill_bytes(sample, SIZE, 1);
    for (int planar = 0; planar < 2; planar++) {
        const augmentation changes = {.flip = true,
                                      .crop = true,
                                      .shape = {CHANNELS, SIDE, SIDE, SHAPE_IMAGE},
                                      .planar = planar};
        int counts[WAYS] = {0}, total = 0;
        for (uint64_t draw = 0; draw < DRAWS; draw++) {
            augment_whole(result, &changes, TYPE_U8, sample, NULL, random_at(7, draw));
            for (int way = 0; way < WAYS; way++)
                counts[way] += is_moved(result, sample, planar, way % SHIFTS - PAD,
                                        way / SHIFTS % SHIFTS - PAD, way >= WAYS / 2);
        }
        for (int way = 0; way < WAYS; total += counts[way++])
            assert_in_range(counts[way], 5, 45);
        assert_int_equal(total, DRAWS);
    }
}

TEST(cutout_fills_up_to_a_quarter_with_each_channels_mean)
{
    static const float means[CHANNELS] = {-1, -2, -3};
    const augmentation changes = {.cutout = true, .shape = {CHANNELS, SIDE, SIDE, SHAPE_IMAGE}};
    float sample[SIZE] = {0}, result[SIZE];
    int most = 0;
    for (uint64_t draw = 0; draw < 100; draw++) {
        augment_whole(result, &changes, TYPE_F32, sample, means, random_at(7, draw));
        int filled = 0;
        for (int i = 0; i < SIZE; i++) {
            filled += result[i] != 0;
            assert_true(result[i] == 0 || result[i] == means[i % CHANNELS]);
        }
        assert_in_range(filled, SIZE / 16, SIZE / 4);
        most = MAX(most, filled);
    }
    assert_int_equal(most, SIZE / 4);
}

/* Red grows to the right and green downwards, so a result's corners say which part it is. */
TEST(a_photos_crop_has_from_8_to_100_per_cent_of_its_area_in_mild_proportions)
{
    enum { WHOLE = 256 };
    picture photo = {.shape = {CHANNELS, WHOLE, WHOLE, SHAPE_IMAGE}};
    assert_ok(ALLOCATE(photo.pixels, shape_size(photo.shape)));
    for (size_t i = 0; i < shape_pixels(photo.shape); i++) {
        photo.pixels[CHANNELS * i] = (uint8_t)(i % WHOLE);
        photo.pixels[CHANNELS * i + 1] = (uint8_t)(i / WHOLE);
    }
    const shape sample = {CHANNELS, SIDE, SIDE, SHAPE_IMAGE};
    double least = 1, most = 0;
    for (uint64_t draw = 0; draw < 200; draw++) {
        uint8_t result[SIZE];
        assert_ok(crop_photo(result, sample, false, &photo, random_at(7, draw)));
        const uint8_t *near = result + place(false, 0, 1, 1);
        const uint8_t *far = result + place(false, 0, SIDE - 2, SIDE - 2);
        const double unit = (double)SIDE / (SIDE - 3) / WHOLE;
        const double width = unit * (far[0] - near[0]), height = unit * (far[1] - near[1]);
        assert_true(fabs(log(width / height)) < log(4.0 / 3) + 0.04); /* whole levels round */
        least = MIN(least, width * height);
        most = MAX(most, width * height);
    }
    assert_near(least, 0.09, 0.02);
    assert_near(most, 0.95, 0.06);
    free(photo.pixels);
}

static xarxa_data *open_streamed_pictures(void)
{
    assert_ok(file_make_folder("a"));
    assert_ok(file_make_folder("b"));
    for (int i = 0; i < COUNT; i++) {
        char name[32], content[32 + SIZE];
        snprintf(name, sizeof name, "%c/%02d.ppm", "ab"[i % 2], i);
        const size_t header = (size_t)snprintf(content, 32, "P6 %d %d 255\n", SIDE, SIDE);
        fill_bytes((uint8_t *)content + header, SIZE, (uint64_t)i);
        FILE *file = fopen(name, "wbe");
        assert_non_null(file);
        fwrite(content, 1, header + SIZE, file);
        fclose(file);
    }
    setenv("XARXA_PICTURE_MEMORY", "0", 1);
    xarxa_data *data;
    assert_ok(
        xarxa_data_open(&data, ".", &(xarxa_data_options){XARXA_DATA_DEFAULTS, .validation = "0"}));
    assert_null(data->samples.inputs);
    data->samples.files->are_photos = true;
    return data;
}

TEST(the_queue_gives_any_range_what_the_row_and_the_key_say)
{
    static const size_t ranges[][2] = {{0, 5},  {5, 5},  {20, 5}, {25, 5}, {40, 10}, {60, 3},
                                       {60, 3}, {2, 70}, {89, 1}, {4, 4},  {16, 4},  {28, 4}};
    xarxa_data *data = open_streamed_pictures();
    const loader_setting setting = {.samples = &data->samples,
                                    .order = data->training.rows,
                                    .positions = COUNT,
                                    .batch = 5,
                                    .helpers = 3,
                                    .augmentation = {.crop = true, .shape = data->samples.shape}};
    loader *queue;
    assert_ok(loader_create(&queue, &setting));
    static uint8_t values[COUNT * SIZE];
    for (size_t turn = 0; turn < 4 * COUNT_OF(ranges); turn++) {
        const size_t first = ranges[turn % COUNT_OF(ranges)][0],
                     count = ranges[turn % COUNT_OF(ranges)][1];
        const uint64_t key = turn / 5;
        if (turn % 7 == 0)
            random_shuffle(data->training.rows, COUNT, turn);
        assert_ok(loader_read(queue, values, first, count, key));
        for (size_t i = 0; i < count; i++) {
            const size_t row = data->training.rows[first + i];
            uint8_t plain[SIZE], expected[SIZE];
            assert_ok(sample_set_read(&data->samples, row, plain));
            const picture photo = {.shape = data->samples.shape, .pixels = plain};
            assert_ok(crop_photo(expected, photo.shape, false, &photo, augment_key(key, row)));
            assert_memory_equal(values + i * SIZE, expected, SIZE);
        }
    }
    assert_int_equal(remove("b/33.ppm"), 0);
    assert_refused(loader_read(queue, values, 0, COUNT, 99), XARXA_ERROR_IO, "b/33.ppm");
    loader_free(queue);
    xarxa_data_free(data);
}

/* One class in ten is rare, and one sample is a class of its own. */
static xarxa_data *open_arrays(int64_t seed)
{
    static uint8_t bytes[COUNT * SIZE];
    static int32_t labels[COUNT];
    fill_bytes(bytes, sizeof bytes, 3);
    for (int i = 0; i < COUNT; i++)
        labels[i] = i == 1 ? 2 : i % 9 == 0;
    xarxa_data *data;
    assert_ok(xarxa_data_from_arrays(
        &data,
        &(xarxa_arrays){XARXA_ARRAYS_DEFAULTS, .count = COUNT, .channels = CHANNELS, .height = SIDE,
                        .width = SIDE, .bytes = bytes, .labels = labels},
        NULL, &(xarxa_data_options){XARXA_DATA_DEFAULTS, .seed = seed}));
    return data;
}

TEST(the_split_keeps_each_classes_share_whatever_the_seed)
{
    uint32_t previous = 0;
    for (int64_t seed = 0; seed < 10; seed++) {
        xarxa_data *data = open_arrays(seed);
        int counts[3] = {0};
        for (size_t i = 0; i < data->validation.count; i++)
            counts[((const int32_t *)data->samples.targets)[data->validation.rows[i]]]++;
        assert_memory_equal(counts, ((int[]){16, 2, 0}), sizeof counts);
        assert_int_equal(data->training.count, COUNT - 18);
        assert_int_not_equal(data_fingerprint(data), previous);
        previous = data_fingerprint(data);
        xarxa_data_free(data);
    }
}

TEST(samples_that_do_not_fit_on_the_device_are_staged_with_the_same_losses)
{
    xarxa_data *data = open_arrays(0);
    xarxa_model *model;
    assert_ok(xarxa_model_create(&model, "avgpool 4; linear outputs", data));
    double losses[2] = {0};
    for (int is_small = 0; is_small < 2; is_small++) {
        engine engine = {0};
        feed feed = {0};
        assert_ok(engine_open(&engine, model,
                              &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, .name = "reference"},
                              false));
        engine.device->shares_host_memory = false;
        engine.device->memory = is_small ? COUNT * SIZE : 100 * COUNT * SIZE;
        assert_ok(feed_start(&feed, &engine, &data->training, &(feed_options){.batch = 4}));
        assert_int_equal(feed.data.staged, is_small);
        assert_ok(feed_shuffle(&feed, 1, 2));
        for (uint32_t position = 0; position < data->training.count; position += 4)
            assert_ok(feed_run(&feed, PLAN_EVALUATE, 4, &(step_state){.position = position}, NULL));
        assert_ok(feed_add_losses(&feed, 0, data->training.count, &losses[is_small]));
        feed_close(&feed);
        engine_close(&engine);
    }
    assert_true(losses[0] > 0);
    assert_near(losses[1], losses[0], 0);
    xarxa_model_free(model);
    xarxa_data_free(data);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(crop_and_flip_give_every_shift_of_up_to_an_eighth_both_ways_round),
        cmocka_unit_test(cutout_fills_up_to_a_quarter_with_each_channels_mean),
        cmocka_unit_test(a_photos_crop_has_from_8_to_100_per_cent_of_its_area_in_mild_proportions),
        cmocka_unit_test_setup_teardown(the_queue_gives_any_range_what_the_row_and_the_key_say,
                                        scratch_enter, scratch_leave),
        cmocka_unit_test(the_split_keeps_each_classes_share_whatever_the_seed),
        cmocka_unit_test(samples_that_do_not_fit_on_the_device_are_staged_with_the_same_losses),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
