/* Places crops and tiles, and cuts them out. */
#include "data/masks/tiles.h"

#include "base/augment.h"

#include <math.h>
#include <omp.h>

/* What a tile sees but does not give, on each side. A multiple of 4 keeps the tiles on one grid of
 * the network's pools. */
static int margin_of(int side)
{
    return MAX(side / 32 * 4, MIN(side / 4, 4));
}

int tiles_along(int length, int side)
{
    return length <= side ? 1 : 1 + DIVIDE_UP(length - side, side - 2 * margin_of(side));
}

typedef struct {
    int seen, given, given_length;
} tile_span;

static tile_span span_at(int length, int side, int index)
{
    const int margin = margin_of(side), step = side - 2 * margin;
    const int start = index == 0 ? 0 : index * step + margin;
    const int end = index + 1 == tiles_along(length, side) ? length : (index + 1) * step + margin;
    return (tile_span){MAX(0, MIN(index * step, length - side)), start, end - start};
}

/* A pixel at the edge lies in few of all crops, so some more are drawn there. */
static tile_span draw_span(int length, int side, uint64_t key, int draw)
{
    const int spare = MAX(length - side, 0), beyond = MIN(side, spare) / 8;
    const int drawn = random_below(key, (uint64_t)draw, spare + 2 * beyond + 1) - beyond;
    const int start = MAX(0, MIN(drawn, spare));
    return (tile_span){start, start, MIN(side, length)};
}

static tile tile_of(tile_span across, tile_span down, shape input)
{
    return (tile){{across.seen, down.seen, input.width, input.height},
                  {across.given, down.given, across.given_length, down.given_length}};
}

tile tile_at(shape whole, shape input, size_t number)
{
    const size_t columns = (size_t)tiles_along(whole.width, input.width);
    return tile_of(span_at(whole.width, input.width, (int)(number % columns)),
                   span_at(whole.height, input.height, (int)(number / columns)), input);
}

tile tiling_at(const tiling *self, size_t row, size_t position, uint64_t epoch_key)
{
    const shape whole = scene_shape(self->source->samples, row), input = self->samples.shape;
    if (self->numbers)
        return tile_at(whole, input, self->numbers[position]);
    const uint64_t key = augment_key(epoch_key, position);
    return tile_of(draw_span(whole.width, input.width, key, DRAW_PHOTO_CROP),
                   draw_span(whole.height, input.height, key, DRAW_PHOTO_CROP + 1), input);
}

bool tiling_is_needed(const sample_set *samples, shape input)
{
    return shape_is_picture(samples->mask) &&
           (!samples->targets || sample_set_view(samples, input, &(bool){false}) != XARXA_OK);
}

static size_t count_in(shape whole, shape input, bool crops)
{
    if (!crops)
        return (size_t)tiles_along(whole.width, input.width) *
               (size_t)tiles_along(whole.height, input.height);
    return (size_t)llround(fmax((double)whole.width / input.width, 1) *
                           fmax((double)whole.height / input.height, 1));
}

size_t tiling_count(const data_part *source, shape input, bool crops)
{
    size_t count = 0;
    for (size_t i = 0; i < source->count; i++)
        count += count_in(scene_shape(source->samples, source->rows[i]), input, crops);
    return count;
}

xarxa_status tiling_open(tiling *self, const data_part *source, shape input, bool crops,
                         int threads)
{
    const sample_set *samples = source->samples;
    const size_t count = tiling_count(source, input, crops);
    bool is_streamed = false;
    for (const uint32_t *row = source->rows; row < source->rows + source->count; row++) {
        const shape whole = scene_shape(samples, *row);
        self->has_larger |= whole.width > input.width || whole.height > input.height;
        is_streamed |= !samples->inputs && !samples->masks->pairs[*row].is_held;
    }
    if (count > INT32_MAX)
        return FAIL(XARXA_ERROR_INPUT,
                    "%s: the pictures are more than 2^31 tiles of %s; use a "
                    "larger `image_size`",
                    samples->origin, shape_text(input).text);
    self->source = source;
    self->samples = (sample_set){.origin = samples->origin,
                                 .count = samples->count,
                                 .shape = input,
                                 .type = samples->type,
                                 .planar = samples->planar,
                                 .task = TASK_CLASSIFY,
                                 .outputs = samples->outputs,
                                 .target_steps = (int)shape_pixels(input),
                                 .mask = {1, input.height, input.width, SHAPE_IMAGE}};
    self->part = (data_part){.samples = &self->samples};
    /* Tiles follow each other in a picture, which one thread then decodes once. */
    self->threads = crops && is_streamed ? threads : 1;
    TRY(ALLOCATE(self->caches, (size_t)self->threads));
    TRY(ALLOCATE(self->part.rows, count));
    if (!crops)
        TRY(ALLOCATE(self->numbers, count));
    for (const uint32_t *row = source->rows; row < source->rows + source->count; row++)
        for (size_t i = 0, own = count_in(scene_shape(samples, *row), input, crops); i < own; i++) {
            if (self->numbers)
                self->numbers[self->part.count] = (uint32_t)i;
            self->part.rows[self->part.count++] = *row;
        }
    return XARXA_OK;
}

void tiling_close(tiling *self)
{
    for (int i = 0; self->caches && i < self->threads; i++)
        scene_cache_free(&self->caches[i]);
    free(self->caches);
    free(self->part.rows);
    free(self->numbers);
    *self = (tiling){0};
}

typedef struct {
    char *values;
    int32_t *labels;
    const uint32_t *order;
    size_t first;
    uint64_t epoch_key;
} batch;

static xarxa_status cut_one(const tiling *self, const batch *wanted, size_t index,
                            scene_cache *cache)
{
    const shape input = self->samples.shape;
    const size_t position = wanted->first + index, row = wanted->order[position];
    const tile part = tiling_at(self, row, position, wanted->epoch_key);
    scene whole;
    TRY(scene_open(&whole, self->source->samples, row, cache));
    scene_cut(wanted->values + index * shape_size(input) * type_size(whole.type), &whole,
              part.seen);
    scene_cut_labels(wanted->labels + index * shape_pixels(input), &whole, part.seen, part.given);
    return XARXA_OK;
}

xarxa_status tiling_cut(tiling *self, void *values, int32_t *labels, const uint32_t *order,
                        size_t first, size_t count, uint64_t epoch_key)
{
    batch wanted = {values, .order = order, first, epoch_key};
    wanted.labels = labels;
    _Atomic bool is_left = self->threads == 1;
    if (!is_left) {
#pragma omp parallel for schedule(dynamic) num_threads(self->threads)
        for (size_t i = 0; i < count; i++)
            if (cut_one(self, &wanted, i, &self->caches[omp_get_thread_num()]) != XARXA_OK)
                is_left = true; /* its message stays with this thread, so the caller tries again */
    }
    for (size_t i = 0; is_left && i < count; i++)
        TRY(cut_one(self, &wanted, i, self->caches));
    return XARXA_OK;
}
