/* `shapes`: generated pictures of eight figures, so that a first try needs no download. Each has
 * its own place, size, tilt, colours and noise, and the set is the same every time. */
#include "base/random.h"
#include "data/reader.h"

#include <math.h>
#include <string.h>

enum { SIDE = 32, CHANNELS = 3, CLASSES = 8, TRAINING_COUNT = 8000, TEST_COUNT = 2000 };

static const char *const names[CLASSES] = {"disc", "ring",  "square",   "frame",
                                           "plus", "cross", "triangle", "bars"};

/* About the distance from the figure's edge, negative inside. The figure fills -1 to 1. */
static float distance(int figure, float x, float y)
{
    const float round = sqrtf(x * x + y * y), square = MAX(fabsf(x), fabsf(y));
    switch (figure) {
    case 0:
        return round - 1;
    case 1:
        return fabsf(round - 0.8f) - 0.2f;
    case 2:
        return square - 0.85f;
    case 3:
        return fabsf(square - 0.7f) - 0.18f;
    case 4:
        return MAX(MIN(fabsf(x), fabsf(y)) - 0.22f, square - 1);
    case 5:
        return MAX(fabsf(fabsf(x) - fabsf(y)) * 0.7f - 0.2f, round - 1.1f);
    case 6:
        return MAX(y - 0.7f, 0.87f * fabsf(x) - 0.5f * y - 0.5f);
    default:
        return MAX(fabsf(fabsf(y) - 0.55f) - 0.22f, fabsf(x) - 1);
    }
}

static float between(uint64_t key, int index, float low, float high)
{
    return low + (high - low) * (float)random_unit(key, (uint64_t)index);
}

static void draw(uint8_t *pixels, int figure, uint64_t key)
{
    const float radius = between(key, 0, 7, 12), tilt = between(key, 1, -0.25f, 0.25f);
    const float centre_x = between(key, 2, radius, SIDE - radius);
    const float centre_y = between(key, 3, radius, SIDE - radius);
    const bool light_on_dark = between(key, 4, 0, 1) < 0.5f;
    float dark[CHANNELS], light[CHANNELS];
    for (int channel = 0; channel < CHANNELS; channel++) {
        dark[channel] = between(key, 5 + channel, 16, 110);
        light[channel] = between(key, 8 + channel, 130, 239);
    }
    for (int i = 0; i < SIDE * SIDE; i++) {
        const int row = i / SIDE;
        const float x = ((float)(i % SIDE) + 0.5f - centre_x) / radius;
        const float y = ((float)row + 0.5f - centre_y) / radius;
        const float edge = 0.5f - radius * distance(figure, x + tilt * y, y - tilt * x);
        const float inside = MAX(0, MIN(edge, 1)), lightness = light_on_dark ? inside : 1 - inside;
        const uint64_t noise = random_at(key, 16 + (uint64_t)i);
        for (int channel = 0; channel < CHANNELS; channel++)
            *pixels++ = (uint8_t)(dark[channel] + lightness * (light[channel] - dark[channel]) +
                                  (float)(noise >> 8 * channel & 31) - 15.5f);
    }
}

static xarxa_status generate(sample_set *self, size_t first, size_t count)
{
    *self = (sample_set){.count = count,
                         .shape = {CHANNELS, SIDE, SIDE, SHAPE_IMAGE},
                         .type = TYPE_U8,
                         .task = TASK_CLASSIFY,
                         .outputs = CLASSES};
    const size_t size = shape_size(self->shape);
    uint8_t *pixels = self->inputs = memory_allocate_aligned(count, size);
    int32_t *labels = self->targets = memory_allocate(count, sizeof *labels);
    if (!pixels || !labels)
        return XARXA_ERROR_MEMORY;
    for (size_t i = 0; i < count; i++) {
        labels[i] = (int32_t)(i % CLASSES);
        draw(pixels + i * size, labels[i], random_at(random_key(0, STREAM_GENERATED), first + i));
    }
    return text_copy(&self->origin, "shapes");
}

static bool recognizes(const read_request *request)
{
    return strcmp(request->path, "shapes") == 0;
}

static xarxa_status read_shapes(xarxa_data *data, const read_request *request)
{
    (void)request;
    data->schema.names = json_array();
    for (int i = 0; i < CLASSES; i++)
        TRY(json_push(data->schema.names, json_string(names[i])));
    TRY(generate(&data->samples, 0, TRAINING_COUNT));
    return generate(&data->test, TRAINING_COUNT, TEST_COUNT);
}

const data_reader shapes_reader = {"shapes", recognizes, read_shapes};
