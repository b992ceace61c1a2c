/* Looks at some masks, for the size of a network's input and for what augmentation may do. */
#include "base/sort.h"
#include "data/masks/masks.h"

#include <math.h>

enum { MOST_READ = 32, LEAST_SIDED = 4 };

/* A U-Net halves a picture up to three times before it gets any stride. */
enum { USUAL_SIDE = 128, GREATEST_SIDE = 512, SIDE_UNIT = 8 };

typedef struct {
    double pixels;
    int pictures, on_left, on_right; /* that have it at all, and clearly on one side */
    double own_pixels, own_places;   /* in the picture in hand */
} class_spread;

static double add_scene(class_spread *classes, int count, const scene *whole, shape mask)
{
    double edges = 0;
    for (int y = 0; y < mask.height; y++)
        for (int x = 0; x < mask.width; x++) {
            const size_t pixel = (size_t)y * (size_t)mask.width + (size_t)x;
            const int32_t label = scene_label(whole, pixel);
            edges += (x > 0 && scene_label(whole, pixel - 1) != label) +
                     (y > 0 && scene_label(whole, pixel - (size_t)mask.width) != label);
            if (label >= 0) {
                classes[label].own_pixels++;
                classes[label].own_places += (x + 0.5) / mask.width - 0.5;
            }
        }
    for (class_spread *each = classes; each < classes + count; each++) {
        each->pixels += each->own_pixels;
        each->pictures += each->own_pixels > 0;
        each->on_left += each->own_places < -0.05 * each->own_pixels;
        each->on_right += each->own_places > 0.05 * each->own_pixels;
        each->own_pixels = each->own_places = 0;
    }
    return edges;
}

static int median(uint32_t *values, size_t count)
{
    sort_rows(values, count);
    return (int)values[count / 2];
}

static void conclude(mask_survey *self, const class_spread *classes, int count, double edges)
{
    double total = 0, commonest = 0;
    /* Among more classes, one keeps to a side by chance in more pictures. */
    const double least = LEAST_SIDED + floor(log2(MAX(count - 1, 1)));
    for (int i = count; i-- > 0;) {
        const class_spread *each = &classes[i];
        total += each->pixels;
        commonest = fmax(commonest, each->pixels);
        if (each->pictures >= least &&
            10 * MAX(each->on_left, each->on_right) >= 9 * each->pictures)
            self->sided_class = i;
    }
    self->thickness = (total - commonest) / fmax(edges, 1);
}

xarxa_status masks_survey(mask_survey *self, const sample_set *samples, const uint32_t *rows,
                          size_t count)
{
    const size_t read = MIN(count, MOST_READ);
    uint32_t heights[MOST_READ] = {0}, widths[MOST_READ] = {0};
    class_spread *classes;
    TRY(ALLOCATE(classes, (size_t)samples->outputs));
    scene_cache cache = {0};
    scene whole = {0};
    double edges = 0;
    xarxa_status status = XARXA_OK;
    for (size_t i = 0; status == XARXA_OK && i < read; i++) {
        const size_t index = i * count / read;
        status = scene_open(&whole, samples, rows ? rows[index] : index, &cache);
        heights[i] = (uint32_t)whole.shape.height;
        widths[i] = (uint32_t)whole.shape.width;
        if (status == XARXA_OK)
            edges += add_scene(classes, samples->outputs, &whole,
                               samples->masks ? whole.shape : samples->mask);
    }
    *self = (mask_survey){
        {whole.shape.channels, median(heights, read), median(widths, read), SHAPE_IMAGE},
        .sided_class = -1};
    conclude(self, classes, samples->outputs, edges);
    scene_cache_free(&cache);
    free(classes);
    return status;
}

/* A disc's thickness is a fifth of its width, and a crop should hold a whole one with room around
 * it. Pictures that are hardly larger than a crop are taken whole. */
shape masks_choose_input(const mask_survey *found)
{
    shape input = found->usual;
    int side = USUAL_SIDE;
    while (side < GREATEST_SIDE && 10 * found->thickness > side &&
           2 * MIN(input.height, input.width) > 3 * side)
        side *= 2;
    const int unit = SIDE_UNIT * side / USUAL_SIDE;
    input.height = 4 * input.height > 5 * side ? side : ROUND_UP(input.height, unit);
    input.width = 4 * input.width > 5 * side ? side : ROUND_UP(input.width, unit);
    return input;
}
