/* A photo's random crop, with the distribution of torchvision's RandomResizedCrop. */
#include "data/pictures/crop.h"

#include "base/augment.h"

#include <math.h>

/* When no attempt fits, as in a very long photo, it is the centre. */
rectangle crop_draw(int width, int height, uint64_t key)
{
    enum { ATTEMPTS = 10 };
    for (uint64_t i = DRAW_PHOTO_CROP; i < DRAW_PHOTO_CROP + 2 * ATTEMPTS; i += 2) {
        const double area = (double)width * height * (0.08 + 0.92 * random_unit(key, i));
        const double ratio = pow(4.0 / 3, 2 * random_unit(key, i + 1) - 1);
        rectangle part = {0, 0, (int)lround(sqrt(area * ratio)), (int)lround(sqrt(area / ratio))};
        if (part.width < 1 || part.width > width || part.height < 1 || part.height > height)
            continue;
        part.left = random_below(key, DRAW_LEFT, width - part.width + 1);
        part.top = random_below(key, DRAW_TOP, height - part.height + 1);
        return part;
    }
    const int part_width = MIN(width, height * 4 / 3), part_height = MIN(height, width * 4 / 3);
    return (rectangle){(width - part_width) / 2, (height - part_height) / 2, part_width,
                       part_height};
}

xarxa_status crop_photo(void *result, shape sample, bool planar, const picture *photo, uint64_t key)
{
    const rectangle part = crop_draw(photo->shape.width, photo->shape.height, key);
    const rectangle all = {0, 0, sample.width, sample.height};
    return picture_resize(result, photo, &(resizing){part, all.width, all.height, all, planar});
}
