/* Masks in an array with a channel for each class, as Keras's to_categorical() makes them. */
#include "data/masks/masks.h"
#include "data/targets.h"

#include <string.h>

typedef struct {
    shape mask; /* with the classes for its channels; zeros if the targets do not fit the samples */
    size_t class_stride, pixel_stride;
} layout;

/* -1 unless the pixel has one 1, and otherwise zeros. */
static int class_at(const sample_set *samples, const layout *how, size_t pixel)
{
    const size_t pixels = shape_pixels(how->mask);
    const float *values = (const float *)samples->targets + pixel / pixels * shape_size(how->mask) +
                          pixel % pixels * how->pixel_stride;
    return one_hot_place(values, how->mask.channels, how->class_stride);
}

static layout find_layout(const sample_set *samples)
{
    const int *axes = samples->target_axes;
    const layout choices[] = {
        {{axes[2], axes[0], axes[1], SHAPE_IMAGE}, 1, (size_t)axes[2]},
        {{axes[0], axes[1], axes[2], SHAPE_IMAGE}, (size_t)axes[1] * (size_t)axes[2], 1}};
    for (const layout *how = choices; how < choices + COUNT_OF(choices); how++) {
        bool holds = MIN(how->mask.channels, MIN(how->mask.height, how->mask.width)) > 1 &&
                     mask_fits_samples(how->mask, samples);
        for (size_t i = 0; holds && i < samples->count * shape_pixels(how->mask); i++)
            holds = class_at(samples, how, i) >= 0;
        if (holds)
            return *how;
    }
    return (layout){0};
}

bool masks_are_one_hot(const sample_set *samples)
{
    return find_layout(samples).mask.channels > 0;
}

/* A class is written where nothing is still to be read. */
void masks_undo_one_hot(sample_set *samples)
{
    const layout how = find_layout(samples);
    if (how.mask.channels == 0)
        return;
    for (size_t i = 0; i < samples->count * shape_pixels(how.mask); i++)
        ((float *)samples->targets)[i] = (float)class_at(samples, &how, i);
    memcpy(samples->target_axes, (int[]){1, how.mask.height, how.mask.width},
           sizeof samples->target_axes);
    samples->outputs = (int)shape_pixels(how.mask);
}
