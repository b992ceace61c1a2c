/* How a network takes pictures of another size than its input: in random crops to train, and
 * otherwise in tiles that overlap. Each pixel is given by one tile, away from that one's edge. */
#ifndef XARXA_DATA_MASKS_TILES_H
#define XARXA_DATA_MASKS_TILES_H

#include "data/masks/masks.h"

/* Both are in the picture's pixels. Of a smaller picture, `seen` reaches beyond it. */
typedef struct {
    rectangle seen, given;
} tile;

/* The tiles along a side of a picture. */
int tiles_along(int length, int side);

/* They are numbered row by row. */
tile tile_at(shape whole, shape input, size_t number);

/* A part of the data as samples of the network's size. It starts zeroed, must not move, and is
 * closed whether or not opening it worked. */
typedef struct {
    const data_part *source;
    sample_set samples; /* only their shape and their kind */
    data_part part;     /* a picture's row, once for each of its crops or tiles */
    uint32_t *numbers;  /* of each tile in its picture; NULL for crops */
    bool has_larger;    /* pictures than the input */
    scene_cache *caches;
    int threads;
} tiling;

bool tiling_is_needed(const sample_set *samples, shape input);

/* The tiles of a part, or its crops in an epoch: about as many as would cover each picture. */
size_t tiling_count(const data_part *source, shape input, bool crops);

xarxa_status tiling_open(tiling *self, const data_part *source, shape input, bool crops,
                         int threads);
void tiling_close(tiling *self);

/* That of `row` at `position`. A crop depends on the epoch's key and on the position alone. */
tile tiling_at(const tiling *self, size_t row, size_t position, uint64_t epoch_key);

/* Writes the samples at `count` positions of `order`, from `first` on, and their labels. */
xarxa_status tiling_cut(tiling *self, void *values, int32_t *labels, const uint32_t *order,
                        size_t first, size_t count, uint64_t epoch_key);

#endif
