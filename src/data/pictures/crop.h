/* The one augmentation that the gather cannot do, since it needs the whole photo. */
#ifndef XARXA_DATA_PICTURES_CROP_H
#define XARXA_DATA_PICTURES_CROP_H

#include "data/image/picture.h"

/* From 8% to all of a photo's area, in proportions from 3:4 to 4:3. */
rectangle crop_draw(int width, int height, uint64_t key);

/* Writes that part of the photo at a sample's size. */
xarxa_status crop_photo(void *result, shape sample, bool planar, const picture *photo,
                        uint64_t key);

#endif
