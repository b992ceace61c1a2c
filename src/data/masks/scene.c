/* One picture at its own size with its classes, and parts of it. */
#include "data/masks/masks.h"

#include <string.h>

shape scene_shape(const sample_set *samples, size_t row)
{
    if (!samples->masks)
        return samples->shape;
    const picture_pair *pair = &samples->masks->pairs[row];
    return (shape){samples->files->conversion.channels, pair->height, pair->width, SHAPE_IMAGE};
}

static xarxa_status fill_cache(scene_cache *cache, const sample_set *samples, size_t row)
{
    if (samples->masks)
        return pair_decode(samples, row, &cache->pixels, &cache->classes);
    const size_t size = shape_size(samples->shape);
    TRY(RESERVE(cache->pixels.pixels, cache->pixels.capacity, size * type_size(samples->type)));
    void *values = cache->pixels.pixels;
    TRY(sample_set_read(samples, row, values));
    sample_set_add_offsets(samples, values);
    return XARXA_OK;
}

xarxa_status scene_open(scene *self, const sample_set *samples, size_t row, scene_cache *cache)
{
    *self = (scene){scene_shape(samples, row), samples->type, samples->planar,
                    .labels = samples->targets ? sample_set_labels(samples, row) : NULL};
    if (samples->inputs && !samples->input_offsets) {
        self->values =
            (const char *)samples->inputs + row * shape_size(self->shape) * type_size(self->type);
        return XARXA_OK;
    }
    const picture_pair *pair = samples->masks ? &samples->masks->pairs[row] : NULL;
    const bool is_held = pair && pair->is_held;
    if (!is_held && cache->row != row + 1) {
        cache->row = 0;
        TRY(fill_cache(cache, samples, row));
        cache->row = row + 1;
    }
    self->values = is_held ? pair->pixels.pixels : cache->pixels.pixels;
    self->classes = is_held ? pair->classes.pixels : cache->classes.pixels;
    return XARXA_OK;
}

void scene_cache_free(scene_cache *self)
{
    free(self->pixels.pixels);
    free(self->classes.pixels);
    *self = (scene_cache){0};
}

xarxa_status scene_fit_channels(scene *self, shape input, const sample_set *samples)
{
    const shape other = shape_with_other_axes(self->shape, self->planar);
    if (samples->axes_guessed && other.channels == input.channels &&
        (self->shape.channels != input.channels || shape_equal(other, input))) {
        self->shape = other;
        self->planar = !self->planar;
    }
    if (self->shape.kind == SHAPE_IMAGE && self->shape.channels == input.channels)
        return XARXA_OK;
    return FAIL(XARXA_ERROR_INPUT,
                "%s: the samples are %s, but the network takes pictures with %d channel%s; give "
                "such, as NxCxHxW",
                samples->origin, shape_text(samples->shape).text, input.channels,
                text_plural(input.channels));
}

static size_t reflect(int place, int length)
{
    const int within = place % (2 * length);
    return (size_t)(within < length ? within : 2 * length - 1 - within);
}

void scene_cut(void *values, const scene *self, rectangle part)
{
    const shape own = self->shape;
    const size_t planes = self->planar ? (size_t)own.channels : 1;
    const size_t cell = type_size(self->type) * (size_t)own.channels / planes;
    const int inside = MIN(part.width, own.width - part.left);
    char *to = values;
    for (size_t plane = 0; plane < planes; plane++)
        for (int y = part.top; y < part.top + part.height; y++, to += (size_t)part.width * cell) {
            const char *row =
                (const char *)self->values +
                (plane * (size_t)own.height + reflect(y, own.height)) * (size_t)own.width * cell;
            memcpy(to, row + (size_t)part.left * cell, (size_t)inside * cell);
            for (int x = inside; x < part.width; x++)
                memcpy(to + (size_t)x * cell, row + reflect(part.left + x, own.width) * cell, cell);
        }
}

void scene_cut_labels(int32_t *labels, const scene *self, rectangle part, rectangle counted)
{
    for (size_t i = 0; i < (size_t)part.width * (size_t)part.height; i++)
        labels[i] = XARXA_IGNORE;
    for (int y = counted.top; y < counted.top + counted.height; y++)
        for (int x = counted.left; x < counted.left + counted.width; x++)
            labels[(y - part.top) * part.width + x - part.left] =
                scene_label(self, (size_t)y * (size_t)self->shape.width + (size_t)x);
}

xarxa_status scene_read_middle(const sample_set *samples, size_t row, void *values)
{
    const shape wanted = samples->shape;
    scene_cache cache = {0};
    scene whole;
    const xarxa_status status = scene_open(&whole, samples, row, &cache);
    if (status == XARXA_OK)
        scene_cut(values, &whole,
                  (rectangle){MAX(whole.shape.width - wanted.width, 0) / 2,
                              MAX(whole.shape.height - wanted.height, 0) / 2, wanted.width,
                              wanted.height});
    scene_cache_free(&cache);
    return status;
}

size_t scene_count_classes(const sample_set *samples, size_t row, size_t *counts)
{
    size_t total = 0;
    for (int i = 0; samples->masks && i < samples->outputs; i++) {
        counts[i] += samples->masks->pairs[row].counts[i];
        total += samples->masks->pairs[row].counts[i];
    }
    for (size_t i = 0; !samples->masks && i < sample_set_places(samples); i++) {
        const int32_t label = sample_set_labels(samples, row)[i];
        if (label >= 0) {
            counts[label]++;
            total++;
        }
    }
    return total;
}
