/* A seed gives the augmented samples that it gave in 0.1.0, whose checkpoints must resume: on each
 * device, from memory or staged, and however an epoch is cut into batches. */
#include "engine/feed/feed.h"
#include "support/testing.h"

enum { COUNT = 24, HEIGHT = 37, WIDTH = 45, MOST_VALUES = COUNT * 5 * HEIGHT * WIDTH };

typedef struct {
    const char *augment;
    int channels;
    enum { BYTES, FLOATS } type;
    enum { PLANAR, CHANNELS_LAST, FLAT_NETWORK } layout;
    uint64_t digest; /* of an epoch's inputs, recorded with the host's code of 0.1.0 */
} example;

static const example examples[] = {
    {"flip,crop,cutout", 3, BYTES, PLANAR, 0xB87CE980A6FAEAFD},
    {"flip,crop,cutout", 3, BYTES, CHANNELS_LAST, 0x3EC8959A1EC72792},
    {"flip,crop,cutout", 3, BYTES, FLAT_NETWORK, 0x82389B9286A4E011},
    {"flip,crop,cutout", 5, FLOATS, PLANAR, 0x58254A4CCCAAB8E5},
    {"flip,crop,cutout", 2, FLOATS, CHANNELS_LAST, 0x156B19AC953DE902},
    {"flip", 1, BYTES, PLANAR, 0xAA86C946E9BA25E3},
    {"crop", 4, BYTES, CHANNELS_LAST, 0xC746695C79CC4D39},
    {"cutout", 1, FLOATS, FLAT_NETWORK, 0x67B589BBCE265E37},
};

static xarxa_data *open_samples(const example *self)
{
    static uint8_t bytes[MOST_VALUES];
    static float floats[MOST_VALUES];
    static int32_t labels[COUNT];
    for (size_t i = 0; i < MOST_VALUES; i++)
        floats[i] = bytes[i] = (uint8_t)random_at(1, i);
    for (int i = 0; i < COUNT; i++)
        labels[i] = i % 2;
    xarxa_data *data;
    assert_ok(xarxa_data_from_arrays(
        &data,
        &(xarxa_arrays){XARXA_ARRAYS_DEFAULTS, .count = COUNT, .channels = self->channels,
                        .height = HEIGHT, .width = WIDTH,
                        .channels_last = self->layout == CHANNELS_LAST,
                        .bytes = self->type == BYTES ? bytes : NULL,
                        .floats = self->type == BYTES ? NULL : floats, .labels = labels},
        NULL, &(xarxa_data_options){XARXA_DATA_DEFAULTS, .validation = "0"}));
    return data;
}

/* Its means are not whole, and its arithmetic is exact. */
static xarxa_model *create_model(const example *self, xarxa_data *data)
{
    char flat[64];
    snprintf(flat, sizeof flat, "input %d; linear outputs", self->channels * HEIGHT * WIDTH);
    xarxa_model *model;
    assert_ok(xarxa_model_create(
        &model, self->layout == FLAT_NETWORK ? flat : "flatten; linear outputs", data));
    assert_ok(scaling_resize(&model->inputs, model->network->input.channels));
    for (int i = 0; i < model->inputs.count; i++) {
        model->inputs.mean[i] = 100.25 + 7.5 * (i % 5);
        model->inputs.deviation[i] = 1 << i % 3;
    }
    return model;
}

static uint64_t digest_of_epoch(feed *feed, int batch)
{
    static float inputs[MOST_VALUES];
    const size_t size = xarxa_model_input_size(feed->engine->model);
    assert_ok(feed_shuffle(feed, 5, 2));
    for (uint32_t position = 0; position < COUNT; position += (uint32_t)batch)
        assert_ok(feed_run(feed, PLAN_PREDICT, batch,
                           &(step_state){.random_key = random_at(5, 2), .position = position},
                           inputs + position * size));
    uint64_t digest = 0;
    for (size_t i = 0; i < COUNT * size; i++)
        digest = random_at(digest, (uint64_t)(int64_t)(16 * inputs[i]));
    return digest;
}

static void check_example(const example *self, const char *device, int batch, bool staged)
{
    xarxa_data *data = open_samples(self);
    xarxa_model *model = create_model(self, data);
    engine engine = {0};
    feed feed = {0};
    assert_ok(engine_open(&engine, model,
                          &(xarxa_device_options){XARXA_DEVICE_DEFAULTS, .name = device}, false));
    engine.setting.result = NETWORK_INPUT;
    const size_t memory = engine.device->memory;
    if (staged) { /* there is room for the samples, but for no work beside them */
        engine.device->shares_host_memory = false;
        engine.device->memory = engine.buffer_bytes + COUNT * xarxa_model_input_size(model) *
                                                          type_size(data->samples.type);
    }
    assert_ok(feed_start(&feed, &engine, &data->training,
                         &(feed_options){.batch = (size_t)batch, .augment = self->augment}));
    engine.device->memory = memory;
    assert_int_equal(feed.loader != NULL, staged);
    assert_int_equal(digest_of_epoch(&feed, batch), self->digest);
    feed_close(&feed);
    engine_close(&engine);
    xarxa_model_free(model);
    xarxa_data_free(data);
}

TEST(samples_in_memory_are_augmented_as_released_with_no_loader)
{
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        check_example(&examples[i], "reference", COUNT, false);
        check_example(&examples[i], "cpu", COUNT, false);
        check_example(&examples[i], "cpu", 1, false);
    }
}

TEST(staged_samples_are_augmented_as_released)
{
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        check_example(&examples[i], "reference", 4, true);
        check_example(&examples[i], "cpu", 3, true);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_in_memory_are_augmented_as_released_with_no_loader),
        cmocka_unit_test(staged_samples_are_augmented_as_released),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
